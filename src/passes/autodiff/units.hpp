#pragma once

#include <map>
#include <set>

#include "ir/builder.hpp"

// Dimensional analysis for a running maximum. If the maximum m were larger by d, then x - m would
// be smaller by d, exp(x - m) smaller by a factor exp(d), and a quotient of two such values the
// same.

namespace tilec::passes::autodiff {

/// A number times powers of scalars.
struct Monomial {
  double number = 0;
  std::vector<std::pair<ir::Value*, int>> powers = {};

  /// What all the elements of a tile are, if they are the same.
  static std::optional<Monomial> of(ir::Value* tile);
  Monomial times(const Monomial& other, int power = 1) const;
  /// Nothing if the sum is no monomial. Constants that cancel but for their rounding give zero.
  std::optional<Monomial> plus(const Monomial& other) const;
};

/// How a value depends on the maximum `before` a trip, and on that `after` it.
struct Units {
  enum class Kind : uint8_t {
    Plain,    ///< not at all
    Shifted,  ///< it is a plain value plus those multiples of them
    Scaled,   ///< it is a plain value times the exponential of such a sum
    Unknown,
  };

  Kind kind = Kind::Plain;
  Monomial before = {};
  Monomial after = {};
  std::vector<int> axes = {};  ///< where the value has each of the maximum's axes of extent above 1
  bool is_bare = false;        ///< its plain part is 0 if it is shifted, and 1 if it is scaled

  bool is(Kind wanted) const { return kind == wanted; }
  bool matches(const Units& other) const;
  /// Whether it is exp(k (before - after)), which converts a sum from the old units to the new.
  bool converts() const;
};

/// Whether it takes a minimum or a maximum.
bool is_extreme(ir::OpKind kind);
/// The `axes` of a maximum itself.
std::vector<int> axes_of_units(const ir::Value* maximum);
/// Spreads a tile of a maximum's shape to that of a value with these `axes`.
ir::Value* spread_along(ir::Builder& build, ir::Value* tile, const std::vector<int>& axes,
                        const ir::Shape& whole);

/// The units of values, which are plain until they are set or derived.
class UnitsOf {
 public:
  /// A maximum that changes only `slightly` leaves every zero and every infinity as it is.
  explicit UnitsOf(bool slightly) : slightly_(slightly) {}

  Units operator()(const ir::Value* value) const;
  void set(const ir::Value* value, Units units) { units_[value] = std::move(units); }
  bool are_plain(const ir::Values& values) const;
  /// Lets a value have any scale, as a constant zero does.
  void take_as_zero(const ir::Value* value) { zeros_.insert(value); }
  /// Sets the units of an operation's results from those of all that it uses.
  void derive(ir::Op& op);

 private:
  bool is_neutral(const ir::Value* value, Units::Kind kind) const;
  Units result_of(const ir::Op& op) const;
  Units product(ir::Value* a, ir::Value* b, int power) const;
  Units common(const Units& a, const ir::Value* first, const ir::Value* second) const;
  Units sum(const Units& a, const ir::Value* first, const ir::Value* second, int sign) const;
  Units matrix_product(const ir::Op& op) const;

  bool slightly_;
  std::map<const ir::Value*, Units> units_;
  std::set<const ir::Value*> zeros_;
};

}  // namespace tilec::passes::autodiff
