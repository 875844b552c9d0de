#include <algorithm>

#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/widening.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/passes.hpp"
#include "runtime/cpu/matmul.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int64_t kMostTrips = 16;

/// How many trips fill the packed depth, if the loop does nothing but add products to its sums.
int64_t trips_to_merge(const ir::Loop& loop, const Widening& widening) {
  ir::UseCounts uses = ir::count_uses(loop.body());
  int64_t trips = kMostTrips;
  for (size_t i = 0; i < loop.carried_count(); ++i) {
    const Value* sum = loop.next(i);
    for (; widening.is_sum(sum) && uses[sum] == 1; sum = sum->op->operands[2]) {
      if (sum->op->kind != OpKind::MatMul) return 1;
      trips = std::min(trips, tilec::cpu::kPackedDepth / sum->op->operands[0]->shape()[1]);
    }
    if (sum != loop.carried(i) || sum == loop.next(i) || uses[sum] != 1) return 1;
  }
  return trips;
}

/// The loop keeps the trips that are left over.
bool merge(const ir::Kernel& kernel, Op& op) {
  const ir::Loop loop(op);
  const auto step = static_cast<int64_t>(loop.step()->constant().value_or(ir::Scalar()).as_int());
  const auto is_product = [](const Value* next) {
    return next->made_by(OpKind::MatMul) != nullptr;
  };
  if (step <= 0 || step > tilec::cpu::kPackedDepth || op.results.empty() ||
      !std::ranges::all_of(loop.body().yields, is_product) || ir::has_effects(op))
    return false;
  const Widening trial(kernel, loop.body(), loop.index(), step);
  const int64_t trips = trial.is_possible() ? trips_to_merge(loop, trial) : 1;
  if (trips < 2) return false;

  ir::Builder build = ir::Builder::before(op);
  const ir::DType dtype = loop.index()->dtype();
  Value* stride = build.integer(ir::Int{trips} * step, dtype);
  Value* span = build.apply(OpKind::Max, {loop.stop(), loop.start()});
  span = build.apply(OpKind::Sub, {span, loop.start()});
  if (!loop.start()->constant() || loop.start()->constant()->as_int() < 0)
    span = build.apply(OpKind::Max, {span, build.integer(0, dtype)});  // it may have wrapped
  Value* whole = build.apply(OpKind::Mul, {build.apply(OpKind::Div, {span, stride}), stride});
  if (ir::is_zero(whole)) return false;
  Value* seam = build.apply(OpKind::Add, {loop.start(), whole});

  ir::ValueMap copies;
  Op& deep = build.copy(op, copies);
  deep.operands[1] = op.operands[0] = seam;
  deep.operands[2] = stride;
  for (size_t i = 0; i < loop.carried_count(); ++i) loop.initial(i) = deep.result(i);
  Widening(kernel, deep.region(), deep.region().argument(0), step).apply(trips);
  return true;
}

}  // namespace

void merge_trips(ir::Kernel& kernel) {
  bool changed = false;
  for (Op* loop : ir::find_ops(*kernel.body, OpKind::For))
    changed = merge(kernel, *loop) || changed;
  if (changed) passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cpu
