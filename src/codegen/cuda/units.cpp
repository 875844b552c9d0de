#include "codegen/cuda/units.hpp"

#include <algorithm>

#include "codegen/cuda/layout.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::Value;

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
  return op.kind == ir::OpKind::Cast && op.attributes == ir::Attributes{} &&
         op.operands[0]->dtype() == DType::F32 && op.result()->dtype() == DType::TF32;
}

bool needs_two_sums(const Op& product) { return is_float8(product.operands[0]->dtype()); }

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
        if (op.is(ir::Control) ? any_found(ir::incoming_values(value))
                               : op.is(ir::Pure) && (any_found(op.operands) ||
                                                     (op.kind == ir::OpKind::MatMul && counts(op))))
          found.insert(value);
      }
    });
  }
  return found;
}

bool has_chained_products(const ir::Kernel& kernel) {
  const auto derived = after_products(kernel, [](const Op&) { return true; });
  return std::ranges::any_of(ir::find_ops(*kernel.body, ir::OpKind::MatMul),
                             [&](const Op* op) { return derived.contains(op->operands[0]); });
}

}  // namespace tilec::codegen::cuda
