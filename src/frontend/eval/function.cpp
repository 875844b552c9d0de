#include "frontend/eval/function.hpp"

#include <algorithm>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {

Function::Function(Evaluator& ev, std::shared_ptr<const syntax::Definition> source,
                   std::shared_ptr<Scope> enclosing)
    : definition(std::move(source)), closure(std::move(enclosing)) {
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

void Function::set_attribute(Evaluator& /*ev*/, const std::string& name, const Object& value) {
  attributes_[name] = value;
}

Object Function::call(Evaluator& ev, const Arguments& arguments) {
  const auto matched = match_arguments(ev, definition->name, definition->parameters, arguments);
  Objects values;
  for (size_t i = 0; i < matched.size(); ++i) values.push_back(matched[i].value_or(defaults[i]));
  return call_with(ev, values);
}

Object Function::call_with(Evaluator& ev, const Objects& values) const {
  if (!locals_) locals_ = std::make_shared<syntax::Names>(local_names(*definition));
  const auto scope = std::make_shared<Locals>(closure);
  scope->declared = locals_;
  const bool is_factory =
      std::ranges::count(definition->body, syntax::Stmt::Kind::Function, &syntax::Stmt::kind) != 0;
  scope->overridable = !ev.in_kernel() && is_factory && closure->module.scope->overridable;
  for (size_t i = 0; i < values.size(); ++i)
    scope->variables[definition->parameters[i].name] = values[i];
  return ev.run_function(*this, scope);
}

Object Function::annotation(Evaluator& ev, const syntax::Expr& expr) const {
  if (expr.kind != syntax::Expr::Kind::String) return ev.evaluate_in(closure, expr);
  const syntax::Block& quoted =
      ev.program().load_text("<annotation>", cat('(', expr.text, ')')).tree.body;
  return ev.evaluate_in(closure, quoted[0].exprs[0]);
}

}  // namespace tilec::eval
