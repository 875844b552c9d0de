// Accesses in which the lanes take neighbouring rows of an array, and the same `Count` neighbouring
// elements of each. The indices are those of the first of these elements.
#ifndef TILEC_CPU_VEC_COLUMNS_HPP
#define TILEC_CPU_VEC_COLUMNS_HPP

#include "grid.hpp"
#include "vec_components.hpp"
#include "vec_fours.hpp"

namespace tilec::cpu {

template <class T, int N>
constexpr bool kHasFours = sizeof(T) == 4 && N >= 4;

/// Whether all the lanes' rows exist, those that are off too, and a row's elements are neighbours.
template <int N, class T, int Rank>
TILEC_VECTOR bool has_rows(const Array<T, Rank>& array, Ramp<N> rows) {
  return rows.first >= 0 && rows.first <= array.shape[0] - N && array.stride[Rank - 1] == 1 &&
         array.stride[0] >= 2;
}

template <int Count, class T>
TILEC_ASIDE void copy_lanes(T* to, int64_t to_down, int64_t to_across, const T* from,
                            int64_t from_down, int64_t from_across, unsigned lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    for (int part = 0; part < Count; ++part)
      to[lane * to_down + part * to_across] = from[lane * from_down + part * from_across];
  }
}

/// The processor does not foresee so many short streams. So each access asks for as many bytes of
/// the next Column's rows as it moves. The accesses to a whole row then ask for all of those.
template <int Count, int N, class T, int Rank, class... Indices>
TILEC_VECTOR void prefetch_next_rows(const Array<T, Rank>& array, Ramp<N> rows,
                                     Indices... indices) {
  const int64_t along = &at(array, 0, indices...) - array.data;
  const int64_t next = (rows.first + kColumnThreads) * array.stride[0] + along * N;
#pragma GCC unroll 4
  for (unsigned done = 0; done < Count * N * sizeof(T); done += kLineBytes)
    prefetch<3>(reinterpret_cast<uintptr_t>(array.data) + next * sizeof(T) + done);
}

/// The lanes that are off get any numbers.
template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR auto gather_columns(const Array<T, Rank>& array, Mask<N> mask, Ramp<N> rows,
                                 Indices... indices) {
  using All = Components<T, N, Count>;
  const T* const first = &at(array, rows.first, indices...);
  const int64_t down = array.stride[0];
  prefetch_next_rows<Count>(array, rows, indices...);
  if (!TILEC_LIKELY(has_rows(array, rows))) {
    T parted[Count * N] = {};
    copy_lanes<Count>(parted, 1, N, first, down, array.stride[Rank - 1], bits_of(mask));
    return All::load(parted);
  }
  if constexpr (Count > 1 && kHasFours<T, N>) {
    // Each row but the last is followed by enough of the array to read four elements.
    using Four = Vec<T, 4>;
    const T* const last = first + (N - 1) * down;
    const auto parts = parted_fours<N>([&](int lane) {
      if (lane < N - 1 || Count == 4) return Four::load(first + lane * down);
      return Four::of([&](int part) { return part < Count ? last[part] : T{}; });
    });
    return All::of([&](int part) { return parts.of[part]; });
  } else {
    return All::of([&](int part) { return Vec<T, N>::load(first + part, down); });
  }
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR void scatter_columns(const Array<T, Rank>& array, Mask<N> mask,
                                  const Vec<T, N> (&values)[Count], Ramp<N> rows,
                                  Indices... indices) {
  T* const first = &at(array, rows.first, indices...);
  const int64_t down = array.stride[0];
  prefetch_next_rows<Count>(array, rows, indices...);
  constexpr bool kByFours = Count > 1 && kHasFours<T, N>;
  T copy[(kByFours ? 4 : Count) * N];
  const auto store_all = [&](const Vec<T, N>* parts, int count) {
#pragma GCC unroll 4
    for (int part = 0; part < count; ++part) parts[part].store(copy + part * N);
    asm("" : "+m"(copy));  // it is quicker to load each than to take it from the vector
  };
  if (!TILEC_LIKELY(all_of(mask) && array.stride[Rank - 1] == 1)) {
    store_all(values, Count);
    return copy_lanes<Count>(first, down, array.stride[Rank - 1], copy, 1, N, bits_of(mask));
  }
  if constexpr (kByFours) {
    store_all(
        transposed(Fours<T, N>{{values[0], values[1], values[2 % Count], values[3 % Count]}}).of,
        4);
#pragma GCC unroll 16
    for (int lane = 0; lane < N; ++lane)
      __builtin_memcpy(static_cast<void*>(first + lane * down), copy + lane % 4 * N + lane / 4 * 4,
                       Count * sizeof(T));
  } else {
    store_all(values, Count);
#pragma GCC unroll 16
    for (int lane = 0; lane < N; ++lane) {
      for (int part = 0; part < Count; ++part) first[lane * down + part] = copy[part * N + lane];
    }
  }
}

}  // namespace tilec::cpu

#endif
