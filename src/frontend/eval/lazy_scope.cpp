#include "frontend/eval/lazy_scope.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/effects.hpp"
#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/function.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::eval {
namespace {

using syntax::Expr;
using syntax::Names;
using syntax::Stmt;

bool has_calls(const Stmt& stmt) {
  bool found = false;
  syntax::walk_expressions(
      stmt, [&](const Expr& expr) { found = found || expr.kind == Expr::Kind::Call; });
  return found;
}

/// Whether a statement assigns the name anything but code, or imports plain data under it.
bool is_setting(const std::string& name, const Object& value, const Stmt& binder) {
  if (value.as<KernelObject>() || value.as<Function>()) return false;
  bool found =
      value.entity() == nullptr || value.as<String>() || value.as<Sequence>() || value.as<Dict>();
  syntax::walk(binder, [&](const Stmt& inner) {
    syntax::walk_targets(inner, [&](const Expr& target) { found |= target.text == name; });
  });
  return found;
}

Diagnostic changed_by_function(const std::string& name, const Span& where) {
  return {.location = {where}, .message = cat("a function changes `", name, '`')};
}

}  // namespace

LazyScope::LazyScope(std::shared_ptr<Scope> enclosing, SourceModule& owner,
                     const syntax::Block& body)
    : Scope(std::move(enclosing), owner), body_(body), horizon_(body.size()) {
  for (size_t index = 0; index < body.size(); ++index) index_statement(index);
  syntax::walk_nested(body, [&](const Stmt& stmt) {
    if (stmt.kind == Stmt::Kind::Function) index_function(*stmt.definition);
  });
}

void LazyScope::index_statement(size_t index) {
  const Stmt& stmt = body_[index];
  Names bound;
  syntax::add_bound_names(stmt, bound);
  for (const std::string& name : bound) binders_[name].push_back(index);

  std::map<std::string, Use::Reach> reaches;
  const auto add = [&](const std::string& name, Use::Reach reach) {
    reaches[name] = std::max(reaches[name], reach);
  };
  walk_changed(stmt, [&](const Expr& object, const std::string& root) {
    add(root, object.kind == Expr::Kind::Name ? Use::Reach::Itself : Use::Reach::Inside);
  });
  syntax::walk(stmt, [&](const Stmt& inner) {
    if (inner.kind == Stmt::Kind::Augment && inner.exprs[1].kind == Expr::Kind::Name)
      add(inner.exprs[1].text, Use::Reach::Itself);
  });
  const bool may_change = !reaches.empty() || has_calls(stmt);
  const bool is_unnamed = changes_unnamed(stmt);
  syntax::walk_expressions(stmt, [&](const Expr& expr) {  // as in `for row in table: row[0] = 1`
    if (expr.kind != Expr::Kind::Name) return;
    ++mention_counts_[expr.text];
    if (may_change) add(expr.text, Use::Reach::Perhaps);
    for (const size_t binder : is_unnamed ? binders_of(expr.text, index) : std::vector<size_t>()) {
      if (body_[binder].kind != Stmt::Kind::Function) continue;
      add(expr.text, Use::Reach::Inside);  // it may have a cache
      for (const std::string& name : syntax::mentioned_names(*body_[binder].definition))
        add(name, Use::Reach::Inside);
    }
  });
  for (const auto& [name, reach] : reaches) uses_.push_back({index, name, reach});
  if (parent) return;
  for (const Rebinding& rebinding : find_rebindings(stmt)) {
    if (rebinding.owner == nullptr) rebinders_.push_back({rebinding, index + 1});
  }
}

/// Notes the outer names that a function would change if host code called it.
void LazyScope::index_function(const syntax::Definition& definition) {
  const Names locals = local_names(definition);
  for (const std::string& name : syntax::mentioned_names(definition)) {
    if (!locals.contains(name)) readers_[name].push_back(&definition);
  }
  for (const Stmt& inner : definition.body) {
    for (const std::string& name : changed_names(inner)) {
      if (!locals.contains(name))
        changed_by_functions_.emplace(name, changed_by_function(name, inner.span));
    }
    syntax::walk(inner, [&](const Stmt& declaration) {
      if (declaration.kind != (parent ? Stmt::Kind::Nonlocal : Stmt::Kind::Global)) return;
      for (const Expr& name : declaration.exprs) {
        if (locals.contains(name.text))
          rebound_by_functions_.emplace(name.text, changed_by_function(name.text, name.span));
      }
    });
  }
}

/// What this file does to the files that it imports counts for their own functions too. After
/// `settings.TILE = 64` here, the other file no longer tells its `TILE`.
void LazyScope::change_imports(Evaluator& ev) {
  const auto imported = [&](const Expr& expr) -> Object {
    const std::string* name = syntax::root_name(expr);
    if (name == nullptr || !binders_.contains(*name) ||
        body_[binders_.at(*name).back()].kind != Stmt::Kind::Import)
      return {};
    try {
      return ev.evaluate_in(shared_from_this(), expr, Mode::Host);
    } catch (const CompileError&) {
      return {};  // it is no file's of ours, so no kernel can read it
    }
  };
  for (size_t index = 0; index < body_.size(); ++index) {
    for (const Rebinding& rebinding : find_rebindings(body_[index])) {
      const Object object = rebinding.owner != nullptr ? imported(*rebinding.owner) : Object();
      if (const auto* source = object.as<SourceModule>())
        source->scope->rebinders_.push_back({rebinding, source->tree.body.size()});
    }
    walk_changed(body_[index], [&](const Expr& expr, const std::string& /*root*/) {
      const Object object = imported(expr);
      if (object.entity() == nullptr || !object.entity()->is_mutable()) return;
      if (const auto& failure = outcome(ev, index).failure) {
        ev.program().changes.run_as({this, index}, [&] { spoil(ev, *object.entity(), *failure); });
      }
    });
  }
}

std::vector<std::string> LazyScope::names() const {
  const auto keys = std::views::keys(binders_);
  return {keys.begin(), keys.end()};
}

void LazyScope::clear() {
  given.clear();
  outcomes_.clear();
}

const Variables& LazyScope::run(Evaluator& ev, size_t index) { return outcome(ev, index).bound; }

void LazyScope::run_where(Evaluator& ev, bool (*is_wanted)(const Stmt&)) {
  for (size_t index = 0; index < horizon_; ++index) {
    if (!is_wanted(body_[index])) continue;
    if (const auto& failure = outcome(ev, index).failure) throw CompileError(*failure);
  }
}

const LazyScope::Outcome& LazyScope::outcome(Evaluator& ev, size_t index) {
  if (!std::exchange(has_changed_imports_, true)) change_imports(ev);
  Overrides& overrides = ev.program().overrides;
  Changes& changes = ev.program().changes;
  const auto known = outcomes_.find(index);
  const bool current =
      known != outcomes_.end() && !known->second.revoked &&
      overrides.still_hold(known->second.generation, known->second.reads, known->second.overridden);
  if (!current) {
    for (const size_t later : changes.revoke({this, index})) outcomes_[later].revoked = true;
    Outcome fresh{.generation = overrides.generation()};
    const auto locals = std::make_shared<Locals>(shared_from_this());
    locals->overridable = overridable;
    const size_t outer_horizon = std::exchange(horizon_, index);
    Names* outer_reads = std::exchange(overrides.reads, &fresh.reads);
    changes.run_as({this, index}, [&] { fresh.failure = ev.run_on_host(locals, body_[index]); });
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

/// The statements that may bind a name, the latest first.
std::vector<size_t> LazyScope::binders_of(const std::string& name, size_t before) const {
  std::vector<size_t> candidates;
  for (const std::string_view key : {std::string_view(name), std::string_view("*")}) {
    const auto found = binders_.find(key);
    if (found == binders_.end()) continue;
    std::ranges::copy_if(found->second, std::back_inserter(candidates),
                         [&](size_t index) { return index < before; });
  }
  std::ranges::sort(candidates, std::greater());
  return candidates;
}

std::optional<LazyScope::Binding> LazyScope::binding(Evaluator& ev, const std::string& name,
                                                     size_t before) {
  for (const size_t index : binders_of(name, before)) {
    const Variables& bound = run(ev, index);
    if (const auto found = bound.find(name); found != bound.end())
      return Binding{found->second, index};
    const auto source = bound.find("*");
    if (source == bound.end() || name.starts_with('_')) continue;
    if (const auto imported = source->second.entity()->attribute(ev, name))
      return Binding{*imported, index};
  }
  return std::nullopt;
}

/// One whose names are not written out is taken to change settings, and to leave alone the
/// functions, classes and modules that the file defines or imports.
const Rebinding* LazyScope::rebinding_of(const std::string& name,
                                         const std::optional<Binding>& bound) const {
  for (const auto& [rebinding, horizon] : rebinders_) {
    if (horizon > horizon_ || (bound && bound->index >= horizon && !rebinding.lasts)) continue;
    if (rebinding.is_exact ? name == rebinding.start
                           : name.starts_with(rebinding.start) && bound &&
                                 is_setting(name, bound->value, body_[bound->index]))
      return &rebinding;
  }
  return nullptr;
}

std::optional<Object> LazyScope::find(Evaluator& ev, const std::string& name) {
  if (const auto found = rebound_by_functions_.find(name); found != rebound_by_functions_.end())
    return make<Unknown>(found->second, true);
  const auto bound = binding(ev, name, horizon_);
  if (const Rebinding* rebinding = rebinding_of(name, bound)) {
    return make<Unknown>(Diagnostic{.location = {rebinding->where},
                                    .message = rebinding->is_exact ? "it is assigned here"
                                                                   : "it may be assigned here"},
                         true);
  }
  if (bound) return after_changes(ev, name, *bound);
  const auto found = given.find(name);
  return found == given.end() ? std::nullopt : std::optional(found->second);
}

bool LazyScope::is_cache(Evaluator& ev, const std::string& name) {
  const auto bound = binding(ev, name, horizon_);
  const auto* dict = bound ? bound->value.as<Dict>() : nullptr;
  if (dict == nullptr || !dict->keys.empty() || mention_counts_[name] != 1 ||
      rebound_by_functions_.contains(name))
    return false;
  return std::ranges::all_of(readers_[name], [&](const syntax::Definition* reader) {
    bool fills = false;
    bool asks = false;
    syntax::walk_nested(reader->body,
                        [&](const Stmt& stmt) { fills |= changed_names(stmt).contains(name); });
    syntax::walk_nested_expressions(reader->body, [&](const Expr& expr) {
      const bool is_method = expr.kind == Expr::Kind::Attribute && expr[0].text == name;
      asks |= (expr.kind == Expr::Kind::Compare && expr[1].text == name) ||
              (is_method && (expr.text == "setdefault" || expr.text == "clear"));
      // A `get` with a default may be counting, which a call would have to remember.
      asks |= expr.kind == Expr::Kind::Call && expr[0].kind == Expr::Kind::Attribute &&
              expr[0].text == "get" && expr[0][0].text == name &&
              (expr.children.size() == 2 || expr[2].kind == Expr::Kind::None);
    });
    return fills && asks;
  });
}

const Expr* LazyScope::only_value(const std::string& name) const {
  const auto is_fixed = [&](const std::string& each) {
    return binders_of(each, body_.size()).size() <= 1 && !rebound_by_functions_.contains(each) &&
           !changed_by_functions_.contains(each) && rebinders_.empty();
  };
  const std::vector<size_t> binders = binders_of(name, body_.size());
  if (binders.empty() || !is_fixed(name)) return nullptr;
  const Stmt& stmt = body_[binders[0]];
  const auto is_changed = [&](const Use& use) {
    return use.name == name && use.reach != Use::Reach::Perhaps;
  };
  bool holds = (stmt.kind == Stmt::Kind::Assign || stmt.kind == Stmt::Kind::Annotate) &&
               stmt.exprs[1].kind == Expr::Kind::Name && std::ranges::none_of(uses_, is_changed);
  syntax::walk_expressions(stmt, [&](const Expr& expr) {
    holds = holds && (expr.kind != Expr::Kind::Name || is_fixed(expr.text));
  });
  return holds ? stmt.exprs.data() : nullptr;
}

/// What the name of a use stands for, or None. A name that is merely passed on may take much host
/// code to get its value, so it counts only if that is at hand or needs no call.
Object LazyScope::value_used(Evaluator& ev, const Use& use) {
  const std::vector<size_t> binders = binders_of(use.name, use.index);
  if (binders.empty() || (use.reach == Use::Reach::Perhaps && !outcomes_.contains(binders[0]) &&
                          has_calls(body_[binders[0]])))
    return {};
  const auto bound = binding(ev, use.name, use.index);
  return bound ? bound->value : Object();
}

/// Why a function may have changed the object that a name stands for, if one may have.
std::optional<Diagnostic> LazyScope::change_by_function(Evaluator& ev, const std::string& name,
                                                        const Object& value) {
  if (const auto found = changed_by_functions_.find(name); found != changed_by_functions_.end())
    return found->second;
  const bool is_cached = value.as<Function>() != nullptr && value.as<Function>()->is_cached;
  if (!(value.entity()->is_mutable() || is_cached) || !inspected_.insert(name).second)
    return std::nullopt;
  for (const syntax::Definition* reader : readers_[name]) {
    if (function_may_change(ev, shared_from_this(), *reader, name, value))
      return changed_by_functions_[name] = changed_by_function(name, reader->span);
  }
  if (horizon_ < body_.size()) inspected_.erase(name);  // later functions were out of reach
  return std::nullopt;
}

/// Whether a statement that failed may have changed the object of a name that it passes on.
bool LazyScope::passes_for_change(Evaluator& ev, const Use& use) {
  const size_t outer_horizon = std::exchange(horizon_, use.index);
  const Stmt& stmt = body_[use.index];
  const bool changes = changed_by_calls(ev, shared_from_this(), stmt).contains(use.name) ||
                       hands_to_unknown_function(ev, shared_from_this(), stmt, use.name);
  horizon_ = outer_horizon;
  return changes;
}

/// Evaluates the later statements that may change a list, a dictionary or an object in place.
Object LazyScope::after_changes(Evaluator& ev, const std::string& name, const Binding& bound) {
  if (bound.value.entity() == nullptr || module.is_prelude) return bound.value;
  if (bound.value.as<Iterator>() != nullptr && mention_counts_[name] + readers_[name].size() > 2) {
    return make<Unknown>(Diagnostic{.location = {body_[bound.index].span},
                                    .message = "this iterator may be used up; make it a tuple"},
                         true);
  }
  auto* function = bound.value.as<Function>();
  const auto is_assigned = [&](const Use& use) {
    return use.name == name && use.reach == Use::Reach::Itself;
  };
  const bool gains_attributes =
      function != nullptr && (function->is_cached || std::ranges::any_of(uses_, is_assigned));
  std::set<Entity*> entities;
  const auto survey = [&] {
    entities = mutables_in(bound.value);
    if (gains_attributes) entities.insert(function);
    for (Entity* entity : entities) {
      if (entity->maker == nullptr) entity->maker = this;
    }
  };
  survey();
  const auto reason = change_by_function(ev, name, bound.value);
  if (reason && bound.value.entity()->is_mutable()) return make<Unknown>(*reason, true);
  if (entities.empty() && !reason) return bound.value;
  for (const Use& use : uses_) {
    if (use.index <= bound.index || use.index >= horizon_) continue;
    const Object used = value_used(ev, use);
    const auto is_ours = [&](Entity* entity) { return entities.contains(entity); };
    if (!is_ours(used.entity()) && std::ranges::none_of(mutables_in(used), is_ours)) continue;
    const auto& failure = outcome(ev, use.index).failure;
    const bool hits = use.reach == Use::Reach::Inside ||
                      (use.reach == Use::Reach::Itself && is_ours(used.entity()));
    if (failure && hits && used.entity() == function) {
      function->forget_attributes(*failure);
    } else if (failure && (hits || passes_for_change(ev, use))) {
      return make<Unknown>(*failure, true);
    }
    survey();
  }
  if (reason && function != nullptr) function->forget_attributes(*reason);
  const auto spoiled = std::ranges::find_if(entities, [](Entity* one) { return !!one->spoiled; });
  return spoiled == entities.end() ? bound.value : Object((*spoiled)->spoiled);
}

}  // namespace tilec::eval
