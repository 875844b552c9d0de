// Moves boxes of arrays to and from registers.
#ifndef TILEC_CUDA_WINDOW_HPP
#define TILEC_CUDA_WINDOW_HPP

#include "../array.hpp"
#include "basics.hpp"

namespace tilec::gpu {

/// What is known of the vectors that a window moves.
enum class Rows {
  Any,      ///< nothing: each is tried, and moved by elements if it is unaligned, strided or cut
  Aligned,  ///< they are contiguous and aligned, and lie wholly inside or outside the array
};

/// A box of an array. Coordinates count from the box's corner.
template <class T, int Rank, Rows Known>
struct Window {
  T* corner;
  int64_t stride[Rank];
  int first[Rank];  ///< the part of the box that lies inside the array
  int count[Rank];

  TILEC_DEVICE bool holds(const int (&at)[Rank], int further = 0) const {
    bool inside = true;
    TILEC_FOR(axis, Rank) {
      const int place = at[axis] + (axis == Rank - 1 ? further : 0) - first[axis];
      inside &= static_cast<unsigned>(place) < static_cast<unsigned>(count[axis]);
    }
    return inside;
  }

  TILEC_DEVICE T* address(const int (&at)[Rank]) const {
    T* element = corner;
    TILEC_FOR(axis, Rank) element += at[axis] * stride[axis];
    return element;
  }

  template <int Count>
  TILEC_DEVICE void load(T* registers, const int (&at)[Rank], T padding) const {
    using Run = Vector<T, Count>;
    const T* element = address(at);
    if constexpr (Known == Rows::Aligned) {
      TILEC_FOR(i, Count) registers[i] = padding;
      auto bits = Run::pack(registers);
      if (holds(at)) bits = Run::read(element);
      Run::unpack(registers, bits);
    } else if (is_vector<Count>(at)) {
      read<Count>(registers, element);
    } else {
      TILEC_FOR(i, Count) registers[i] = holds(at, i) ? element[i * stride[Rank - 1]] : padding;
    }
  }

  template <int Count>
  TILEC_DEVICE void store(const int (&at)[Rank], const T* registers) const {
    T* element = address(at);
    if (Known == Rows::Aligned ? holds(at) : is_vector<Count>(at)) {
      write<Count>(element, registers);
    } else if constexpr (Known != Rows::Aligned) {
      TILEC_FOR(i, Count) {
        if (holds(at, i)) element[i * stride[Rank - 1]] = registers[i];
      }
    }
  }

 private:
  template <int Count>
  TILEC_DEVICE bool is_vector(const int (&at)[Rank]) const {
    return Count > 1 && stride[Rank - 1] == 1 && holds(at) && holds(at, Count - 1) &&
           reinterpret_cast<uintptr_t>(address(at)) % (Count * sizeof(T)) == 0;
  }
};

/// The box of these extents at these offsets, which the program promises to be inside the array.
template <Rows Known, class T, int Rank>
TILEC_DEVICE Window<T, Rank, Known> inner_window(const Array<T, Rank>& array,
                                                 const int64_t (&offsets)[Rank],
                                                 const int (&extents)[Rank]) {
  Window<T, Rank, Known> box{array.data, {}, {}, {}};
  TILEC_FOR(axis, Rank) {
    box.stride[axis] = Known == Rows::Aligned && axis == Rank - 1 ? 1 : array.stride[axis];
    box.corner += offsets[axis] * box.stride[axis];
    box.count[axis] = extents[axis];
  }
  return box;
}

/// A box that may reach outside the array.
template <Rows Known, class T, int Rank>
TILEC_DEVICE Window<T, Rank, Known> window(const Array<T, Rank>& array,
                                           const int64_t (&offsets)[Rank],
                                           const int (&extents)[Rank]) {
  auto box = inner_window<Known>(array, offsets, extents);
  TILEC_FOR(axis, Rank) {
    const auto clamped = [&](int64_t place) {
      return static_cast<int>(place < 0 ? 0 : (place < extents[axis] ? place : extents[axis]));
    };
    box.first[axis] = clamped(-offsets[axis]);
    box.count[axis] = clamped(array.shape[axis] - offsets[axis]) - box.first[axis];
  }
  return box;
}

/// A list on the device holds its arrays themselves; see Launch::upload.
template <class T, int Rank>
TILEC_DEVICE Array<T, Rank> list_item(List<T, Rank> list, int64_t index) {
  if (index < 0 || index >= list.length) return {};
  return reinterpret_cast<const Array<T, Rank>*>(list.items)[index];
}

}  // namespace tilec::gpu

#endif
