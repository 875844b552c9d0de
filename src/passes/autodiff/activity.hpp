#pragma once

#include <unordered_set>

#include "analysis/divergence.hpp"
#include "ir/kernel.hpp"

namespace tilec::passes::autodiff {

/// Whether the operation is a Custom that brings its own gradient.
bool has_own_gradient(const ir::Op& op);
/// The same for a replay.
bool has_own_replay(const ir::Op& op);

/// Finds the values that have an adjoint, and what form it takes.
///
/// In a kernel with lanes, a scalar's adjoint is either the block's, the same in each lane, or it
/// is split: each lane holds its own contribution, and the adjoint is their sum. A scalar on which
/// the lanes agree still has a split adjoint if they use it for different things.
class Activity {
 public:
  /// `differentiated` holds the parameters that have gradients. What the body yields is an output
  /// too.
  Activity(const ir::Kernel& kernel, const ir::Values& differentiated);

  /// Whether a float, or the memory of a parameter or buffer, lies between an input and an output.
  bool is_active(const ir::Value* value) const;
  /// Whether reversing the operation does anything.
  bool is_active(const ir::Op& op) const { return active_ops_.contains(&op); }
  /// Whether finite inputs can make a value infinite or NaN.
  bool may_be_singular(const ir::Value* value) const { return singular_.contains(value); }

  bool is_split(const ir::Value* value) const { return split_.contains(value); }

  const analysis::Divergence divergence;

 private:
  /// A value, or a Custom that stands for all that it does.
  using Node = const void*;
  using Nodes = std::unordered_set<Node>;
  using Edges = std::unordered_map<Node, std::vector<Node>>;

  static Nodes reach(const Edges& edges, std::vector<Node> pending);
  void link(Node from, Node to);
  void link(const ir::Region& region);
  void link_plain(const ir::Op& op);
  void link_custom(const ir::Op& op);
  bool lies_between(Node node) const { return varied_.contains(node) && useful_.contains(node); }
  bool find_active_ops(const ir::Region& region);
  void find_split(const ir::Kernel& kernel);

  Edges forward_;
  Edges backward_;
  Nodes varied_;
  Nodes useful_;
  Nodes singular_;
  Nodes split_;
  Nodes active_ops_;
};

}  // namespace tilec::passes::autodiff
