#pragma once

#include <map>

#include "ir/builder.hpp"

namespace tilec::passes {

/// Computes a tile again with another extent along one axis, from what it is made of, down to its
/// loads. The new tile is a part of the old one, or runs on past its end.
class Resizer {
 public:
  struct Rules {
    /// Judges each Load and Gather that has no memory order.
    std::function<bool(const ir::Op&, int axis)> may_reload = [](const ir::Op&, int) {
      return true;
    };
    /// Judges each operand that lacks the axis, and so stays as it is.
    std::function<bool(const ir::Value*)> serves_all = [](const ir::Value*) { return true; };
    bool repeats_products = false;
  };

  Resizer(int64_t extent, Rules rules) : extent_(extent), rules_(std::move(rules)) {}

  bool can_make(const ir::Value* tile, int axis);
  /// The new tile starts at the integer `offset`, or where the old one does if that is null. It is
  /// built with `build`, or without one next to each operation that it repeats.
  ir::Value* make(ir::Value* tile, int axis, ir::Value* offset, const ir::Builder* build = nullptr);

 private:
  using Key = std::pair<const ir::Value*, int>;

  bool may_repeat(const ir::Op& op, int axis) const;

  int64_t extent_;
  Rules rules_;
  std::map<Key, bool> possible_;
  std::map<Key, ir::Value*> made_;
};

}  // namespace tilec::passes
