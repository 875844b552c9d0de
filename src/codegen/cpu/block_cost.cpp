#include "codegen/cpu/block_cost.hpp"

#include <algorithm>
#include <cmath>

#include "ir/control.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

// A unit of cost is one simple operation on one element of a vector.
constexpr double kWakeUp = 1 << 17;
constexpr double kBlockStart = 512;
constexpr double kDear = 16;  ///< an element that takes a scalar's time, or many instructions

double cost_of(const ir::Region& region, double lanes);

double trips_of(Op& op) {
  const ir::Loop loop(op);
  const auto start = loop.start()->constant();
  const auto stop = loop.stop()->constant();
  const auto step = loop.step()->constant();
  if (!start || !stop || !step || step->is(0)) return kWakeUp;
  return std::max(1.0, std::ceil(static_cast<double>(stop->as_int() - start->as_int()) /
                                 static_cast<double>(step->as_int())));
}

double cost_of(Op& op, double lanes) {
  double elements = lanes;
  for (const ir::Values& values : {op.operands, op.result_values()}) {
    for (const Value* value : values) {
      if (value->type.is_tile())
        elements = std::max(elements, static_cast<double>(ir::element_count(value->shape())));
    }
  }
  switch (op.kind) {
    case OpKind::Constant: return 0;
    case OpKind::If: return elements + cost_of(op.region(0), lanes) + cost_of(op.region(1), lanes);
    case OpKind::For: return trips_of(op) * (elements + cost_of(op.region(), lanes));
    case OpKind::MatMul:
      return static_cast<double>(ir::element_count(op.result()->shape())) *
             static_cast<double>(op.operands[0]->shape().back());
    case OpKind::Load:
    case OpKind::Store: return 2 * elements;
    case OpKind::Gather:
    case OpKind::Scatter:
    case OpKind::Reduce:
    case OpKind::Scan: return kDear * elements;
    default:
      if (op.is(ir::Costly)) return kDear * elements;
      return op.is(ir::Pure) && op.regions.empty() ? elements : kWakeUp;
  }
}

double cost_of(const ir::Region& region, double lanes) {
  double cost = 0;
  for (const auto& op : region.ops) cost += cost_of(*op, lanes);
  return std::min(cost, kWakeUp);
}

}  // namespace

int64_t few_blocks(const ir::Kernel& kernel) {
  const double cost = kBlockStart + cost_of(*kernel.body, std::max(kernel.launch.block_dim, 1));
  return std::max<int64_t>(static_cast<int64_t>(kWakeUp / cost), 1);
}

}  // namespace tilec::codegen::cpu
