#include "frontend/eval/scope.hpp"

#include <ranges>

#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {

syntax::Names local_names(const syntax::Definition& definition) {
  syntax::Names names;
  for (const auto& parameter : definition.parameters) names.insert(parameter.name);
  for (const syntax::Stmt& stmt : definition.body) syntax::add_bound_names(stmt, names);
  return names;
}

std::optional<Object> Locals::find(Evaluator& ev, const std::string& name) {
  if (const auto found = variables.find(name); found != variables.end()) return found->second;
  if (declared && declared->contains(name)) {
    ev.fail(cat("variable `", name, "` is used before it is assigned"), ErrorKind::Syntax);
  }
  return std::nullopt;
}

std::vector<std::string> Locals::names() const {
  const auto keys = std::views::keys(variables);
  return {keys.begin(), keys.end()};
}

}  // namespace tilec::eval
