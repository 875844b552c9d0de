#include "codegen/cuda/analysis/shared_memory.hpp"

#include <algorithm>
#include <bit>

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;
using ir::Value;

SharedTile SharedTile::of(const Value* tile) {
  const int64_t width = padded(tile->shape().back());
  return {tile->dtype(), padded_count(tile->shape()) / width, width};
}

int64_t SharedTile::stage_bytes() const {
  constexpr int64_t kPanelBytes = 128;
  return std::max(bytes(), 8 * std::min(kPanelBytes, bytes() / height));
}

bool is_staging(const Op& op) {
  return op.kind == OpKind::ToShared || (op.kind == OpKind::Load && op.result()->type.is_shared());
}

Op& owner_of(const Value* shared) {
  Op& op = *shared->op;
  return op.kind == OpKind::Reshape || op.kind == OpKind::Permute ? owner_of(op.operands[0]) : op;
}

int row_axis(const ir::Shape& box) {
  return static_cast<int>(std::ranges::find_if(box, [](int64_t extent) { return extent > 1; }) -
                          box.begin());
}

std::optional<MatrixAccess> matrix_access(const ir::Kernel& kernel, const Value* tile) {
  Layout layout = layout_of(kernel, tile);
  const Bits own = layout.registers();
  const Bits lanes(layout.threads.begin(), layout.threads.begin() + kLaneBits);
  if (ir::byte_size(tile->dtype()) != 2 || SharedTile::of(tile).width < 8 || own.size() < 3 ||
      layout.duplicates() != 0)
    return std::nullopt;
  // Each matrix is 8 x 8. A lane has two neighbours in a row or, if transposed, in a column.
  const Bits along = {own[0], lanes[0], lanes[1]};
  const Bits across = {lanes[2], lanes[3], lanes[4]};
  const bool transposed = across == Bits{0, 1, 2};
  if (!transposed && along != Bits{0, 1, 2}) return std::nullopt;
  std::ranges::copy(transposed ? along : across, layout.threads.begin());
  layout.threads[3] = own[1];
  layout.threads[4] = own[2];
  return MatrixAccess{transposed, layout};
}

Exchange exchange_of(const ir::Kernel& kernel, const Op& op) {
  const Layout to = layout_of(kernel, op.result());
  return plan_exchange(op.kind == OpKind::ConvertLayout ? layout_of(kernel, op.operands[0]) : to,
                       to, ir::byte_size(op.result()->dtype()), kScratchBytes);
}

Reduction reduction_of(const ir::Kernel& kernel, const Op& collective) {
  const Value* tile = collective.operands[0];
  const Layout layout = layout_of(kernel, tile);
  Reduction reduction;
  for (const int bit : axis_bits(tile->shape(), collective.attributes.axis)) {
    const int thread = position_of(layout.threads, bit);
    (thread == kNoBit ? reduction.registers : reduction.threads) |=
        1U << (thread == kNoBit ? position_of(layout.registers(), bit) : thread);
  }
  if (reduction.threads < kWarpSize) return reduction;
  int widest = 0;
  for (const Value* operand : collective.operands)
    widest = std::max(widest, ir::byte_size(operand->dtype()));
  reduction.bytes = widest * std::ssize(collective.operands) * kernel.gpu->threads;
  if (collective.kind == OpKind::Scan) return reduction;
  reduction.bytes >>= std::popcount(reduction.threads % kWarpSize);
  const int64_t results = layout.register_count() >> std::popcount(reduction.registers);
  while (reduction.batch < results && 2 * reduction.bytes <= kScratchBytes) {
    reduction.batch *= 2;
    reduction.bytes *= 2;
  }
  return reduction;
}

bool elects_leader(const ir::Kernel& kernel, const Op& access) {
  if (access.is(ir::Writes)) return !access.attributes.per_lane;
  // Threads that read for themselves what another block is writing could disagree.
  return access.attributes.order != ir::MemoryOrder::Weak &&
         (kernel.launch.block_dim == 0 || access.result()->rank() > 0);
}

}  // namespace tilec::codegen::cuda
