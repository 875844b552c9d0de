#pragma once

#include "passes/gradient_schedules/ownership.hpp"
#include "passes/gradient_schedules/plan.hpp"

namespace tilec::passes::schedules {

/// What the first launch leaves for the owners of some sums. All are values of the host.
struct Handover {
  ir::Value* most_trips =
      nullptr;  ///< of the unit loop; a unit's number is block * most_trips + trip
  ir::Value* units = nullptr;
  ir::ValueMap rows = {};  ///< for each value that is handed over, an array with a row a unit; but
                           ///< see kept_gradients.hpp
  ir::Value* order = nullptr;   ///< the units, sorted by their listed keys
  ir::Value* bounds = nullptr;  ///< a row for each list: where it starts and ends in `order`
};

/// Adds the stores to the first launch, and any launch that sorts the units. Sums that need the
/// same value share its array.
class Handovers {
 public:
  explicit Handovers(Plan& plan) : plan_(plan) {}

  Handover make(const Ownership& ownership);

 private:
  ir::Value* most_trips(ir::Op& loop);
  void make_lists(const Ownership& ownership, Count unit, Handover& handover);

  Plan& plan_;
  std::map<std::tuple<const ir::Value*, const ir::Region*, bool>, ir::Value*> rows_;
  std::map<const ir::Op*, ir::Value*> most_trips_;
};

/// On the host, how many tiles of this extent the gradients have along an axis.
Count count_tiles(Plan& plan, const Ownership& ownership, int axis, int64_t extent);

/// Reads a value of this type from a unit's row.
ir::Value* read_row(ir::Builder& build, ir::Value* rows, ir::Value* unit, const ir::Type& type);

}  // namespace tilec::passes::schedules
