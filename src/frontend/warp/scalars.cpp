#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/warp/dialect.hpp"
#include "ir/control.hpp"

namespace tilec::warp {
namespace {

/// The type in which C++ compares two numbers.
DType comparison_dtype(DType a, DType b) {
  if (a == b) return a;
  if (a == DType::F64 || b == DType::F64) return DType::F64;
  if (ir::is_float(a) || ir::is_float(b)) return DType::F32;
  const int bits = std::max({32, ir::bit_width(a), ir::bit_width(b)});
  const auto rules = [&](DType dtype) {
    return ir::is_unsigned(dtype) && ir::bit_width(dtype) == bits;
  };
  return ir::integer_dtype(bits, !rules(a) && !rules(b));
}

Object compare(Evaluator& ev, Operator op, Value* a, Value* b) {
  ir::Builder build = ev.builder();
  DType dtype = comparison_dtype(a->dtype(), b->dtype());
  if (dtype == DType::Bool && op != Operator::Eq && op != Operator::Ne) dtype = DType::I32;
  a = build.cast(a, dtype);
  b = build.cast(b, dtype);
  switch (op) {
    case Operator::Eq: return build.apply(OpKind::Eq, {a, b});
    case Operator::Ne: return build.apply(OpKind::Ne, {a, b});
    case Operator::Lt: return build.apply(OpKind::Lt, {a, b});
    case Operator::Le: return build.apply(OpKind::Le, {a, b});
    case Operator::Gt: return build.apply(OpKind::Lt, {b, a});
    default: return build.apply(OpKind::Le, {b, a});
  }
}

std::optional<OpKind> operation_for(Operator op, DType dtype) {
  const auto only_if = [](bool applies, OpKind kind) {
    return applies ? std::optional(kind) : std::nullopt;
  };
  const bool is_number = dtype != DType::Bool;
  switch (op) {
    case Operator::Add: return only_if(is_number, OpKind::Add);
    case Operator::Sub: return only_if(is_number, OpKind::Sub);
    case Operator::MatMul:
    case Operator::Mul: return only_if(is_number, OpKind::Mul);
    case Operator::FloorDiv:
    case Operator::Div: return only_if(is_number, OpKind::Div);
    case Operator::Mod: return only_if(is_number, OpKind::Rem);
    case Operator::Pow: return only_if(ir::is_float(dtype), OpKind::Pow);
    case Operator::Shl: return only_if(ir::is_integer(dtype), OpKind::Shl);
    case Operator::Shr: return only_if(ir::is_integer(dtype), OpKind::Shr);
    case Operator::BitAnd: return only_if(!ir::is_float(dtype), OpKind::And);
    case Operator::BitOr: return only_if(!ir::is_float(dtype), OpKind::Or);
    case Operator::BitXor: return only_if(!ir::is_float(dtype), OpKind::Xor);
    default: return std::nullopt;
  }
}

bool is_natural_within(const Value* integer, int depth) {
  if (ir::is_unsigned(integer->dtype()) || integer->dtype() == DType::Bool) return true;
  if (const auto constant = integer->constant()) return constant->as_float() >= 0;
  if (depth == 0 || ir::is_float(integer->dtype())) return false;
  const auto natural = [&](const Value* operand) { return is_natural_within(operand, depth - 1); };
  if (integer->op == nullptr) {
    ir::Op* owner = integer->region->parent;
    if (owner == nullptr || owner->kind != OpKind::For || integer->index() != 0) return false;
    return natural(ir::Loop(*owner).start()) && natural(ir::Loop(*owner).step());
  }
  const Values& operands = integer->op->operands;
  switch (integer->op->kind) {
    case OpKind::Iota:
    case OpKind::ThreadId:
    case OpKind::BlockId:
    case OpKind::LaneId:
    case OpKind::Extent: return true;
    case OpKind::Cast:
      return natural(operands[0]) &&
             (operands[0]->made_by(OpKind::Extent) != nullptr ||
              ir::fits(ir::Scalar::highest(operands[0]->dtype()).as_int(), integer->dtype()));
    case OpKind::Rem: return natural(operands[0]);
    case OpKind::Select: return natural(operands[1]) && natural(operands[2]);
    case OpKind::And:
    case OpKind::Max: return std::ranges::any_of(operands, natural);
    case OpKind::Add:  // an index that overflows is out of bounds, whatever its sign
    case OpKind::Mul:
    case OpKind::Div:
    case OpKind::FloorDiv:
    case OpKind::CeilDiv:
    case OpKind::Shr:
    case OpKind::Min: return std::ranges::all_of(operands, natural);
    default: return false;
  }
}

/// Whether `a // b` rounds down where Warp used to truncate.
bool rounds_down(Evaluator& ev, Value* a, Value* b) {
  if (!ir::is_signed(a->dtype()) || ir::is_float(a->dtype())) return false;
  const auto [dividend, divisor] = std::pair(Object(a).integer(), Object(b).integer());
  if (divisor == 1 || divisor == -1 || dividend == 0) return false;
  if (dividend && divisor &&
      (divisor == 0 || *dividend % *divisor == 0 || (*dividend < 0) == (*divisor < 0)))
    return false;
  // A product of naturals may overflow, so only the warning relies on their signs.
  if (!ev.program().versions.warp && is_natural(a) && is_natural(b)) return false;
  return Warp::of(ev).has_change(ev, 18, "`//` of integers rounds down instead of towards zero");
}

}  // namespace

DType dtype_of(const Object& scalar) {
  if (scalar.value() != nullptr) return scalar.value()->dtype();
  if (scalar.typed() != nullptr) return scalar.typed()->dtype();
  return scalar.is_bool() ? DType::Bool : (scalar.is_int() ? DType::I32 : DType::F32);
}

Object decay(const Object& object) {
  const auto* member = object.as<eval::Instance>();
  const bool is_int = member != nullptr && member->type->flavour == eval::Class::Flavour::IntEnum;
  return is_int ? *find_named(member->attributes, "value") : object;
}

Object cast_scalar(Evaluator& ev, const Object& scalar, DType dtype) {
  const Object number = decay(scalar);
  if (!number.is_data())
    ev.fail(cat("cannot convert ", type_name(number), " to ", Type::scalar(dtype)));
  if (number.value() != nullptr) return ev.builder().cast(number.value(), dtype);
  if (number.typed() != nullptr) return number.typed()->cast(dtype);
  if (const auto whole = number.integer()) return ir::Scalar::of_int(dtype, *whole);
  return ir::Scalar::of_float(dtype, number.real().value_or(0));
}

Object adapt(Evaluator& ev, const Object& object, DType dtype) {
  const bool fits = object.is_number() && (ir::is_float(dtype) || !object.is_float());
  return fits ? cast_scalar(ev, object, dtype) : object;
}

Object typed(Evaluator& ev, const Object& object) {
  const Object plain = decay(object);
  if (const auto* tuple = plain.as<eval::Sequence>()) {
    Objects items = tuple->elements;
    for (Object& item : items) item = typed(ev, item);
    return make<eval::Sequence>(items, tuple->is_list);
  }
  return plain.is_number() ? cast_scalar(ev, plain, dtype_of(plain)) : plain;
}

Value* scalar_value(Evaluator& ev, const Object& scalar) {
  if (scalar.value() != nullptr) return scalar.value();
  const Object constant = typed(ev, scalar);
  if (constant.typed() == nullptr) ev.fail(cat("expected a scalar, not ", type_name(scalar)));
  return ev.builder().constant(*constant.typed());
}

Value* integer_value(Evaluator& ev, const Object& scalar, std::string_view what) {
  const Object number = decay(scalar);
  if (!number.is_data() || !ir::is_integer(dtype_of(number)))
    ev.fail(cat(what, " must be an integer, not ", type_name(scalar)));
  return scalar_value(ev, number);
}

Object scalar_unary(Evaluator& ev, Operator op, const Object& operand) {
  if (operand.is_number()) return eval::python_unary(ev, op, operand);
  const DType dtype = dtype_of(operand);
  if (op == Operator::Invert ? ir::is_float(dtype) : dtype == DType::Bool)
    ev.fail(cat('`', op, "` does not apply to ", type_of(operand)));
  if (op == Operator::Plus) return operand;
  return ev.builder().apply(op == Operator::Negate ? OpKind::Neg : OpKind::Not,
                            {scalar_value(ev, operand)});
}

Object scalar_binary(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  const bool in_library = Warp::of(ev).in_library;
  if (in_library && left.is_number() && right.is_number())
    return eval::python_binary(ev, op, left, right);
  const auto operand = [&](const Object& own, const Object& other) {
    return scalar_value(ev, in_library ? adapt(ev, own, dtype_of(other)) : own);
  };
  Value* a = operand(left, right);
  Value* b = operand(right, left);
  if (syntax::is_comparison(op)) return compare(ev, op, a, b);
  const auto kind = operation_for(op, a->dtype());
  if (a->type != b->type || !kind) {
    ev.fail(cat('`', op, "` does not apply to ", type_of(a), " and ", type_of(b),
                kind ? "; Warp never promotes, so convert one of them" : ""));
  }
  ir::Builder build = ev.builder();
  if (*kind == OpKind::Pow && b->constant() && b->constant()->is(2))
    return build.apply(OpKind::Mul, {a, a});
  if (op == Operator::FloorDiv && rounds_down(ev, a, b))
    return build.apply(OpKind::FloorDiv, {a, b});
  Value* result = Warp::of(ev).apply(ev, *kind, {a, b});
  const bool floors = op == Operator::FloorDiv && ir::is_float(a->dtype());
  return floors ? build.apply(OpKind::Floor, {result}) : result;
}

bool is_natural(const Value* integer) {
  constexpr int kMostDepth = 8;
  return is_natural_within(integer, kMostDepth);
}

Value* from_start(ir::Builder& build, Value* index, Value* extent) {
  if (is_natural(index)) return index;
  if (ir::bit_width(index->dtype()) < 32) index = build.cast(index, DType::I32);
  Value* negative = build.apply(OpKind::Lt, {index, build.integer(0, index->dtype())});
  Value* wrapped = build.apply(OpKind::Add, {index, build.cast(extent, index->dtype())});
  return build.apply(OpKind::Select, {negative, wrapped, index});
}

}  // namespace tilec::warp
