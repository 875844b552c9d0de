#pragma once

#include <map>

#include "ir/builder.hpp"

namespace tilec::codegen::cuda {

/// Computes a part of a tile from the same parts of what the tile is made from, down to its loads.
class Parts {
 public:
  /// A part is `extent` long, from the int32 `offset`. `may_reload` judges each Load and Gather.
  Parts(int64_t extent, std::function<bool(const ir::Op&)> may_reload)
      : extent_(extent), may_reload_(std::move(may_reload)) {}

  bool can_make(const ir::Value* tile, int axis);
  /// Builds with `build`, or without one next to each operation that it repeats.
  ir::Value* make(ir::Value* tile, int axis, ir::Value* offset, const ir::Builder* build = nullptr);

 private:
  using Key = std::pair<const ir::Value*, int>;

  int64_t extent_;
  std::function<bool(const ir::Op&)> may_reload_;
  std::map<Key, bool> possible_;
  std::map<Key, ir::Value*> made_;
};

}  // namespace tilec::codegen::cuda
