#include "frontend/eval/scope.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {
namespace {

using syntax::Expr;
using syntax::Names;
using syntax::Stmt;

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

Object changed_elsewhere(const std::string& name, const Span& where) {
  return make<Unknown>(
      Diagnostic{.location = {where}, .message = cat("a function changes `", name, '`')}, true);
}

}  // namespace

Names changed_names(const Stmt& stmt) {
  static const Names kChangingMethods = {"add",        "append", "clear",   "discard", "extend",
                                         "insert",     "pop",    "popitem", "remove",  "reverse",
                                         "setdefault", "sort",   "update"};
  Names names;
  syntax::add_written_names(stmt, names);
  const auto visit = [&](const Expr& call) {
    if (call.kind != Expr::Kind::Call || call[0].kind != Expr::Kind::Attribute) return;
    const std::string* root = syntax::root_name(call[0]);
    if (root != nullptr && kChangingMethods.contains(call[0].text)) names.insert(*root);
  };
  syntax::walk(stmt, [&](const Stmt& inner) {
    for (const Expr& expr : inner.exprs) syntax::walk(expr, visit);
  });
  return names;
}

Names local_names(const syntax::Definition& definition) {
  Names names;
  for (const auto& parameter : definition.parameters) names.insert(parameter.name);
  for (const Stmt& stmt : definition.body) syntax::add_bound_names(stmt, names);
  return names;
}

std::optional<Object> Locals::find(Evaluator& ev, const std::string& name) {
  if (const auto found = variables.find(name); found != variables.end()) return found->second;
  if (declared && declared->contains(name)) {
    ev.fail(cat("variable `", name, "` is used before it is assigned"), ErrorKind::Syntax);
  }
  return std::nullopt;
}

std::vector<std::string> Locals::names() const { return keys_of(variables); }

LazyScope::LazyScope(std::shared_ptr<Scope> enclosing, SourceModule& owner,
                     const syntax::Block& body)
    : Scope(std::move(enclosing), owner), body_(body), horizon_(body.size()) {
  for (size_t index = 0; index < body.size(); ++index) {
    Names bound;
    Names used;
    syntax::add_bound_names(body[index], bound);
    syntax::add_written_names(body[index], used);
    syntax::add_passed_names(body[index], used);
    for (const std::string& name : bound) binders_[name].push_back(index);
    for (const std::string& name : used) users_[name].push_back(index);
  }
  syntax::walk_nested(body, [&](const Stmt& stmt) {
    if (stmt.kind == Stmt::Kind::Function) index_functions(stmt);
  });
}

/// Notes the outer names that a function would change if host code called it.
void LazyScope::index_functions(const Stmt& stmt) {
  const Names locals = local_names(*stmt.definition);
  for (const Stmt& inner : stmt.definition->body) {
    for (const std::string& name : changed_names(inner)) {
      if (!locals.contains(name)) changed_by_functions_.emplace(name, inner.span);
    }
    syntax::walk(inner, [&](const Stmt& declaration) {
      if (declaration.kind != (parent ? Stmt::Kind::Nonlocal : Stmt::Kind::Global)) return;
      for (const Expr& name : declaration.exprs) {
        if (locals.contains(name.text)) rebound_by_functions_.emplace(name.text, name.span);
      }
    });
  }
}

std::vector<std::string> LazyScope::names() const { return keys_of(binders_); }

const Variables& LazyScope::run(Evaluator& ev, size_t index) { return outcome(ev, index).bound; }

void LazyScope::run_where(Evaluator& ev, bool (*is_wanted)(const Stmt&)) {
  for (size_t index = 0; index < horizon_; ++index) {
    if (!is_wanted(body_[index])) continue;
    if (const auto& failure = outcome(ev, index).failure) throw CompileError(*failure);
  }
}

const LazyScope::Outcome& LazyScope::outcome(Evaluator& ev, size_t index) {
  Overrides& overrides = ev.program().overrides;
  const auto known = outcomes_.find(index);
  const bool current =
      known != outcomes_.end() &&
      overrides.still_hold(known->second.generation, known->second.reads, known->second.overridden);
  if (!current) {
    Outcome fresh{.generation = overrides.generation()};
    const auto locals = std::make_shared<Locals>(shared_from_this());
    locals->overridable = overridable;
    const size_t outer_horizon = std::exchange(horizon_, index);
    Names* outer_reads = std::exchange(overrides.reads, &fresh.reads);
    fresh.failure = ev.run_on_host(locals, body_[index]);
    overrides.reads = outer_reads;
    horizon_ = outer_horizon;
    fresh.bound = std::exchange(locals->variables, {});  // closures see later bindings, through us
    fresh.overridden = overrides.touch_any(fresh.reads);
    outcomes_[index] = std::move(fresh);
  }
  const Outcome& result = outcomes_[index];
  if (overrides.reads != nullptr) overrides.reads->insert(result.reads.begin(), result.reads.end());
  return result;
}

std::optional<Object> LazyScope::find_in_star_import(Evaluator& ev, size_t index,
                                                     const std::string& name) {
  const Variables& bound = run(ev, index);
  const auto source = bound.find("*");
  if (source == bound.end() || name.starts_with('_')) return std::nullopt;
  return source->second.entity()->attribute(ev, name);
}

std::optional<Object> LazyScope::find(Evaluator& ev, const std::string& name) {
  if (const auto found = rebound_by_functions_.find(name); found != rebound_by_functions_.end()) {
    return changed_elsewhere(name, found->second);
  }
  std::vector<size_t> candidates;
  for (const std::string_view key : {std::string_view(name), std::string_view("*")}) {
    const auto found = binders_.find(key);
    if (found == binders_.end()) continue;
    std::ranges::copy_if(found->second, std::back_inserter(candidates),
                         [&](size_t index) { return index < horizon_; });
  }
  std::ranges::sort(candidates);
  for (const size_t index : std::views::reverse(candidates)) {
    const Variables& bound = run(ev, index);
    if (const auto found = bound.find(name); found != bound.end())
      return after_changes(ev, name, found->second, index);
    if (auto imported = find_in_star_import(ev, index, name)) return imported;
  }
  const auto found = given.find(name);
  return found == given.end() ? std::nullopt : std::optional(found->second);
}

/// Evaluates the later statements that may change a list, a dictionary or an object in place.
Object LazyScope::after_changes(Evaluator& ev, const std::string& name, Object value,
                                size_t bound_at) {
  if (value.entity() == nullptr || !value.entity()->is_mutable()) return value;
  if (const auto found = changed_by_functions_.find(name); found != changed_by_functions_.end()) {
    return changed_elsewhere(name, found->second);
  }
  for (const size_t index : users_[name]) {
    if (index <= bound_at || index >= horizon_) continue;
    const auto& failure = outcome(ev, index).failure;
    if (failure && changed_names(body_[index]).contains(name)) return make<Unknown>(*failure, true);
  }
  return value;
}

}  // namespace tilec::eval
