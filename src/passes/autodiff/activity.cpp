#include "passes/autodiff/activity.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_step_function(OpKind kind) { return kind >= OpKind::Floor && kind <= OpKind::Rint; }

bool makes_singular(const Op& op) {
  switch (op.kind) {
    case OpKind::Constant: return !std::isfinite(op.attributes.value.as_float());
    case OpKind::Custom:
      return op.operands.empty() && op.results.size() == 1;  // it hides its sources
    case OpKind::Div:
    case OpKind::Rem:
    case OpKind::Mod: {
      const auto divisor = op.operands[1]->constant();
      return !divisor || divisor->is(0);
    }
    case OpKind::Cholesky:
    case OpKind::TriangularSolve: return true;
    case OpKind::Sin:
    case OpKind::Cos:
    case OpKind::Atan:
    case OpKind::Atan2:
    case OpKind::Tanh:
    case OpKind::Erf:
    case OpKind::Erfc: return false;
    default: return op.is(ir::Costly);
  }
}

}  // namespace

bool has_own_gradient(const Op& op) {
  return op.kind == OpKind::Custom && !(op.region(1).arguments.empty() && op.region(1).ops.empty());
}

bool has_own_replay(const Op& op) {
  return op.kind == OpKind::Custom && !(op.region(2).arguments.empty() && op.region(2).ops.empty());
}

Activity::Activity(const ir::Kernel& kernel, const ir::Values& differentiated)
    : divergence(kernel) {
  link(*kernel.body);
  std::vector<Node> ends(differentiated.begin(), differentiated.end());
  varied_ = reach(forward_, ends);
  ends.insert(ends.end(), kernel.body->yields.begin(), kernel.body->yields.end());
  useful_ = reach(backward_, ends);
  std::vector<Node> singular;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (makes_singular(op) && ir::is_float(op.result()->dtype())) singular.push_back(op.result());
  });
  singular_ = reach(forward_, singular);
  find_active_ops(*kernel.body);
  if (kernel.launch.block_dim > 0) find_split(kernel);
}

Activity::Nodes Activity::reach(const Edges& edges, std::vector<Node> pending) {
  Nodes reached;
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (reached.insert(node).second && edges.contains(node))
      std::ranges::copy(edges.at(node), std::back_inserter(pending));
  }
  return reached;
}

void Activity::link(Node from, Node to) {
  forward_[from].push_back(to);
  backward_[to].push_back(from);
}

void Activity::link(const ir::Region& region) {
  for (const auto& op : region.ops) {
    if (has_own_gradient(*op)) {
      link_custom(*op);
    } else if (op->regions.empty()) {
      link_plain(*op);
    } else if (op->is(ir::Control)) {
      for (const Value* value : ir::merged_values(*op)) {
        for (const Value* incoming : ir::incoming_values(value)) link(incoming, value);
      }
    } else {
      const size_t count = op->operands.size();
      for (size_t i = 0; i < 2 * count; ++i) {
        link(op->operands[i % count], op->region().argument(i));
        link(op->region().yields[i % count], op->region().argument(i));
        link(op->region().argument(i), op->result(i % count));
      }
    }
    for (const auto& inner : op->regions) {
      if (!has_own_gradient(*op)) link(*inner);
    }
  }
}

/// A float's bits are followed through integers too, so that turning them back is noticed.
void Activity::link_plain(const Op& op) {
  if (ir::Access::matches(op)) {
    for (const Value* root : analysis::memory_roots(op.operands[0])) {
      if (op.is(ir::Reads)) link(root, op.result());
      if (op.is(ir::Writes)) link(ir::Access(op).values(), root);
    }
    if (!op.is(ir::Writes)) link(ir::Access(op).padding(), op.result());
    return;
  }
  if (op.results.empty() || is_step_function(op.kind) || op.kind == OpKind::Native ||
      op.kind == OpKind::SortOrder)
    return;
  const Value* result = op.result();
  if (!result->type.is_tile() || result->dtype() == ir::DType::Bool) return;
  for (const Value* operand : op.operands) {
    const bool alike = ir::is_float(operand->dtype()) == ir::is_float(result->dtype());
    if (operand->type.is_tile() && (alike || op.kind == OpKind::Bitcast)) link(operand, result);
    if (op.kind == OpKind::Fourier) link(operand, op.result(1));
    if (op.kind == OpKind::CopySign) break;
  }
}

void Activity::link_custom(const Op& op) {
  const auto link_memory = [&](Value* array) {
    for (const Value* root : analysis::memory_roots(array)) {
      link(root, &op);
      link(&op, root);
    }
  };
  for (const Value* operand : op.operands) {
    if (ir::is_float(operand->dtype())) link(operand, &op);
  }
  for (const auto& region : op.regions) {
    ir::walk(*region, [&](const Op& inner) {
      if (ir::Access::matches(inner)) link_memory(inner.operands[0]);
      std::ranges::for_each(analysis::exposed_arrays(inner), link_memory);
    });
  }
  for (const Value* result : op.result_values()) {
    if (ir::is_float(result->dtype())) link(&op, result);
  }
}

bool Activity::is_active(const Value* value) const {
  return lies_between(value) && (!value->type.is_tile() || ir::is_float(value->dtype()));
}

bool Activity::find_active_ops(const ir::Region& region) {
  const auto is_active_tile = [&](const Value* value) {
    return value->type.is_tile() && is_active(value);
  };
  bool any = false;
  for (const auto& op : region.ops) {
    bool active =
        lies_between(op.get()) || std::ranges::any_of(op->result_values(), is_active_tile);
    if (ir::Access::matches(*op) && op->is(ir::Writes) && ir::is_float(op->operands[0]->dtype())) {
      active = active || std::ranges::any_of(analysis::memory_roots(op->operands[0]),
                                             [&](const Value* root) { return is_active(root); });
    }
    for (const auto& inner : op->regions) {
      if (!has_own_gradient(*op)) active = find_active_ops(*inner) || active;
    }
    if (active) active_ops_.insert(op.get());
    any = any || active;
  }
  return any;
}

/// A split adjoint makes those of its operands split too, as far back as they are scalars.
void Activity::find_split(const ir::Kernel& kernel) {
  Edges edges;
  std::vector<Node> seeds;
  ir::walk(*kernel.body, [&](Op& op) {
    const bool by_lane = divergence.is_divergent(op) || op.attributes.per_lane ||
                         (has_own_gradient(op) && !divergence.is_collective(op));
    for (const Value* operand : op.operands) {
      if (operand->type.is_scalar() && (by_lane || op.kind == OpKind::LanesToTile))
        seeds.push_back(operand);
    }
    for (const Value* value : ir::merged_values(op)) {
      if (!value->type.is_scalar()) continue;
      if (by_lane || divergence.varies(value)) seeds.push_back(value);
      for (const Value* source : op.is(ir::Control) ? ir::incoming_values(value) : op.operands) {
        if (source->type.is_scalar()) edges[value].push_back(source);
      }
    }
    for (size_t i = 0; ir::Loop::matches(op) && i < op.results.size(); ++i) {
      edges[op.result(i)].push_back(ir::Loop(op).carried(i));
      edges[ir::Loop(op).carried(i)].push_back(op.result(i));
    }
  });
  split_ = reach(edges, seeds);
}

}  // namespace tilec::passes::autodiff
