#pragma once

#include "frontend/cutile/dialect.hpp"

// Turns the arguments of cuTile's functions into IR operands, by its rules of promotion and
// broadcasting. A Python number is *loose*: it has no dtype until it meets something that has.
// Throughout, `what` names the operand in an error.

namespace tilec::cutile {

/// tfloat32 and the 8-bit and 4-bit floats take no arithmetic and convert only explicitly.
bool is_storage_only(DType dtype);

/// The type of a tile or a number; for a loose one, with its default dtype.
ir::Type operand_type(Evaluator& ev, const Object& object, std::string_view what);
Value* tile_operand(Evaluator& ev, const Object& object, std::string_view what);
Value* signed_scalar(Evaluator& ev, const Object& object, std::string_view what);
/// A signed scalar, which a parameter of unknown dtype is inferred to be.
Value* index_scalar(Evaluator& ev, const Object& object, std::string_view what);
/// `rank` is the one that this use implies, for inference; negative if it implies none.
Value* array_operand(Call& call, std::string_view name, int rank);

/// The dtype in which two operands meet.
DType promote(Evaluator& ev, const Object& a, const Object& b);
/// An explicit conversion, which wraps and rounds.
Value* cast_to(Evaluator& ev, const Object& object, DType dtype);
/// The conversion that a store makes by itself, if promotion would make it too.
Value* implicit_cast(Evaluator& ev, const Object& object, DType dtype, std::string_view what);

Shape common_shape(Evaluator& ev, const Shape& a, const Shape& b);
Value* broadcast_to(Evaluator& ev, Value* tile, const Shape& shape, std::string_view what);

DType dtype_argument(const Call& call, std::string_view name);
/// Constant powers of two.
Shape shape_argument(const Call& call, std::string_view name);
void check_tile_shape(Evaluator& ev, const Shape& shape);
int axis_in(Evaluator& ev, const Object& axis, int rank);
std::vector<int> permutation_in(Evaluator& ev, const Object& axes, int rank);
/// The name of a member of the enum `type`, or `missing` if the argument was left out.
std::string enum_argument(const Call& call, std::string_view name, std::string_view type,
                          std::string_view missing);
/// The `rounding_mode` and `flush_to_zero` arguments of an operation on `dtype`.
ir::Attributes float_attributes(const Call& call, OpKind kind, DType dtype);

}  // namespace tilec::cutile
