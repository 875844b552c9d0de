// Views of arrays whose elements are vectors, matrices or structs.
#ifndef TILEC_RECORDS_HPP
#define TILEC_RECORDS_HPP

#include "records.h"
#include "tilec.hpp"

namespace tilec {

/// An array of `Record`s as kernels take it: an array of `Scalar`s with `Extents` as its last axes.
/// A view of either kind converts to it.
template <class Record, int Rank, class Scalar, int... Extents>
struct RecordView : View<Scalar, Rank + sizeof...(Extents)> {
  using Scalars = View<Scalar, Rank + sizeof...(Extents)>;

  RecordView(std::nullptr_t = nullptr) {}

  template <class T, int R, std::enable_if_t<std::is_convertible_v<View<T, R>, Scalars>, int> = 0>
  RecordView(const View<T, R>& scalars) : Scalars(scalars) {}

  template <class T, std::enable_if_t<std::is_convertible_v<T*, Record*>, int> = 0>
  RecordView(const View<T, Rank>& records) {
    this->data = reinterpret_cast<Scalar*>(records.data);
    this->device = records.device;
    this->present = records.present;
    int64_t stride = (1 * ... * Extents);
    for (int axis = 0; axis < Rank; ++axis) {
      this->shape[axis] = records.shape[axis];
      this->strides[axis] = records.strides[axis] * stride;
    }
    int axis = Rank;
    ((this->shape[axis] = Extents, this->strides[axis++] = stride /= Extents), ...);
  }
};

/// A view as the value of a struct's array field.
template <class T, int Rank>
tilec_array_field array_field(const View<T, Rank>& view) {
  static_assert(Rank >= 1 && Rank <= 4, "an array field has 1 to 4 dimensions");
  tilec_array_field field{const_cast<std::remove_const_t<T>*>(view.data), nullptr, {}, {}, Rank, 0};
  for (int axis = 0; axis < Rank; ++axis) {
    const int64_t stride = view.strides[axis] * static_cast<int64_t>(sizeof(T));
    if (view.shape[axis] > INT32_MAX || stride > INT32_MAX || stride < INT32_MIN)
      throw std::invalid_argument("tilec::array_field: an extent or a stride exceeds 32 bits");
    field.shape[axis] = static_cast<int32_t>(view.shape[axis]);
    field.strides[axis] = static_cast<int32_t>(stride);
  }
  return field;
}

}  // namespace tilec

#endif
