#pragma once

#include <map>

#include "ir/builder.hpp"

// Builds loops over the elements of tiles, and in them the elements of the tiles that are fused.

namespace tilec::codegen::cpu {

/// An element of a tile. With `across`, it is the loop's vector of them along that axis, and the
/// index there is what comes before the loop's first.
struct Index {
  ir::Values at;
  int across = -1;
  /// The same element before any reshape, and the shape that it had there.
  const Index* reshaped = nullptr;
  const ir::Shape* reshaped_shape = nullptr;
};

/// The body of one loop, which computes each element of a fused tile once.
class Elements {
 public:
  /// `owner` is the operation whose loop it is. `position` is the argument of a loop over vectors.
  Elements(const ir::Op& owner, ir::Builder builder, ir::Value* position = nullptr)
      : build(std::move(builder)), owner_(owner), position_(position) {}

  ir::Value* of(ir::Value* tile, const Index& index);
  /// An element of what an operation that could be fused gives, whether it is or not.
  ir::Value* compute(const ir::Op& op, const Index& index);
  /// A vector of indices whose step is 1, from its first alone.
  ir::Value* ramp(ir::Value* tile, const Index& index);
  void write(ir::Value* tile, const Index& index, ir::Value* element);
  /// The same loop, from inside a region of its body.
  Elements inside(ir::Region& region) const { return {owner_, build.inside(region), position_}; }

  ir::Builder build;

 private:
  ir::Value* read(ir::Value* tile, const Index& index);
  ir::Value* through_view(const ir::Op& op, const std::vector<int>& followed, const Index& index);
  ir::Value* regrouped(const ir::Op& op, const Index& given);
  ir::Value* first();

  const ir::Op& owner_;
  ir::Value* position_;
  ir::Value* first_ = nullptr;
  std::map<std::tuple<const ir::Value*, ir::Values, int>, ir::Value*> known_;
  std::map<const ir::Op*, ir::Values> offsets_;
  ir::Value* zero_ = nullptr;
};

using LoopBody = std::function<void(Elements&, const Index&)>;

/// Adds loops over a shape, for `owner`. With `lane_bytes`, the loop over a row takes vectors as
/// far as they go, and another takes the rest.
void add_loops(ir::Builder& build, const ir::Op& owner, const ir::Shape& shape, int lane_bytes,
               const LoopBody& body);

/// The sum of two indices, in the wider one's dtype.
ir::Value* add_indices(ir::Builder& build, ir::Value* a, ir::Value* b);
/// The offsets of an Extract or an Insert, clamped so that the part lies inside the whole.
ir::Values clamped_offsets(ir::Builder& build, const ir::Op& op);

}  // namespace tilec::codegen::cpu
