#include "frontend/cutile/operands.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/signature.hpp"
#include "support/limits.hpp"

namespace tilec::cutile {
namespace {

/// bool < integer < float
int kind_of(DType dtype) { return ir::is_float(dtype) ? 2 : (ir::is_integer(dtype) ? 1 : 0); }

DType default_dtype(Evaluator& ev, const Object& number) {
  const auto whole = number.integer();
  if (!whole) return DType::F32;
  if (number.is_bool()) return DType::Bool;
  for (const DType dtype : {DType::I32, DType::I64, DType::U64}) {
    if (ir::fits(*whole, dtype)) return dtype;
  }
  ev.fail(cat("the integer ", repr(number), " does not fit in 64 bits"), ErrorKind::Value);
}

std::optional<DType> promote_dtypes(DType a, DType b) {
  if (a == b) return a;
  if (is_storage_only(a) || is_storage_only(b)) return std::nullopt;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (ir::is_signed(a) != ir::is_signed(b) || ir::bit_width(a) == ir::bit_width(b))
    return std::nullopt;
  return ir::bit_width(a) > ir::bit_width(b) ? a : b;
}

void check_fits(Evaluator& ev, const Object& loose, DType dtype) {
  const auto whole = loose.integer();
  if (whole && !ir::is_float(dtype) && !ir::fits(*whole, dtype)) {
    ev.fail(cat("the integer ", repr(loose), " is out of range for ", dtype), ErrorKind::Value);
  }
}

}  // namespace

bool is_storage_only(DType dtype) { return dtype == DType::TF32 || dtype >= DType::F8E4M3; }

ir::Type operand_type(Evaluator& ev, const Object& object, std::string_view what) {
  if (object.is_number()) return ir::Type::scalar(default_dtype(ev, object));
  if (object.typed() != nullptr) return ir::Type::scalar(object.typed()->dtype());
  if (object.value() == nullptr || !object.value()->type.is_tile()) {
    ev.fail(cat(what, " must be a tile or a number, not ", type_name(object)));
  }
  return object.value()->type;
}

Value* tile_operand(Evaluator& ev, const Object& object, std::string_view what) {
  return cast_to(ev, object, operand_type(ev, object, what).dtype);
}

Value* signed_scalar(Evaluator& ev, const Object& object, std::string_view what) {
  if (!object.is_data() || (object.value() != nullptr && !object.value()->type.is_scalar())) {
    ev.fail(cat("Expected a scalar or a 0D tile as ", what, ", not ", type_name(object)));
  }
  Value* value = tile_operand(ev, object, what);
  if (!ir::is_signed(value->dtype()))
    ev.fail(cat("Expected a signed integer as ", what, ", not ", type_name(object)));
  return value;
}

Value* index_scalar(Evaluator& ev, const Object& object, std::string_view what) {
  if (object.value() != nullptr && ir::is_float(object.value()->dtype()))
    CuTile::of(ev).inference.used_as(object, DType::I32);
  return signed_scalar(ev, object, what);
}

Value* array_operand(Call& call, std::string_view name, int rank) {
  CuTile::of(call.ev).inference.used_as_array(call[name], rank);
  Value* array = call[name].value();
  if (array == nullptr || !array->type.is_array()) {
    call.ev.fail(cat(call.describe(name), " must be an array, not ", type_name(call[name])));
  }
  return array;
}

DType promote(Evaluator& ev, const Object& a, const Object& b) {
  if (a.is_number() && !b.is_number()) return promote(ev, b, a);
  const DType first = operand_type(ev, a, "an operand").dtype;
  const DType second = operand_type(ev, b, "an operand").dtype;
  if (b.is_number() && !a.is_number() && kind_of(second) <= kind_of(first)) {
    check_fits(ev, b, first);
    return first;
  }
  const auto common = promote_dtypes(first, second);
  if (!common)
    ev.fail(cat(first, " and ", second, " have no common type; convert one with `astype`"));
  return *common;
}

Value* cast_to(Evaluator& ev, const Object& object, DType dtype) {
  operand_type(ev, object, "the value to convert");
  ir::Builder build = ev.builder();
  if (object.value() != nullptr) return build.cast(object.value(), dtype);
  const double number = object.real().value_or(0);
  if ((dtype == DType::F8E8M0 && std::signbit(number)) ||
      (dtype == DType::F4E2M1 && std::isnan(number)))
    ev.fail(cat(dtype, " cannot hold ", repr(object)), ErrorKind::Value);
  if (const auto whole = object.integer()) return build.integer(*whole, dtype);
  return build.filled(ir::Type::scalar(dtype), number);
}

Value* implicit_cast(Evaluator& ev, const Object& object, DType dtype, std::string_view what) {
  const DType from = operand_type(ev, object, what).dtype;
  if (object.is_int() && dtype == DType::Bool && !ir::fits(object.integer().value_or(0), dtype))
    ev.fail(cat(what, " is ", repr(object), ", which is not a bool"));
  if (object.is_number()) check_fits(ev, object, dtype);
  const bool allowed = object.is_number() ? !object.is_float() || ir::is_float(dtype)
                                          : promote_dtypes(from, dtype) == dtype;
  if (!allowed)
    ev.fail(cat(what, " is ", from, ", which does not convert to ", dtype,
                " implicitly; use `astype`"));
  return cast_to(ev, object, dtype);
}

Shape common_shape(Evaluator& ev, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = shape.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*extent != other && *extent != 1 && other != 1) {
      ev.fail(cat("shapes ", ir::shape_text(a), " and ", ir::shape_text(b),
                  " cannot be broadcast together"));
    }
    *extent = std::max(*extent, other);
    ++extent;
  }
  check_tile_shape(ev, shape);
  return shape;
}

Value* broadcast_to(Evaluator& ev, Value* tile, const Shape& shape, std::string_view what) {
  if (common_shape(ev, tile->shape(), shape) != shape) {
    ev.fail(cat(what, " has shape ", ir::shape_text(tile->shape()),
                ", which cannot be broadcast to ", ir::shape_text(shape)));
  }
  return ev.builder().broadcast(tile, shape);
}

DType dtype_argument(const Call& call, std::string_view name) {
  if (const auto* python = call[name].as<Builtin>()) {
    if (python->name == "int") return DType::I32;
    if (python->name == "float") return DType::F32;
    if (python->name == "bool") return DType::Bool;
  }
  return call.get<eval::DTypeObject>(name).dtype;
}

void check_tile_shape(Evaluator& ev, const Shape& shape) {
  ir::Int count = 1;
  for (const int64_t extent : shape) {
    if (extent <= 0 || !std::has_single_bit(static_cast<uint64_t>(extent))) {
      ev.fail(
          cat("a tile's extents must be powers of two, but its shape is ", ir::shape_text(shape)));
    }
    if ((count *= extent) > limits::kTileElements) {
      ev.fail(cat("a tile may have at most ", limits::kTileElements, " elements, but its shape is ",
                  ir::shape_text(shape)),
              ErrorKind::Limit);
    }
  }
}

Shape shape_argument(const Call& call, std::string_view name) {
  Shape shape;
  for (const Object& extent : eval::tuple_or_single(call[name])) {
    shape.push_back(call.ev.constant_int(extent, cat("each extent in ", call.describe(name))));
  }
  check_tile_shape(call.ev, shape);
  return shape;
}

int axis_in(Evaluator& ev, const Object& axis, int rank) {
  const int64_t number = ev.constant_int(axis, "an axis");
  if (number < -rank || number >= rank)
    ev.fail(cat("axis ", number, " is out of range for rank ", rank));
  return static_cast<int>(number < 0 ? number + rank : number);
}

std::vector<int> permutation_in(Evaluator& ev, const Object& axes, int rank) {
  std::vector<int> order;
  for (const Object& axis : eval::tuple_or_single(axes)) order.push_back(axis_in(ev, axis, rank));
  if (std::ssize(order) != rank || std::ssize(std::set(order.begin(), order.end())) != rank) {
    ev.fail(cat(repr(axes), " is not a permutation of ", rank, " axes"));
  }
  return order;
}

std::string enum_argument(const Call& call, std::string_view name, std::string_view type,
                          std::string_view missing) {
  if (!call.has(name)) return std::string(missing);
  if (call[name].as<eval::Instance>() == nullptr || type_name(call[name]) != type) {
    call.ev.fail(
        cat(call.describe(name), " must be a `ct.", type, "`, not ", type_name(call[name])));
  }
  return eval::str(call.ev.attribute(call[name], "name"));
}

ir::Attributes float_attributes(const Call& call, OpKind kind, DType dtype) {
  static const std::map<std::string, ir::Rounding> kModes = {
      {"RN", ir::Rounding::Nearest}, {"FULL", ir::Rounding::Nearest},
      {"RZ", ir::Rounding::Zero},    {"RM", ir::Rounding::Down},
      {"RP", ir::Rounding::Up},      {"APPROX", ir::Rounding::Approximate}};
  const std::string mode = enum_argument(call, "rounding_mode", "RoundingMode", "RN");
  const bool flush = call.flag("flush_to_zero");
  const bool graded = mode == "APPROX" || mode == "FULL";
  const bool transcendental = kind == OpKind::Exp || kind == OpKind::Tanh;
  const bool offered =
      graded ? transcendental || kind == OpKind::Div || (kind == OpKind::Sqrt && mode == "APPROX")
             : !transcendental;
  if (call.has("rounding_mode") && (!kModes.contains(mode) || !offered))
    call.ev.fail(cat('`', call.function, "` has no rounding mode ", mode));
  if (call.has("rounding_mode") && !ir::is_float(dtype))
    call.ev.fail(cat("a rounding mode needs floats, not ", dtype));
  if ((flush || graded) && dtype != DType::F32) {
    call.ev.fail(cat(flush ? "`flush_to_zero`" : mode, " needs float32, not ", dtype));
  }
  return {.rounding = kModes.at(mode), .flush_to_zero = flush};
}

}  // namespace tilec::cutile
