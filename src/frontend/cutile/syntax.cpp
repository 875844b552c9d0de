#include <algorithm>
#include <span>

#include "frontend/cutile/releases.hpp"
#include "frontend/eval/form.hpp"

namespace tilec::cutile {
namespace {

using syntax::Expr;
using syntax::Stmt;

/// Refuses the Python that cuTile lacks, in one function.
class SyntaxCheck {
 public:
  explicit SyntaxCheck(Evaluator& ev) : ev_(ev) {}

  /// `loop` is the innermost loop around the block, or null.
  void check(const syntax::Block& block, const Stmt* loop) const {
    for (const Stmt& stmt : block) {
      check_statement(stmt, loop);
      const bool loops = stmt.kind == Stmt::Kind::For || stmt.kind == Stmt::Kind::While;
      for (const syntax::Block& inner : stmt.blocks) check(inner, loops ? &stmt : loop);
    }
  }

 private:
  [[noreturn]] void refuse(const Span& span, std::string_view what) const {
    throw CompileError(ErrorKind::Syntax, {span, ev_.here().caller},
                       cat(what, " is not supported in a cuTile kernel"));
  }

  /// The name of the static form that an expression calls, if it calls one.
  std::string form_called(const Expr& expr) const {
    if (expr.kind != Expr::Kind::Call) return "";
    if (expr[0].kind == Expr::Kind::Attribute)
      return expr[0].text.starts_with("static_") ? expr[0].text : "";
    if (expr[0].kind != Expr::Kind::Name) return "";
    try {
      const Object callee = ev_.lookup(expr[0].text);
      return callee.as<eval::Form>() != nullptr ? repr(callee) : "";
    } catch (const CompileError&) {
      return "";  // not assigned yet, or reported if the call is reached
    }
  }

  void check_statement(const Stmt& stmt, const Stmt* loop) const {
    using Kind = Stmt::Kind;
    const std::string_view text = stmt.span.text();
    const std::string keyword = cat('`', text.substr(0, text.find_first_of(" (:\n")), '`');
    const bool in_for = loop != nullptr && loop->kind == Kind::For;
    std::span exprs = stmt.exprs;
    switch (stmt.kind) {
      case Kind::Try:
      case Kind::Class:
      case Kind::Import:
      case Kind::Assert:
      case Kind::Global:
      case Kind::Nonlocal:
      case Kind::Delete: refuse(stmt.span, keyword);
      case Kind::Raise:
        if (form_called(exprs[0]) != "static_exception" || stmt.span.end != exprs[0].span.end)
          refuse(stmt.span, "any `raise` but `raise ct.static_exception(...)`");
        return check_static(exprs[0]);
      case Kind::Return:
        if (in_for && chose_before(ev_, {1, 7}))
          refuse(stmt.span, "before cuTile 1.7, `return` inside `for`");
        [[fallthrough]];
      case Kind::Break:
      case Kind::Continue:
        if (in_for && form_called(loop->exprs[0]) == "static_iter")
          refuse(stmt.span, keyword + " under `static_iter`");
        break;
      case Kind::For:
      case Kind::While:
        if (!stmt.blocks[1].empty()) refuse(stmt.blocks[1][0].span, "a loop's `else`");
        if (stmt.kind == Kind::For && form_called(exprs[0]) == "static_iter")
          return check_target(exprs[1]);
        break;
      case Kind::Function:
        if (!stmt.definition->decorators.empty())
          refuse(stmt.definition->decorators[0].span, "a decorator");
        return check(stmt.definition->body, nullptr);
      case Kind::Annotate: exprs = exprs.first(2); break;
      default: break;
    }
    for (const Expr& expr : exprs) &expr == exprs.data() ? check_value(expr) : check_target(expr);
  }

  void check_target(const Expr& target) const {
    if (target.kind == Expr::Kind::Starred) refuse(target.span, "a starred target");
    if (target.kind == Expr::Kind::Attribute) refuse(target.span, "assigning an attribute");
    if (target.kind != Expr::Kind::Tuple && target.kind != Expr::Kind::List)
      return check_value(target);
    for (const Expr& item : target.children) check_target(item);
  }

  void check_generator(const Expr& generator) const {
    for (const Expr& part : generator.children) {
      if (part.kind != Expr::Kind::ForClause) {
        check_value(part);
      } else if (form_called(part[1]) == "static_iter") {
        check_target(part[0]);
      } else {
        refuse(part[1].span, "a comprehension over anything but `ct.static_iter(...)`");
      }
    }
  }

  void check_value(const Expr& expr) const {
    using Kind = Expr::Kind;
    switch (expr.kind) {
      case Kind::List: refuse(expr.span, "a list, unlike a tuple,");
      case Kind::Set: refuse(expr.span, "a set");
      case Kind::Dict: refuse(expr.span, "a dictionary display");
      case Kind::Generator:
      case Kind::ListComprehension:
      case Kind::SetComprehension:
      case Kind::DictComprehension:
        refuse(expr.span, "a comprehension other than `tuple(... for ... in ct.static_iter(...))`");
      case Kind::Unsupported: refuse(expr.span, expr.text);
      case Kind::Lambda: return check(expr.definition->body, nullptr);
      case Kind::Formatted:
        if (!expr.text.empty()) refuse(expr.span, cat("`!", expr.text, '`'));
        if (std::ranges::count(expr[1].children, Kind::Formatted, &Expr::kind) != 0)
          refuse(expr.span, "a computed format");
        break;
      case Kind::Call: {
        const std::string form = form_called(expr);
        if (form == "static_iter")
          refuse(expr.span, "`static_iter` anywhere but after `for ... in`");
        if (form == "static_exception")
          refuse(expr.span, "`static_exception` anywhere but after `raise`");
        if (!form.empty()) return check_static(expr);
        if (expr[0].text == "tuple" && expr.children.size() == 2 && expr[1].kind == Kind::Generator)
          return check_generator(expr[1]);
        break;
      }
      default: break;
    }
    for (const Expr& child : expr.children) check_value(child);
  }

  void check_static(const Expr& call) const {
    syntax::walk(call, [&](const Expr& expr) {
      if (expr.kind == Expr::Kind::Unsupported) refuse(expr.span, expr.text);
    });
  }

  Evaluator& ev_;
};

}  // namespace

void CuTile::check_syntax(Evaluator& ev, const syntax::Definition& function) {
  if (checked_.insert(&function).second) SyntaxCheck(ev).check(function.body, nullptr);
}

}  // namespace tilec::cutile
