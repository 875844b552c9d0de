#pragma once

#include <unordered_set>

#include "ir/ir.hpp"

namespace tilec::passes {

/// Finds what a region needs in order to give some values and effects. A control operation's
/// results are needed one by one. A write to a private buffer is needed only if a read of it is.
class Liveness {
 public:
  /// A buffer is private if the region allocates it, or if it is one of `outer_buffers`.
  explicit Liveness(ir::Region& root, const ir::Values& outer_buffers = {});

  /// Needs a value or, for a private buffer, what it holds at the end.
  void need(const ir::Value* value);
  /// Needs all that can be seen from outside: the yields, and the effects.
  void need_outcome();
  bool is_needed(const ir::Value* value) const { return values_.contains(value); }
  bool is_read(const ir::Value* buffer) const { return read_.contains(buffer); }

  /// Removes the rest. The caller sees to the root's yields.
  void sweep() const { sweep(root_); }

 private:
  void mark(const ir::Value* value);
  void mark(const ir::Values& values);
  void mark(ir::Op& op);
  void mark_read(const ir::Value* buffer);
  void follow(const ir::Value* value);
  void finish();
  void sweep(ir::Region& region) const;

  ir::Region& root_;
  std::unordered_set<const ir::Region*> inner_regions_;
  std::vector<ir::Op*> effects_;
  std::unordered_map<const ir::Value*, std::vector<ir::Op*>> private_writes_;
  std::unordered_set<const ir::Op*> ops_;
  std::unordered_set<const ir::Value*> values_;
  std::unordered_set<const ir::Value*> read_;
  std::vector<const ir::Value*> pending_;
};

}  // namespace tilec::passes
