#pragma once

#include "ir/ir.hpp"

// Questions about tiles that the CPU's passes and its printer both ask.

namespace tilec::codegen::cpu {

constexpr int64_t kWidestVector = 16;  ///< in elements, on any processor

inline bool is_real_tile(const ir::Value* value) {
  return value->type.is_tile() && value->rank() > 0;
}

/// The last axis that is longer than 1, or -1.
int row_axis(const ir::Shape& shape);

/// Whether any one element of the operation's result can be computed alone.
bool can_fuse(const ir::Op* op);

/// For a Broadcast, a Permute, an Extract, or a Reshape that only adds and drops axes of extent 1:
/// the result's axis that each axis of the operand follows, or -1 for none.
std::optional<std::vector<int>> followed_axes(const ir::Op& op);

/// Broadcast, Reshape, Permute and Extract.
bool is_view(const ir::Op& op);

/// Whether the tile lives nowhere, and is computed an element at a time by the loops that read it.
inline bool is_fused(const ir::Value* tile) {
  return tile->op != nullptr && tile->op->attributes.fused;
}

/// Whether a fused Reshape is another name for its operand's memory.
inline bool renames(const ir::Op& op) {
  return op.kind == ir::OpKind::Reshape && op.attributes.fused && !op.attributes.regroups &&
         !followed_axes(op);
}

/// The tiles that are not fused from which others are computed, and the largest element on the way.
struct Sources {
  std::vector<const ir::Value*> aligned = {};  ///< read only at the element's own index
  std::vector<const ir::Value*> others = {};
  int widest_bytes = 0;
};
/// Of an operation's operands, among which only `aligned_operands` may give aligned sources.
Sources sources(const ir::Values& aligned_operands, const ir::Values& other_operands = {});

/// For a Reduce or a Scan whose combiner may take its operands in any order: what leaves every
/// value as it is.
std::optional<ir::Scalar> identity_of(const ir::Op& collective);

/// All of these take a, b and c first. A FusedMma may take more pairs of a and b.
inline bool is_product(const ir::Op& op) {
  return op.kind == ir::OpKind::MatMul || op.kind == ir::OpKind::NarrowMma ||
         op.kind == ir::OpKind::StreamedMma || op.kind == ir::OpKind::FusedMma;
}

struct Factors {
  ir::Value* a;
  ir::Value* b;
};
std::vector<Factors> factors_of(const ir::Op& product);

/// A product is of m x k by k x n.
struct ProductSizes {
  explicit ProductSizes(const ir::Op& product)
      : m(product.result()->shape().end()[-2]),
        n(product.result()->shape().back()),
        k(product.operands[0]->shape().back()) {}

  int64_t m;
  int64_t n;
  int64_t k;
};

}  // namespace tilec::codegen::cpu
