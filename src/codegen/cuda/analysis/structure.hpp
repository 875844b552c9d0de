#pragma once

#include "ir/builder.hpp"

// Questions about the shape of a kernel's IR.

namespace tilec::codegen::cuda {

/// Whether a value is a tile that is spread over the registers of the threads.
inline bool in_registers(const ir::Value* value) {
  return value->type.is_tile() && value->rank() > 0;
}

inline bool is_parameter(const ir::Value* value) {
  return value->op == nullptr && value->region->parent == nullptr;
}

/// Whether an operation is a Load or a Gather that has no memory order.
inline bool is_plain_read(const ir::Op& op) {
  return (op.kind == ir::OpKind::Load || op.kind == ir::OpKind::Gather) &&
         op.attributes.order == ir::MemoryOrder::Weak;
}

/// The one element that a tile repeats, as a scalar or a tile, or null.
ir::Value* splatted(const ir::Value* tile);
/// The slope of a gradient's `g == 0 ? 0 : g * slope`, which guards against an infinite one. Null
/// for any other Select.
ir::Value* guarded_slope(const ir::Op& select);

/// The operations that use each value, once for each use; for a yield, the region's own.
using Users = std::unordered_map<const ir::Value*, std::vector<ir::Op*>>;
Users find_users(const ir::Region& root);
/// The operation of `region` that is `op` or holds it, if any.
ir::Op* ancestor_in(const ir::Region& region, ir::Op* op);
/// Whether `b` comes later in the region of `a`.
bool precedes(const ir::Op& a, const ir::Op& b);
/// Whether an operation lies in a region of another.
bool is_inside(const ir::Op& op, const ir::Op& outer);
/// The nearest loop around an operation, if any.
ir::Op* enclosing_loop(const ir::Op& op);
/// The kernel's Producer, if it is warp-specialised.
ir::Op* find_producer(const ir::Region& body);
/// The Atomics that accumulate in their threads.
std::vector<ir::Op*> find_partial_sums(const ir::Region& body);

}  // namespace tilec::codegen::cuda
