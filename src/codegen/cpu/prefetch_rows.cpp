#include <algorithm>
#include <set>

#include "analysis/integers.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether the block or the row of threads that runs next probably has this index plus one. A list
/// of the rows that still have work is mostly in order too.
bool counts_rows(const ir::Kernel& kernel, const Value* index) {
  const Op* op = index->op;
  if (op == nullptr || index->dtype() != ir::DType::I32 || op->attributes.axis != 0) return false;
  for (const Op* outer = op->parent->parent; outer != nullptr; outer = outer->parent->parent) {
    if (is_lane_loop(*outer)) return false;
  }
  if (op->kind == OpKind::ThreadId) return row_rank(kernel) == 2;
  if (op->kind != OpKind::Gather) return op->kind == OpKind::BlockId;
  const Op* place = analysis::plain_index(op->operands.back())->made_by(OpKind::BlockId);
  return op->operands[0]->rank() == 1 && place != nullptr && place->attributes.axis == 0;
}

bool has_fixed_rows(const ir::Parameter& array) {
  constexpr int64_t kLeastRows = 64;  // fewer would stay in the caches
  constexpr int64_t kLine = 64;
  const ir::Shape& extents = array.extents;
  return !extents.empty() && std::ranges::min(extents) > 0 && extents[0] >= kLeastRows &&
         ir::element_count(extents) / extents[0] * ir::byte_size(array.type.dtype) >= kLine;
}

/// Builds where a row starts: a long one is several runs of threads.
ir::Builder at_start_of_row(Op& index) {
  ir::Builder build = ir::Builder::after(index);
  if (index.kind != OpKind::ThreadId) return build;
  Value* along = build.create(OpKind::ThreadId, {}, {index.result()->type}, {.axis = 1}).result();
  return build.inside(build.branch(build.apply(OpKind::Eq, {along, build.integer(0)})).region(0));
}

}  // namespace

void prefetch_rows(ir::Kernel& kernel) {
  if (kernel.launch.block_dim == 0 || goes_by_columns(kernel)) return;
  std::vector<const Value*> indices;
  std::unordered_map<const Value*, std::set<int>> arrays;
  ir::walk(*kernel.body, [&](const Op& op) {
    const bool is_row = op.kind == OpKind::SubArray && op.attributes.axis == 0;
    if (!is_row && (!ir::Access::matches(op) || op.operands[0]->rank() < 2)) return;
    const Value* index =
        analysis::plain_index(is_row ? op.operands[1] : ir::Access(op).indices()[0]);
    const Value* array = op.operands[0];
    while (array->made_by(OpKind::SubArray) != nullptr && array->op->attributes.axis > 0)
      array = array->op->operands[0];
    if (array->region != kernel.body.get() || !has_fixed_rows(kernel.parameters[array->index()]) ||
        !counts_rows(kernel, index))
      return;
    if (!arrays.contains(index)) indices.push_back(index);
    arrays[index].insert(array->index());
  });
  for (const Value* index : indices) {
    ir::Builder build = at_start_of_row(*index->op);
    for (const int array : arrays[index])
      build.create(OpKind::PrefetchRow, {kernel.body->argument(array), index->op->result()});
  }
}

}  // namespace tilec::codegen::cpu
