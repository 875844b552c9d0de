// Arrays as kernels see them.
#ifndef TILEC_ARRAY_HPP
#define TILEC_ARRAY_HPP

#include "floats.hpp"
#include "tilec.h"

namespace tilec {

template <class T, int Rank>
struct Array {
  T* data;
  int64_t shape[Rank > 0 ? Rank : 1];
  int64_t stride[Rank > 0 ? Rank : 1];  ///< in elements
};

/// A list of arrays on the host.
template <class T, int Rank>
struct List {
  const tilec_tensor* items;
  int32_t length;
};

/// The array that a checked tensor describes. No tensor gives an array with no data.
template <class T, int Rank>
static Array<T, Rank> to_array(const tilec_tensor* tensor) {
  Array<T, Rank> array{};
  if (tensor == nullptr) return array;
  array.data = reinterpret_cast<T*>(static_cast<char*>(tensor->data) + tensor->byte_offset);
  int64_t compact = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    array.shape[axis] = tensor->shape[axis];
    array.stride[axis] = tensor->strides != nullptr ? tensor->strides[axis] : compact;
    compact *= tensor->shape[axis];
  }
  return array;
}

template <class T, int Rank>
static Array<T, Rank> list_item(List<T, Rank> list, int64_t index) {
  return to_array<T, Rank>(index >= 0 && index < list.length ? list.items + index : nullptr);
}

template <class T, int Rank, class... Indices>
TILEC_INLINE bool inside(const Array<T, Rank>& array, Indices... indices) {
  [[maybe_unused]] int axis = 0;
  bool all = true;  // after `&&`, nvcc no longer knows `axis`, and keeps the array in local memory
  ((all &= static_cast<uint64_t>(indices) < static_cast<uint64_t>(array.shape[axis++])), ...);
  return all;
}

template <class T, int Rank, class... Indices>
TILEC_INLINE T& at(const Array<T, Rank>& array, Indices... indices) {
  [[maybe_unused]] int axis = 0;
  int64_t offset = 0;
  ((offset += static_cast<int64_t>(indices) * array.stride[axis++]), ...);
  return array.data[offset];
}

/// Row-major memory with these extents.
template <class T, class... Extents>
TILEC_INLINE Array<T, sizeof...(Extents)> compact_array(T* data, Extents... extents) {
  Array<T, sizeof...(Extents)> array{data, {extents...}, {}};
  int64_t stride = 1;
  for (int axis = static_cast<int>(sizeof...(Extents)) - 1; axis >= 0; --axis) {
    array.stride[axis] = stride;
    stride *= array.shape[axis];
  }
  return array;
}

/// The same array, with strides that the launch has checked as constants for the C++ compiler.
template <class T, int Rank, class... Strides>
TILEC_INLINE Array<T, Rank> with_last_strides(Array<T, Rank> array, Strides... strides) {
  int axis = Rank - static_cast<int>(sizeof...(Strides));
  ((array.stride[axis++] = strides), ...);
  return array;
}

template <int Axis, class T, int Rank>
TILEC_INLINE Array<T, Rank> slice(Array<T, Rank> array, int64_t start, int64_t length) {
  array.data += start * array.stride[Axis];
  array.shape[Axis] = length < 0 ? 0 : length;
  return array;
}

template <int Axis, class T, int Rank>
TILEC_INLINE Array<T, Rank - 1> sub_array(const Array<T, Rank>& array, int64_t index) {
  Array<T, Rank - 1> part{array.data + index * array.stride[Axis], {}, {}};
  for (int axis = 0; axis < Rank - 1; ++axis) {
    part.shape[axis] = array.shape[axis < Axis ? axis : axis + 1];
    part.stride[axis] = array.stride[axis < Axis ? axis : axis + 1];
  }
  return part;
}

/// One field of an array of structs, whose last axis holds each struct's bytes.
template <class Field, int Rank>
TILEC_INLINE Array<Field, Rank - 1> field(const Array<uint8_t, Rank>& structs, int64_t offset) {
  Array<Field, Rank - 1> fields{reinterpret_cast<Field*>(structs.data + offset), {}, {}};
  for (int axis = 0; axis < Rank - 1; ++axis) {
    fields.shape[axis] = structs.shape[axis];
    fields.stride[axis] = structs.stride[axis] / static_cast<int64_t>(sizeof(Field));
  }
  return fields;
}

template <class T, int Rank>
TILEC_INLINE Array<T, 1> raw_memory(const Array<T, Rank>& array) {
  return {array.data, {INT64_MAX}, {1}};
}

}  // namespace tilec

#endif
