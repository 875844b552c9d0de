#pragma once

#include <unordered_set>

#include "ir/kernel.hpp"

namespace tilec::passes {

/// Whether the lanes of a block carry out the operation together: it involves a tile, the block's
/// own memory as a whole, or an effect that happens once. A control operation is if anything in it
/// is.
bool is_collective(const ir::Op& op);

/// Finds the scalars and arrays that may differ between the lanes of a block.
class Variation {
 public:
  explicit Variation(const ir::Kernel& kernel);
  /// Within one region, in which nothing from outside varies.
  explicit Variation(const ir::Region& region) { solve(region); }

  bool varies(const ir::Value* value) const { return varying_.contains(value); }
  /// Whether lanes may take different arms of an If, or make different numbers of trips.
  bool diverges(const ir::Op& control) const;

 private:
  void solve(const ir::Region& region);
  void visit(ir::Op& op);
  void mark(const ir::Value* value) { grew_ = varying_.insert(value).second || grew_; }

  std::unordered_set<const ir::Value*> varying_;
  std::unordered_set<const ir::Op*> collective_;
  bool grew_ = false;
};

}  // namespace tilec::passes
