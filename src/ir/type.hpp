#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/dtype.hpp"

namespace tilec::ir {

using Shape = std::vector<int64_t>;

/// An extent or a stride that is known only at run time.
constexpr int64_t kDynamic = -1;

int64_t element_count(const Shape& shape);
/// The axis of `to` that is this axis of `from`, if a Reshape between them leaves it whole.
std::optional<int> matching_axis(const Shape& from, int axis, const Shape& to);
/// As Python writes a tuple: "()", "(4,)", "(4, 8)".
std::string shape_text(const Shape& shape);
/// A shape without its axes of extent 1.
Shape squeezed(Shape shape);
/// The distance between neighbours along each axis of a row-major tile.
Shape row_major_strides(const Shape& shape);

struct Type {
  enum class Kind : uint8_t {
    Tile,      ///< an immutable value; a scalar is a tile of rank 0
    Array,     ///< a strided view of memory; its shape is kDynamic on every axis
    List,      ///< a run-time number of arrays of one dtype and rank
    Shared,    ///< on CUDA, a tile that lies in shared memory, swizzled
    Pipeline,  ///< on CUDA, a ring of such tiles, each a matrix of this shape
  };

  Kind kind = Kind::Tile;
  DType dtype = DType::Bool;
  Shape shape = {};
  /// The layout of a tile in a GPU's registers, once it has one: which bit of an element's index
  /// each bit of a thread's number is, or -1. codegen/cuda/layout.hpp explains it.
  std::vector<int> layout = {};

  static Type scalar(DType dtype) { return {Kind::Tile, dtype}; }
  static Type tile(DType dtype, Shape shape) { return {Kind::Tile, dtype, std::move(shape)}; }
  static Type array(DType dtype, int rank) { return {Kind::Array, dtype, Shape(rank, kDynamic)}; }
  static Type list(DType dtype, int rank) { return {Kind::List, dtype, Shape(rank, kDynamic)}; }
  static Type shared(DType dtype, Shape shape) { return {Kind::Shared, dtype, std::move(shape)}; }

  /// The same shape and layout with other elements.
  Type with(DType other) const { return {kind, other, shape, layout}; }
  int rank() const { return static_cast<int>(shape.size()); }
  bool is_tile() const { return kind == Kind::Tile; }
  bool is_scalar() const { return is_tile() && shape.empty(); }
  bool is_array() const { return kind == Kind::Array; }
  bool is_list() const { return kind == Kind::List; }
  bool is_shared() const { return kind == Kind::Shared; }
  bool is_pipeline() const { return kind == Kind::Pipeline; }

  bool operator==(const Type&) const = default;
};

/// As printed IR has it: "f32", "64x32xf16", "array<2, f32>"; on CUDA also
/// "64x32xf16<3, 4, 5, 6, -1>" with a layout, "shared<64x32xf16>" and "pipeline<64x32xf16>".
std::string to_string(const Type& type);

}  // namespace tilec::ir
