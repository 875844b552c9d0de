#pragma once

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

/// Makes one run of a region do the work of several, whose values of an integer `seed` are `step`
/// apart. That is possible if the seed only moves boxes, each by its own extent, and nothing mixes
/// the elements along that axis but a product that sums over it. The tiles then grow along it.
class Widening {
 public:
  Widening(const ir::Kernel& kernel, ir::Region& region, const ir::Value* seed, int64_t step);

  bool is_possible() const { return is_possible_; }
  /// Whether the value is a product over the growing axis. Only another such product, as its
  /// accumulator, or the region's end may use it.
  bool is_sum(const ir::Value* value) const { return axis_of(value) == kSummed; }
  void apply(int64_t factor);

 private:
  static constexpr int kFixed = -1;
  static constexpr int kScalar = -2;  ///< it depends on the seed
  static constexpr int kSummed = -3;

  int axis_of(const ir::Value* value) const;
  void propagate(ir::Op& op);
  /// The axis that each operand must grow along, or nothing if the operation cannot be widened.
  std::optional<std::vector<int>> needs_of(const ir::Op& op) const;
  std::optional<std::vector<int>> needs_of_box(const ir::Op& op) const;
  void require(ir::Value*& use, int axis);

  const ir::Kernel& kernel_;
  const ir::Value* seed_;
  int64_t step_;
  bool is_possible_ = true;
  std::unordered_map<const ir::Value*, int> axes_;
  std::vector<ir::Value*> growing_;
  std::vector<std::pair<ir::Value**, int>>
      to_repeat_;  ///< uses of tiles that the seed leaves alone
};

}  // namespace tilec::codegen::cpu
