// The typed C++ interface that generated headers build on.
#ifndef TILEC_HPP
#define TILEC_HPP

#include <array>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "dtypes.hpp"
#include "scalar.hpp"

namespace tilec {

class Error : public std::runtime_error {
 public:
  explicit Error(tilec_status status) : std::runtime_error(tilec_last_error()), status_(status) {}
  tilec_status status() const { return status_; }

 private:
  tilec_status status_;
};

inline void throw_if_failed(tilec_status status) {
  if (status != TILEC_OK) throw Error(status);
}

/// The variant that this thread's last CUDA launch took, such as "hopper".
inline std::string_view last_variant() { return tilec_last_variant(); }

struct Cpu {};
inline constexpr Cpu cpu;

struct Cuda {
  void* stream;
};
inline Cuda cuda(void* stream = nullptr) { return {stream}; }

/// An integer of any type, so that braces may hold `int` and `size_t` alike.
struct Extent {
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  constexpr Extent(Integer number) : value(static_cast<int64_t>(number)) {}
  int64_t value;
};

struct Grid : tilec_grid {
  Grid(tilec_grid grid) : tilec_grid(grid) {}
  template <class... Integers, class = std::enable_if_t<(... && std::is_integral_v<Integers>)>>
  Grid(Integers... extents) : tilec_grid{sizeof...(extents), {static_cast<int64_t>(extents)...}} {}
};

/// Memory that the caller owns, with its shape and its strides in elements.
template <class T, int Rank>
struct View {
  static_assert(kDTypeCode<std::remove_const_t<T>> >= 0 || std::is_aggregate_v<T>,
                "an array cannot hold this type");

  /// No array: for a gradient that is not wanted.
  View(std::nullptr_t = nullptr) {}

  /// From a view that is not const, or of another spelling of the same dtype.
  template <class U, class = std::enable_if_t<
                         kDTypeCode<std::remove_const_t<U>> >= 0 &&
                         kDTypeCode<std::remove_const_t<U>> == kDTypeCode<std::remove_const_t<T>> &&
                         sizeof(U) == sizeof(T) && (std::is_const_v<T> || !std::is_const_v<U>)>>
  View(const View<U, Rank>& other)
      : data(reinterpret_cast<T*>(other.data)), device(other.device), present(other.present) {
    for (int axis = 0; axis < Rank; ++axis) {
      shape[axis] = other.shape[axis];
      strides[axis] = other.strides[axis];
    }
  }

  T* data = nullptr;
  int64_t shape[Rank > 0 ? Rank : 1] = {};
  int64_t strides[Rank > 0 ? Rank : 1] = {};
  tilec_device device = {};  ///< if zero, wherever the kernel runs
  bool present = false;
};

template <class T, int Rank>
View<T, Rank> view(T* data, const Extent (&shape)[Rank], const Extent (&strides)[Rank]) {
  View<T, Rank> made;
  made.data = data;
  made.present = true;
  for (int axis = 0; axis < Rank; ++axis) {
    made.shape[axis] = shape[axis].value;
    made.strides[axis] = strides[axis].value;
  }
  return made;
}

/// A compact row-major array.
template <class T, int Rank>
View<T, Rank> view(T* data, const Extent (&shape)[Rank]) {
  View<T, Rank> made = view(data, shape, shape);
  for (int axis = Rank - 1; axis >= 0; --axis) {
    made.strides[axis] = axis == Rank - 1 ? 1 : made.strides[axis + 1] * made.shape[axis + 1];
  }
  return made;
}

/// A DLTensor or a tilec_tensor, which must have this dtype and rank.
template <class T, int Rank, class Tensor>
View<T, Rank> view(const Tensor& tensor) {
  if (tensor.ndim != Rank || tensor.dtype.code != kDType<T>.code ||
      tensor.dtype.bits != kDType<T>.bits || tensor.dtype.lanes != 1) {
    throw std::invalid_argument("tilec::view: the tensor has another dtype or rank");
  }
  View<T, Rank> made;
  made.data = reinterpret_cast<T*>(static_cast<char*>(tensor.data) + tensor.byte_offset);
  made.device = {static_cast<int32_t>(tensor.device.device_type), tensor.device.device_id};
  made.present = true;
  int64_t compact = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    made.shape[axis] = tensor.shape[axis];
    made.strides[axis] = tensor.strides != nullptr ? tensor.strides[axis] : compact;
    compact *= tensor.shape[axis];
  }
  return made;
}

/// A view as the C interface takes it. It points into the view.
class TensorArgument {
 public:
  template <class T, int Rank>
  TensorArgument(const View<T, Rank>& view, int32_t device_type)
      : tensor_{const_cast<std::remove_const_t<T>*>(view.data),
                view.device.device_type != 0 ? view.device : tilec_device{device_type, 0},
                Rank,
                kDType<T>,
                const_cast<int64_t*>(view.shape),
                const_cast<int64_t*>(view.strides),
                0},
        present_(view.present) {}
  operator const tilec_tensor*() const { return present_ ? &tensor_ : nullptr; }
  const tilec_tensor& tensor() const { return tensor_; }

 private:
  tilec_tensor tensor_;
  bool present_;
};

/// For an array in a struct. Hundreds of these, inlined into one call, take long to compile.
template <class T, int Rank>
[[gnu::noinline]] TensorArgument field_argument(const View<T, Rank>& view, int32_t device_type) {
  return {view, device_type};
}

template <class T, int Rank>
std::vector<tilec_tensor> list_argument(const std::vector<View<T, Rank>>& views,
                                        int32_t device_type) {
  std::vector<tilec_tensor> tensors;
  tensors.reserve(views.size());
  for (const View<T, Rank>& item : views)
    tensors.push_back(TensorArgument(item, device_type).tensor());
  return tensors;
}

/// For a struct that is made in the call that takes it.
template <class Struct>
const Struct* address_of(const Struct& temporary) {
  return &temporary;
}

}  // namespace tilec

#endif
