// Accesses in which each lane has its own indices. An index is a vector, a Ramp or a scalar.
// Whether the lanes walk along one axis is tested as they run: it is cheap, and needs no proof.
#ifndef TILEC_CPU_VEC_ACCESS_HPP
#define TILEC_CPU_VEC_ACCESS_HPP

#include "../array.hpp"
#include "atomics.hpp"
#include "vec_arithmetic.hpp"

namespace tilec::cpu {

template <int N, class Index>
TILEC_VECTOR Mask<N> is_within(Index index, int64_t extent) {
  if constexpr (kLanes<Index> == 0) {
    return Mask<N>::all(static_cast<uint64_t>(index) < static_cast<uint64_t>(extent));
  } else if constexpr (std::is_same_v<Index, Ramp<N>>) {
    if (TILEC_LIKELY(index.first >= 0 && index.first <= extent - N)) return Mask<N>::all(true);
    const auto first = static_cast<int>(min<int64_t>(max<int64_t>(index.first, -N), 0));
    const auto end = static_cast<int>(
        index.first >= extent ? 0 : min<int64_t>(extent - max<int64_t>(index.first, -N), N));
    return !Group<N>{}.below(-first) && Group<N>{}.below(end);
  } else {
    using T = decltype(index[0]);
    constexpr int64_t kMost =
        sizeof(T) == 8 ? INT64_MAX : (uint64_t{kSignBit<T>} << !std::is_signed_v<T>)-1;
    if (extent <= 0) return Mask<N>::all(false);
    return Index{} <= index && index <= Index::all(static_cast<T>(min(extent - 1, kMost)));
  }
}

/// The lanes of `mask` whose elements lie in the array.
template <class T, int Rank, int N, class... Indices>
TILEC_VECTOR Mask<N> inside(const Array<T, Rank>& array, Mask<N> mask, Indices... indices) {
  [[maybe_unused]] int axis = 0;
  ((mask = mask && is_within<N>(indices, array.shape[axis++])), ...);
  return mask;
}

/// The last axis whose index is a vector, or -1.
template <class... Indices>
TILEC_INLINE constexpr int walked_axis() {
  int last = -1;
  [[maybe_unused]] int axis = 0;
  ((last = kLanes<Indices> != 0 ? axis : last, ++axis), ...);
  return last;
}

template <int N, class Index>
TILEC_VECTOR Mask<N> is_regular(Index index, bool walks) {
  if constexpr (kLanes<Index> == 0) {
    return Mask<N>::all(true);
  } else if constexpr (std::is_same_v<Index, Ramp<N>>) {
    return Mask<N>::all(walks);
  } else {
    const auto first = Index::all(index[0]);
    const auto regular = (walks ? sub(index, Index::iota()) : index) == first;
    // A signed index that wrapped around is negative, and so is masked or was never valid.
    return std::is_signed_v<decltype(index[0])> ? regular : regular && first <= index;
  }
}

/// Whether every lane is on, and takes the next element along the walked axis.
template <int N, class... Indices>
TILEC_VECTOR bool is_run(Mask<N> mask, Indices... indices) {
  [[maybe_unused]] int axis = 0;
  ((mask = mask && is_regular<N>(indices, axis++ == walked_axis<Indices...>())), ...);
  return all_of(mask);
}

template <class... Indices, class T, int Rank>
TILEC_VECTOR int64_t run_stride(const Array<T, Rank>& array) {
  constexpr int kAxis = walked_axis<Indices...>();
  return kAxis < 0 ? 0 : array.stride[kAxis < 0 ? 0 : kAxis];
}

template <class T, int Rank, int N, class... Indices>
TILEC_ASIDE Vec<T, N> gather_each(Array<T, Rank> array, Mask<N> mask, Vec<T, N> padding,
                                  Indices... indices) {
  if (all_of(mask))
    return Vec<T, N>::of([&](int lane) { return at(array, lane_of(indices, lane)...); });
  for (unsigned rest = bits_of(mask); rest != 0; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    padding.set(lane, at(array, lane_of(indices, lane)...));
  }
  return padding;
}

template <class T, int Rank, int N, class... Indices>
TILEC_VECTOR Vec<T, N> gather(const Array<T, Rank>& array, Mask<N> mask, Vec<T, N> padding,
                              Indices... indices) {
  if (!TILEC_LIKELY(is_run(mask, indices...))) return gather_each(array, mask, padding, indices...);
  const T* first = &at(array, lane_of(indices, 0)...);
  const int64_t stride = run_stride<Indices...>(array);
  return stride == 1 ? Vec<T, N>::load(first) : Vec<T, N>::load(first, stride);
}

template <class T, int Rank, int N, class... Indices>
TILEC_ASIDE void scatter_each(Array<T, Rank> array, Mask<N> mask, Vec<T, N> values,
                              Indices... indices) {
  for (unsigned rest = bits_of(mask); rest != 0; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    at(array, lane_of(indices, lane)...) = values[lane];
  }
}

template <class T, int Rank, int N, class... Indices>
TILEC_VECTOR void scatter(const Array<T, Rank>& array, Mask<N> mask, Vec<T, N> values,
                          Indices... indices) {
  if (!TILEC_LIKELY(is_run(mask, indices...))) return scatter_each(array, mask, values, indices...);
  T* first = &at(array, lane_of(indices, 0)...);
  const int64_t stride = run_stride<Indices...>(array);
  if (stride == 1) return values.store(first);
#pragma GCC unroll 16
  for (int lane = 0; lane < N; ++lane) first[lane * stride] = values[lane];
}

template <Atomic Kind, class T, int Rank, int N, class... Indices>
TILEC_ASIDE Vec<T, N> update_each(Lock& lock, Array<T, Rank> array, Mask<N> mask, Vec<T, N> values,
                                  Vec<T, N> expected, Indices... indices) {
  if (all_of(mask)) {  // the lanes are then constants, and the vectors stay in registers
    return Vec<T, N>::of([&](int lane) {
      return update<Kind>(lock, at(array, lane_of(indices, lane)...), values[lane], expected[lane]);
    });
  }
  for (unsigned rest = bits_of(mask); rest != 0; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    expected.set(lane, update<Kind>(lock, at(array, lane_of(indices, lane)...), values[lane],
                                    expected[lane]));
  }
  return expected;
}

/// Gives the old values, and `expected` in the lanes that are off.
template <Atomic Kind, class T, int Rank, int N, class... Indices>
TILEC_VECTOR Vec<T, N> update(Lock& lock, const Array<T, Rank>& array, Mask<N> mask,
                              Vec<T, N> values, Vec<T, N> expected, Indices... indices) {
  if constexpr (Kind == Atomic::add && !std::is_integral_v<T>) {
    if (TILEC_LIKELY(is_run(mask, indices...) && run_stride<Indices...>(array) == 1)) {
      T* first = &at(array, lane_of(indices, 0)...);
      // Taking a lock waits for all that is under way, so a tile's rows would miss one at a time.
      constexpr int kRowsAhead = 6;
      if constexpr (Rank > 1)
        prefetch(reinterpret_cast<uintptr_t>(first) +
                 kRowsAhead * array.stride[Rank - 2] * sizeof(T));
      lock.cover(first);
      if (TILEC_LIKELY(lock.covers(first + N - 1))) {
        const auto old = Vec<T, N>::load(first);
        if constexpr (kIsReal<T>)
          (old + values).store(first);
        else
          cast<T>(cast<float>(old) + cast<float>(values)).store(first);
        return old;
      }
    }
  }
  return update_each<Kind>(lock, array, mask, values, expected, indices...);
}

template <Atomic Kind, class T, int Rank, class... Operands>
TILEC_VECTOR auto update(const Array<T, Rank>& array, Operands... operands) {
  Lock lock;
  return update<Kind>(lock, array, operands...);
}

}  // namespace tilec::cpu

#endif
