#pragma once

#include "frontend/cutile/operands.hpp"

// What loads, stores, gathers, scatters and atomics share, whether of an array or of a view.

namespace tilec::cutile {

/// How an array is cut into tiles. All three are by tile axis.
struct Tiling {
  Value* array;
  Shape shape;  ///< empty for single elements
  Shape steps;
  std::vector<int> order;  ///< tile axis i walks array axis order[i]
};

/// Checks that `shape` suits the array, and reads the call's `order` if it has one.
Tiling make_tiling(Call& call, Value* array, const Shape& shape);
/// The first element of the tile at the call's `index`, by array axis.
ir::Values tile_offsets(Call& call, const Tiling& tiling);
Value* load_tile(Call& call, const Tiling& tiling, Value* padding);
/// `tile` has the array's dtype and the tiling's shape.
void store_tile(Call& call, const Tiling& tiling, Value* tile);
Object count_tiles(Call& call, const Tiling& tiling);

/// The elements that a gather, a scatter or an atomic reaches.
struct Elements {
  Value* array;
  ir::Values indices = {};
  Shape shape = {};
  Value* mask = nullptr;
  bool unchecked = false;
};

/// With the call's `mask` and `check_bounds`, if it has them.
Elements find_elements(Call& call, Value* array, const Objects& indices);
/// Those that the arguments `array` and `indices` name.
Elements indexed_elements(Call& call);
Object gather_elements(Call& call, const Elements& at);
Object scatter_elements(Call& call, const Elements& at);
/// Applies the call's `update`, or its `expected` and `desired`, and gives the old values.
Object update_elements(Call& call, const Elements& at, ir::AtomicKind kind,
                       ir::MemoryOrder usual = ir::MemoryOrder::AcquireRelease);

/// An argument on its way into an array, which takes its dtype if its own was only guessed.
Value* stored_value(Call& call, std::string_view name, Value* array);
/// The scalar that the call's `padding_mode` stands for.
ir::Scalar padding_argument(const Call& call, DType dtype);
/// Checks the hints, and reads `check_bounds`, `memory_order` and `memory_scope`.
ir::Attributes access_attributes(const Call& call, OpKind kind,
                                 ir::MemoryOrder usual = ir::MemoryOrder::Weak);

struct AtomicName {
  const char* name;
  ir::AtomicKind kind;
  const char* operands = "update";
};

constexpr std::array<AtomicName, 8> kAtomics = {{
    {"add", ir::AtomicKind::Add},
    {"min", ir::AtomicKind::Min},
    {"max", ir::AtomicKind::Max},
    {"and", ir::AtomicKind::And},
    {"or", ir::AtomicKind::Or},
    {"xor", ir::AtomicKind::Xor},
    {"xchg", ir::AtomicKind::Exchange},
    {"cas", ir::AtomicKind::CompareExchange, "expected, desired"},
}};

}  // namespace tilec::cutile
