// The adjoints of Cholesky factors, triangular solves and Fourier transforms, in closed form.

#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

Value* is_zero(Builder& build, Value* tile) {
  return build.apply(OpKind::Eq, {tile, build.filled(tile->type, 0)});
}

/// How each element's column compares with its row.
Value* column_to_row(Builder& build, OpKind comparison, const ir::Shape& shape) {
  return build.apply(comparison, {build.coordinate(shape, 1), build.coordinate(shape, 0)});
}

Value* lower_part(Builder& build, Value* matrix) {
  return build.apply(OpKind::Select, {column_to_row(build, OpKind::Le, matrix->shape()), matrix,
                                      build.filled(matrix->type, 0)});
}

/// The same, with half of the diagonal.
Value* lower_half(Builder& build, Value* matrix) {
  Value* half = build.apply(OpKind::Mul, {matrix, build.filled(matrix->type, 0.5)});
  Value* is_diagonal = column_to_row(build, OpKind::Eq, matrix->shape());
  return lower_part(build, build.apply(OpKind::Select, {is_diagonal, half, matrix}));
}

// Rows that only pad a matrix are not finite after a factorisation, and have zero adjoints. So that
// those stay zero, such rows become the identity's, and only an adjoint that meets one becomes NaN.

Value* finite_part(Builder& build, Value* tile) {
  return build.apply(OpKind::Select, {build.is_finite(tile), tile, build.filled(tile->type, 0)});
}

Value* regular(Builder& build, Value* triangle) {
  Value* finite = finite_part(build, triangle);
  Value* lacks = build.apply(
      OpKind::And, {column_to_row(build, OpKind::Eq, finite->shape()), is_zero(build, finite)});
  return build.apply(OpKind::Select, {lacks, build.filled(finite->type, 1), finite});
}

Value* spoiled_by(Builder& build, Value* adjoint, Value* result) {
  Value* stays = build.apply(OpKind::Or, {is_zero(build, adjoint), build.is_finite(result)});
  return build.apply(OpKind::Select, {stays, adjoint, build.filled(adjoint->type, NAN)});
}

Value* solved(Builder& build, Value* triangle, Value* right, bool transposed) {
  return build.value(OpKind::TriangularSolve, {triangle, right}, right->type,
                     {.reverse = transposed});
}

Value* square_product(Builder& build, Value* a, Value* b) {
  const ir::Type type = ir::Type::tile(a->dtype(), {a->shape()[0], b->shape()[1]});
  return build.matmul(a, b, build.filled(type, 0));
}

}  // namespace

/// With H for `lower_half`, and S = L^-T H(L^T G) L^-1, the adjoint is H(S + S^T).
void Sweep::reverse_cholesky(Builder& build, const Op& op) {
  Value* factor = regular(build, primal(op.result()));
  Value* g = spoiled_by(build, adjoint(build, op.result()), primal(op.result()));
  g = lower_part(build, g);
  Value* inner = lower_half(build, square_product(build, build.transpose(factor), g));
  Value* whole = solved(build, factor, build.transpose(solved(build, factor, inner, true)), true);
  contribute(build, op.operands[0],
             lower_half(build, build.apply(OpKind::Add, {whole, build.transpose(whole)})));
}

void Sweep::reverse_solve(Builder& build, const Op& op) {
  Value* g = spoiled_by(build, adjoint(build, op.result()), primal(op.result()));
  Value* left = solved(build, regular(build, primal(op.operands[0])), g, !op.attributes.reverse);
  contribute(build, op.operands[1], left);
  if (!activity_.is_active(op.operands[0])) return;
  Value* right = finite_part(build, primal(op.result()));
  if (op.attributes.reverse) std::swap(left, right);
  Value* outer = square_product(build, left, build.transpose(right));
  contribute(build, op.operands[0], lower_part(build, build.apply(OpKind::Neg, {outer})));
}

/// The adjoint is the inverse transform, which is the transform with the parts exchanged.
void Sweep::reverse_fourier(Builder& build, const Op& op) {
  const Values parts = {adjoint(build, op.result(1)), adjoint(build, op.result(0))};
  const Op& inverse = build.create(OpKind::Fourier, parts, {parts[0]->type, parts[0]->type});
  for (size_t i = 0; i < 2; ++i) contribute(build, op.operands[i], inverse.result(1 - i));
}

}  // namespace tilec::passes::autodiff
