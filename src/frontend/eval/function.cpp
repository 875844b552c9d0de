#include "frontend/eval/function.hpp"

#include <algorithm>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/changes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/contexts.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {
namespace {

/// The variables of one call, which closures may outlive.
class CallLocals : public Locals {
 public:
  using Locals::Locals;

  std::optional<Object> find(Evaluator& ev, const std::string& name) override {
    if (!rebound || !rebound->contains(name)) return Locals::find(ev, name);
    return make<Unknown>(
        Diagnostic{.message = cat("a function changes `", name, "` through `nonlocal`")}, true);
  }

  std::shared_ptr<const syntax::Names> rebound;  ///< by the functions inside
  bool ended = false;
};

bool yields(const syntax::Definition& definition) {
  bool found = false;
  for (const syntax::Stmt& stmt : definition.body) {
    syntax::walk_expressions(
        stmt, [&](const syntax::Expr& expr) { found |= expr.kind == syntax::Expr::Kind::Yield; });
  }
  return found;
}

syntax::Names nonlocal_names(const syntax::Definition& definition) {
  syntax::Names names;
  syntax::walk_nested(definition.body, [&](const syntax::Stmt& stmt) {
    if (stmt.kind != syntax::Stmt::Kind::Nonlocal) return;
    for (const syntax::Expr& name : stmt.exprs) names.insert(name.text);
  });
  return names;
}

const CallLocals* as_ended(const Scope* scope) {
  const auto* call = dynamic_cast<const CallLocals*>(scope);
  return call != nullptr && call->ended ? call : nullptr;
}

const Scope* first_running(const Scope* scope) {
  while (as_ended(scope) != nullptr) scope = scope->parent.get();
  return scope;
}

/// Such an object is never taken apart, since functions can capture each other in a ring.
bool holds_function(const Object& object) {
  return object.entity() != nullptr &&
         (object.as<Function>() != nullptr || object.as<Unknown>() != nullptr ||
          std::ranges::any_of(object.entity()->parts(), holds_function));
}

/// Text that is the same for arguments that a cache takes for the same.
std::string cache_key(const Object& argument) {
  if (const auto* tuple = argument.as<Sequence>())
    return cat('(', join(tuple->elements, ", ", cache_key), ')');
  const Entity* entity = argument.entity();
  const bool by_identity =
      entity != nullptr && (entity->is_mutable() || argument.as<Function>() != nullptr);
  return by_identity ? cat(repr(argument), ' ', std::to_string(entity->age)) : repr(argument);
}

}  // namespace

Function::Function(Evaluator& ev, std::shared_ptr<const syntax::Definition> source,
                   std::shared_ptr<Scope> enclosing)
    : definition(std::move(source)),
      closure(std::move(enclosing)),
      made_in_kernel_(ev.in_kernel()) {
  ev.program().closures.push_back(closure);
  attributes_["__name__"] = make_string(definition->name);
  for (const syntax::Parameter& parameter : definition->parameters) {
    try {
      defaults.push_back(ev.evaluate(parameter.default_value));
    } catch (const CompileError& error) {
      if (ev.in_kernel()) throw;
      defaults.push_back(make<Unknown>(error.diagnostic, true));
    }
  }
}

std::optional<Object> Function::attribute(Evaluator& /*ev*/, const std::string& name) {
  const auto found = attributes_.find(name);
  return found == attributes_.end() ? std::nullopt : std::optional(found->second);
}

void Function::set_attribute(Evaluator& ev, const std::string& name, const Object& value) {
  ev.program().changes.note(ev, *this, attributes_);
  attributes_[name] = value;
}

void Function::forget_attributes(const Diagnostic& reason) {
  cache_doubt_ = reason;
  for (auto& [name, value] : attributes_) {
    if (name != "__name__") value = make<Unknown>(reason, true);
  }
}

Objects Function::contents() const {
  Objects all = defaults;
  for (const auto& entry : attributes_) all.push_back(entry.second);
  syntax::Names mentioned;
  for (const Scope* scope = closure.get(); scope != nullptr; scope = scope->parent.get()) {
    const auto* call = dynamic_cast<const CallLocals*>(scope);
    if (call == nullptr) continue;
    if (mentioned.empty()) mentioned = syntax::mentioned_names(*definition);
    for (const auto& [name, value] : call->variables) {
      if (mentioned.contains(name)) all.push_back(value);
    }
  }
  return all;
}

Object Function::call(Evaluator& ev, const Arguments& arguments) {
  const auto matched = match_arguments(ev, definition->name, definition->parameters, arguments);
  Objects values;
  for (size_t i = 0; i < matched.size(); ++i) values.push_back(matched[i].value_or(defaults[i]));
  if (ev.in_kernel() || ev.host_run() != nullptr || !is_cached) return call_with(ev, values);
  // A cache matters only where its callers could change the one object that they all get.
  const std::string key = cat("the cached result for ", join(values, ", ", cache_key));
  if (auto kept = attribute(ev, key)) return ev.known(key, *kept);
  Object result = call_with(ev, values);
  if (mutables_in(result).empty()) return result;
  if (cache_doubt_) return ev.known(key, make<Unknown>(*cache_doubt_, true));
  set_attribute(ev, key, result);
  return result;
}

Object Function::call_with(Evaluator& ev, const Objects& values) const {
  if (!locals_) {
    locals_ = std::make_shared<syntax::Names>(local_names(*definition));
    yields_ = yields(*definition);
    nonlocals_ = std::make_shared<syntax::Names>(nonlocal_names(*definition));
  }
  const auto scope = std::make_shared<CallLocals>(closure);
  scope->declared = locals_;
  if (!ev.in_kernel()) scope->rebound = nonlocals_;
  const bool is_factory =
      std::ranges::count(definition->body, syntax::Stmt::Kind::Function, &syntax::Stmt::kind) != 0;
  scope->overridable = !ev.in_kernel() && is_factory && closure->module.scope->overridable;
  for (size_t i = 0; i < values.size(); ++i)
    scope->variables[definition->parameters[i].name] = values[i];
  if (role == Role::Context)
    return make<Context>(std::static_pointer_cast<const Function>(shared_from_this()), scope);
  if (made_in_kernel_ && !ev.in_kernel())
    ev.fail("a function that is defined in a kernel cannot run at compile time",
            ErrorKind::StaticEval);
  if (yields_ && role == Role::Plain && !ev.in_kernel()) return ev.run_generator(*this, scope);
  const auto run = [&] { return ev.run_function(*this, scope); };
  Object result = role == Role::Static && ev.in_kernel() ? ev.in_mode(Mode::Static, run) : run();
  scope->ended = ev.in_kernel();
  return result;
}

Object Function::as_role(Role other) const {
  const auto copy = std::make_shared<Function>(*this);
  copy->role = other;
  return copy;
}

Variables Function::captured() const {
  Variables found;
  syntax::Names mentioned;
  if (as_ended(closure.get()) != nullptr) mentioned = syntax::mentioned_names(*definition);
  for (const auto* call = as_ended(closure.get()); call != nullptr;
       call = as_ended(call->parent.get())) {
    for (const auto& variable : call->variables) {
      if (mentioned.contains(variable.first)) found.insert(variable);
    }
  }
  return found;
}

Objects Function::parts() const {
  if (!made_in_kernel_) return {};
  Objects all = defaults;
  for (const auto& [name, value] : captured()) {
    if (!holds_function(value)) all.push_back(value);
  }
  return all;
}

bool Function::same_form(const Entity& other) const {
  const auto* twin = dynamic_cast<const Function*>(&other);
  if (twin == nullptr || !made_in_kernel_) return twin == this;
  const auto alike = [](const auto& a, const auto& b) {
    return a.first == b.first &&
           (a.second.is(b.second) || !(holds_function(a.second) || holds_function(b.second)));
  };
  return twin->definition == definition &&
         first_running(twin->closure.get()) == first_running(closure.get()) &&
         std::ranges::equal(captured(), twin->captured(), alike);
}

Object Function::with_parts(Objects parts) {
  if (parts.empty()) return shared_from_this();
  const auto copy = std::make_shared<Function>(*this);
  const auto scope = std::make_shared<CallLocals>(closure);
  scope->ended = true;
  copy->closure = scope;
  auto next = parts.begin();
  for (Object& fallback : copy->defaults) fallback = *next++;
  for (const auto& [name, value] : captured()) {
    if (!holds_function(value)) scope->variables[name] = *next++;
  }
  return copy;
}

Object Function::annotation(Evaluator& ev, const syntax::Expr& expr) const {
  if (expr.kind != syntax::Expr::Kind::String) return ev.evaluate_in(closure, expr);
  const syntax::Block& quoted =
      ev.program().load_text("<annotation>", cat('(', expr.text, ')')).tree.body;
  return ev.evaluate_in(closure, quoted[0].exprs[0]);
}

}  // namespace tilec::eval
