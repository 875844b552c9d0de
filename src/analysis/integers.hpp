#pragma once

#include <limits>
#include <map>

#include "ir/kernel.hpp"

// What is known of a kernel's integers: affine forms, ranges, divisors, and steps along each axis.

namespace tilec::analysis {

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
  /// As the `axis` of a tile: its first element, and not each element's own.
  static constexpr int kFirst = -1;

  const ir::Value* value = nullptr;
  int axis = 0;

  auto operator<=>(const Atom&) const = default;
};

/// A constant plus multiples of atoms: `64 * block + i + 3` is {{block: 64, axis 0: 1}, 3}.
struct Affine {
  std::map<Atom, int64_t> terms = {};
  int64_t constant = 0;
  bool may_break = false;  ///< if something on the way overflows, even the coordinates' terms do

  int64_t coefficient(Atom atom) const { return terms.contains(atom) ? terms.at(atom) : 0; }
  Affine plus(const Affine& other, int64_t factor = 1) const;
};

/// A tile whose element at (i, j, ...) is its first plus i steps[0] + j steps[1] + ..., in the
/// wrapping arithmetic of its dtype. A step of 1 is contiguous, and one of 0 constant.
struct Progression {
  ir::Shape steps;
  int64_t least = 0;  ///< that the steps add
  int64_t most = 0;
  bool exact = true;  ///< no element has wrapped around from the first
};

/// Answers as it is asked, and remembers; the values that it has seen must outlive it.
class Integers {
 public:
  explicit Integers(const ir::Kernel& kernel) : kernel_(kernel) {}

  /// Forms and ranges are of int32 and int64, which they take not to overflow.
  const Affine& form(const ir::Value* value) const;
  /// In a tile of this shape.
  Interval range(Atom atom, const ir::Shape& shape) const;
  Interval range(const Affine& form, const ir::Shape& shape) const;
  Interval range(const ir::Value* value) const { return range(form(value), value->shape()); }
  /// This holds whatever overflows.
  std::optional<Progression> progression(const ir::Value* tile) const;
  /// Whether a scalar is the same throughout a launch.
  bool is_fixed(const ir::Value* value) const;
  /// Whether every block, on every trip, makes this access at the same offsets.
  bool has_fixed_place(const ir::Op& access) const;

 private:
  std::optional<Affine> derive(const ir::Op& op) const;
  std::optional<Affine> rearranged(const ir::Op& op) const;
  /// Whether all the elements of a tile are one number.
  bool is_splat(const ir::Value* tile) const;
  Interval bound(const ir::Op& op) const;
  Interval bound_counter(const ir::Value* counter) const;

  const ir::Kernel& kernel_;
  mutable std::unordered_map<const ir::Value*, Affine> forms_;
  mutable std::unordered_map<const ir::Value*, Interval> ranges_;
  mutable std::unordered_map<const ir::Value*, bool> fixed_;
  mutable std::unordered_map<const ir::Value*, bool> splats_;
};

/// A power of two that is known to divide an integer scalar, or a tile's first element.
int64_t known_multiple(const ir::Value* value);

/// 0 if a tile is known to be constant along an axis, and 1 if it is contiguous. Unlike a
/// progression, this says nothing of its other axes.
std::optional<int> step_along(const ir::Value* tile, int axis);
/// The same for most neighbours, as of `i % n` and `i // n`. Only a test at run time can tell.
std::optional<int> likely_step_along(const ir::Value* tile, int axis);

/// What a loop adds to this argument of its body on each trip, if that never changes.
ir::Value* induction_step(const ir::Value* argument);

/// The `i` of an index that counts from the end where `i` is negative, or null.
const ir::Value* before_wrapping(const ir::Value* index);
/// An index as the program computed it, before that and before any cast.
const ir::Value* plain_index(const ir::Value* index);

}  // namespace tilec::analysis
