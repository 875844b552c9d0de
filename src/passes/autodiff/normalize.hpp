#pragma once

#include "passes/autodiff/activity.hpp"

// Rewrites of the forward kernel that leave its results alone, and the sweep with fewer cases.

namespace tilec::passes::autodiff {

/// Afterwards: each id of the block, thread or lane is one value; a Custom uses its arrays
/// directly; an exact quotient of a loop's index is a counter; an active Reduce or Scan has a
/// `direct_combiner` if it can be differentiated at all; lanes read an active tile in step or
/// through a buffer; and an overwritten read of what the kernel had just written is that value.
void normalize(ir::Kernel& kernel, const ir::Values& differentiated);

/// Has each loop that divides a sum by its running weight in every trip divide once, afterwards.
/// Defined in running_means.cpp.
void undivide_means(ir::Kernel& kernel);

/// Rewrites each loop whose sums are rescaled by a running maximum, so that its gradient is that of
/// plain sums, and takes the slope from any other maximum that cancels. Needs: `normalize`. Defined
/// in rescaled_sums.cpp.
void unscale_sums(ir::Kernel& kernel);

/// The operation of a sum, a running sum, a minimum or a maximum.
std::optional<ir::OpKind> direct_combiner(const ir::Op& op);

/// Whether all lanes take their own element of one row of a tile, as `untile` does.
bool takes_lanes_element(const ir::Op& extract, const ir::Kernel& kernel, const Activity& activity);

/// Replaces a Reduce or a Scan by log n element-wise steps, and records its results in `replaced`.
/// Does nothing if its region has effects. Defined in combiners.cpp.
void expand_combiner(ir::Op& op, ir::ValueMap& replaced);

struct GradientArrays {
  ir::ValueMap of;  ///< for each array, view and list that has one, and each scalar parameter
  std::unordered_set<const ir::Value*> buffers;
};

/// Starting from the parameters' gradients, makes one beside each active buffer and each view, so
/// that they are replayed together. Replaces each GradientOf. Defined in gradient_arrays.cpp.
GradientArrays add_gradient_arrays(ir::Kernel& kernel, const Activity& activity,
                                   ir::ValueMap parameters);
/// Adds to these twins of parameters one for each of their views. Defined there too.
ir::ValueMap mirror_views(ir::Kernel& kernel, ir::ValueMap parameters);

}  // namespace tilec::passes::autodiff
