#include <algorithm>

#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/terms.hpp"
#include "codegen/cpu/tile_uses.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// 1 if the value rises from trip to trip, -1 if it falls, and 0 if it seems to stay.
int direction(const Value* value, const Op* loop, int depth) {
  const Op* op = value->op;
  if (loop != nullptr && value == loop->region().argument(0)) {
    const auto step = loop->operands[2]->constant();
    return step && step->as_int() < 0 ? -1 : 1;
  }
  if (op == nullptr) return 0;
  if (op->kind == OpKind::BlockId) return loop == nullptr && op->attributes.axis == 0 ? 1 : 0;
  for (size_t i = 0; depth > 0 && i < op->operands.size(); ++i) {
    const bool negates = op->kind == OpKind::Neg || (op->kind == OpKind::Sub && i == 1);
    if (const int found = direction(op->operands[i], loop, depth - 1))
      return negates ? -found : found;
  }
  return 0;
}

/// Where a Load reads in the next trip of its loop or, outside loops, in the next block.
ir::Shape guess_next_load(const Op& load) {
  constexpr int kDeepest = 6;
  const Op* loop = load.parent->parent;
  while (loop != nullptr && loop->kind != OpKind::For) loop = loop->parent->parent;
  const ir::Values offsets = ir::Access(load).indices();
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    const int sign = direction(offsets[axis], loop, kDeepest);
    if (sign == 0) continue;
    ir::Shape ahead(offsets.size(), 0);
    ahead[axis] = sign * load.result()->shape()[axis];
    return ahead;
  }
  return {};
}

bool follows_block(const Value* value, int depth = 6) {
  if (value->op == nullptr || depth == 0) return false;
  return value->op->kind == OpKind::BlockId ||
         std::ranges::any_of(value->op->operands, [&](const Value* operand) {
           return follows_block(operand, depth - 1);
         });
}

/// A product of few rows has little to do but wait for memory, so its loop's last trip asks for the
/// first tile of the next block.
void add_next_block(Op& load) {
  ir::Shape& ahead = load.attributes.ahead;
  const ir::Values offsets = ir::Access(load).indices();
  if (std::ranges::min(ahead) < 0) return;
  for (size_t axis = offsets.size(); axis-- > 0;) {
    const int64_t extent = load.result()->shape()[axis];
    if (ahead[axis] != 0 || extent == 1 || !follows_block(offsets[axis])) continue;
    ahead.resize(2 * offsets.size(), 0);
    ahead[offsets.size() + axis] = extent;
    return;
  }
}

bool streams(const Op* reader) {
  return reader->kind == OpKind::StreamedMma || reader->kind == OpKind::FusedMma;
}

bool converts_scales(const Op& op, const TileUses& uses) {
  return op.is(ir::Elementwise) && is_real_tile(op.result()) && uses.of(op.result()).streamed_axis;
}

/// Where each tile is all that its array has at one index, the tiles probably follow one another in
/// memory, from block to block too. A few small ones then come before the one to ask for.
bool follow_sequence(Op& load) {
  constexpr int64_t kBytesAhead = 4096;
  const Value* tile = load.result();
  ir::Shape& ahead = load.attributes.ahead;
  const auto axis = std::ranges::find_if(ahead, [](int64_t by) { return by != 0; }) - ahead.begin();
  const auto is_one = [](int64_t extent) { return extent == 1; };
  if (!std::all_of(tile->shape().begin(), tile->shape().begin() + axis + 1, is_one)) return false;
  const int64_t bytes = ir::element_count(tile->shape()) * ir::byte_size(tile->dtype());
  ahead[axis] *= (kBytesAhead + bytes - 1) / bytes;
  ahead.resize(2 * ahead.size(), 0);
  return true;
}

/// Memory would stand idle while several loops go over one borrowed tile, so they fetch the next:
/// those that compute something costly if there are any, and otherwise all.
void share_among(std::vector<const Op*> loops, const TileUses& uses) {
  const auto is_costly = [](const Op* op) { return op->is(ir::Costly); };
  if (std::ranges::any_of(loops, is_costly)) std::erase_if(loops, std::not_fn(is_costly));
  std::ranges::sort(loops, {}, [&](const Op* op) { return uses.start(*op); });
  for (int i = 0; i < std::ssize(loops); ++i) {
    ir::Attributes& attributes = (*loops[i]->position)->attributes;
    if (attributes.shares > 0) continue;
    attributes.share = i;
    attributes.shares = static_cast<int>(loops.size());
  }
}

bool has_long_rows(const Value* tile) {
  constexpr int64_t kLongRowBytes = 1024;  // the cache lines that it writes in part are few
  const int row = row_axis(tile->shape());
  const int64_t length = row < 0 ? 1 : tile->shape()[row];
  return fills_vectors(length) && length * ir::byte_size(tile->dtype()) >= kLongRowBytes;
}

}  // namespace

void plan_prefetches(ir::Kernel& kernel) {
  const TileUses uses(kernel);
  ir::walk(*kernel.body, [&](Op& op) {
    if (op.kind == OpKind::Store) op.attributes.streams = has_long_rows(ir::Access(op).values());
    if (!op.attributes.borrows) return;
    const TileUses::Summary& tile = uses.of(op.result());
    const bool is_scale = tile.readers.size() == 1 && converts_scales(*tile.readers[0], uses);
    const bool loops_fetch = tile.readers.size() > 1 || tile.streamed_axis || is_scale;
    const auto multiplies = [](const Op* reader) { return is_product(*reader); };
    if (loops_fetch || std::ranges::any_of(tile.readers, multiplies))
      op.attributes.ahead = guess_next_load(op);
    if (op.attributes.ahead.empty()) return;
    if (loops_fetch) share_among(tile.readers, uses);
    const bool is_streamed = is_scale || std::ranges::all_of(tile.readers, streams);
    if (is_streamed && !follow_sequence(op)) add_next_block(op);
  });
}

}  // namespace tilec::codegen::cpu
