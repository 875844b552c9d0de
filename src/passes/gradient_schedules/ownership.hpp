#pragma once

#include <set>

#include "analysis/integers.hpp"
#include "passes/gradient_schedules/sums.hpp"

// Whether a block that owns one tile of a gradient could compute all that is added to it.
//
// The backward kernel's work falls into units. A unit is a block or, where blocks loop over the
// tiles of their output, one trip of that loop. In the gradient of C[i, j] = sum over k of A[i, k]
// B[k, j], unit (i, j) adds to the tile (i, k) of A's gradient in trip k of a loop. So the tile's
// first key tells i, and its second the trip, and its owner loops over j. It loads B[k, j] again.
// It cannot have C's gradient again, which the unit consumes, so the unit hands that over in a
// temporary.

namespace tilec::passes::schedules {

/// An axis along which the sums lie at different tiles of their gradient.
struct Key {
  enum class Kind : uint8_t {
    Block,   ///< the tile's number is the id of a block
    Trip,    ///< it counts up or down with the index of a loop
    Listed,  ///< it is anything else that a unit knows, so the units are sorted into lists by it
  };

  Kind kind;
  int axis;
  int64_t extent;                ///< of a tile
  analysis::Affine form;         ///< of the tile's number
  analysis::Atom pivot = {};     ///< one of its terms: the id or the index
  analysis::Affine lowest = {};  ///< of the tiles that the loop reaches

  bool operator==(const Key& other) const;
};

struct Ownership {
  std::vector<Sum> sums;  ///< with the same keys, in the same nest
  ir::Op* unit_loop = nullptr;
  ir::Op* anchor = nullptr;            ///< the outermost operation of a unit that holds the sums
  std::vector<ir::Region*> nest = {};  ///< the loops and branches from there inward
  std::vector<Key> keys = {};
  bool has_lists = false;         ///< also where some units may not reach the anchor
  ir::Values handed = {};         ///< the values that each unit hands over
  bool is_product = false;        ///< the addend comes from a matrix product
  bool repeats_products = false;  ///< the owner computes other products again on its way there
  bool is_nonlinear = false;      ///< it is a function of a product that other gradients need too
  const ir::Value* turned = nullptr;  ///< a factor that is handed over transposed
  bool flips = false;                 ///< the owner sums the transpose of the product

  /// Takes in the sums of another, if one owner can serve both.
  bool absorb(const Ownership& other);
};

/// Nothing if the indices do not tell who adds to a tile, or the addend cannot be computed again.
std::optional<Ownership> find_ownership(const ir::Kernel& backward, const Sum& sum,
                                        const analysis::Integers& integers,
                                        const analysis::Divergence& divergence);

}  // namespace tilec::passes::schedules
