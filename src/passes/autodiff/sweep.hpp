#pragma once

#include "passes/autodiff/autodiff.hpp"
#include "passes/autodiff/buffers.hpp"
#include "passes/autodiff/chains.hpp"
#include "passes/autodiff/kept.hpp"
#include "passes/autodiff/normalize.hpp"
#include "passes/liveness.hpp"

namespace tilec::passes::autodiff {

[[noreturn]] void refuse(const ir::Op& op, std::string_view why, std::string advice = "");

/// Writes the body of a backward kernel. A region is reversed by replaying it without its effects,
/// and then visiting its operations last to first. A branch or a loop inside is replayed once more
/// when its turn comes, so no value ever has to leave the region that makes it.
///
/// A read that the replay cannot repeat carries the reason in its `text`. Most such reads turn out
/// to be unneeded; `differentiate` refuses the kernel if one is left.
///
/// The members are defined in sweep.cpp, and in the file that each group names.
class Sweep {
 public:
  Sweep(const ir::Kernel& forward, const Activity& activity,
        const analysis::Dependences& dependences, const GradientArrays& gradients,
        ir::ValueMap marks, MemoryState state = MemoryState::AfterLaunch, Chains chains = {})
      : forward_(forward),
        activity_(activity),
        dependences_(dependences),
        gradients_(gradients),
        marks_(std::move(marks)),
        state_(state),
        chains_(std::move(chains)) {}

  /// Fills the empty body of a kernel that has the forward one's parameters.
  void write(ir::Kernel& backward);
  /// Or adds code for the slope of the sum of the body's yields along each of its arguments.
  ir::Values slopes(ir::Builder& build, const ir::Values& arguments);

  /// The gradient parameters that are updated without atomics when LaunchFact holds, by index.
  std::set<size_t> plainly_updated;

 private:
  using Builder = ir::Builder;
  using Op = ir::Op;
  using Value = ir::Value;
  using Values = ir::Values;

  /// Where the replay of a control operation lies, and what came after it.
  struct Site {
    Op& op;
    Op& twin;
    const std::unordered_set<const Value*>& written_since;  ///< buffers, from `op` itself on
  };
  class LoopReversal;

  Value* primal(const Value* value) const { return primal_.at(value); }
  Values primals(const Values& values) const;
  Values replay(Builder& build, const ir::Region& region, const Values& arguments);
  /// An operation that is to be reversed next needs a twin.
  void replay(Builder& build, Op& op, bool needs_twin = false);
  /// The same place, in calls of functions named as gradients.
  Location reversed(const Location& location);
  void replay_regions(Builder& build, Op& op);

  /// The adjoint so far, or zeros.
  Value* adjoint(Builder& build, const Value* value);
  /// The same, summed over the lanes if it is split.
  Value* block_adjoint(Builder& build, const Value* value);
  /// Adds to an adjoint. `split` tells the form of the contribution.
  void contribute(Builder& build, const Value* value, Value* contribution, bool split = false);

  /// Replays and reverses a region, whose yields have the adjoints of `results`.
  void reverse(Builder& build, const ir::Region& region, const Values& arguments,
               const Values& results);
  void reverse(Builder& build, const Site& site);
  void reverse_branch(Builder& build, const Site& site);
  void reverse_custom(Builder& build, const Site& site);
  /// The active values from outside that an operation's regions use.
  Values captured(const Op& op) const;
  /// The forward kernel's buffers from outside that an operation reads or writes.
  Values buffers_of(const Op& op, ir::Trait use) const;
  /// Adds a copy of what a buffer held when the operation was replayed.
  Value* snapshot(const Site& site, const Value* buffer) const;
  /// Puts back, in front of `reversal`, the buffers that its regions read and that have changed.
  void restore_buffers(const Site& site, Op& reversal) const;

  // deep_nests.cpp
  struct Replay {
    std::string function;
    Values inputs;
  };
  static constexpr int kNotScalar = -1;
  /// How deep the loops in an operation nest, if it only computes on scalars.
  int scalar_depth(const Op& op);
  bool is_deep_nest(const Op& op);
  const Replay& replay_function(Op& loop);
  /// Says whether the operation was such a nest.
  bool replay_by_call(Builder& build, Op& op);

  // chains.cpp
  /// Replays the kernel in its own order, and fails at a write to an element that a link has read.
  void check_chains(Builder& build, const Values& arguments);
  void check_link(Builder& build, const Op& op);

  // loops.cpp
  void reverse_loop(Builder& build, const Site& site);

  // rules.cpp
  void reverse_elementwise(Builder& build, const Op& op);
  void reverse_rearrangement(Builder& build, const Op& op);
  void reverse_extract(Builder& build, const Op& op);
  void reverse_collective(Builder& build, const Op& op);
  void reverse_matmul(Builder& build, const Op& op);

  // linear_algebra.cpp
  void reverse_cholesky(Builder& build, const Op& op);
  void reverse_solve(Builder& build, const Op& op);
  void reverse_fourier(Builder& build, const Op& op);

  // memory.cpp
  void replay_access(Builder& build, const Op& op);
  void reverse_read(Builder& build, const Op& op);
  void reverse_write(Builder& build, const Op& op);
  Value* take_kept(Builder& build, const Op& op, const Place& place) const;
  void write_scalar_gradient(Builder& build, const Value* parameter);
  std::string overwritten_reason(const Op& op) const;
  Place gradient_place(const Op& op) const;
  static Values if_present(Builder& build, Place& place, const Arm& use);
  Values if_exclusive(Builder& build, const Op& op, const Arm& plain, const Arm& atomic);

  const ir::Kernel& forward_;
  const Activity& activity_;
  const analysis::Dependences& dependences_;
  const GradientArrays& gradients_;
  ir::ValueMap marks_;  ///< of the arrays whose gradients stores leave
  MemoryState state_;
  Chains chains_;
  bool is_checking_ = false;
  Value* lie_apart_ = nullptr;
  ir::ValueMap primal_;  ///< each forward value's latest replay
  ir::ValueMap adjoints_;
  std::unordered_map<const Op*, Op*> twins_;  ///< each control operation's latest replay
  std::unordered_map<const CallSite*, std::shared_ptr<const CallSite>> reversed_calls_;
  std::vector<ir::Function>* functions_ = nullptr;  ///< of the backward kernel, if there is one
  std::unordered_map<const Op*, int> scalar_depths_;
  std::unordered_map<const Op*, Replay> replays_;
};

}  // namespace tilec::passes::autodiff
