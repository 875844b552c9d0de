#pragma once

#include <algorithm>
#include <unordered_set>

#include "codegen/cuda/analysis/layout.hpp"

// What the matrix units can do with a MatMul, and the operations that they turn it into.

namespace tilec::codegen::cuda {

constexpr int kBand = 16;  ///< the rows of a warp's instruction
constexpr int kStrip = 8;  ///< and its columns

/// Whether an operation is a MatMul, or what a unit has made of one.
bool is_product(const ir::Op& op);
std::vector<ir::Op*> find_products(const ir::Region& region);

/// The sizes of a product, and how its unit shares it out; each unit is a template of the runtime.
struct Mma {
  ir::OpKind unit;
  int64_t batch, m, n, k;  ///< padded
  int64_t split_m = 1;     ///< the threads, or the warps, along each axis
  int64_t split_n = 1;
  int run = 1;  ///< of a thread's neighbouring columns, for the scalar unit

  static Mma of(const ir::Op& product);
  /// The layout of its accumulator, and of factors that it takes from registers.
  Layout accumulator_layout(int threads) const { return layout(n, 2, threads); }
  Layout a_layout(ir::DType dtype, int threads) const {
    return layout(k, 4 / std::min(4, ir::byte_size(dtype)), threads);
  }
  Layout b_layout(int threads) const;  ///< of 16-bit elements

 private:
  /// For a matrix as high as the accumulator. Tensor cores give a lane `neighbours` in a row.
  Layout layout(int64_t width, int neighbours, int threads) const;
};

/// A factor, as a matrix that exists already.
struct Source {
  ir::Value* tile;
  bool transposed = false;

  static Source of(ir::Value* factor);
  /// Whether it comes from memory as it is, and so is best multiplied from shared memory.
  bool is_loaded() const;
};

/// Of the products that are in a region itself, and not in one inside it.
int64_t count_accumulators(const ir::Region& region);

/// The loop's variable that a product replaces, if its result is yielded.
ir::Value* carried_accumulator(const ir::Op& product);

bool is_float8(ir::DType dtype);
bool rounds_to_tfloat32(const ir::Op& op);
bool fits_tensor_cores(const ir::Op& product);
/// Whether each tile's product has an accumulator of its own, which then joins the total.
bool needs_promotion(const ir::Op& product);

/// The tiles that depend on the result of a product that `counts`.
std::unordered_set<const ir::Value*> after_products(
    const ir::Kernel& kernel, const std::function<bool(const ir::Op&)>& counts);
/// Whether the first factor of one product is made from the result of another.
bool has_chained_products(const ir::Kernel& kernel);

}  // namespace tilec::codegen::cuda
