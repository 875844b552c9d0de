#include "codegen/cuda/analysis/runs.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {
namespace {

bool counts_up(const ir::Op& op, int axis, decltype(analysis::step_along) step) {
  const ir::Values indices = ir::Access(op).indices();
  return op.kind != ir::OpKind::Atomic && op.attributes.order == ir::MemoryOrder::Weak &&
         !indices.empty() && step(indices.back(), axis) == 1 &&
         std::all_of(indices.begin(), indices.end() - 1,
                     [&](const ir::Value* index) { return step(index, axis) == 0; });
}

}  // namespace

bool has_runs_along(const ir::Op& op, int axis) {
  return counts_up(op, axis, analysis::step_along);
}

bool may_have_runs(const ir::Op& op) {
  return has_runs(op) || (ir::Access::matches(op) && counts_up(op, ir::Access(op).tile().rank() - 1,
                                                               analysis::likely_step_along));
}

bool has_runs(const ir::Op& op) {
  return ir::Access::matches(op) &&
         (ir::Access(op).is_box() || has_runs_along(op, ir::Access(op).tile().rank() - 1));
}

}  // namespace tilec::codegen::cuda
