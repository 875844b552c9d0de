// Each level of a nest of loops replays the levels inside it, so the gradient of a deep nest would
// grow with the square of its depth. Where such a nest only computes on scalars, its replay is a
// function, which calls that of the next level.

#include <algorithm>
#include <utility>

#include "ir/control.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {

using ir::Op;
using ir::OpKind;
using ir::Value;

int Sweep::scalar_depth(const Op& op) {
  const auto is_plain = [](const auto& value) {
    return value->type.is_scalar() && !ir::is_narrow_float(value->dtype());
  };
  const bool is_for = op.kind == OpKind::For;
  if (!(is_for || op.kind == OpKind::If || op.kind == OpKind::Constant || op.is(ir::Elementwise)) ||
      !std::ranges::all_of(op.operands, is_plain) || !std::ranges::all_of(op.results, is_plain))
    return kNotScalar;
  if (op.regions.empty()) return 0;
  if (scalar_depths_.contains(&op)) return scalar_depths_.at(&op);
  int deepest = 0;
  for (const auto& region : op.regions) {
    for (const auto& inner : region->ops) {
      const int depth = scalar_depth(*inner);
      if (depth == kNotScalar) return scalar_depths_[&op] = kNotScalar;
      deepest = std::max(deepest, depth);
    }
  }
  return scalar_depths_[&op] = deepest + (is_for ? 1 : 0);
}

const Sweep::Replay& Sweep::replay_function(Op& loop) {
  if (replays_.contains(&loop)) return replays_.at(&loop);
  ir::Function function;
  Builder build(*function.body, loop.location);
  Values inputs;
  std::unordered_set<const ir::Region*> inside = {&loop.region()};
  ir::walk(loop.region(), [&](const Op& op) {
    for (const auto& region : op.regions) inside.insert(region.get());
  });
  ir::ValueMap outer = std::exchange(primal_, {});
  ir::for_each_use(loop, [&](Value*& use) {
    if (inside.contains(use->home()) || primal_.contains(use)) return;
    const auto constant = use->constant();
    primal_[use] =
        constant ? build.constant(*constant) : function.body->add_argument(use->type, use->name);
    if (!constant) inputs.push_back(use);
  });
  replay_regions(build, loop);
  function.body->yields = primals(loop.result_values());
  primal_ = std::move(outer);
  function.name = cat("replay_", functions_->size() + 1);
  functions_->push_back(std::move(function));
  return replays_[&loop] = {functions_->back().name, inputs};
}

bool Sweep::is_deep_nest(const Op& op) {
  constexpr int kDeepestInlined = 7;
  return functions_ != nullptr && op.kind == OpKind::For && scalar_depth(op) > kDeepestInlined;
}

bool Sweep::replay_by_call(Builder& build, Op& op) {
  if (!is_deep_nest(op)) return false;
  const Replay& replay = replay_function(op);
  Op& call = build.create(OpKind::Call, primals(replay.inputs), {}, {.text = replay.function});
  for (const auto& result : op.results) {
    primal_[result.get()] = call.add_result(result->type);
    primal(result.get())->name = result->name;
  }
  return true;
}

}  // namespace tilec::passes::autodiff
