#include <algorithm>
#include <bit>

#include "codegen/cpu/choose_products.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/tiles.hpp"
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

/// How many of its trips a MatMul would have become one.
using Wish = std::function<int64_t(const Op& product)>;

/// What all the products wish, if the loop does nothing but add them to its sums.
int64_t trips_to_merge(const ir::Loop& loop, const Widening& widening, const Wish& wish) {
  ir::UseCounts uses = ir::count_uses(loop.body());
  int64_t trips = INT64_MAX;
  for (size_t i = 0; i < loop.carried_count(); ++i) {
    const Value* sum = loop.next(i);
    for (; widening.is_sum(sum) && uses[sum] == 1; sum = sum->op->operands[2]) {
      if (sum->op->kind != OpKind::MatMul) return 1;
      trips = std::min(trips, wish(*sum->op));
    }
    if (sum != loop.carried(i) || sum == loop.next(i) || uses[sum] != 1) return 1;
  }
  return trips;
}

/// The loop keeps the trips that are left over.
bool merge(const ir::Kernel& kernel, Op& op, const Wish& wish) {
  const ir::Loop loop(op);
  const auto step = static_cast<int64_t>(loop.step()->constant().value_or(ir::Scalar()).as_int());
  const auto is_shallow = [&](const Value* next) {
    return next->made_by(OpKind::MatMul) != nullptr && wish(*next->op) > 1;
  };
  if (step <= 0 || step > tilec::cpu::kPackedDepth || op.results.empty() ||
      !std::ranges::all_of(loop.body().yields, is_shallow) || ir::has_effects(op))
    return false;
  const Widening trial(kernel, loop.body(), loop.index(), step);
  const int64_t trips = trial.is_possible() ? trips_to_merge(loop, trial, wish) : 1;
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

/// Each wish puts a loop before the one that there is, for the trips that the last left over.
void merge_loops(ir::Kernel& kernel, const std::vector<Wish>& wishes) {
  bool changed = false;
  for (Op* loop : ir::find_ops(*kernel.body, OpKind::For)) {
    for (const Wish& wish : wishes) changed = merge(kernel, *loop, wish) || changed;
  }
  if (changed) passes::remove_dead_code(kernel);
}

/// The trips whose small factor has so many elements together, if they are worth more code.
Wish for_few_rows(int64_t elements) {
  return [=](const Op& product) -> int64_t {
    constexpr int64_t kLeastTrips = 4;
    constexpr int64_t kWidest = 128;  // a tile at a ragged edge is copied
    const auto [m, n, k] = ProductSizes(product);
    const auto trips = static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(elements / (std::min(m, n) * k))));
    const bool pays = trips >= kLeastTrips && std::max(m, n) <= kWidest;
    return pays && computes_factor_along_depth(product) ? trips : 1;
  };
}

}  // namespace

void merge_few_row_trips(ir::Kernel& kernel) {
  constexpr int64_t kFloats = tilec::cpu::kStreamedBytes / sizeof(float);
  merge_loops(kernel, {for_few_rows(kFloats), for_few_rows(kFloats / 4)});
}

void merge_trips(ir::Kernel& kernel) {
  const auto fill_packed_depth = [](const Op& product) {
    constexpr int64_t kMostTrips = 16;
    return std::min(kMostTrips, tilec::cpu::kPackedDepth / ProductSizes(product).k);
  };
  merge_loops(kernel, {fill_packed_depth});
}

}  // namespace tilec::codegen::cpu
