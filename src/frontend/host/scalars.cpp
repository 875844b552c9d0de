#include "frontend/host/scalars.hpp"

#include <algorithm>

namespace tilec::host {
namespace {

bool is_comparison(OpKind kind) {
  return kind == OpKind::Eq || kind == OpKind::Ne || kind == OpKind::Lt || kind == OpKind::Le;
}

DType own_dtype(const Object& number) {
  if (number.value() != nullptr) return number.value()->dtype();
  if (number.typed() != nullptr) return number.typed()->dtype();
  return number.is_bool() ? DType::Bool : (number.is_int() ? DType::I64 : DType::F64);
}

}  // namespace

Value* Constants::get(const ir::Scalar& scalar) {
  Value*& value = made_[scalar];
  if (value == nullptr) value = ir::Builder::at_start(body_).constant(scalar);
  return value;
}

ir::Builder Scalars::builder_in(Evaluator& ev, ir::Region& home) {
  ir::Region* region = &ev.builder().region();
  if (region == &home || !home.encloses(region)) return ev.builder();
  while (region->parent->parent != &home) region = region->parent->parent;
  ir::Builder build = ir::Builder::before(*region->parent);
  build.location = ev.here();
  return build;
}

Value* Scalars::emit(Evaluator& ev, OpKind kind, const Values& operands, const ir::Type& type,
                     const ir::Attributes& attributes) {
  Values& alike = made_[{kind, operands}];
  for (Value* earlier : alike) {
    if (earlier->type == type && earlier->op->attributes == attributes) return earlier;
  }
  ir::Region* home = &root_;
  for (const Value* operand : operands) {
    if (home->encloses(operand->home())) home = operand->home();
  }
  Value* result = builder_in(ev, *home).value(kind, operands, type, attributes);
  if (const auto constant = result->constant()) return constants_.get(*constant);
  if (result->made_by(kind) != nullptr && result->op->operands == operands) alike.push_back(result);
  return result;
}

Value* Scalars::convert(Evaluator& ev, const Object& number, DType dtype) {
  if (!is_number(number)) ev.fail(cat("expected a number, not ", type_name(number)));
  if (Value* value = number.value())
    return value->dtype() == dtype ? value
                                   : emit(ev, OpKind::Cast, {value}, ir::Type::scalar(dtype));
  const auto whole = number.integer();
  if (whole && ir::is_integer(dtype) && !ir::fits(*whole, dtype))
    ev.fail(cat(ir::int_text(*whole), " does not fit ", dtype), ErrorKind::Value);
  return constants_.get(whole ? ir::Scalar::of_int(dtype, *whole)
                              : ir::Scalar::of_float(dtype, number.real().value_or(0)));
}

Value* Scalars::typed(Evaluator& ev, const Object& number, DType dtype) {
  Value* value = convert(ev, number, dtype);
  if (argument_dtype(value) == dtype) return value;
  return ev.builder().create(OpKind::Cast, {value}, {value->type}).result();
}

Object Scalars::apply(Evaluator& ev, OpKind kind, const Objects& numbers, DType dtype) {
  Values operands;
  for (const Object& number : numbers) operands.push_back(convert(ev, number, dtype));
  if (is_comparison(kind) && !ir::is_float(dtype) && operands[0] == operands[1])
    return kind == OpKind::Eq || kind == OpKind::Le;
  return plain(
      emit(ev, kind, operands, ir::Type::scalar(is_comparison(kind) ? DType::Bool : dtype)));
}

Object Scalars::select(Evaluator& ev, const Object& condition, const Object& if_true,
                       const Object& if_false) {
  if (condition.value() == nullptr) return condition.integer() == 0 ? if_false : if_true;
  const DType dtype = std::max(python_dtype(if_true), python_dtype(if_false));
  return plain(emit(ev, OpKind::Select,
                    {condition.value(), convert(ev, if_true, dtype), convert(ev, if_false, dtype)},
                    ir::Type::scalar(dtype)));
}

bool is_number(const Object& object) {
  return object.is_data() && (object.value() == nullptr || object.value()->type.is_scalar());
}

DType python_dtype(const Object& number) {
  const DType dtype = own_dtype(number);
  return ir::is_float(dtype) ? DType::F64 : (dtype == DType::Bool ? dtype : DType::I64);
}

DType argument_dtype(const Object& number) {
  const DType dtype = own_dtype(number);
  const ir::Op* cast = number.value() != nullptr ? number.value()->made_by(OpKind::Cast) : nullptr;
  if (number.typed() != nullptr || (cast != nullptr && cast->operands[0]->dtype() == dtype))
    return dtype;
  return dtype == DType::I64 ? DType::I32 : (dtype == DType::F64 ? DType::F32 : dtype);
}

Object plain(Value* value) {
  const auto constant = value->constant();
  return constant ? plain(*constant) : Object(value);
}

Object plain(const ir::Scalar& constant) {
  switch (constant.dtype()) {
    case DType::Bool: return constant.is(1);
    case DType::I64: return constant.as_int();
    case DType::F64: return constant.as_float();
    default: return constant;
  }
}

}  // namespace tilec::host
