#include "frontend/eval/numbers.hpp"

#include <cmath>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/evaluator.hpp"
#include "ir/fold.hpp"

namespace tilec::eval {
namespace {

constexpr Int kLargest = ((Int{1} << 126) - 1) * 2 + 1;

[[noreturn]] void too_large(Evaluator& ev) {
  ev.fail("this integer is too large", ErrorKind::Value);
}

Int sum(Evaluator& ev, Int a, Int b) {
  Int result = 0;
  if (__builtin_add_overflow(a, b, &result) || result < -kLargest) too_large(ev);
  return result;
}

Int product(Evaluator& ev, Int a, Int b) {
  if (b != 0 && (a < 0 ? -a : a) > kLargest / (b < 0 ? -b : b)) too_large(ev);
  return a * b;
}

Int power(Evaluator& ev, Int base, Int exponent) {
  if (base >= -1 && base <= 1 && exponent > 2) exponent = 2 - exponent % 2;
  Int result = 1;
  for (; exponent > 0; --exponent) result = product(ev, result, base);
  return result;
}

std::optional<Int> integer_result(Evaluator& ev, Operator op, Int a, Int b) {
  if ((op == Operator::Shl || op == Operator::Shr) && b < 0)
    ev.fail("negative shift count", ErrorKind::Value);
  switch (op) {
    case Operator::Add: return sum(ev, a, b);
    case Operator::Sub: return sum(ev, a, -b);
    case Operator::Mul: return product(ev, a, b);
    case Operator::FloorDiv: return ir::floor_div(a, b);
    case Operator::Mod: return ir::floor_mod(a, b);
    case Operator::Pow: return b < 0 ? std::nullopt : std::optional(power(ev, a, b));
    case Operator::Shl: return a == 0 ? 0 : product(ev, a, power(ev, 2, b));
    case Operator::Shr: return a >> std::min<Int>(b, 127);
    case Operator::BitAnd: return a & b;
    case Operator::BitOr: return a | b;
    case Operator::BitXor: return a ^ b;
    default: return std::nullopt;
  }
}

std::optional<double> float_result(Evaluator& ev, Operator op, double a, double b) {
  switch (op) {
    case Operator::Add: return a + b;
    case Operator::Sub: return a - b;
    case Operator::Mul: return a * b;
    case Operator::Div: return a / b;
    case Operator::FloorDiv: return std::round((a - ir::floor_mod(a, b)) / b);
    case Operator::Mod: return ir::floor_mod(a, b);
    case Operator::Pow:
      if (a < 0 && std::isfinite(a) && b != std::floor(b))
        ev.fail("this power is a complex number");
      if (a == 0 && b < 0) ev.fail("division by zero", ErrorKind::Value);
      return std::pow(a, b);
    default: return std::nullopt;
  }
}

[[noreturn]] void refuse(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  ev.fail(cat('`', op, "` does not apply to ", type_name(left), " and ", type_name(right),
              is_constant(left) && is_constant(right) ? "" : " at compile time"));
}

/// The dtype in which NumPy combines two. Booleans count as the narrowest.
ir::DType common_dtype(ir::DType a, ir::DType b) {
  if (a == ir::DType::Bool || b == ir::DType::Bool) return a == ir::DType::Bool ? b : a;
  if (ir::bit_width(a) < ir::bit_width(b)) std::swap(a, b);
  if (ir::is_float(a) != ir::is_float(b)) {
    if (ir::is_float(a) && ir::bit_width(a) > ir::bit_width(b)) return a;
    return ir::bit_width(a) < 32 ? ir::DType::F32 : ir::DType::F64;
  }
  const auto is_signed = [](ir::DType dtype) { return ir::Scalar::lowest(dtype).as_float() < 0; };
  if (ir::is_float(a) || is_signed(a) == is_signed(b) ||
      (is_signed(a) && ir::bit_width(a) > ir::bit_width(b)))
    return a;
  return ir::bit_width(a) < 64 ? ir::integer_dtype(2 * ir::bit_width(a), true) : ir::DType::F64;
}

/// The dtype of two numbers, if either has one. A Python number takes that of its partner.
std::optional<ir::DType> common_dtype(const Object& left, const Object& right) {
  if (left.typed() != nullptr && right.typed() != nullptr)
    return common_dtype(left.typed()->dtype(), right.typed()->dtype());
  const ir::Scalar* typed = left.typed() != nullptr ? left.typed() : right.typed();
  return typed != nullptr ? std::optional(typed->dtype()) : std::nullopt;
}

/// A number as the float that it becomes beside `other`, or else itself.
Object beside(const Object& number, const Object& other) {
  const auto dtype = common_dtype(number, other);
  if (!dtype || (number.integer() && other.integer())) return number;
  const double real = number.real().value_or(0);
  return ir::is_float(*dtype) ? ir::Scalar::of_float(*dtype, real).as_float() : real;
}

bool are_equal(const Object& left, const Object& right) {
  if (left.real() && right.real()) return equal(beside(left, right), beside(right, left));
  if (left.as<Sequence>() == nullptr || right.as<Sequence>() == nullptr ||
      type_name(left) != type_name(right) || type_name(left) == "set")
    return equal(left, right);
  return std::ranges::equal(left.as<Sequence>()->elements, right.as<Sequence>()->elements,
                            are_equal);
}

std::partial_ordering order(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  if (left.real() && right.real()) return compare_numbers(beside(left, right), beside(right, left));
  if (left.as<String>() != nullptr && right.as<String>() != nullptr)
    return str(left) <=> str(right);
  if (left.as<Sequence>() == nullptr || right.as<Sequence>() == nullptr)
    refuse(ev, op, left, right);
  const Objects& a = left.as<Sequence>()->elements;
  const Objects& b = right.as<Sequence>()->elements;
  for (size_t i = 0; i < a.size() && i < b.size(); ++i) {
    if (!are_equal(a[i], b[i])) return order(ev, op, a[i], b[i]);
  }
  return a.size() <=> b.size();
}

bool compare(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  if (op == Operator::Eq || op == Operator::Ne)
    return are_equal(left, right) == (op == Operator::Eq);
  const std::partial_ordering relation = order(ev, op, left, right);
  if (std::is_eq(relation)) return op == Operator::Le || op == Operator::Ge;
  return op == Operator::Lt || op == Operator::Le ? std::is_lt(relation) : std::is_gt(relation);
}

/// As in NumPy and Warp, a result has the dtype of its typed operands. A fraction that integers
/// give is a Python float.
Object as_operands(const Object& result, const Object& left, const Object& right) {
  const auto dtype = common_dtype(left, right);
  if (!dtype || *dtype == ir::DType::Bool || (result.is_float() && !ir::is_float(*dtype)))
    return result;
  if (const auto whole = result.integer(); whole && !ir::is_float(*dtype))
    return ir::Scalar::of_int(*dtype, *whole);
  return ir::Scalar::of_float(*dtype, result.real().value_or(0));
}

}  // namespace

Object parse_integer(Evaluator& ev, std::string_view text) {
  const size_t prefix = text.size() > 2 && text[0] == '0' ? std::string_view("bBoOxX").find(text[1])
                                                          : std::string::npos;
  const int base = prefix == std::string::npos ? 10 : std::array{2, 8, 16}[prefix / 2];
  Int number = 0;
  for (const char digit : text.substr(base == 10 ? 0 : 2)) {
    const size_t value = std::string_view("0123456789abcdef")
                             .substr(0, base)
                             .find(static_cast<char>(std::tolower(digit)));
    if (value == std::string::npos) ev.fail(cat('`', text, "` is not an integer"));
    number = sum(ev, product(ev, number, base), value);
  }
  return number;
}

Object parse_float(Evaluator& ev, const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0') ev.fail(cat('`', text, "` is not a number"));
  return number;
}

int bit_length(Int number) {
  int length = 0;
  for (; number != 0; number /= 2) ++length;
  return length;
}

Int truncate(Evaluator& ev, double number) {
  if (!(std::abs(number) < 0x1p126))
    ev.fail(cat("cannot convert ", float_text(number), " to an integer"));
  return static_cast<Int>(number);
}

bool python_truth(Evaluator& ev, const Object& object) {
  if (object.value() != nullptr)
    ev.fail(cat("the truth of a run-time ", type_name(object), " is not known at compile time"));
  if (const auto number = object.real()) return *number != 0;
  if (const auto* string = object.as<String>()) return !string->text.empty();
  if (object.as<Iterator>() != nullptr) return true;
  if (const auto* sequence = object.as<Sequence>()) return !sequence->elements.empty();
  if (object.as<Dict>() != nullptr || object.as<Range>() != nullptr)
    return !ev.items(object).empty();
  if (auto* instance = object.as<Instance>()) {
    for (const char* name : {"__bool__", "__len__"}) {
      if (const auto method = instance->attribute(ev, name))
        return python_truth(ev, ev.call(*method, {}));
    }
    if (instance->type->flavour == Class::Flavour::IntEnum)
      return python_truth(ev, ev.attribute(object, "value"));
  }
  return !object.is_none();
}

Object python_unary(Evaluator& ev, Operator op, const Object& operand) {
  if (!ev.in_kernel() && operand.value() != nullptr && op != Operator::Not)
    return ev.in_mode(Mode::Kernel, [&] { return ev.unary(op, operand); });
  if (op == Operator::Not) return !python_truth(ev, operand);
  if (const auto whole = operand.integer()) {
    const Int result =
        op == Operator::Plus ? *whole : sum(ev, -*whole, op == Operator::Invert ? -1 : 0);
    return as_operands(result, operand, operand);
  }
  const auto number = operand.real();
  if (!number || op == Operator::Invert)
    ev.fail(cat('`', op, "` does not apply to ", type_name(operand)));
  return as_operands(op == Operator::Plus ? *number : -*number, operand, operand);
}

Object python_binary(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  if (!ev.in_kernel() && (left.value() != nullptr || right.value() != nullptr))
    return ev.in_mode(Mode::Kernel, [&] { return ev.binary(op, left, right); });
  if (syntax::is_comparison(op)) {
    const bool decided =
        left.is_none() || right.is_none() || (is_constant(left) && is_constant(right));
    if (!decided) refuse(ev, op, left, right);
    return compare(ev, op, left, right);
  }
  if (!left.real() || !right.real()) refuse(ev, op, left, right);
  const double x = beside(left, right).real().value_or(0);
  const double y = beside(right, left).real().value_or(0);
  const bool has_typed_bools = common_dtype(left, right) == ir::DType::Bool && !left.is_int() &&
                               !right.is_int() && left.integer() && right.integer();
  if (has_typed_bools && op == Operator::Add) return x + y != 0;
  if ((op == Operator::Div || op == Operator::FloorDiv || op == Operator::Mod) && y == 0)
    ev.fail("division by zero", ErrorKind::Value);
  if (const auto a = left.integer(), b = right.integer(); a && b) {
    if (const auto result = integer_result(ev, op, *a, *b)) {
      const bool logical =
          (has_typed_bools || (left.is_bool() && right.is_bool())) && op >= Operator::BitAnd;
      return logical ? Object(*result != 0) : as_operands(*result, left, right);
    }
  }
  const auto result = float_result(ev, op, x, y);
  if (!result) refuse(ev, op, left, right);
  return as_operands(*result, left, right);
}

}  // namespace tilec::eval
