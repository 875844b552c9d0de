// The names of Warp's C++ that a `wp.func_native` snippet can use: its scalars, vectors, matrices,
// arrays and tiles.
#ifndef TILEC_WARP_HPP
#define TILEC_WARP_HPP

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "array.hpp"
#include "texture.hpp"

#ifdef __CUDACC__
#define TILEC_METHOD __host__ __device__
#else
#define TILEC_METHOD
#endif

#ifdef __CUDA_ARCH__
#define WP_TILE_SYNC __syncthreads
#endif

namespace wp {

using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
using float32 = float;
using float64 = double;

template <unsigned Length, class T>
struct vec_t {
  T c[Length];

  TILEC_METHOD vec_t() : c{} {}
  TILEC_METHOD explicit vec_t(T all) {
    for (T& component : c) component = all;
  }
  template <class... Rest>
  TILEC_METHOD vec_t(T x, T y, Rest... rest) : c{x, y, static_cast<T>(rest)...} {}
  TILEC_METHOD T& operator[](int i) { return c[i]; }
  TILEC_METHOD const T& operator[](int i) const { return c[i]; }

#define TILEC_BY_COMPONENT(op, Other, other)                 \
  TILEC_METHOD vec_t& operator op##=(Other b) {              \
    for (unsigned i = 0; i < Length; ++i) c[i] op## = other; \
    return *this;                                            \
  }                                                          \
  TILEC_METHOD friend vec_t operator op(vec_t a, Other b) { return a op## = b; }
  TILEC_BY_COMPONENT(+, const vec_t&, b.c[i])
  TILEC_BY_COMPONENT(-, const vec_t&, b.c[i])
  TILEC_BY_COMPONENT(*, T, b)
  TILEC_BY_COMPONENT(/, T, b)
#undef TILEC_BY_COMPONENT
  TILEC_METHOD friend vec_t operator*(T scale, const vec_t& a) { return a * scale; }
  TILEC_METHOD vec_t operator-() const { return *this * static_cast<T>(-1); }
};

template <unsigned Rows, unsigned Columns, class T>
struct mat_t {
  T data[Rows][Columns];
};

template <class T>
struct quat_t {
  T x, y, z, w;

  TILEC_METHOD T& operator[](int i) { return i == 0 ? x : (i == 1 ? y : (i == 2 ? z : w)); }
};

#define TILEC_VECTORS(suffix, T)    \
  using vec2##suffix = vec_t<2, T>; \
  using vec3##suffix = vec_t<3, T>; \
  using vec4##suffix = vec_t<4, T>;
TILEC_VECTORS(, float)
TILEC_VECTORS(f, float)
TILEC_VECTORS(d, double)
TILEC_VECTORS(i, int32_t)
#undef TILEC_VECTORS
using mat22 = mat_t<2, 2, float>;
using mat33 = mat_t<3, 3, float>;
using mat44 = mat_t<4, 4, float>;
using quat = quat_t<float>;

template <unsigned Length, class T>
TILEC_INLINE T dot(const vec_t<Length, T>& a, const vec_t<Length, T>& b) {
  T sum = 0;
  for (unsigned i = 0; i < Length; ++i) sum += a.c[i] * b.c[i];
  return sum;
}

struct shape_t {
  int dims[4];

  TILEC_METHOD int operator[](int axis) const { return dims[axis]; }
};

template <class T>
struct array_t {
  T* data = nullptr;
  shape_t shape = {};
  int strides[4] = {};  ///< in bytes
  int ndim = 0;

  array_t() = default;
  /// From an array of scalars, whose axes beyond `rank` are those of `T`.
  template <class Scalar, int Rank>
  TILEC_METHOD array_t(const tilec::Array<Scalar, Rank>& array, int rank)
      : data(reinterpret_cast<T*>(array.data)), ndim(rank) {
    for (int axis = 0; axis < rank; ++axis) {
      shape.dims[axis] = static_cast<int>(array.shape[axis]);
      strides[axis] = static_cast<int>(array.stride[axis] * static_cast<int64_t>(sizeof(Scalar)));
    }
  }
  /// As in Warp, `array[i]` ignores the strides.
  TILEC_METHOD operator T*() const { return data; }
};

template <class T, class... Indices>
TILEC_INLINE T* address(const array_t<T>& array, Indices... indices) {
  char* place = reinterpret_cast<char*>(array.data);
  int axis = 0;
  ((place += static_cast<int64_t>(indices) * array.strides[axis++]), ...);
  return reinterpret_cast<T*>(place);
}

template <class T, class... Indices>
TILEC_INLINE T& index(const array_t<T>& array, Indices... indices) {
  return *address(array, indices...);
}

template <int Rank>
struct tile_coord_t {
  int indices[Rank];
};

template <class... Indices>
TILEC_INLINE tile_coord_t<sizeof...(Indices)> tile_coord(Indices... indices) {
  return {{static_cast<int>(indices)...}};
}

/// A tile in the block's memory, whose elements are `tile.data(wp::tile_coord(i, j))`.
template <class T, int Rank>
struct tile_t {
  tilec::Array<T, Rank> array;

  TILEC_METHOD T& data(tile_coord_t<Rank> place) const {
    int offset = 0;
    for (int axis = 0; axis < Rank; ++axis)
      offset += place.indices[axis] * static_cast<int>(array.stride[axis]);
    return array.data[offset];
  }
};

}  // namespace wp

#undef TILEC_METHOD

#endif
