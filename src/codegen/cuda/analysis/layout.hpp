#pragma once

#include <optional>

#include "ir/kernel.hpp"

// A tile is padded to a power of two along each axis, so that an element's row-major index is a
// string of bits: a 3x8 tile has five, of which 0 to 2 are the column and 3 and 4 the row.

namespace tilec::codegen::cuda {

constexpr int kLaneBits = 5;
constexpr int kWarpSize = 32;
constexpr int kWarpgroup = 4 * kWarpSize;
constexpr int kVectorBytes = 16;
/// Stands for no bit of the index.
constexpr int kNoBit = -1;

using Bits = std::vector<int>;

/// How many bits count to an extent.
int bits_for(int64_t extent);
int64_t padded(int64_t extent);
int bit_count(const ir::Shape& shape);
int64_t padded_count(const ir::Shape& shape);
/// The bits of the index that are the coordinate along an axis, from its lowest.
Bits axis_bits(const ir::Shape& shape, int axis);
/// Where a bit is in a list, or kNoBit.
int position_of(const Bits& bits, int bit);

/// Which bit of the index each bit of a thread's number is. The other bits of the index, in their
/// order, are the number of a register.
///
/// With the threads {1, 3, kNoBit}, thread 0b110 keeps the element 0b01001 in register 0b001, and
/// so does thread 0b010: threads that differ in a kNoBit hold the same elements.
struct Layout {
  int bits = 0;
  Bits threads = {};

  Bits registers() const;
  int64_t register_count() const;
  /// How many of the index's lowest bits, up to `most`, are in registers.
  int run(int most) const;
  /// The mask of the bits of a thread's number that are kNoBit.
  unsigned duplicates() const;

  auto operator<=>(const Layout&) const = default;
};

/// The layout in a tile's type. A scalar's has no bits.
Layout layout_of(const ir::Kernel& kernel, const ir::Value* value);

/// Runs of 2^`run` elements in a thread, then the lanes, and the warps furthest apart.
Layout coalesced_layout(int bits, int run, int threads);
/// Keeps as much of an axis as it can in each thread, and the rest within a warp.
Layout reducing_layout(const ir::Shape& shape, int axis, int threads);

/// For each bit of the result of a Broadcast, Reshape, Permute, Extract or Reduce, that of its
/// operand.
Bits source_bits(const ir::Op& op);
/// The register of its operand that holds the first element of an Extract.
int64_t first_register(const ir::Op& extract, const Layout& whole);
Bits inverse(const Bits& map, int bits);
Bits mapped(Bits bits, const Bits& map);
/// The same elements in the same threads, when each bit is renamed by `map`.
Layout mapped(const Layout& layout, const Bits& map, int bits);

/// The lane bits whose roles must swap with registers', if that alone turns one into the other.
std::optional<Bits> trades(const Layout& from, const Layout& to);

/// How a tile passes through shared memory from one layout to another, with no bank conflict.
struct Exchange {
  std::vector<unsigned> addresses;  ///< what each bit of the index XORs into an element's place
  int run = 0;                      ///< the lowest register bits that move as one vector, if any
  int window_bits = 0;              ///< of the places that are in memory at one time
};
Exchange plan_exchange(const Layout& from, const Layout& to, int element_bytes, int64_t most_bytes);

}  // namespace tilec::codegen::cuda
