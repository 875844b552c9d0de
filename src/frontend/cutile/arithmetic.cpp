#include "frontend/cutile/operands.hpp"
#include "frontend/cutile/releases.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/eval/numbers.hpp"

namespace tilec::cutile {
namespace {

void check_arithmetic(Evaluator& ev, DType dtype, std::string_view operation) {
  if (is_storage_only(dtype))
    ev.fail(cat(dtype, " takes no arithmetic such as `", operation, "`; convert it with `astype`"));
}

/// The operands in one dtype and one shape.
ir::Values aligned(Evaluator& ev, const Object& left, const Object& right, DType dtype) {
  Value* a = cast_to(ev, left, dtype);
  Value* b = cast_to(ev, right, dtype);
  const Shape shape = common_shape(ev, a->shape(), b->shape());
  return {ev.builder().broadcast(a, shape), ev.builder().broadcast(b, shape)};
}

Object fold_loose(Evaluator& ev, const Object& result) {
  operand_type(ev, result, "the result");  // even an intermediate integer must fit 64 bits
  return result;
}

/// A scalar that is compared with an index, or has its bits used, is an integer.
void infer_integer(Evaluator& ev, Operator op, const Object& guessed, const Object& other) {
  const DType dtype = operand_type(ev, other, "an operand").dtype;
  const bool on_bits = op >= Operator::Shl && op <= Operator::BitXor;
  const bool on_indices =
      ir::is_integer(dtype) && (op == Operator::FloorDiv || op == Operator::Mod ||
                                (syntax::is_comparison(op) && !other.is_number()));
  if (on_bits || on_indices)
    CuTile::of(ev).inference.used_as(guessed, ir::is_float(dtype) ? DType::I32 : dtype, !on_bits);
}

Object compare(Evaluator& ev, Operator op, const ir::Values& operands) {
  const bool swapped = op == Operator::Gt || op == Operator::Ge;
  constexpr std::array kKinds = {OpKind::Eq, OpKind::Ne, OpKind::Lt,
                                 OpKind::Le, OpKind::Lt, OpKind::Le};
  return ev.builder().apply(kKinds[static_cast<int>(op) - static_cast<int>(Operator::Eq)],
                            {operands[swapped ? 1 : 0], operands[swapped ? 0 : 1]});
}

Object bitwise(Evaluator& ev, Operator op, const Object& left, const Object& right, DType dtype) {
  const bool shifts = op == Operator::Shl || op == Operator::Shr;
  const DType a = operand_type(ev, left, "an operand").dtype;
  const DType b = operand_type(ev, right, "an operand").dtype;
  if (ir::is_float(dtype) || (shifts && (a == DType::Bool || b == DType::Bool)))
    ev.fail(cat('`', op, "` needs integers, not ", a, " and ", b));
  if (!shifts && a != b && !left.is_number() && !right.is_number())
    ev.fail(cat('`', op, "` needs one dtype, not ", a, " and ", b));
  constexpr std::array kKinds = {OpKind::Shl, OpKind::Shr, OpKind::And, OpKind::Or, OpKind::Xor};
  return ev.builder().apply(kKinds[static_cast<int>(op) - static_cast<int>(Operator::Shl)],
                            aligned(ev, left, right, dtype));
}

DType number_dtype(Evaluator& ev, const Object& left, const Object& right,
                   std::string_view operation) {
  const DType dtype = promote(ev, left, right);
  check_arithmetic(ev, dtype, operation);
  if (dtype == DType::Bool) ev.fail(cat('`', operation, "` does not apply to two bools"));
  return dtype;
}

OpKind arithmetic_kind(Operator op) {
  constexpr std::array kKinds = {OpKind::Add,      OpKind::Sub, OpKind::Mul, OpKind::Div,
                                 OpKind::FloorDiv, OpKind::Mod, OpKind::Pow};
  return kKinds.at(static_cast<size_t>(op));
}

Builtin operator_function(const char* name, Operator op) {
  return {name, "x, y, /",
          [op](Call& call) { return apply_operator(call.ev, op, call["x"], call["y"]); }};
}

Builtin rounding_function(const char* name, Operator op) {
  return {name, "x, y, /, *, rounding_mode?, flush_to_zero?", [op](Call& call) {
            DType dtype = promote(call.ev, call["x"], call["y"]);
            if (op == Operator::Div && !ir::is_float(dtype)) dtype = DType::F32;
            return apply_operator(call.ev, op, call["x"], call["y"],
                                  float_attributes(call, arithmetic_kind(op), dtype));
          }};
}

Builtin wrapping_function(const char* name, Operator op) {
  return {name, "x, y, /", [op](Call& call) -> Object {
            const Object& typed = call[call["x"].is_number() ? "y" : "x"];
            if (typed.is_number())
              call.ev.fail(cat('`', call.function, "` needs an operand with a dtype, to wrap at"));
            CuTile::of(call.ev).inference.used_as(typed, DType::I32, true);
            const DType dtype = operand_type(call.ev, typed, "an operand").dtype;
            for (const char* side : {"x", "y"}) {
              const DType own = operand_type(call.ev, call[side], call.describe(side)).dtype;
              if (!ir::is_integer(own) || (own != dtype && !call[side].is_number())) {
                call.ev.fail(cat('`', call.function, "` needs integers of one dtype, not ",
                                 type_name(call["x"]), " and ", type_name(call["y"])));
              }
            }
            return call.ev.builder().apply(arithmetic_kind(op),
                                           aligned(call.ev, call["x"], call["y"], dtype));
          }};
}

/// A function of loose numbers, which is loose too, and as exact as Python's.
Object apply_loosely(Evaluator& ev, OpKind kind, const Objects& numbers) {
  ir::Values operands;
  for (const Object& number : numbers) operands.push_back(cast_to(ev, number, DType::F64));
  const Object result = ev.builder().apply(kind, operands);
  const auto real = result.real();
  if (!real) return cast_to(ev, result, DType::F32);
  if (kind == OpKind::Floor || kind == OpKind::Ceil)
    return numbers[0].integer().value_or(eval::truncate(ev, *real));
  return *real;
}

Builtin math_function(const char* name, OpKind kind, std::string_view options = "") {
  return {name, cat("x, /", options.empty() ? "" : ", *, ", options), [kind](Call& call) -> Object {
            if (call["x"].is_number()) return apply_loosely(call.ev, kind, {call["x"]});
            Value* x = tile_operand(call.ev, call["x"], call.describe("x"));
            check_arithmetic(call.ev, x->dtype(), call.function);
            if (!ir::is_float(x->dtype())) {
              if (kind == OpKind::Floor || kind == OpKind::Ceil)
                call.ev.fail(cat('`', call.function, "` needs floats, not ", x->dtype()));
              x = call.ev.builder().cast(x, DType::F32);
            }
            return call.ev.builder().apply(kind, {x}, float_attributes(call, kind, x->dtype()));
          }};
}

Builtin extreme_function(const char* name, OpKind skipping, OpKind propagating) {
  return {name, "x, y, /, *, flush_to_zero?, propagate_nan?", [=](Call& call) -> Object {
            const bool both_loose = call["x"].is_number() && call["y"].is_number();
            if (both_loose && equal(call["x"], call["x"]) && equal(call["y"], call["y"])) {
              return call.ev.call(eval::python_builtins().at(to_string(skipping)),
                                  {{call["x"], call["y"]}});
            }
            const DType dtype = number_dtype(call.ev, call["x"], call["y"], call.function);
            const OpKind kind =
                call.flag("propagate_nan") && ir::is_float(dtype) ? propagating : skipping;
            return call.ev.builder().apply(kind, aligned(call.ev, call["x"], call["y"], dtype),
                                           float_attributes(call, kind, dtype));
          }};
}

Object ceiling_division(Call& call) {
  Evaluator& ev = call.ev;
  for (const char* name : {"x", "y"}) {
    if (call[name].value() != nullptr && ir::is_float(call[name].value()->dtype()))
      CuTile::of(ev).inference.used_as(call[name], DType::I32);
  }
  const DType dtype = number_dtype(ev, call["x"], call["y"], "cdiv");
  if (ir::is_float(dtype)) ev.fail(cat("`cdiv` needs integers, not ", dtype));
  if (!call["x"].is_number() || !call["y"].is_number())
    return ev.builder().apply(OpKind::CeilDiv, aligned(ev, call["x"], call["y"], dtype));
  const Object negated = eval::python_unary(ev, Operator::Negate, call["x"]);
  return eval::python_unary(ev, Operator::Negate,
                            eval::python_binary(ev, Operator::FloorDiv, negated, call["y"]));
}

Object where(Call& call) {
  Evaluator& ev = call.ev;
  CuTile::of(ev).inference.used_as(call["cond"], DType::Bool);
  ir::Values operands = aligned(ev, call["x"], call["y"], promote(ev, call["x"], call["y"]));
  operands.insert(operands.begin(), cast_to(ev, call["cond"], DType::Bool));
  const Shape shape = common_shape(ev, operands[0]->shape(), operands[1]->shape());
  for (Value*& operand : operands) operand = ev.builder().broadcast(operand, shape);
  return ev.builder().apply(OpKind::Select, operands);
}

Object absolute(Call& call) {
  if (call["x"].is_number()) return call.ev.call(eval::python_builtins().at("abs"), {{call["x"]}});
  Value* x = tile_operand(call.ev, call["x"], call.describe("x"));
  check_arithmetic(call.ev, x->dtype(), "abs");
  return x->dtype() == DType::Bool ? x : call.ev.builder().apply(OpKind::Abs, {x});
}

Object is_nan(Call& call) {
  const DType dtype = operand_type(call.ev, call["x"], call.describe("x")).dtype;
  if (!call["x"].is_number() && !ir::is_float(dtype))
    call.ev.fail(cat("`isnan` needs floats, not ", dtype));
  return apply_operator(call.ev, Operator::Ne, call["x"], call["x"]);
}

Object divide_with_remainder(Call& call) {
  const Objects operands = {call["x"], call["y"]};
  for (const size_t side : {0, 1}) {
    auto* instance = operands[side].as<eval::Instance>();
    const char* name = side == 0 ? "__divmod__" : "__rdivmod__";
    const auto method = instance != nullptr ? instance->attribute(call.ev, name) : std::nullopt;
    Object result =
        method ? call.ev.call(*method, {{operands[1 - side]}}) : eval::not_implemented();
    if (!result.is(eval::not_implemented())) return result;
  }
  Object pair =
      eval::make_tuple({apply_operator(call.ev, Operator::FloorDiv, operands[0], operands[1]),
                        apply_operator(call.ev, Operator::Mod, operands[0], operands[1])});
  if (!is_constant(pair) && ir::is_float(promote(call.ev, operands[0], operands[1])))
    call.ev.fail("`divmod` of run-time values needs integers");
  return pair;
}

/// The promise is stated as arithmetic, from which the back ends see the alignment.
Object assume_divisible(Call& call) {
  Evaluator& ev = call.ev;
  CuTile::of(ev).inference.used_as(call["x"], DType::I32, true);
  const ir::Type type = operand_type(ev, call["x"], call.describe("x"));
  if (!type.is_scalar() || !ir::is_integer(type.dtype))
    ev.fail(cat(call.describe("x"), " must be an integer scalar, not ", type_name(call["x"])));
  const int64_t divisor = call.integer("divisor");
  if (divisor < 1) ev.fail(cat(call.describe("divisor"), " must be positive"));
  if (call["x"].integer().value_or(0) % divisor != 0)
    ev.fail(cat(repr(call["x"]), " is not divisible by ", divisor));
  const int64_t power_of_two = divisor & -divisor;
  if (call["x"].value() == nullptr || !ir::fits(power_of_two, type.dtype)) return call["x"];
  const Object quotient =
      apply_operator(ev, Operator::Shr, call["x"], eval::bit_length(power_of_two) - 1);
  return apply_operator(ev, Operator::Mul, quotient, power_of_two);
}

/// An integer exponent keeps its value, which the base's dtype might round.
Value* power(Evaluator& ev, const Object& base, const Object& exponent, DType dtype) {
  const bool whole = !ir::is_float(operand_type(ev, exponent, "an operand").dtype);
  const ir::Values operands =
      aligned(ev, base, exponent, whole && dtype != DType::F64 ? DType::F32 : dtype);
  ir::Builder build = ev.builder();
  const bool squares = exponent.real() == 2.0;
  return build.cast(
      build.apply(squares ? OpKind::Mul : OpKind::Pow, {operands[0], operands[squares ? 0 : 1]}),
      dtype);
}

Object arc_tangent(Call& call) {
  if (call["x1"].is_number() && call["x2"].is_number())
    return apply_loosely(call.ev, OpKind::Atan2, {call["x1"], call["x2"]});
  const DType dtype = number_dtype(call.ev, call["x1"], call["x2"], "atan2");
  return call.ev.builder().apply(OpKind::Atan2, aligned(call.ev, call["x1"], call["x2"],
                                                        ir::is_float(dtype) ? dtype : DType::F32));
}

}  // namespace

Object apply_operator(Evaluator& ev, Operator op, const Object& left, const Object& right,
                      const ir::Attributes& attributes) {
  if (left.is_number() && right.is_number())
    return fold_loose(ev, eval::python_binary(ev, op, left, right));
  infer_integer(ev, op, left, right);
  infer_integer(ev, op, right, left);
  const DType dtype = promote(ev, left, right);
  if (syntax::is_comparison(op)) return compare(ev, op, aligned(ev, left, right, dtype));
  check_overflow(ev, op, left, right, dtype);
  if (op >= Operator::Shl) return bitwise(ev, op, left, right, dtype);
  const bool real = ir::is_float(number_dtype(ev, left, right, to_string(op)));
  if (op == Operator::Pow && !real) ev.fail(cat("`**` needs floats, not ", dtype));
  if (op == Operator::Pow) return power(ev, left, right, dtype);
  const ir::Values operands =
      aligned(ev, left, right, op == Operator::Div && !real ? DType::F32 : dtype);
  ir::Builder build = ev.builder();
  if (op == Operator::FloorDiv && real)
    return build.apply(OpKind::Floor, {build.apply(OpKind::Div, operands)});
  return build.apply(arithmetic_kind(op), operands, attributes);
}

Object apply_operator(Evaluator& ev, Operator op, const Object& operand) {
  if (operand.is_bool() && op == Operator::Invert)
    ev.fail("`~` of a constant bool would be an integer; use `not` or `ct.bitwise_not`");
  if (operand.is_number()) return fold_loose(ev, eval::python_unary(ev, op, operand));
  if (!operand.is_data()) return eval::python_unary(ev, op, operand);
  Value* x = tile_operand(ev, operand, cat("the operand of `", op, '`'));
  check_arithmetic(ev, x->dtype(), to_string(op));
  ir::Builder build = ev.builder();
  if (op == Operator::Not) return build.apply(OpKind::Not, {build.cast(x, DType::Bool)});
  if (op == Operator::Invert) {
    if (ir::is_float(x->dtype())) ev.fail(cat("`~` needs integers, not ", x->dtype()));
    return build.apply(OpKind::Not, {x});
  }
  if (x->dtype() == DType::Bool) x = build.cast(x, DType::I32);
  if (op == Operator::Negate) check_negation(ev, operand);
  return op == Operator::Plus ? x : build.apply(OpKind::Neg, {x});
}

const Members& arithmetic_functions() {
  static const Members kFunctions = eval::members({
      rounding_function("add", Operator::Add),
      rounding_function("sub", Operator::Sub),
      rounding_function("mul", Operator::Mul),
      rounding_function("truediv", Operator::Div),
      wrapping_function("wrapping_add", Operator::Add),
      wrapping_function("wrapping_sub", Operator::Sub),
      wrapping_function("wrapping_mul", Operator::Mul),
      operator_function("floordiv", Operator::FloorDiv),
      operator_function("mod", Operator::Mod),
      operator_function("pow", Operator::Pow),
      operator_function("bitwise_and", Operator::BitAnd),
      operator_function("bitwise_or", Operator::BitOr),
      operator_function("bitwise_xor", Operator::BitXor),
      operator_function("bitwise_lshift", Operator::Shl),
      operator_function("bitwise_rshift", Operator::Shr),
      operator_function("equal", Operator::Eq),
      operator_function("not_equal", Operator::Ne),
      operator_function("less", Operator::Lt),
      operator_function("less_equal", Operator::Le),
      operator_function("greater", Operator::Gt),
      operator_function("greater_equal", Operator::Ge),
      extreme_function("minimum", OpKind::Min, OpKind::MinNan),
      extreme_function("maximum", OpKind::Max, OpKind::MaxNan),
      math_function("exp", OpKind::Exp, "rounding_mode?"),
      math_function("exp2", OpKind::Exp2, "flush_to_zero?"),
      math_function("log", OpKind::Log),
      math_function("log2", OpKind::Log2),
      math_function("sqrt", OpKind::Sqrt, "rounding_mode?, flush_to_zero?"),
      math_function("rsqrt", OpKind::Rsqrt, "flush_to_zero?"),
      math_function("sin", OpKind::Sin),
      math_function("cos", OpKind::Cos),
      math_function("tan", OpKind::Tan),
      math_function("sinh", OpKind::Sinh),
      math_function("cosh", OpKind::Cosh),
      math_function("tanh", OpKind::Tanh, "rounding_mode?"),
      math_function("floor", OpKind::Floor),
      math_function("ceil", OpKind::Ceil),
      {"atan2", "x1, x2, /", arc_tangent},
      {"abs", "x, /", absolute},
      {"cdiv", "x, y, /", ceiling_division},
      {"where", "cond, x, y, /", where},
      {"negative", "x, /",
       [](Call& call) { return apply_operator(call.ev, Operator::Negate, call["x"]); }},
      {"bitwise_not", "x, /",
       [](Call& call) {
         return apply_operator(call.ev, call["x"].is_bool() ? Operator::Not : Operator::Invert,
                               call["x"]);
       }},
      {"isnan", "x, /", is_nan},
      {"divmod", "x, y, /", divide_with_remainder},
      {"assume_divisible_by", "x, divisor", assume_divisible},
  });
  return kFunctions;
}

}  // namespace tilec::cutile
