#pragma once

#include <map>

#include "ir/builder.hpp"

// Packed weights are unpacked by joining tiles, or by repeating each element, and a vector of the
// result would have to be shuffled together. A product may as well take the parts one by one.
//
// Tiles here have extents that are powers of two. A `bit` is one of an element's row-major index,
// given as its value: in a tile of 4 x 8, bit 1 parts even columns from odd, and bit 16 the first
// two rows from the last two.

namespace tilec::codegen::cpu {

/// A bit at which the tile, or one that it is computed from, was joined or repeated.
std::optional<int64_t> find_seam(const ir::Value* tile);

/// Builds the half of a tile in which a bit is 0 or 1, from the halves of what it is computed from.
class Halver {
 public:
  Halver(ir::Builder& build, int side) : build_(build), side_(side) {}

  ir::Value* half(ir::Value* tile, int64_t bit);

 private:
  ir::Value* computed(ir::Value* tile, int64_t bit);
  ir::Value* extracted(ir::Value* tile, int64_t bit);

  ir::Builder& build_;
  int side_;
  std::map<std::pair<const ir::Value*, int64_t>, ir::Value*> built_;
};

}  // namespace tilec::codegen::cpu
