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

/// Enough for its addresses, and more if the consumers hold just one accumulator; or the least, if
/// they are short and it copies little by hand.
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
  const auto only_accumulates = [](const Op* op) {
    return !in_registers(op->operands[0]) && !in_registers(op->operands[1]) &&
           !needs_promotion(*op);
  };
  const std::vector<Op*> products = find_products(*variant.body);
  const bool have_plenty =
      variant.gpu->threads > kWarpgroup && products.size() == 1 && only_accumulates(products[0]);
  if (copied > kLittle) return have_plenty ? 104 : 64;
  if (is_crowded) return 24;
  if (copied == 0) return 40;
  return variant.gpu->threads == kWarpgroup && has_chained_products(variant) ? 48 : 64;
}

/// The parameter with rows that copies in two loops read, if there is one.
std::optional<int> find_read_twice(const ir::Kernel& variant) {
  std::unordered_map<const ir::Value*, const Op*> loops;
  for (const Op* copy : ir::find_ops(*variant.body, OpKind::AsyncLoad)) {
    const ir::Value* array = copy->operands[1];
    const Op* loop = enclosing_loop(*copy);
    const bool is_prologue = ir::find_ops(*loop->regions.back(), OpKind::TakeStage).empty();
    if (is_parameter(array) && array->rank() > 1 && !is_prologue &&
        loops.emplace(array, loop).first->second != loop)
      return array->index();
  }
  return std::nullopt;
}

}  // namespace

Needs::Needs(const ir::Kernel& variant) : threads(variant.gpu->threads) {
  const bool specialised = find_producer(*variant.body) != nullptr;
  if (specialised) threads += kWarpgroup;
  resident = variant.gpu->tier >= ir::Tier::Pipelined && find_products(*variant.body).empty();
  if (variant.gpu->is_persistent) shared_bytes = kPartialSumBytes * threads / kWarpSize;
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
    if (op.kind == OpKind::LimitRows) limited_rows.insert(op.operands[0]);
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
  if (resident) read_twice = find_read_twice(variant);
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
