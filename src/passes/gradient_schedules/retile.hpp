#pragma once

#include "ir/builder.hpp"
#include "ir/kernel.hpp"

// Computes a larger or a smaller part of what a tile is cut from, by changing the loads behind it.
// Each function gives null if the tile is made by anything but loads, views, element-wise
// operations and products.

namespace tilec::passes::schedules {

/// The tile with the `factor - 1` that follow it along `axis`. Its loads must move by just that
/// much along it when `id` grows by one, and nothing else may depend on `id`.
ir::Value* widen(const ir::Kernel& kernel, ir::Builder& build, ir::Value* tile, int axis,
                 int64_t factor, const ir::Value* id);

/// A sum of products, but over only one `part` of their depth, which is cut into `parts`.
ir::Value* part_of_depth(ir::Builder& build, ir::Value* product, int64_t parts, ir::Value* part);

}  // namespace tilec::passes::schedules
