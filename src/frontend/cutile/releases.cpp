#include "frontend/cutile/releases.hpp"

#include <cmath>

#include "frontend/eval/program.hpp"

namespace tilec::cutile {
namespace {

constexpr frontend::Release kChecksConstants = {1, 8};

void warn(Evaluator& ev, std::string message) {
  ev.program().warn({Severity::Warning,
                     ErrorKind::Value,
                     ev.here(),
                     std::move(message),
                     {"this has the meaning of cuTile 1.6; choose a release with --cutile"}});
}

void refuse_in_newer(Evaluator& ev, const std::string& problem) {
  if (!ev.program().versions.cutile) return warn(ev, cat("cuTile 1.9 refuses this: ", problem));
  if (!chose_before(ev, kChecksConstants)) ev.fail(problem, ErrorKind::Value);
}

}  // namespace

bool chose_before(const Evaluator& ev, frontend::Release release) {
  return ev.program().versions.cutile.value_or(release) < release;
}

void check_overflow(Evaluator& ev, Operator op, const Object& left, const Object& right,
                    DType dtype) {
  const auto a = left.integer();
  const auto b = right.integer();
  if (!a || !b || !ir::is_integer(dtype)) return;
  if ((op == Operator::Shl || op == Operator::Shr) && (*b < 0 || *b >= ir::bit_width(dtype)))
    refuse_in_newer(ev, cat("a shift by ", ir::int_text(*b), " is out of range for ", dtype));
  if (op != Operator::Add && op != Operator::Sub && op != Operator::Mul) return;
  // Only a product of two large uint64 values outgrows an Int.
  const bool huge = op == Operator::Mul && std::abs(*left.real() * *right.real()) > 0x1p100;
  if (!huge &&
      ir::fits(op == Operator::Mul ? *a * *b : *a + (op == Operator::Add ? *b : -*b), dtype))
    return;
  constexpr std::array kNames = {"add", "sub", "mul"};
  refuse_in_newer(ev, cat(ir::int_text(*a), ' ', op, ' ', ir::int_text(*b), " overflows ", dtype,
                          "; `ct.wrapping_", kNames.at(static_cast<size_t>(op)), "` wraps"));
}

void check_negation(Evaluator& ev, const Object& operand) {
  if (operand.typed() != nullptr)
    check_overflow(ev, Operator::Sub, 0, operand, operand.typed()->dtype());
}

void check_conversion(Evaluator& ev, const Object& object, DType dtype) {
  const auto number = object.real();
  if (!number || object.integer() || !ir::is_integer(dtype)) return;
  if (!(std::abs(*number) < 0x1p65) || !ir::fits(static_cast<ir::Int>(*number), dtype))
    refuse_in_newer(ev, cat(repr(object), " is out of range for ", dtype));
}

Object version_text(Evaluator& ev) {
  const auto chosen = ev.program().versions.cutile;
  if (!chosen) warn(ev, "`__version__` is taken to be 1.6.0");
  const frontend::Release release = chosen.value_or(frontend::Release{1, 6});
  return eval::make_string(cat(release.major, '.', release.minor, ".0"));
}

}  // namespace tilec::cutile
