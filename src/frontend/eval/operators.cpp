#include "frontend/eval/containers.hpp"
#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/host_run.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/sets.hpp"

namespace tilec::eval {
namespace {

using syntax::Expr;

/// Dtypes, enum members and the like are single objects in Python, whatever we allocate.
bool identical(const Object& a, const Object& b) {
  const bool by_value =
      a.entity() != nullptr && !a.entity()->is_mutable() && a.as<Sequence>() == nullptr;
  return by_value && b.entity() != nullptr ? equal(a, b) : a.is(b);
}

}  // namespace

Object Evaluator::unary(Operator op, const Object& operand) {
  return in_kernel() || host_run() != nullptr ? dialect_->unary(*this, op, operand)
                                              : python_unary(*this, op, operand);
}

Object Evaluator::binary(Operator op, const Object& left, const Object& right) {
  if (host_run() != nullptr) {
    for (const Object& operand : {left, right}) known("an operand", operand);
  }
  if (op == Operator::Is || op == Operator::IsNot)
    return identical(left, right) == (op == Operator::Is);
  if (op == Operator::In) return contains(right, left);
  if (op == Operator::NotIn) return unary(Operator::Not, contains(right, left));
  if (left.entity() != nullptr) {
    if (auto result = left.entity()->binary(*this, op, right, false)) return *result;
  }
  if (right.entity() != nullptr) {
    if (auto result = right.entity()->binary(*this, op, left, true)) return *result;
  }
  return in_kernel() || host_run() != nullptr ? dialect_->binary(*this, op, left, right)
                                              : python_binary(*this, op, left, right);
}

Object Evaluator::contains(const Object& container, const Object& element) {
  if (container.as<String>() != nullptr && element.as<String>() != nullptr) {
    return str(container).find(str(element)) != std::string::npos;
  }
  if (auto* dict = container.as<Dict>(); dict != nullptr && host_run() != nullptr)
    return dict->look_up(*this, element) != nullptr;
  Object found = false;
  for (const Object& candidate : items_in_any_order(*this, container)) {
    found = choose(
        found, [] { return Object(true); },
        [&] { return condition(binary(Operator::Eq, element, candidate)); });
  }
  return found;
}

Object Evaluator::condition(const Object& object) {
  if (host_run() != nullptr) return run_->condition(*this, object);
  const Object result = in_kernel() ? dialect_->condition(*this, object) : object;
  return in_kernel() && result.value() != nullptr ? result : python_truth(*this, result);
}

bool Evaluator::truth(const Object& object) {
  const Object holds = condition(object);
  const bool asks = host_run() != nullptr && holds.value() != nullptr;
  return python_truth(*this, asks ? run_->constant(*this, holds.value()) : holds);
}

/// In a kernel `and` and `or` give a bool; on the host they give an operand.
Object Evaluator::evaluate_logic(const Expr& expr) {
  const bool is_and = expr.kind == Expr::Kind::And;
  const Object left = evaluate(expr[0]);
  const std::function<Object()> decided = [&] { return in_kernel() ? Object(!is_and) : left; };
  const std::function<Object()> right = [&] {
    return in_kernel() ? condition(evaluate(expr[1])) : evaluate(expr[1]);
  };
  return choose(condition(left), is_and ? right : decided, is_and ? decided : right);
}

Object Evaluator::evaluate_comparison(const Expr& expr, size_t link, const Object& left) {
  const Object right = evaluate(expr[link + 1]);
  Object holds = binary(expr.operators[link], left, right);
  if (link + 1 == expr.operators.size()) return holds;
  return choose(
      condition(holds), [&] { return condition(evaluate_comparison(expr, link + 1, right)); },
      [] { return Object(false); });
}

}  // namespace tilec::eval
