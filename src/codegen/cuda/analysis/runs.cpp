#include "codegen/cuda/analysis/runs.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {
bool has_runs_along(const ir::Op& op, int axis) {
  const ir::Values indices = ir::Access(op).indices();
  return op.kind != ir::OpKind::Atomic && op.attributes.order == ir::MemoryOrder::Weak &&
         !indices.empty() && analysis::step_along(indices.back(), axis) == 1 &&
         std::all_of(indices.begin(), indices.end() - 1, [&](const ir::Value* index) {
           return analysis::step_along(index, axis) == 0;
         });
}

bool has_runs(const ir::Op& op) {
  return ir::Access::matches(op) &&
         (ir::Access(op).is_box() || has_runs_along(op, ir::Access(op).tile().rank() - 1));
}

}  // namespace tilec::codegen::cuda
