#include "frontend/eval/rebinding.hpp"

#include <optional>
#include <span>

namespace tilec::eval {
namespace {

using syntax::Expr;
using syntax::Stmt;

bool calls(const Expr& expr, std::string_view name) {
  return expr.kind == Expr::Kind::Call && expr[0].kind == Expr::Kind::Name && expr[0].text == name;
}

/// `sys.modules[__name__]`.
bool is_own_module(const Expr& expr) {
  return expr.kind == Expr::Kind::Subscript && expr[0].text == "modules" &&
         expr[1].kind == Expr::Kind::Name && expr[1].text == "__name__";
}

Rebinding of_object(const Expr& object) {
  return {object.span, is_own_module(object) ? nullptr : &object};
}

Rebinding named(Rebinding any, const std::string& name) {
  any.start = name;
  any.is_exact = true;
  return any;
}

/// Narrows it by as much of the key as is written out, as in `f"kernel_{size}"`.
Rebinding keyed(Rebinding any, const Expr& key) {
  if (key.kind == Expr::Kind::String) return named(any, key.text);
  const bool joins = key.kind == Expr::Kind::FString ||
                     (key.kind == Expr::Kind::Binary && key.operators[0] == syntax::Operator::Add);
  if (joins && !key.children.empty()) any.start = keyed(any, key[0]).start;
  return any;
}

class Finder {
 public:
  void search(const Stmt& outer) {
    syntax::walk(outer, [&](const Stmt& stmt) {
      syntax::walk_targets(stmt, [&](const Expr& target) { search_target(target); });
      if (stmt.kind == Stmt::Kind::Assign) search_alias(stmt.exprs[0]);
      for (const Expr& expr : stmt.exprs) {
        syntax::walk(expr, [&](const Expr& inner) {
          if (inner.kind == Expr::Kind::Call) search_call(inner);
        });
      }
      if (!stmt.definition) return;
      ++depth_;
      for (const Stmt& inner : stmt.definition->body) search(inner);
      --depth_;
    });
  }

  std::vector<Rebinding> found;

 private:
  void add(Rebinding rebinding) {
    rebinding.lasts |= depth_ > 0;
    found.push_back(std::move(rebinding));
  }

  /// If the expression is the dictionary of something's names, a change to any of them.
  std::optional<Rebinding> of_dictionary(const Expr& expr) const {
    if (expr.kind == Expr::Kind::Attribute && expr.text == "__dict__") return of_object(expr[0]);
    if (calls(expr, "vars") && expr.children.size() == 2) return of_object(expr[1]);
    if (calls(expr, "globals") || (depth_ == 0 && (calls(expr, "vars") || calls(expr, "locals"))))
      return Rebinding{expr.span};
    return std::nullopt;
  }

  void search_target(const Expr& target) {
    if (target.kind == Expr::Kind::Attribute) add(named(of_object(target[0]), target.text));
    if (target.kind != Expr::Kind::Subscript) return;
    if (const auto any = of_dictionary(target[0])) add(keyed(*any, target[1]));
  }

  void search_alias(const Expr& value) {
    std::optional<Rebinding> any = is_own_module(value) ? of_object(value) : of_dictionary(value);
    if (!any) return;
    any->lasts = true;
    add(*any);
  }

  void search_call(const Expr& call) {
    static const syntax::Names kOnlyRead = {"dict", "eval", "len", "list", "print", "sorted"};
    const auto arguments = std::span(call.children).subspan(1);
    if ((calls(call, "setattr") || calls(call, "delattr")) && arguments.size() > 1)
      add(keyed(of_object(arguments[0]), arguments[1]));
    if (calls(call, "exec") && arguments.size() == 1) add({call.span});
    for (const Expr& argument : arguments) {
      const bool is_keyword = argument.kind == Expr::Kind::Keyword;
      if (kOnlyRead.contains(call[0].text) ||
          (is_keyword && argument.text == "globals" && !calls(call, "exec")))
        continue;
      if (const auto any = of_dictionary(is_keyword ? argument[0] : argument)) add(*any);
    }
    if (call[0].kind != Expr::Kind::Attribute) return;
    if (const auto any = of_dictionary(call[0][0])) search_method(*any, call[0].text, arguments);
  }

  void search_method(const Rebinding& any, const std::string& name,
                     std::span<const Expr> arguments) {
    if (name == "update") {
      for (const Expr& argument : arguments)
        add(argument.kind == Expr::Kind::Keyword ? named(any, argument.text) : any);
    } else if ((name == "pop" || name == "__setitem__") && !arguments.empty()) {
      add(keyed(any, arguments[0]));
    }
  }

  int depth_ = 0;  ///< of functions and classes
};

}  // namespace

std::vector<Rebinding> find_rebindings(const Stmt& stmt) {
  Finder finder;
  finder.search(stmt);
  return std::move(finder.found);
}

}  // namespace tilec::eval
