// A tile, as a snippet sees it. Its elements lie in the block's memory, row by row.
#ifndef TILEC_WARP_TILE_HPP
#define TILEC_WARP_TILE_HPP

#include "values.hpp"

// The CPU runs a snippet that has a barrier only in blocks of one lane.
#ifdef TILEC_CUDA_KERNEL_HPP
#define WP_TILE_SYNC() __syncthreads()
#else
#define WP_TILE_SYNC() static_cast<void>(0)
#endif
#define WP_PRAGMA_UNROLL

namespace wp {

template <int Rank>
struct tile_coord_t {
  int indices[Rank];

  TILEC_METHOD int operator[](int axis) const { return indices[axis]; }
};

template <class... Indices>
TILEC_INLINE tile_coord_t<sizeof...(Indices)> tile_coord(Indices... indices) {
  return {{static_cast<int>(indices)...}};
}

template <int... Extents>
struct tile_shape_t {
  static constexpr int N = sizeof...(Extents);

  static TILEC_METHOD constexpr int dim(int axis) {
    constexpr int kExtents[] = {Extents...};
    return kExtents[axis];
  }
  static TILEC_METHOD constexpr int size() { return (... * Extents); }
};

/// Of `Lanes` lanes, lane `l` calls the element `l + r * Lanes` its register `r`.
template <int Lanes, int... Extents>
struct tile_layout_t {
  using Shape = tile_shape_t<Extents...>;
  static constexpr int Size = (... * Extents);
  static constexpr int NumRegs = (Size + Lanes - 1) / Lanes;

  static TILEC_METHOD bool valid(int linear) { return linear < Size; }
  static TILEC_METHOD tile_coord_t<Shape::N> coord_from_linear(int linear) {
    tile_coord_t<Shape::N> place{};
    for (int axis = Shape::N - 1; axis >= 0; linear /= Shape::dim(axis--))
      place.indices[axis] = linear % Shape::dim(axis);
    return place;
  }
};

/// Warp's tiles in shared memory have `data(place)`, and those in registers `data[register]`. This
/// one has both, since a snippet cannot know where tilec would have put it.
template <class T, int Lanes, int... Extents>
struct tile_t {
  using Type = T;
  using Layout = tile_layout_t<Lanes, Extents...>;
  static constexpr int kRank = sizeof...(Extents);

  struct Elements {
    tilec::Array<T, kRank> array;
    int lane;

    TILEC_METHOD T& operator()(tile_coord_t<kRank> place) const {
      int offset = 0;
      for (int axis = 0; axis < kRank; ++axis)
        offset += place[axis] * static_cast<int>(array.stride[axis]);
      return array.data[offset];
    }
    TILEC_METHOD T& operator()(int linear) const {
      return (*this)(Layout::coord_from_linear(linear));
    }
    TILEC_METHOD T& operator[](int reg) const { return (*this)(lane + reg * Lanes); }
  } data;

  /// Calls `visit(register, place)` for each of this lane's elements.
  template <class Visit>
  TILEC_METHOD void apply(Visit visit) const {
    for (int reg = 0; Layout::valid(data.lane + reg * Lanes); ++reg)
      visit(reg, Layout::coord_from_linear(data.lane + reg * Lanes));
  }
};

template <class T, int Lanes, int... Extents>
TILEC_INLINE void tile_add(const tile_t<T, Lanes, Extents...>& tile, int /*reg*/, int linear,
                           T value) {
  tile.data(linear) += value;
}

}  // namespace wp

#endif
