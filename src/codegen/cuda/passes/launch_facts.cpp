#include <algorithm>

#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/queries.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether an If only keeps accesses from a null array, which has no elements to access anyway.
bool is_needless_guard(const Op& branch) {
  const Value* array = ir::guarded_array(branch);
  if (array == nullptr || branch.results.empty()) return false;
  const auto is_harmless = [&](const auto& op) {
    return op->is(ir::Pure) ||
           (ir::Access::matches(*op) && op->operands[0] == array && !op->attributes.in_bounds);
  };
  const auto reads_zeros = [&](const Value* value) {
    return value->home() == &branch.region() && is_plain_read(*value->op) &&
           ir::is_zero(ir::Access(*value->op).padding());
  };
  return std::ranges::all_of(branch.region(0).ops, is_harmless) &&
         std::ranges::all_of(branch.region(0).yields, reads_zeros) &&
         std::ranges::all_of(branch.region(1).yields, ir::is_zero);
}

}  // namespace

void assume_launch_fact(ir::Kernel& kernel) {
  if (kernel.gpu->tier == ir::Tier::General || kernel.launch.block_dim > 0) return;
  ir::ValueMap known;
  ir::walk(*kernel.body, [&](Op& op) {
    const bool tests_parameter = op.kind == OpKind::IsNull && is_parameter(op.operands[0]);
    const auto marks =
        tests_parameter ? kernel.parameters[op.operands[0]->index()].marks : std::nullopt;
    if (op.kind == OpKind::LaunchFact || (marks && !marks->always))
      known[op.result()] = ir::Builder::before(op).boolean(true);
  });
  if (known.empty()) return;
  kernel.gpu->needs_launch_fact = true;
  ir::replace_uses(*kernel.body, known);
  passes::simplify(kernel);
  for (Op* branch : ir::find_ops(*kernel.body, OpKind::If)) {
    if (is_needless_guard(*branch))
      branch->operands[0] = ir::Builder::before(*branch).boolean(true);
  }
  passes::simplify(kernel);
}

}  // namespace tilec::codegen::cuda
