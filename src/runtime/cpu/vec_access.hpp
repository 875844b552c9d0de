// Accesses in which each lane has its own indices. An index is a vector, a Ramp or a scalar.
// Whether the lanes walk along one axis is tested as they run: it is cheap, and needs no proof.
#ifndef TILEC_CPU_VEC_ACCESS_HPP
#define TILEC_CPU_VEC_ACCESS_HPP

#include "../array.hpp"
#include "atomics.hpp"
#include "vec_arithmetic.hpp"
#include "vec_partial.hpp"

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

/// Which lanes have the index that they would in a run through `lane`.
template <int N, class Index>
TILEC_VECTOR Mask<N> is_regular(Index index, bool walks, int lane = 0) {
  if constexpr (kLanes<Index> == 0) {
    return Mask<N>::all(true);
  } else if constexpr (std::is_same_v<Index, Ramp<N>>) {
    return Mask<N>::all(walks);
  } else {
    const auto starts = walks ? sub(index, Index::iota()) : index;
    const auto first = Index::all(lane == 0 ? index[0] : starts[lane]);
    const auto regular = starts == first;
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

/// The lanes that take what they would in such a run through `lane`.
template <int N, class... Indices>
TILEC_VECTOR Mask<N> run_through(int lane, Indices... indices) {
  [[maybe_unused]] int axis = 0;
  auto regular = Mask<N>::all(true);
  ((regular = regular && is_regular<N>(indices, axis++ == walked_axis<Indices...>(), lane)), ...);
  return regular;
}

/// Whether the lanes that are on all do, for the first lane.
template <int N, class... Indices>
TILEC_VECTOR bool is_part_of_run(Mask<N> mask, Indices... indices) {
  return !any_of(mask && !run_through<N>(0, indices...));
}

template <class... Indices, class T, int Rank>
TILEC_VECTOR int64_t run_stride(const Array<T, Rank>& array) {
  constexpr int kAxis = walked_axis<Indices...>();
  return kAxis < 0 ? 0 : array.stride[kAxis < 0 ? 0 : kAxis];
}

/// Asks for the start of `array[index]`, which need not exist.
template <class T, int Rank>
TILEC_VECTOR void prefetch_at(const Array<T, Rank>& array, int32_t index) {
  const uintptr_t offset = index * array.stride[0] * sizeof(T);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(array.data) + offset));
}

/// Asks for the start of `array[index + 1]`, which need not exist. The processor finds a longer
/// stream by itself.
template <class T, int Rank>
TILEC_VECTOR void prefetch_row_after(const Array<T, Rank>& array, int32_t index) {
  constexpr uintptr_t kMostBytes = 3200;
  const uintptr_t bytes = array.stride[0] * sizeof(T);
  const uintptr_t row = reinterpret_cast<uintptr_t>(array.data) + (index + uintptr_t{1}) * bytes;
  for (uintptr_t done = 0; done < min(bytes, kMostBytes); done += kLineBytes)
    prefetch<3>(row + done);
}

/// Each lane's own element of a row of `Length`, which is at most 32. An index outside it
/// gives any number.
template <int Length, class T, int N>
TILEC_VECTOR Vec<T, N> pick(const T* row, Vec<int32_t, N> index) {
#ifdef __AVX512DQ__
  if constexpr (sizeof(T) == 4 && N == 16) {
    using Floats = Raw<float, N>;
    const auto half = [&](int first) -> Floats {
      const auto mask = static_cast<uint16_t>(((uint64_t{1} << Length) - 1) >> first);
      const auto* from = reinterpret_cast<const float*>(row) + first;
      return mask == 0 ? Floats{} : __builtin_ia32_loadups512_mask(from, Floats{}, mask);
    };
#ifdef __clang__
    return {
        reinterpret_cast<Raw<T, N>>(__builtin_ia32_vpermi2varps512(half(0), index.raw, half(N)))};
#else
    return {reinterpret_cast<Raw<T, N>>(__builtin_shuffle(half(0), half(N), index.raw))};
#endif
  }
#endif
  return Vec<T, N>::of([&](int lane) { return row[min<uint32_t>(index[lane], Length - 1)]; });
}

// ---- Any elements

/// For a function that is called aside. With the array's own address, g++ would forget its strides.
/// Passed by value, it would be read in wider pieces than it was just written in, which stalls.
template <class T, int Rank>
TILEC_VECTOR Array<T, Rank> copied(const Array<T, Rank>& array) {
  Array<T, Rank> copy;
  copy.data = array.data;
#pragma GCC unroll 8
  for (int axis = 0; axis < Rank; ++axis) {
    copy.shape[axis] = array.shape[axis];
    copy.stride[axis] = array.stride[axis];
  }
  return copy;
}

/// For a loop over some lanes. g++ would store a vector again for each lane that it takes from it.
template <class Index>
TILEC_VECTOR auto lanes_in_memory(Index index) {
  if constexpr (kLanes<Index> == 0 || std::is_same_v<Index, Ramp<kLanes<Index>>>) {
    return [index](int lane) { return lane_of(index, lane); };
  } else {
    struct {
      decltype(index[0]) lanes[kLanes<Index>];
      TILEC_FLATTEN auto operator()(int lane) const { return lanes[lane]; }
    } stored;
    index.store(stored.lanes);
    return stored;
  }
}

/// Calls `visit(lane, its indices...)` for each lane that is on, in order. If that is only a
/// few instructions, it `Unrolls`.
template <bool Unrolls, int N, class Visit, class... Indices>
TILEC_VECTOR void for_lanes(Mask<N> mask, Visit visit, Indices... indices) {
  const auto visit_all = [&](const auto&... stored) __attribute__((always_inline)) {
    if (Unrolls && all_of(mask)) {
#pragma GCC unroll 4
      for (int lane = 0; lane < N; ++lane) visit(lane, stored(lane)...);
      return;
    }
    for (unsigned rest = bits_of(mask); rest != 0; rest &= rest - 1) {
      const int lane = __builtin_ctz(rest);
      visit(lane, stored(lane)...);
    }
  };
  visit_all(lanes_in_memory(indices)...);
}

/// Replaces each lane that is on by `element(lane)`.
template <class T, int N, class Element>
TILEC_VECTOR Vec<T, N> fill_lanes(Mask<N> mask, Vec<T, N> others, Element element) {
  if (all_of(mask))
    return Vec<T, N>::of(element);  // the lanes are constants, and stay in registers
  T lanes[N];
  others.store(lanes);
  for (unsigned rest = bits_of(mask); rest != 0; rest &= rest - 1)
    lanes[__builtin_ctz(rest)] = element(__builtin_ctz(rest));
  return Vec<T, N>::load(lanes);
}

#if defined(__AVX512DQ__) && defined(__AVX512VL__)
/// Gathers by one instruction, and says so, if offsets of 32 bits reach along the vector indices.
template <class T, int Rank, int N, class... Indices>
TILEC_VECTOR bool gather_at_once(Vec<T, N>& values, const Array<T, Rank>& array, Mask<N> mask,
                                 Indices... indices) {
  const T* base = array.data;
  Ints<N> offsets{};
  bool reach = true;
  int axis = 0;
  const auto move_along = [&](auto index) {
    constexpr uint64_t kLongest = INT32_MAX / Rank;
    const int64_t stride = array.stride[axis];
    const auto extent = static_cast<uint64_t>(array.shape[axis++]);
    if constexpr (kLanes<decltype(index)> == 0) {
      base += index * stride;
    } else {
      reach &= (extent | stride) <= kLongest && extent * stride <= kLongest;
      const auto counts = Ints<N>::of([&](int lane) { return static_cast<int32_t>(index[lane]); });
      offsets = add(offsets, mul(counts, Ints<N>::all(static_cast<int32_t>(stride))));
    }
  };
  (move_along(indices), ...);
  if (!reach) return false;
  using Real = std::conditional_t<sizeof(T) == 4, float, double>;
  auto reals = reinterpret_cast<Raw<Real, N>>(values.raw);
  if constexpr (sizeof(T) == 8)
    reals = __builtin_ia32_gathersiv8df(reals, base, offsets.raw, bits_of(mask), sizeof(T));
  else if constexpr (N == 8)
    reals = __builtin_ia32_gather3siv8sf(reals, base, offsets.raw, bits_of(mask), sizeof(T));
  else
    reals = __builtin_ia32_gathersiv16sf(reals, base, offsets.raw, bits_of(mask), sizeof(T));
  values.raw = reinterpret_cast<Raw<T, N>>(reals);
  return true;
}
#endif

template <class T, int Rank, int N, class... Indices>
TILEC_ASIDE Vec<T, N> gather_each(const Array<T, Rank>& array, Mask<N> mask, Vec<T, N> padding,
                                  Indices... indices) {
#if defined(__AVX512DQ__) && defined(__AVX512VL__)
  if constexpr (kHasMaskedAccess<T, N> && N >= 8 && Rank > 0) {
    if (gather_at_once(padding, array, mask, indices...)) return padding;
  }
#endif
  return fill_lanes(mask, padding, [&](int lane) { return at(array, lane_of(indices, lane)...); });
}

template <class T, int Rank, int N, class... Indices>
TILEC_VECTOR Vec<T, N> gather(const Array<T, Rank>& array, Mask<N> mask, Vec<T, N> padding,
                              Indices... indices) {
  if (!TILEC_LIKELY(is_run(mask, indices...))) {
    if constexpr (kHasMaskedAccess<T, N>) {
      if (run_stride<Indices...>(array) == 1 && is_part_of_run(mask, indices...))
        return load_where(&at(array, lane_of(indices, 0)...), mask, padding);
    }
    return gather_each(copied(array), mask, padding, indices...);
  }
  const T* first = &at(array, lane_of(indices, 0)...);
  const int64_t stride = run_stride<Indices...>(array);
  return stride == 1 ? Vec<T, N>::load(first) : Vec<T, N>::load(first, stride);
}

template <class T, int Rank, int N, class... Indices>
TILEC_ASIDE void scatter_each(const Array<T, Rank>& array, Mask<N> mask, Vec<T, N> values,
                              Indices... indices) {
  const Array<T, Rank> own = copied(array);
  const auto given = lanes_in_memory(values);
  for_lanes<true>(
      mask, [&](int lane, auto... place) { at(own, place...) = given(lane); }, indices...);
}

template <class T, int Rank, int N, class... Indices>
TILEC_VECTOR void scatter(const Array<T, Rank>& array, Mask<N> mask, Vec<T, N> values,
                          Indices... indices) {
  if (!TILEC_LIKELY(is_run(mask, indices...))) {
    if constexpr (kHasMaskedAccess<T, N>) {
      if (run_stride<Indices...>(array) == 1 && is_part_of_run(mask, indices...))
        return store_where(&at(array, lane_of(indices, 0)...), mask, values);
    }
    return scatter_each(copied(array), mask, values, indices...);
  }
  T* first = &at(array, lane_of(indices, 0)...);
  const int64_t stride = run_stride<Indices...>(array);
  if (stride == 1) return values.store(first);
#pragma GCC unroll 16
  for (int lane = 0; lane < N; ++lane) first[lane * stride] = values[lane];
}

/// Replaces the expected values by the old ones. To load those as a vector stalls, and so is left
/// to a caller that uses them.
template <Atomic Kind, class AnyLock, class T, int Rank, int N, class... Indices>
TILEC_ASIDE void update_each(AnyLock& lock, const Array<T, Rank>& array, Mask<N> mask,
                             Vec<T, N> values, T* olds, Indices... indices) {
  const Array<T, Rank> own = copied(array);
  const auto given = lanes_in_memory(values);
  const auto update_under = [&](auto& held) __attribute__((always_inline)) {
    const auto one = [&](int lane, auto... place) {
      olds[lane] = update<Kind>(held, at(own, place...), given(lane), olds[lane]);
    };
    for_lanes<std::is_same_v<decltype(held), const NoLock&>>(mask, one, indices...);
  };
  if constexpr (std::is_same_v<AnyLock, Lock> && !std::is_integral_v<T>) {
    if (Lock::has_all()) return update_under(kNoLock);
  }
  update_under(lock);
}

/// Gives the old values, and `expected` in the lanes that are off.
template <Atomic Kind, class AnyLock, class T, int Rank, int N, class... Indices>
TILEC_VECTOR Vec<T, N> update(AnyLock& lock, const Array<T, Rank>& array, Mask<N> mask,
                              Vec<T, N> values, Vec<T, N> expected, Indices... indices) {
  if constexpr (Kind == Atomic::add && !std::is_integral_v<T>) {
    const bool is_whole = is_run(mask, indices...);
    if (TILEC_LIKELY(run_stride<Indices...>(array) == 1 &&
                     (is_whole || (kHasMaskedAccess<T, N> && is_part_of_run(mask, indices...))))) {
      T* first = &at(array, lane_of(indices, 0)...);
      // Taking a lock waits for all that is under way, so a tile's rows would miss one at a time.
      constexpr int kRowsAhead = 6;
      if constexpr (Rank > 1)
        prefetch(reinterpret_cast<uintptr_t>(first) +
                 kRowsAhead * array.stride[Rank - 2] * sizeof(T));
      if (TILEC_LIKELY(lock.cover(first, first + N - 1))) {
        if constexpr (kHasMaskedAccess<T, N>) {
          if (!TILEC_LIKELY(is_whole)) {
            const auto old = load_where(first, mask, expected);
            store_where(first, mask, old + values);
            return old;
          }
        }
        const auto old = Vec<T, N>::load(first);
        if constexpr (kIsReal<T>)
          (old + values).store(first);
        else
          cast<T>(cast<float>(old) + cast<float>(values)).store(first);
        return old;
      }
    }
  }
  T olds[N];
  expected.store(olds);
  update_each<Kind>(lock, copied(array), mask, values, olds, indices...);
  return Vec<T, N>::load(olds);
}

template <Atomic Kind, class T, int Rank, class... Operands>
TILEC_VECTOR auto update(const Array<T, Rank>& array, Operands... operands) {
  Lock lock;
  return update<Kind>(lock, array, operands...);
}

}  // namespace tilec::cpu

#endif
