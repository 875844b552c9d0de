#include "frontend/host/launchers.hpp"

#include <algorithm>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/effects.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::host {
namespace {

using eval::Object;
using syntax::Expr;
using syntax::Stmt;

bool is_launch(const Expr& expr) {
  static const syntax::Names kNames = {"autotune_launch", "exhaustive_search", "launch",
                                       "launch_tiled"};
  return expr.kind == Expr::Kind::Call && kNames.contains(expr[0].text);
}

class Search {
 public:
  explicit Search(eval::Evaluator& ev) : ev_(ev) {}

  bool launches(const std::shared_ptr<eval::Scope>& scope, const syntax::Definition& definition) {
    if (scope->module.is_prelude || !seen_.insert(&definition).second) return false;
    const syntax::Names locals = eval::local_names(definition);
    std::vector<const Expr*> calls;
    add_calls(definition, calls);
    if (std::ranges::any_of(calls, [](const Expr* call) { return is_launch(*call); })) return true;
    return std::ranges::any_of(calls, [&](const Expr* call) {
      const std::string* root = syntax::root_name((*call)[0]);
      return root != nullptr && !locals.contains(*root)
                 ? launches(eval::resolve_callee(ev_, scope, (*call)[0]))
                 : method_launches(scope, (*call)[0].text);
    });
  }

 private:
  static void add_calls(const syntax::Definition& definition, std::vector<const Expr*>& calls) {
    syntax::walk_nested_expressions(definition.body, [&](const Expr& expr) {
      if (expr.kind == Expr::Kind::Call) calls.push_back(&expr);
      if (expr.definition) add_calls(*expr.definition, calls);
    });
  }

  bool launches(const Object& callee) {
    if (const auto* function = callee.as<eval::Function>())
      return launches(function->closure, *function->definition);
    if (const auto* method = callee.as<eval::Descriptor>()) return launches(method->function);
    const bool holds_code =
        callee.as<eval::Partial>() != nullptr || callee.as<eval::Class>() != nullptr;
    return holds_code && classes_.insert(callee.entity()->shared_from_this()).second &&
           std::ranges::any_of(callee.entity()->contents(),
                               [&](const Object& part) { return launches(part); });
  }

  /// For an object whose class is not known: any function so called in the file.
  bool method_launches(const std::shared_ptr<eval::Scope>& scope, const std::string& name) {
    bool found = false;
    syntax::walk_nested(scope->module.tree.body, [&](const Stmt& stmt) {
      found = found || (stmt.kind == Stmt::Kind::Function && stmt.definition->name == name &&
                        launches(scope, *stmt.definition));
    });
    return found;
  }

  eval::Evaluator& ev_;
  std::set<const syntax::Definition*> seen_;
  std::set<std::shared_ptr<eval::Entity>> classes_;
};

}  // namespace

bool may_launch(eval::Evaluator& ev, const eval::Function& function) {
  return Search(ev).launches(function.closure, *function.definition);
}

bool mentions_launch(const syntax::Block& block) {
  bool found = false;
  const std::function<void(const Expr&)> visit = [&](const Expr& expr) {
    found = found || is_launch(expr) || expr.text == "overload";
    if (expr.definition) syntax::walk_nested_expressions(expr.definition->body, visit);
  };
  syntax::walk_nested_expressions(block, visit);
  syntax::walk_nested(block, [&](const Stmt& stmt) {
    if (stmt.definition) std::ranges::for_each(stmt.definition->decorators, visit);
  });
  return found;
}

bool is_kernel_definition(const syntax::Definition& definition) {
  return std::ranges::any_of(definition.decorators, [](const Expr& decorator) {
    return (decorator.kind == Expr::Kind::Call ? decorator[0] : decorator).text == "kernel";
  });
}

}  // namespace tilec::host
