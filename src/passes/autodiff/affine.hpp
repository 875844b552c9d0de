#pragma once

#include <limits>
#include <map>

#include "ir/kernel.hpp"

namespace tilec::passes::autodiff {

/// The numbers from `low` to `high`, either of which may be infinite.
struct Interval {
  static constexpr double kEndless = std::numeric_limits<double>::infinity();

  double low = -kEndless;
  double high = kEndless;

  Interval operator+(Interval other) const { return {low + other.low, high + other.high}; }
  Interval operator*(int64_t factor) const;
};

/// An integer that is not taken apart any further; with no value, a tile's coordinate along `axis`.
struct Atom {
  const ir::Value* value = nullptr;
  int axis = 0;

  auto operator<=>(const Atom&) const = default;
};

/// A constant plus multiples of atoms: `64 * block + i + 3` is {{block: 64, axis 0: 1}, 3}.
struct Affine {
  std::map<Atom, int64_t> terms = {};
  int64_t constant = 0;

  int64_t coefficient(Atom atom) const { return terms.contains(atom) ? terms.at(atom) : 0; }
  Affine plus(const Affine& other, int64_t factor = 1) const;
};

/// What a loop adds to this argument of its body on each trip, if that never changes.
ir::Value* induction_step(const ir::Value* argument);

/// The affine forms of a kernel's signed integers, which are taken not to overflow.
class AffineForms {
 public:
  explicit AffineForms(const ir::Kernel& kernel);

  Affine of(const ir::Value* value) const;
  /// In a tile of this shape.
  Interval range(Atom atom, const ir::Shape& shape) const;
  Interval range(const Affine& form, const ir::Shape& shape) const;
  /// Whether a scalar is the same throughout a launch.
  bool is_fixed(const ir::Value* value) const;
  /// The `i` of an index that counts from the end where `i` is negative, or null.
  static const ir::Value* before_wrapping(const ir::Value* index);

 private:
  std::optional<Affine> derive(const ir::Op& op) const;
  std::optional<Affine> rearranged(const ir::Op& op) const;
  Interval bound(const ir::Op& op) const;
  void bound_counters(ir::Op& op);
  Interval range_of(const ir::Value* value) const { return range(of(value), value->shape()); }

  const ir::Kernel& kernel_;
  std::unordered_map<const ir::Value*, Affine> forms_;
  std::unordered_map<const ir::Value*, Interval> ranges_;
  std::unordered_map<const ir::Value*, bool> fixed_;
};

}  // namespace tilec::passes::autodiff
