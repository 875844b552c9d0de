// Scalars, vectors, matrices, transforms and arrays, as Warp's C++ spells them.
#ifndef TILEC_WARP_VALUES_HPP
#define TILEC_WARP_VALUES_HPP

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "../array.hpp"
#include "../scalar.hpp"

#ifdef __CUDACC__
#define TILEC_METHOD __host__ __device__
#else
#define TILEC_METHOD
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

template <class T>
struct transform_t {
  vec_t<3, T> p;
  quat_t<T> q;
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
using transform = transform_t<float>;

using tilec::abs;
using tilec::max;
using tilec::min;
using tilec::sqrt;

template <class T>
TILEC_INLINE bool isfinite(T x) {
  return abs(x) < static_cast<T>(INFINITY);
}

#define TILEC_BY_NAME(name, op)                    \
  template <class A, class B>                      \
  TILEC_INLINE auto name(const A& a, const B& b) { \
    return a op b;                                 \
  }
TILEC_BY_NAME(add, +)
TILEC_BY_NAME(sub, -)
TILEC_BY_NAME(mul, *)
#undef TILEC_BY_NAME

template <unsigned Length, class T>
TILEC_INLINE T dot(const vec_t<Length, T>& a, const vec_t<Length, T>& b) {
  T sum = 0;
  for (unsigned i = 0; i < Length; ++i) sum += a.c[i] * b.c[i];
  return sum;
}

template <unsigned Length, class T>
TILEC_INLINE T length_sq(const vec_t<Length, T>& a) {
  return dot(a, a);
}

template <unsigned Length, class T>
TILEC_INLINE T length(const vec_t<Length, T>& a) {
  return sqrt(dot(a, a));
}

template <unsigned Length, class T>
TILEC_INLINE vec_t<Length, T> normalize(const vec_t<Length, T>& a) {
  return length(a) > 0 ? a / length(a) : vec_t<Length, T>();
}

template <class T>
TILEC_INLINE vec_t<3, T> cross(const vec_t<3, T>& a, const vec_t<3, T>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

template <unsigned Rows, unsigned Columns, class T>
TILEC_INLINE vec_t<Rows, T> operator*(const mat_t<Rows, Columns, T>& a,
                                      const vec_t<Columns, T>& b) {
  vec_t<Rows, T> product;
  for (unsigned i = 0; i < Rows * Columns; ++i)
    product.c[i / Columns] += a.data[i / Columns][i % Columns] * b.c[i % Columns];
  return product;
}

template <class T>
TILEC_INLINE quat_t<T> quat_inverse(const quat_t<T>& q) {
  return {-q.x, -q.y, -q.z, q.w};
}

template <class T>
TILEC_INLINE vec_t<3, T> quat_rotate(const quat_t<T>& q, const vec_t<3, T>& a) {
  const vec_t<3, T> axis(q.x, q.y, q.z);
  return a * (2 * q.w * q.w - 1) + cross(axis, a) * (2 * q.w) + axis * (2 * dot(axis, a));
}

template <class T>
TILEC_INLINE mat_t<3, 3, T> quat_to_matrix(const quat_t<T>& q) {
  mat_t<3, 3, T> turn = {};
  for (int j = 0; j < 3; ++j) {
    const auto column = quat_rotate(q, vec_t<3, T>(j == 0, j == 1, j == 2));
    for (int i = 0; i < 3; ++i) turn.data[i][j] = column[i];
  }
  return turn;
}

template <class T>
TILEC_INLINE vec_t<3, T> transform_get_translation(const transform_t<T>& pose) {
  return pose.p;
}

template <class T>
TILEC_INLINE quat_t<T> transform_get_rotation(const transform_t<T>& pose) {
  return pose.q;
}

template <class T>
TILEC_INLINE vec_t<3, T> transform_point(const transform_t<T>& pose, const vec_t<3, T>& point) {
  return pose.p + quat_rotate(pose.q, point);
}

/// The hash of the generator PCG.
TILEC_INLINE uint32 rand_init(uint32 seed) {
  const uint32 state = seed * 747796405U + 2891336453U;
  const uint32 word = ((state >> ((state >> 28U) + 4U)) ^ state) * 277803737U;
  return (word >> 22U) ^ word;
}

TILEC_INLINE float randf(uint32& state) {
  state = rand_init(state);
  return static_cast<float>(state >> 8U) / (1 << 24);
}

struct shape_t {
  int dims[4];

  TILEC_METHOD int operator[](int axis) const { return dims[axis]; }
};

template <class T>
struct array_t {
  T* data = nullptr;
  T* grad = nullptr;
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

// ---- How generated code fills a value, and reads it, by the offsets of its scalars.

template <class Whole, class Part>
TILEC_INLINE void set_part(Whole& whole, int offset, Part part) {
  memcpy(reinterpret_cast<char*>(&whole) + offset, &part, sizeof part);
}

template <class Part, class Whole>
TILEC_INLINE Part part(const Whole& whole, int offset) {
  Part own;
  memcpy(&own, reinterpret_cast<const char*>(&whole) + offset, sizeof own);
  return own;
}

}  // namespace wp

#endif
