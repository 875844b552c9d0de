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

/// A copy, a fill, a scan or a sort of a whole array. A kernel's `wp.copy` takes one argument.
bool writes_array(const Expr& call) {
  static const syntax::Names kNames = {
      "add_", "array_cast", "array_inner", "array_scan",       "array_sum", "copy_",
      "div_", "fill_",      "mul_",        "radix_sort_pairs", "sub_",      "zero_"};
  return call[0].kind == Expr::Kind::Attribute &&
         (kNames.contains(call[0].text) || (call[0].text == "copy" && call.children.size() > 2));
}

/// What a method may be, of an object whose class is not known.
std::vector<const syntax::Definition*> functions_called(const eval::SourceModule& file,
                                                        const std::string& name) {
  std::vector<const syntax::Definition*> found;
  syntax::walk_nested(file.tree.body, [&](const Stmt& stmt) {
    if (stmt.kind == Stmt::Kind::Function && stmt.definition->name == name)
      found.push_back(&*stmt.definition);
  });
  return found;
}

class Search {
 public:
  /// If there is an `own` file, the search keeps to it in a large program.
  Search(eval::Evaluator& ev, const eval::SourceModule* own) : ev_(ev), own_(own) {}

  bool launches(const std::shared_ptr<eval::Scope>& scope, const syntax::Definition& definition) {
    // What the module `tilec` does to spatial structures, it does by launches.
    if (scope->module.is_prelude) return scope->module.name.ends_with("recordings.py");
    if (!seen_.insert(&definition).second) return false;
    const syntax::Names locals = eval::local_names(definition);
    std::vector<const Expr*> calls;
    add_calls(definition, calls);
    if (std::ranges::any_of(calls, [](const Expr* call) { return is_launch(*call); })) return true;
    return std::ranges::any_of(calls, [&](const Expr* call) {
      if (own_ != nullptr && is_large(ev_.program()))
        return &scope->module == own_ && method_launches(scope, (*call)[0].text);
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

  bool method_launches(const std::shared_ptr<eval::Scope>& scope, const std::string& name) {
    return std::ranges::any_of(functions_called(scope->module, name),
                               [&](const auto* method) { return launches(scope, *method); });
  }

  eval::Evaluator& ev_;
  const eval::SourceModule* own_;
  std::set<const syntax::Definition*> seen_;
  std::set<std::shared_ptr<eval::Entity>> classes_;
};

}  // namespace

bool may_launch(eval::Evaluator& ev, const eval::Function& function) {
  return Search(ev, nullptr).launches(function.closure, *function.definition);
}

bool writes_arrays(eval::Evaluator& ev, const eval::Function& function) {
  const syntax::Names locals = eval::local_names(*function.definition);
  const auto is_authors_own = [&](const Expr& callee) {
    const std::string* root = syntax::root_name(callee);
    if (root == nullptr || locals.contains(*root))
      return !functions_called(function.closure->module, callee.text).empty();
    const Object found = eval::resolve_callee(ev, function.closure, callee);
    const auto* own = found.as<eval::Function>();
    return own != nullptr && !own->closure->module.is_prelude;
  };
  bool found = false;
  syntax::walk_nested_expressions(function.definition->body, [&](const Expr& expr) {
    found =
        found || (expr.kind == Expr::Kind::Call && writes_array(expr) && !is_authors_own(expr[0]));
  });
  return found;
}

bool is_worth_surveying(eval::Evaluator& ev, const eval::Function& function) {
  return Search(ev, &function.closure->module).launches(function.closure, *function.definition);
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

bool is_large(const eval::Program& program) { return program.files().size() > 40; }

bool launches_may_tell(const syntax::Block& file) {
  static const syntax::Names kGeneric = {"Any", "Float", "Int", "Scalar"};
  bool imports_warp = false;
  bool tells = false;
  const auto tells_by_name = [&](const Expr& expr) {
    if (expr.kind == Expr::Kind::String) return;
    tells = tells || expr.text.find("tile") != std::string::npos || expr.text == "block_dim" ||
            expr.text == "overload" || expr.text == "Kernel" ||
            (expr.kind == Expr::Kind::Attribute && expr.text == "kernel");
  };
  syntax::walk_nested_expressions(file, tells_by_name);
  syntax::walk_nested(file, [&](const Stmt& stmt) {
    for (const syntax::ImportedName& imported : stmt.imports) {
      imports_warp = imports_warp || imported.module == "warp";
      tells = tells || imported.module.starts_with("cuda");
    }
    if (!stmt.definition) return;
    if (!is_kernel_definition(*stmt.definition)) {
      for (const Expr& decorator : stmt.definition->decorators) tells_by_name(decorator);
      return;
    }
    tells = tells || std::ranges::none_of(file, [&](const Stmt& top) { return &top == &stmt; });
    for (const syntax::Parameter& parameter : stmt.definition->parameters) {
      syntax::walk(parameter.annotation,
                   [&](const Expr& expr) { tells = tells || kGeneric.contains(expr.text); });
    }
  });
  return tells || !imports_warp;
}

bool is_kernel_definition(const syntax::Definition& definition) {
  return std::ranges::any_of(definition.decorators, [](const Expr& decorator) {
    return (decorator.kind == Expr::Kind::Call ? decorator[0] : decorator).text == "kernel";
  });
}

}  // namespace tilec::host
