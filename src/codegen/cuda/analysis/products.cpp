#include "codegen/cuda/analysis/products.hpp"

#include <algorithm>

#include "ir/control.hpp"

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_product(const Op& op) {
  return op.kind == OpKind::MatMul || op.kind == OpKind::ScalarMma || op.kind == OpKind::WarpMma ||
         op.kind == OpKind::WarpgroupMma;
}

std::vector<Op*> find_products(const ir::Region& region) {
  std::vector<Op*> found;
  ir::walk(region, [&](Op& op) {
    if (is_product(op)) found.push_back(&op);
  });
  return found;
}

Mma Mma::of(const Op& product) {
  const ir::Shape& shape = product.result()->shape();
  Mma mma{product.kind, shape.size() > 2 ? padded(shape[0]) : 1, padded(shape.end()[-2]),
          padded(shape.back()), padded(product.operands[0]->shape().back())};
  if (product.kind == OpKind::MatMul) return mma;
  mma.split_m = product.attributes.extents[0];
  mma.split_n = product.attributes.extents[1];
  mma.run = std::max(1, product.attributes.count);
  return mma;
}

Layout Mma::layout(int64_t width, int threads) const {
  const int row = bits_for(width);
  Layout layout{bit_count({batch, m, width})};
  const auto add = [&](int first, int64_t count) {
    for (int i = 0; i < bits_for(count); ++i) layout.threads.push_back(first + i);
  };
  if (unit == OpKind::ScalarMma) {
    add(bits_for(run), split_n);
    add(row, split_m);
  } else {
    add(1, 4);  // a lane has two neighbours in each of the rows lane / 4 and lane / 4 + 8
    add(row, 8);
    add(row + bits_for(kBand), split_m);
    add(row - bits_for(split_n), split_n);
  }
  layout.threads.resize(bits_for(threads), kNoBit);
  return layout;
}

Value* carried_accumulator(const Op& product) {
  const ir::Values& yields = product.parent->yields;
  const auto slot = std::ranges::find(yields, product.result());
  Op* outer = product.parent->parent;
  if (outer == nullptr || outer->kind != OpKind::For || slot == yields.end()) return nullptr;
  return ir::Loop(*outer).carried(slot - yields.begin());
}

bool is_float8(DType dtype) { return dtype == DType::F8E4M3 || dtype == DType::F8E5M2; }

bool fits_tensor_cores(const Op& product) {
  constexpr int kSide = 16;
  constexpr int kDepthBytes = 32;
  const Value* a = product.operands[0];
  const DType dtype = a->dtype();
  const bool real =
      dtype == DType::F16 || dtype == DType::BF16 || dtype == DType::TF32 || is_float8(dtype);
  const bool bytes = dtype == DType::I8 || dtype == DType::U8;
  const ir::Shape& shape = product.result()->shape();
  return (real || bytes) && product.operands[1]->dtype() == dtype &&
         product.result()->dtype() == (real ? DType::F32 : DType::I32) &&
         padded(shape.end()[-2]) >= kSide && padded(shape.back()) >= kSide &&
         padded(a->shape().back()) * ir::byte_size(dtype) >= kDepthBytes;
}

bool rounds_to_tfloat32(const Op& op) {
  return op.kind == OpKind::Cast && op.attributes == ir::Attributes{} &&
         op.operands[0]->dtype() == DType::F32 && op.result()->dtype() == DType::TF32;
}

bool needs_promotion(const Op& product) { return is_float8(product.operands[0]->dtype()); }

std::unordered_set<const Value*> after_products(const ir::Kernel& kernel,
                                                const std::function<bool(const Op&)>& counts) {
  std::unordered_set<const Value*> found;
  const auto any_found = [&](const ir::Values& values) {
    return std::ranges::any_of(values, [&](const Value* value) { return found.contains(value); });
  };
  for (size_t known = 1; known != found.size();) {
    known = found.size();
    ir::walk(*kernel.body, [&](const Op& op) {
      ir::Values made = op.result_values();
      for (const auto& region : op.regions)
        std::ranges::copy(region->argument_values(), std::back_inserter(made));
      for (const Value* value : made) {
        if (op.is(ir::Control)
                ? any_found(ir::incoming_values(value))
                : op.is(ir::Pure) && (any_found(op.operands) || (is_product(op) && counts(op))))
          found.insert(value);
      }
    });
  }
  return found;
}

bool has_chained_products(const ir::Kernel& kernel) {
  const auto derived = after_products(kernel, [](const Op&) { return true; });
  return std::ranges::any_of(find_products(*kernel.body),
                             [&](const Op* op) { return derived.contains(op->operands[0]); });
}

}  // namespace tilec::codegen::cuda
