#pragma once

#include <map>

#include "ir/builder.hpp"
#include "ir/kernel.hpp"
#include "passes/resizer.hpp"

// Computes a larger or a smaller part of what a tile is cut from, by changing the loads behind it.
// Each function gives null if the tile is made by anything but loads, views, element-wise
// operations and products.

namespace tilec::passes::schedules {

/// The tile with the `factor - 1` that follow it along `axis`. Its loads must move by just that
/// much along it when `id` grows by one, and nothing else may depend on `id`.
ir::Value* widen(const ir::Kernel& kernel, ir::Builder& build, ir::Value* tile, int axis,
                 int64_t factor, const ir::Value* id);

/// Cuts the depth of products into `parts`, and computes one `part`. Products share what their
/// factors have in common.
class DepthParts {
 public:
  DepthParts(ir::Builder& build, int64_t parts, ir::Value* part)
      : build_(build), parts_(parts), part_(part) {}

  /// A sum of products, over that part alone.
  ir::Value* of(ir::Value* product);

 private:
  ir::Builder& build_;
  int64_t parts_;
  ir::Value* part_;
  std::map<int64_t, Resizer> resizers_;  ///< by the depth of a part
};

}  // namespace tilec::passes::schedules
