#include "codegen/cpu/lane_costs.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/cpu/terms.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cpu {
namespace {

using analysis::Divergence;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Roughly the cycles that sixteen lanes take, one at a time and as a vector.
struct Cost {
  double scalars = 0;
  double vector = 0;

  Cost operator*(Cost times) const { return {scalars * times.scalars, vector * times.vector}; }
};

constexpr Cost kUniform = {3, 0.5};
constexpr Cost kArithmetic = {6, 1.5};
constexpr Cost kDivision = {64, 12};
constexpr Cost kMathematics = {300, 40};
constexpr Cost kByLane = {300, 360};
constexpr Cost kNeighbours = {10, 4};
constexpr Cost kStrided = {10, 22};
constexpr Cost kAnywhere = {12, 70};
constexpr Cost kAtomic = {150, 200};
constexpr Cost kAtomicNeighbours = {150, 30};
// For each component of a short vector that is moved whole.
constexpr Cost kComponentNeighbours = {10, 5};
constexpr Cost kComponentAnywhere = {12, 25};
constexpr Cost kComponentAtomic = {65, 45};
constexpr Cost kColumn = {10, 14};
constexpr Cost kComponentColumn = {10, 7};
constexpr Cost kBranch = {16, 4};

/// The operand from which a value differs by what all lanes share, if there is one.
const Value* shifted_from(const Value* value, const Divergence& divergence) {
  const Op* op = value->op;
  if (op == nullptr) {  // as in `for i in range(lane, n, block_dim)`
    Op* owner = value->region->parent;
    if (owner == nullptr || owner->kind != OpKind::For || owner->attributes.per_lane)
      return nullptr;
    const ir::Loop loop(*owner);
    const bool rises = loop.step()->constant().value_or(ir::Scalar()).as_float() > 0;
    return value == loop.index() && rises ? loop.start() : nullptr;
  }
  if (op->kind != OpKind::Add && op->kind != OpKind::Sub) return nullptr;
  if (!divergence.varies(op->operands[1])) return op->operands[0];
  return op->kind == OpKind::Add && !divergence.varies(op->operands[0]) ? op->operands[1] : nullptr;
}

/// As `counts_lanes`, but for what is likely. The access tests it as it runs.
bool may_count_lanes(const Value* index, const Divergence& divergence, int depth = 12) {
  if (depth == 0 || !divergence.varies(index)) return false;
  const auto may = [&](const Value* from) { return may_count_lanes(from, divergence, depth - 1); };
  if (const Value* from = shifted_from(index, divergence)) return may(from);
  if (index->op == nullptr) return false;
  const ir::Values& operands = index->op->operands;
  switch (index->op->kind) {
    case OpKind::LaneId:
    case OpKind::ThreadId: return true;
    case OpKind::Cast:
    case OpKind::Rem:
    case OpKind::Mod: return may(operands[0]);
    case OpKind::Min:
    case OpKind::Max: return may(operands[0]) || may(operands[1]);
    case OpKind::Select: return may(operands[1]) || may(operands[2]);
    default: return false;
  }
}

class Estimate {
 public:
  Estimate(const Op& lane_loop, const Divergence& divergence) : divergence_(divergence) {
    add(lane_loop.region(), {1, 1}, false);
  }

  Cost total;
  const Op* worst = nullptr;

 private:
  /// Adds a region that runs so many `times`, and `in_part` of the lanes or in all.
  void add(const ir::Region& region, Cost times, bool in_part) {
    for (const auto& op : region.ops) {
      const Cost cost = cost_of(*op, in_part) * times;
      total.scalars += cost.scalars;
      total.vector += cost.vector;
      if (worst == nullptr || cost.vector - cost.scalars > worst_loss_) {
        worst = op.get();
        worst_loss_ = cost.vector - cost.scalars;
      }
      if (!op->is(ir::Control)) continue;
      if (op->kind == OpKind::If && op->operands[0]->made_by(OpKind::LaunchFact) != nullptr) {
        add(op->region(0), times, in_part);  // gradients seldom overlap
        continue;
      }
      for (const auto& inner : op->regions)
        add(*inner, times * repeats(*op), in_part || divergence_.diverges(*op));
    }
  }

  bool strides_by_block(Op& loop) const {
    return may_count_lanes(ir::Loop(loop).start(), divergence_) &&
           ir::Loop(loop).step()->constant().value_or(ir::Scalar()).as_float() >= 16;
  }

  /// How often each region of a control operation runs. A vector goes wherever any lane does.
  Cost repeats(Op& control) const {
    const bool diverges = divergence_.diverges(control);
    if (control.kind == OpKind::If) return diverges ? Cost{0.7, 0.85} : Cost{0.7, 0.7};
    if (!diverges) return {16, 16};
    if (control.kind != OpKind::For || !strides_by_block(control)) return {6, 12};
    const ir::Loop loop(control);
    const auto stop = loop.stop()->constant();
    if (!stop) return {2, 3};
    const double trips =
        std::clamp(stop->as_float() / loop.step()->constant()->as_float(), 0.1, 16.0);
    return {trips, std::ceil(trips)};
  }

  Cost cost_of_indices(const Op& op, const ir::Values& indices, bool in_part) const {
    if (op.attributes.by_columns) return op.attributes.count > 0 ? kComponentColumn : kColumn;
    if (picked_row(op, divergence_) > 0) return kNeighbours;
    const auto varies = [&](const Value* value) { return divergence_.varies(value); };
    const auto first = std::ranges::find_if(indices, varies);
    if (first == indices.end() && op.kind == OpKind::Gather)
      return varies(op.result()) ? kAnywhere : Cost{kNeighbours.scalars, 1};
    const bool walks =
        std::ranges::count_if(indices, varies) == 1 && may_count_lanes(*first, divergence_);
    const bool are_neighbours = walks && first + 1 == indices.end();
    if (op.attributes.count > 0 && first != indices.end()) {
      if (op.kind == OpKind::Atomic) return kComponentAtomic;
      return walks && first + 2 == indices.end() && !in_part ? kComponentNeighbours
                                                             : kComponentAnywhere;
    }
    if (op.kind == OpKind::Atomic)
      return are_neighbours && ir::is_float(op.result()->dtype()) ? kAtomicNeighbours : kAtomic;
    if (are_neighbours) return kNeighbours;
    return walks && !in_part ? kStrided : kAnywhere;
  }

  Cost cost_of(const Op& op, bool in_part) const {
    if (ir::Access::matches(op)) return cost_of_indices(op, ir::Access(op).indices(), in_part);
    if (op.is(ir::Control)) return kBranch;
    if (op.kind == OpKind::Constant || op.results.empty()) return {};
    if (!divergence_.varies(op.result())) return kUniform;
    if (op.kind == OpKind::Extract)
      return cost_of_indices(op, {op.operands.begin() + 1, op.operands.end()}, false);
    if (!op.is(ir::Elementwise)) return {};
    if (!has_vector_form(op)) return kByLane;
    if (op.kind == OpKind::Sqrt || op.kind == OpKind::Rsqrt) return kDivision;
    if (op.kind == OpKind::Div && ir::is_float(op.result()->dtype())) return kDivision;
    return op.is(ir::Costly) ? kMathematics : kArithmetic;
  }

  const Divergence& divergence_;
  double worst_loss_ = 0;
};

}  // namespace

bool counts_lanes(const Value* index, const Divergence& divergence) {
  if (index->dtype() != ir::DType::I32) return false;
  while (const Value* from = shifted_from(index, divergence)) index = from;
  return index->made_by(OpKind::LaneId) != nullptr && divergence.varies(index);
}

int64_t picked_row(const Op& op, const Divergence& divergence) {
  constexpr int kLongest = 32;
  const Op* alloc = op.kind == OpKind::Gather ? op.operands[0]->made_by(OpKind::Alloc) : nullptr;
  const bool is_plain = alloc != nullptr && op.attributes.in_bounds &&
                        ir::Access(op).mask()->constant().value_or(ir::Scalar()).is(1);
  if (!is_plain && op.kind != OpKind::Extract) return 0;
  const ir::Shape& shape = is_plain ? alloc->attributes.extents : op.operands[0]->shape();
  const Value* column = op.operands.back();
  const auto varies = [&](const Value* value) { return divergence.varies(value); };
  const bool picks = !shape.empty() && shape.back() <= kLongest && varies(column) &&
                     column->dtype() == ir::DType::I32 && !counts_lanes(column, divergence) &&
                     std::ranges::count_if(op.operands, varies) == 1;
  return picks ? shape.back() : 0;
}

double vector_time(const Op& lane_loop, const Divergence& divergence) {
  const Estimate estimate(lane_loop, divergence);
  return estimate.total.vector / std::max(estimate.total.scalars, 1.0);
}

const Op* slower_as_vectors(const Op& lane_loop, const Divergence& divergence) {
  // Other processors have fewer lanes, and the C++ compiler takes longer over vectors.
  constexpr double kMargin = 0.8;
  const Estimate estimate(lane_loop, divergence);
  return estimate.total.vector > kMargin * estimate.total.scalars ? estimate.worst : nullptr;
}

}  // namespace tilec::codegen::cpu
