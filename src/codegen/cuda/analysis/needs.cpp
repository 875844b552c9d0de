#include "codegen/cuda/analysis/needs.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "support/arithmetic.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;

namespace {

/// Enough for its addresses; or the least, if the consumers are short and it copies little by hand.
int producer_registers(const ir::Kernel& variant) {
  constexpr int64_t kCrowded = 192;  // accumulators of a thread
  constexpr int64_t kLittle = 2 * kKibi;
  int64_t copied = 0;
  bool is_crowded = false;
  ir::walk(*variant.body, [&](const Op& op) {
    if (op.kind == OpKind::AsyncLoad || op.kind == OpKind::AsyncGather)
      copied += SharedTile::of(op.operands[0]).bytes();
    is_crowded = is_crowded || (is_product(op) &&
                                count_accumulators(*op.parent) >= kCrowded * variant.gpu->threads &&
                                has_chained_products(variant));
  });
  if (copied > kLittle) return 64;
  return is_crowded ? 24 : (copied > 0 ? 64 : 40);
}

}  // namespace

Needs::Needs(const ir::Kernel& variant) : threads(variant.gpu->threads) {
  const bool specialised = find_producer(*variant.body) != nullptr;
  if (specialised) threads += kWarpgroup;
  resident = variant.gpu->tier >= ir::Tier::Pipelined && find_products(*variant.body).empty();
  ir::walk(*variant.body, [&](const Op& op) {
    const ir::Attributes& form = op.attributes;
    if (form.in_workspace) {
      workspace_bytes =
          std::max(workspace_bytes, form.offset + round_up(form.bytes, kWorkspaceAlignment));
    } else if (form.bytes > 0) {
      shared_bytes = std::max(shared_bytes, form.offset + form.bytes);
    }
    if (op.kind == OpKind::Pipeline && specialised)
      shared_bytes =
          std::max(shared_bytes, form.barrier_offset + int64_t{kStageBarrierBytes} * form.count);
    if (op.kind == OpKind::SplitBlocks) parts = form.count;
    if (op.kind == OpKind::AssumeApart)
      apart.emplace(op.operands[0]->index(), op.operands[1]->index());
    const auto same_pipeline = [&](const Op* other) {
      return other->operands[0] == op.operands[0];
    };
    if (op.kind == OpKind::TmaLoad && std::ranges::none_of(tensor_maps, same_pipeline))
      tensor_maps.push_back(&op);
    if (!form.aligned) return;
    const bool copies = op.operands[0]->type.is_pipeline();
    const ir::Value* array = op.operands[copies ? 1 : 0];
    if (!is_parameter(array)) return;
    int& count = aligned[array->index()];
    count = std::max(count, copies ? kVectorBytes / ir::byte_size(array->dtype()) : form.count);
  });
}

bool uses_cp_async(const ir::Kernel& variant, const ir::Value* pipeline) {
  bool found = false;
  ir::walk(*variant.body, [&](const Op& op) {
    found = found || ((op.kind == OpKind::AsyncLoad || op.kind == OpKind::AsyncGather) &&
                      (pipeline == nullptr || op.operands[0] == pipeline));
  });
  return found;
}

std::optional<RegisterShares> register_shares(const ir::Kernel& variant) {
  constexpr int kMost = 256;
  const int kept = producer_registers(variant);
  const ir::GpuVariant& gpu = *variant.gpu;
  const int registers = architecture(cat(gpu.architecture)).registers;
  const int each = registers / gpu.blocks_per_processor / (gpu.threads + kWarpgroup) / 8 * 8;
  if (each >= kMost) return std::nullopt;
  return RegisterShares{kept, (each + (each - kept) * kWarpgroup / gpu.threads) / 8 * 8};
}

int most_stages(const ir::Kernel& variant) {
  int most = 0;
  for (const Op* op : ir::find_ops(*variant.body, OpKind::Pipeline))
    most = std::max(most, op->attributes.count);
  return most;
}

}  // namespace tilec::codegen::cuda
