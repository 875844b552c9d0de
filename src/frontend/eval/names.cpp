#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/host_run.hpp"
#include "frontend/eval/leftover.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {

using syntax::Expr;

std::optional<Object> Evaluator::find_in(Scope& scope, const std::string& name) {
  if (scope.overridable) {
    if (const Object* given = program_.overrides.find(name)) return *given;
  }
  const bool is_global = host_run() != nullptr && !scope.parent && !scope.module.is_prelude;
  return is_global ? run_->global(*this, scope, name) : scope.find(*this, name);
}

Object Evaluator::known(const std::string& name, Object value) const {
  if (value.entity() != nullptr && value.entity()->spoiled) value = value.entity()->spoiled;
  const auto* unknown = value.as<Unknown>();
  if (unknown == nullptr) return value;
  const Diagnostic& reason = unknown->reason;
  if (!unknown->is_host) fail(reason.message, reason.kind);
  Diagnostic error{
      .location = here(),
      .message = cat("the value of `", name, "` cannot be known without running Python")};
  error.notes = reason.notes;
  if (error.notes.empty()) {
    const Span& cause = reason.location.span;
    error.notes.push_back(cause.file == nullptr ? reason.message
                                                : cat(short_position(cause), ": ", reason.message));
  }
  if (frame_->mode != Mode::Host && name.find(' ') == std::string::npos)
    error.notes.push_back(cat("if it is a constant, give it with -D ", name, "=VALUE"));
  throw CompileError(std::move(error));
}

Object Evaluator::lookup(const std::string& name) {
  if (!frame_->skipped.empty() && frame_->scope->declared &&
      frame_->scope->declared->contains(name)) {
    const auto own = variables().find(name);
    const auto* leftover = own != variables().end() ? own->second.as<Leftover>() : nullptr;
    const bool lacks = own == variables().end() || (leftover != nullptr && !leftover->model);
    if (const auto found = lacks ? skipped_variable(name) : std::nullopt)
      return leftover != nullptr ? leftover->like(*found) : *found;
  }
  for (Scope* scope = frame_->scope.get(); scope != nullptr; scope = scope->parent.get()) {
    const auto found = find_in(*scope, name);
    if (!found) continue;
    if (found->value() != nullptr && in_kernel() && !found->value()->home()->encloses(region_)) {
      fail(cat('`', name, "` was captured on a run-time path that has ended"),
           ErrorKind::Unsupported);
    }
    if (const auto* leftover = found->as<Leftover>(); leftover != nullptr && leftover->model)
      return leftover->like(*leftover->model);
    auto* iterator = frame_->hidden ? nullptr : found->as<Iterator>();
    const uint32_t place = here().span.begin;
    if (iterator != nullptr &&
        iterator->readers.emplace(std::pair(scope, name), place).first->second != place)
      fail(cat('`', name, "` is an iterator that may be used up; make it a tuple"),
           ErrorKind::Unsupported);
    // A captured `float` means what the name `float` would.
    const auto* builtin = in_kernel() ? found->as<Builtin>() : nullptr;
    const auto python = builtin ? python_builtins().find(builtin->name) : python_builtins().end();
    if (python != python_builtins().end() && python->second.is(*found))
      return dialect_->builtin(builtin->name).value_or(*found);
    return known(name, *found);
  }
  if (in_kernel()) {
    if (auto found = dialect_->builtin(name)) return *found;
  }
  if (const auto found = python_builtins().find(name); found != python_builtins().end())
    return found->second;
  if (auto found = host_run() != nullptr ? run_->builtin(name) : std::nullopt) return *found;
  std::vector<std::string> visible;
  for (const Scope* scope = frame_->scope.get(); scope != nullptr; scope = scope->parent.get()) {
    std::ranges::copy(scope->names(), std::back_inserter(visible));
  }
  for (const auto& entry : python_builtins()) visible.push_back(entry.first);
  fail(cat("name `", name, "` is not defined", did_you_mean(name, visible)), ErrorKind::Syntax);
}

void Evaluator::bind(const std::string& name, Object value) {
  if (in_kernel()) {
    const auto previous = variables().find(name);
    const bool had = previous != variables().end() && previous->second.as<Unknown>() == nullptr;
    value = dialect_->bind(*this, name, had ? &previous->second : nullptr, value);
    if (auto* leftover = previous != variables().end() ? previous->second.as<Leftover>() : nullptr)
      leftover->model = value;
  }
  ir::Value* held = value.value();
  if (held != nullptr && held->name.empty() && !frame_->hidden) held->name = name;
  variables()[name] = std::move(value);
}

void Evaluator::assign(const Expr& target, const Object& value) {
  const Swap place(frame_->location.span, span_for(target.span));
  if (target.kind == Expr::Kind::Name) {
    bind(target.text, value);
  } else if (target.kind == Expr::Kind::Tuple || target.kind == Expr::Kind::List) {
    unpack(target, value);
  } else {
    update(target, std::nullopt, value);
  }
}

void Evaluator::unpack(const Expr& targets, const Object& value) {
  const auto own =
      in_kernel() ? dialect_->unpack(*this, value, targets.children.size()) : std::nullopt;
  Objects parts = own ? *own : items(value);
  const auto star = std::ranges::find(targets.children, Expr::Kind::Starred, &Expr::kind);
  const auto surplus = std::ssize(parts) - std::ssize(targets.children);
  if (star != targets.children.end() && surplus >= -1) {
    const auto first = parts.begin() + (star - targets.children.begin());
    const Object rest = make_list({first, first + surplus + 1});
    parts.insert(parts.erase(first, first + surplus + 1), rest);
  } else if (surplus != 0) {
    fail(cat("cannot unpack ", parts.size(), " values into ", targets.children.size(), " targets"),
         ErrorKind::Value);
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    assign(targets[i].kind == Expr::Kind::Starred ? targets[i][0] : targets[i], parts[i]);
  }
}

void Evaluator::update(const Expr& target, std::optional<Operator> op, const Object& value) {
  std::vector<const Expr*> links;
  const Expr* root = &target;
  for (; root->kind == Expr::Kind::Attribute || root->kind == Expr::Kind::Subscript;
       root = root->children.data()) {
    links.insert(links.begin(), root);
  }
  Assignment assignment{evaluate(*root), {}, op, value};
  for (const Expr* link : links) {
    assignment.steps.push_back(
        link->kind == Expr::Kind::Attribute ? Step{link->text} : Step{"", evaluate((*link)[1])});
  }
  const Object before = assignment.root;
  if (in_kernel()) {
    assignment.root = dialect_->assign(*this, assignment);
  } else {
    update_on_host(assignment);
  }
  if (root->kind == Expr::Kind::Name && (links.empty() || !assignment.root.is(before)))
    bind(root->text, assignment.root);
}

void Evaluator::update_on_host(Assignment& assignment) {
  Object owner;
  Object current = assignment.root;
  for (const Step& step : assignment.steps) {
    owner = current;
    if (&step == &assignment.steps.back() && !assignment.op) break;
    current = step.attribute.empty() ? item(owner, step.index) : attribute(owner, step.attribute);
  }
  const auto* list = current.as<Sequence>();
  if (assignment.op == Operator::Add && list != nullptr && list->is_list) {
    call(attribute(current, "extend"), {{assignment.value}});
    return;
  }
  Object result = assignment.value;
  if (assignment.op) {
    auto* instance = current.as<Instance>();
    const auto in_place = instance != nullptr
                              ? instance->attribute(*this, method_name(*assignment.op, "i"))
                              : std::nullopt;
    result = in_place ? call(*in_place, {{result}}) : binary(*assignment.op, current, result);
  }
  if (assignment.steps.empty()) {
    assignment.root = result;
    return;
  }
  if (owner.entity() == nullptr) fail(cat("cannot assign to a part of ", type_name(owner)));
  const Step& last = assignment.steps.back();
  last.attribute.empty() ? owner.entity()->set_item(*this, last.index, result)
                         : owner.entity()->set_attribute(*this, last.attribute, result);
}

}  // namespace tilec::eval
