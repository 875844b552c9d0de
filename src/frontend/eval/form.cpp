#include "frontend/eval/form.hpp"

#include <span>

#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {

using syntax::Expr;

Object Tolerant::call(Evaluator& ev, const Arguments& arguments) {
  return ev.call(function_, arguments);
}

Object Tolerant::expand(Evaluator& ev, const Expr& written) {
  Arguments arguments;
  for (const Expr& argument : std::span(written.children).subspan(1)) {
    if (argument.kind == Expr::Kind::Keyword) {
      Object& value = arguments.keywords.emplace_back(argument.text, Object()).second;
      try {
        value = ev.evaluate(argument[0]);
      } catch (const CompileError& error) {
        value = make<Unknown>(error.diagnostic, true);
      }
    } else if (argument.kind != Expr::Kind::DoubleStarred) {
      arguments.positional.push_back(ev.evaluate(argument));
    }
  }
  return call(ev, arguments);
}

}  // namespace tilec::eval
