#include <algorithm>
#include <ranges>

#include "analysis/memory.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

/// The call's body as a kernel with no lanes. What it uses from outside becomes further parameters,
/// and is added to `arguments`.
ir::Kernel as_kernel(const Op& call, Values& arguments) {
  ir::Region& body = call.region();
  ir::Kernel kernel = {.location = call.location};
  ir::ValueMap map;
  for (const Value* input : body.argument_values())
    map[input] = kernel.add_parameter({input->name, input->type});
  ir::for_each_use(body, [&](Value*& use) {
    if (body.encloses(use->home()) || map.contains(use)) return;
    map[use] = kernel.add_parameter({use->name, use->type});
    arguments.push_back(use);
  });
  const Values yields = ir::Builder(*kernel.body).inline_region(body, {}, map);
  kernel.body->yields.assign(yields.begin() + std::ssize(call.operands), yields.end());
  return kernel;
}

void expand(Op& call, bool by_lane, ir::ValueMap& replaced) {
  Values arguments = call.operands;
  ir::Kernel function = as_kernel(call, arguments);
  Values inputs = function.body->argument_values();
  inputs.resize(call.operands.size());
  std::erase_if(inputs, [](const Value* input) { return !input->type.is_tile(); });
  normalize(function, inputs);
  const Activity activity(function, inputs);
  const analysis::Dependences dependences(function, activity.divergence);
  const GradientArrays gradients = add_gradient_arrays(function, activity, {});

  ir::Region code;
  ir::Builder build(code, call.location);
  const Values slopes =
      Sweep(function, activity, dependences, gradients, {}).slopes(build, arguments);
  ir::walk(code, [&](Op& op) {
    if (by_lane && (op.is(ir::Writes) || op.kind == OpKind::Alloc)) op.attributes.per_lane = true;
  });
  while (!code.ops.empty()) code.ops.front()->move_before(*call.parent, call.position);
  for (size_t i = 0; i < call.operands.size(); ++i) replaced[call.result(i)] = slopes[i];
}

}  // namespace

void expand_slopes(ir::Kernel& kernel) {
  std::vector<Op*> calls = ir::find_ops(*kernel.body, OpKind::Custom);
  std::erase_if(calls, [](const Op* call) { return !call->attributes.reverse; });
  for (Op* call : std::views::reverse(calls)) {  // the inner ones first
    ir::walk(call->region(), [&](const Op& op) {
      if (!ir::Access::matches(op) || !op.is(ir::Writes)) return;
      for (const Value* root : analysis::memory_roots(op.operands[0])) {
        if (!call->region().encloses(root->home()))
          refuse(op, "the function writes to its arguments");
      }
    });
    if (!ir::find_ops(call->region(), OpKind::LanesToTile).empty())
      refuse(*call, "the function shares values between lanes");
    ir::ValueMap replaced;
    expand(*call, kernel.launch.block_dim > 0 && !analysis::is_collective(*call), replaced);
    ir::replace_uses(*call->parent, replaced);
    call->erase();
  }
}

}  // namespace tilec::passes::autodiff
