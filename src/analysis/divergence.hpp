#pragma once

#include <unordered_set>

#include "ir/kernel.hpp"

namespace tilec::analysis {

/// Whether the lanes of a block carry out the operation together: it involves a tile, the block's
/// own memory as a whole, or an effect that happens once. A control operation is if anything in it
/// is.
bool is_collective(const ir::Op& op);

/// Finds the scalars and arrays that may differ between the lanes of a block, and the regions that
/// only some of the lanes may reach.
class Divergence {
 public:
  explicit Divergence(const ir::Kernel& kernel);
  /// Within one region, in which nothing from outside varies but `varying`.
  explicit Divergence(const ir::Region& region, const ir::Values& varying = {})
      : varying_(varying.begin(), varying.end()) {
    solve(region);
  }

  bool varies(const ir::Value* value) const { return varying_.contains(value); }
  /// Whether lanes may take different arms of an If, or make different numbers of trips.
  bool diverges(const ir::Op& control) const;
  /// Whether only some of a block's lanes may reach the operation.
  bool is_divergent(const ir::Op& op) const { return divergent_.contains(op.parent); }
  /// Whether each lane makes its own access to memory.
  bool is_by_lane(const ir::Op& access) const;
  /// As the function of this name, without a walk. The operation must be as old as the analysis.
  bool is_collective(const ir::Op& op) const { return collective_.contains(&op); }

 private:
  void solve(const ir::Region& region);
  /// Says whether anything in the region is collective.
  bool visit(const ir::Region& region, bool in_loop);
  void visit_control(ir::Op& op, bool in_loop);
  void depend(const ir::Value* value, const ir::Value* source, bool may_change);
  void mark(const ir::Value* value);

  std::unordered_set<const ir::Value*> varying_;
  std::unordered_set<const ir::Op*> collective_;
  std::unordered_set<const ir::Region*> divergent_;
  /// What will vary too, if a later trip of a loop makes a value vary.
  std::unordered_multimap<const ir::Value*, const ir::Value*> waiting_;
};

}  // namespace tilec::analysis
