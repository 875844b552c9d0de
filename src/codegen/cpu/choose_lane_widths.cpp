#include <algorithm>

#include "analysis/divergence.hpp"
#include "analysis/integers.hpp"
#include "codegen/cpu/lane_costs.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/cpu/terms.hpp"
#include "codegen/cpu/tiles.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether a loop that each lane leaves in its own time reads a linked structure, such as a tree.
/// Most lanes would then be idle, and every load a gather.
bool searches(const Op& loop, const analysis::Divergence& divergence) {
  if (loop.kind != OpKind::While || !divergence.diverges(loop)) return false;
  bool found = false;
  const auto visit = [&](const Op& op) {
    if (!ir::Access::matches(op) || op.results.empty() || !divergence.varies(op.result())) return;
    const Value* array = ir::Access(op).array();
    while (array->op != nullptr && array->op->kind != OpKind::ArrayAt &&
           !array->op->operands.empty() && array->op->operands[0]->type.is_array())
      array = array->op->operands[0];
    found = found || array->made_by(OpKind::ArrayAt) != nullptr;
  };
  for (const auto& region : loop.regions) ir::walk(*region, visit);
  return found;
}

/// Why the lanes must run an operation one at a time, or nothing.
std::string obstacle(const Op& op, const analysis::Divergence& divergence) {
  const auto is_own_array = [&](const Value* value) {
    return divergence.varies(value) && !value->type.is_scalar();
  };
  if (op.kind == OpKind::Call) return "a function replays a deep nest of loops";
  if (op.kind == OpKind::Print) return "they print";
  if (op.kind == OpKind::Native) return "they run a native snippet";
  if (op.kind != OpKind::Atomic && op.attributes.order != ir::MemoryOrder::Weak)
    return "an access has a memory order";
  if (std::ranges::any_of(op.result_values(), is_own_array))
    return "each takes its own view of an array";
  if (op.kind == OpKind::For && divergence.diverges(op) &&
      op.operands[2]->constant().value_or(ir::Scalar()).is(0))
    return "a loop whose bounds differ between them has no constant step";
  if (searches(op, divergence)) return "each searches a spatial structure in its own way";
  return "";
}

/// The size of the largest element of which an operation makes a vector.
int widest_bytes(const Op& op, const analysis::Divergence& divergence) {
  const bool spreads = ir::Access::matches(op) ? op.is(ir::Writes)
                                               : op.kind == OpKind::For && divergence.diverges(op);
  int widest = spreads ? ir::byte_size(op.operands[0]->dtype()) : 0;
  const ir::Values results = op.result_values();
  if (std::ranges::none_of(results, [&](const Value* value) { return divergence.varies(value); }))
    return widest;
  for (const Value* value : results) widest = std::max(widest, ir::byte_size(value->dtype()));
  return widest;
}

/// Why a lane loop runs its lanes one at a time.
struct Obstacle {
  const Op* cause;
  std::string reason;
};

std::optional<Obstacle> find_obstacle(Op& lane_loop, int block_dim) {
  constexpr int kLargest = 4000;  // beyond it, the C++ compiler takes longer than vectors are worth
  constexpr int kAccessSize = 12;  // against one instruction for other operations
  if (may_spin(lane_loop))
    return Obstacle{&lane_loop, "a loop may be waiting for an atomic operation"};
  if (!fills_vectors(block_dim)) return Obstacle{&lane_loop, "block_dim is no multiple of 4"};
  const analysis::Divergence divergence(lane_loop.region());
  std::optional<Obstacle> found;
  int size = 0;
  ir::walk(lane_loop.region(), [&](const Op& op) {
    size += ir::Access::matches(op) ? kAccessSize : 1;
    if (std::string reason = found ? "" : obstacle(op, divergence); !reason.empty())
      found = {&op, std::move(reason)};
  });
  if (!found && size > kLargest)
    found = {&lane_loop, "so much code would take too long to compile"};
  if (const Op* cause = found ? nullptr : slower_as_vectors(lane_loop, divergence))
    found = {cause, "they do too little arithmetic to pay for gathering their elements"};
  return found;
}

/// Lanes that run to their end one after another can all use the first one's private memory.
void share_private_memory(const ir::Kernel& kernel, Op& loop) {
  if (row_rank(kernel) == 0) return;
  Value* zero = ir::Builder::before(loop).integer(0);
  ir::walk(loop.region(), [&](Op& op) {
    const bool is_access = ir::Access::matches(op);
    if ((!is_access && op.kind != OpKind::SubArray) ||
        op.operands[0]->made_by(OpKind::Alloc) == nullptr)
      return;
    Value*& row = op.operands[is_access ? kFirstIndex : 1];
    row = ir::Builder::before(op).cast(zero, row->dtype());
  });
}

int choose_for_lanes(Op& loop, int block_dim) {
  if (const auto found = find_obstacle(loop, block_dim)) {
    loop.attributes.text = found->reason;
    loop.location = found->cause->location;
    return 0;
  }
  const analysis::Divergence divergence(loop.region());
  int widest = 1;
  ir::walk(loop.region(),
           [&](const Op& op) { widest = std::max(widest, widest_bytes(op, divergence)); });
  return widest;
}

/// Indices that stay or count up along a row need no vector.
int choose_for_access(Op& op) {
  const ir::Access access(op);
  const int row = row_axis(access.tile().shape);
  ir::Values vectors = op.operands;
  for (int axis = access.array()->rank() - 1; axis >= 0; --axis) {
    const auto step = row < 0 ? 0 : analysis::step_along(op.operands[kFirstIndex + axis], row);
    const bool is_regular = step == 0 || step == 1;
    op.attributes.steps.insert(op.attributes.steps.begin(), is_regular ? step.value() : -1);
    if (is_regular) vectors.erase(vectors.begin() + kFirstIndex + axis);
  }
  return sources(vectors).widest_bytes;
}

/// Vectors run along a row that is reduced, or across the lines of any other Reduce or Scan.
bool combines_vectors(const Op& collective) {
  const ir::Shape& shape = collective.operands[0]->shape();
  const int axis = collective.attributes.axis;
  return identity_of(collective) &&
         (axis != row_axis(shape) ||
          (collective.kind == OpKind::Reduce && takes_vectors(shape[axis])));
}

int choose_for_tiles(Op& op) {
  if (op.attributes.fused || op.kind == OpKind::Load) return 0;
  if ((op.kind == OpKind::Reduce || op.kind == OpKind::Scan) && !combines_vectors(op)) return 0;
  if (ir::Access::matches(op) && !ir::Access(op).is_box())
    return ir::Access(op).tile().is_scalar() ? 0 : choose_for_access(op);
  if (is_view(op) && op.result()->type.is_scalar()) return 0;
  ir::Values tiles = op.operands;
  for (const auto& region : op.regions)
    tiles.insert(tiles.end(), region->yields.begin(), region->yields.end());
  for (const auto& result : op.results) tiles.push_back(result.get());
  return sources(tiles).widest_bytes;
}

}  // namespace

void choose_lane_widths(ir::Kernel& kernel) {
  ir::walk(*kernel.body, [&](Op& op) {
    op.attributes.lane_bytes =
        is_lane_loop(op) ? choose_for_lanes(op, kernel.launch.block_dim) : choose_for_tiles(op);
    if (is_lane_loop(op) && op.attributes.lane_bytes == 0) share_private_memory(kernel, op);
  });
}

}  // namespace tilec::codegen::cpu
