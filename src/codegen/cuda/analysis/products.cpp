#include "codegen/cuda/analysis/products.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

/// Makes the next `count` threads differ from this bit of the index on. If there are fewer `places`
/// there, the threads repeat them.
void add_threads(Layout& layout, int first, int64_t count, int64_t places = INT64_MAX) {
  for (int i = 0; i < bits_for(count); ++i)
    layout.threads.push_back(int64_t{2} << i <= places ? first + i : kNoBit);
}

}  // namespace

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

Layout Mma::layout(int64_t width, int neighbours, int threads) const {
  const int row = bits_for(width);
  Layout layout{bit_count({batch, m, width})};
  if (unit == OpKind::ScalarMma) {
    add_threads(layout, bits_for(run), split_n);
    add_threads(layout, row, split_m);
  } else {
    // A lane has the rows lane / 4 and lane / 4 + 8.
    add_threads(layout, bits_for(neighbours), 4, width / neighbours);
    add_threads(layout, row, 8, m);
    add_threads(layout, row + bits_for(kBand), split_m);
    add_threads(layout, row - bits_for(split_n), split_n);
  }
  layout.threads.resize(bits_for(threads), kNoBit);
  return layout;
}

Layout Mma::b_layout(int threads) const {
  const int row = bits_for(n);
  Layout layout{bit_count({k, n})};
  add_threads(layout, row + 1, 4);
  add_threads(layout, 0, kStrip, n);
  add_threads(layout, 0, split_m, 1);
  add_threads(layout, row - bits_for(split_n), split_n);
  layout.threads.resize(bits_for(threads), kNoBit);
  return layout;
}

Source Source::of(Value* factor) {
  Source source{factor};
  if (factor->rank() > 2 || ir::squeezed(factor->shape()).size() < 2) return source;
  for (const Op* op = factor->op; op != nullptr && !op->operands.empty(); op = source.tile->op) {
    const bool reshapes = op->kind == OpKind::Reshape && ir::squeezed(op->operands[0]->shape()) ==
                                                             ir::squeezed(source.tile->shape());
    if (!reshapes && op->kind != OpKind::Permute && !rounds_to_tfloat32(*op)) break;
    if (op->kind == OpKind::Permute && source_bits(*op).front() != 0)
      source.transposed = !source.transposed;
    source.tile = op->operands[0];
  }
  return source;
}

bool Source::is_loaded() const {
  const Value* loaded = tile;
  while (const Op* view = loaded->made_by(OpKind::Reshape)) loaded = view->operands[0];
  return loaded->op != nullptr && is_plain_read(*loaded->op) && has_runs(*loaded->op);
}

int64_t count_accumulators(const ir::Region& region) {
  int64_t count = 0;
  for (const auto& op : region.ops)
    count += is_product(*op) ? padded_count(op->result()->shape()) : 0;
  return count;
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
  constexpr int kDepthBytes = 32;
  const Value* a = product.operands[0];
  const DType dtype = a->dtype();
  const bool real =
      dtype == DType::F16 || dtype == DType::BF16 || dtype == DType::TF32 || is_float8(dtype);
  const bool bytes = dtype == DType::I8 || dtype == DType::U8;
  return (real || bytes) && product.operands[1]->dtype() == dtype &&
         product.result()->dtype() == (real ? DType::F32 : DType::I32) &&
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
