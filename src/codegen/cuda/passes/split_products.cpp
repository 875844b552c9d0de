#include <algorithm>

#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/layout.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"
#include "passes/resizer.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// The deepest part of a product whose factors fit, and that divides its depth.
int64_t part_depth(const Op& product, ProductSplit split) {
  const Value* a = product.operands[0];
  const int size = ir::byte_size(a->dtype());
  int64_t depth = a->shape().back();
  int64_t bytes =
      std::max(padded_count(a->shape()), padded_count(product.operands[1]->shape())) * size;
  if (split.is_outer()) return 1;
  while (bytes > split.most_factor_bytes && depth % 2 == 0 &&
         depth * size > split.least_depth_bytes) {
    depth /= 2;
    bytes /= 2;
  }
  return depth;
}

/// A product of depth 1, element by element. It needs no shared memory, however long its factors.
Value* outer_product(Builder& build, Value* a, Value* b, Value* sum) {
  const ir::DType dtype = ir::is_narrow_float(sum->dtype()) ? ir::DType::F32 : sum->dtype();
  Value* left = build.broadcast(build.cast(a, dtype), sum->shape());
  Value* right = build.broadcast(build.cast(b, dtype), sum->shape());
  Value* term = build.apply(OpKind::Mul, {left, right});
  return build.cast(build.apply(OpKind::Add, {build.cast(sum, dtype), term}), sum->dtype());
}

}  // namespace

void split_products(ir::Kernel& kernel, ProductSplit split) {
  const std::vector<bool> written = analysis::written_parameters(kernel);
  ir::ValueMap replaced;
  for (Op* product : ir::find_ops(*kernel.body, OpKind::MatMul)) {
    const int64_t whole = product->operands[0]->shape().back();
    const int64_t depth = part_depth(*product, split);
    if (depth == whole && !split.is_outer()) continue;
    const auto may_reload = [&](const Op& load, int /*axis*/) {
      const auto is_constant = [&](const Value* root) {
        return root->op == nullptr && !written[root->index()];
      };
      if (load.parent == product->parent &&
          std::none_of(load.position, product->position,
                       [](const auto& op) { return ir::has_effects(*op); }))
        return true;
      return !kernel.arrays_may_alias &&
             std::ranges::all_of(analysis::memory_roots(load.operands[0]), is_constant);
    };
    passes::Resizer parts(depth, {may_reload});
    Builder build = Builder::before(*product);
    Op& op = build.counted_loop({build.integer(0), build.integer(whole), build.integer(depth)});
    const ir::Loop loop(op);
    loop.index()->name = "depth";
    loop.add_carried(product->operands[2]);
    Builder inside = build.inside(loop.body());
    const auto part_of = [&](Value* factor, int axis) {
      if (parts.can_make(factor, axis)) return parts.make(factor, axis, loop.index(), &inside);
      ir::Values offsets(factor->rank(), inside.integer(0));
      ir::Shape shape = factor->shape();
      offsets[axis] = loop.index();
      shape[axis] = depth;
      return inside.extract(factor, offsets, shape);
    };
    const int rank = product->result()->rank();
    Value* a = part_of(product->operands[0], rank - 1);
    Value* b = part_of(product->operands[1], rank - 2);
    loop.next(0) =
        split.is_outer()
            ? outer_product(inside, a, b, loop.carried(0))
            : inside.create(OpKind::MatMul, {a, b, loop.carried(0)}, {op.result()->type}).result();
    op.result()->name = product->result()->name;
    replaced[product->result()] = op.result();
  }
  if (replaced.empty()) return;
  ir::replace_uses(*kernel.body, replaced);
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
