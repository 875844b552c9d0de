#pragma once

#include <unordered_map>

#include "ir/ir.hpp"

namespace tilec::host {

/// The least and the greatest value of a scalar. A long double holds any int64 exactly.
struct Range {
  long double low;
  long double high;

  bool is_single() const { return low == high; }
  bool fits(ir::DType integer) const;
};

struct Fact {
  const ir::Value* condition;
  bool holds;
};

/// The values that the scalars of a host function can have where some facts hold. They are computed
/// from extents and other arguments, so this is interval arithmetic over those, with a search that
/// splits the intervals until each result has one value.
class Ranges {
 public:
  using Combination = std::vector<ir::Scalar>;

  struct Choices {
    std::vector<Combination> all;
    const ir::Value* too_free = nullptr;  ///< set if there are too many: what should be bounded
  };

  explicit Ranges(std::vector<Fact> facts);

  Range of(const ir::Value* scalar);
  /// The truth of a condition, if the facts decide it.
  std::optional<bool> truth(const ir::Value* condition);
  /// Every combination that these scalars may have together, and perhaps a few that they cannot.
  /// With `n <= 100`, `(next_power_of_2(n), n % 2 == 0)` has at most 18.
  Choices choices(const ir::Values& scalars) const;
  /// One combination, from arguments of a modest size.
  Combination sample(const ir::Values& scalars) const;

 private:
  /// What to split next. A stepped one has few values however wide it is, as a power of two has.
  struct Pick {
    const ir::Value* value = nullptr;
    bool is_stepped = false;
  };
  using Picks = std::unordered_map<const ir::Value*, Pick>;

  void assume(const ir::Value* condition, bool holds);
  void assume_order(const ir::Value* less, const ir::Value* more, bool is_strict);
  void narrow(const ir::Value* scalar, Range range);
  Range compute(const ir::Value* scalar);
  bool is_possible();

  Pick pick_number(const ir::Value* scalar, Picks& picks);
  const ir::Value* pick_condition(const ir::Value* scalar);
  const ir::Value* pick(const ir::Values& scalars);
  Combination combination(const ir::Values& scalars);
  void search(const ir::Values& scalars, Choices& found, int& budget);

  std::vector<Fact> facts_;
  std::unordered_map<const ir::Value*, Range> bounds_;
  std::unordered_map<const ir::Value*, Range> known_;
  bool is_contradictory_ = false;
};

}  // namespace tilec::host
