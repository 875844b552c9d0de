// Accesses in which each lane moves a whole short vector, such as a vec3. The indices are those of
// every axis but the last. If the lanes take neighbouring vectors, their memory is moved in one
// piece; otherwise it passes through a packed copy. Shuffles then part the components.
#ifndef TILEC_CPU_VEC_COMPONENTS_HPP
#define TILEC_CPU_VEC_COMPONENTS_HPP

#include "vec_access.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// A SIMD vector for each component or, when packed, the lanes' components as they lie in memory.
template <class T, int N, int Count>
struct Components {
  Vec<T, N> parts[Count];

  TILEC_FLATTEN Vec<T, N> operator[](int part) const { return parts[part]; }

  template <class Make>
  TILEC_FLATTEN static Components of(Make make) {
    Components made;
#pragma GCC unroll 4
    for (int part = 0; part < Count; ++part) made.parts[part] = make(part);
    return made;
  }
  TILEC_FLATTEN static Components load(const T* from) {
    return of([=](int part) { return Vec<T, N>::load(from + part * N); });
  }
  TILEC_FLATTEN void store(T* to) const {
#pragma GCC unroll 4
    for (int part = 0; part < Count; ++part) parts[part].store(to + part * N);
  }

  /// Packed, or else parted.
  template <bool Packs>
  TILEC_FLATTEN Components turned() const {
    if constexpr (Count == 3)
      return turned_three<Packs>(std::make_integer_sequence<int, N>());
    else
      return turned<Packs>(std::make_integer_sequence<int, Count>());
  }

 private:
  /// N is no multiple of 3, so a component lies in other lanes in each packed part. Two blends then
  /// collect it, and one permutation orders it.
  template <bool Packs, int... Lanes>
  TILEC_FLATTEN Components turned_three(std::integer_sequence<int, Lanes...> /*lanes*/) const {
    const auto each = [](auto make) {
      return Components{{make(std::integral_constant<int, 0>()),
                         make(std::integral_constant<int, 1>()),
                         make(std::integral_constant<int, 2>())}};
    };
    const auto blended = [&](const Components& from) {
      return each([&](auto to) {
        const auto two = shuffle<(Lanes + N * holds(Packs, to, 1, Lanes))...>(from[0], from[1]);
        return shuffle<(Lanes + N * holds(Packs, to, 2, Lanes))...>(two, from[2]);
      });
    };
    const auto permuted = [&](const Components& from) {
      return each(
          [&](auto part) { return shuffle<order(Packs, part, Lanes)...>(from[part], from[part]); });
    };
    if constexpr (Packs)
      return blended(permuted(*this));
    else
      return permuted(blended(*this));
  }
  static constexpr bool holds(bool packs, int to, int from, int lane) {
    return packs ? (to * N + lane) % 3 == from : (from * N + lane) % 3 == to;
  }
  static constexpr int order(bool packs, int component, int lane) {
    if (!packs) return (3 * lane + component) % N;
    while (lane % 3 != component) lane += N;
    return lane / 3;
  }

  template <bool Packs, int... Parts>
  TILEC_FLATTEN Components turned(std::integer_sequence<int, Parts...> /*parts*/) const {
    return {{collect<Packs, Parts, 1>(parts[0], std::make_integer_sequence<int, N>())...}};
  }

  /// The lane that a shuffle takes to fill lane `lane` of `part`, when part `from` has its turn.
  static constexpr int choice(bool packs, int part, int from, int lane) {
    const int packed = part * N + lane;
    const int source = packs ? packed % Count * N + packed / Count : lane * Count + part;
    if (source / N == from) return N + source % N;
    return from == 1 ? source % N : lane;
  }

  template <bool Packs, int Part, int From, int... Lanes>
  TILEC_FLATTEN Vec<T, N> collect(Vec<T, N> found,
                                  std::integer_sequence<int, Lanes...> lanes) const {
    if constexpr (From == Count)
      return found;
    else
      return collect<Packs, Part, From + 1>(
          shuffle<choice(Packs, Part, From, Lanes)...>(found, parts[From]), lanes);
  }
};

}  // namespace

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR bool is_packed_run(const Array<T, Rank>& array, Mask<N> mask, Indices... indices) {
  return TILEC_LIKELY(array.stride[Rank - 1] == 1 && run_stride<Indices...>(array) == Count &&
                      is_run(mask, indices...));
}

/// A grid's rows seldom end where a vector does. If the lanes that are on form one run or two, this
/// calls `visit(part, its elements, which of them)` for each packed part of each run.
template <int Count, class Visit, class T, int Rank, int N, class... Indices>
TILEC_VECTOR bool visit_runs([[maybe_unused]] Visit visit, const Array<T, Rank>& array,
                             Mask<N> mask, Indices... indices) {
  if constexpr (kHasMaskedAccess<T, N>) {
    const unsigned on = bits_of(mask);
    if (on == 0 || array.stride[Rank - 1] != 1 || run_stride<Indices...>(array) != Count)
      return false;
    const int ends[] = {__builtin_ctz(on), 31 - __builtin_clz(on)};
    const Mask<N> first = mask && run_through<N>(ends[0], indices...);
    const Mask<N> runs[] = {first, mask && !first};
    if (any_of(runs[1] && !run_through<N>(ends[1], indices...))) return false;
#pragma GCC unroll 2
    for (int run = 0; run < 2; ++run) {
      T* const start = &at(array, lane_of(indices, ends[run])..., 0) - ends[run] * Count;
      const auto which =
          Components<bool, N, Count>::of([&](int) { return runs[run]; }).template turned<true>();
#pragma GCC unroll 4
      for (int part = 0; part < Count; ++part) visit(part, start + part * N, which[part]);
    }
    return true;
  }
  return false;
}

/// Calls `visit(elements, packed elements, how many)` for the lanes that are on: once for each if
/// its components are neighbours, and otherwise once for each component.
template <int Count, class Visit, class T, int Rank, int N, class... Indices>
TILEC_VECTOR void visit_lanes(Visit visit, T* packed, const Array<T, Rank>& array, Mask<N> mask,
                              Indices... indices) {
  const auto first = [&](int lane) { return &at(array, lane_of(indices, lane)..., 0); };
  if (all_of(mask) && array.stride[Rank - 1] == 1) {
#pragma GCC unroll 4
    for (int lane = 0; lane < N; ++lane)
      visit(first(lane), packed + lane * Count, std::integral_constant<int, Count>());
    return;
  }
  for (unsigned rest = bits_of(mask); rest != 0; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    for (int part = 0; part < Count; ++part) {
      visit(first(lane) + part * array.stride[Rank - 1], packed + lane * Count + part,
            std::integral_constant<int, 1>());
    }
  }
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_ASIDE void gather_packed(T* packed, const Array<T, Rank>& array, Mask<N> mask,
                               Indices... indices) {
  Components<T, N, Count> all{};
  const auto read_run = [&](int part, const T* elements, auto which) {
    all.parts[part] = load_where(elements, which, all[part]);
  };
  const bool is_done = visit_runs<Count>(read_run, array, mask, indices...);
  if (is_done || !all_of(mask)) all.store(packed);
  const auto read = [](const T* elements, T* copy, auto count) {
    memcpy(copy, elements, count * sizeof(T));
  };
  if (!is_done) visit_lanes<Count>(read, packed, array, mask, indices...);
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_ASIDE void scatter_packed(T* packed, const Array<T, Rank>& array, Mask<N> mask,
                                Indices... indices) {
  const auto write = [](T* elements, const T* copy, auto count) {
    memcpy(elements, copy, count * sizeof(T));
  };
  visit_lanes<Count>(write, packed, array, mask, indices...);
}

template <int Count, class AnyLock, class T>
TILEC_VECTOR void add_neighbours(AnyLock& lock, T* elements, const T* values) {
  if (!TILEC_LIKELY(lock.cover(elements, elements + Count - 1))) {
    for (int i = 0; i < Count; ++i) update<Atomic::add>(lock, elements[i], values[i]);
    return;
  }
  constexpr int kEven = Count / 2 * 2;
  if constexpr (kEven > 0)
    (Vec<T, kEven>::load(elements) + Vec<T, kEven>::load(values)).store(elements);
  if constexpr (kEven < Count) elements[kEven] += values[kEven];
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_ASIDE void add_packed(Lock& lock, T* packed, const Array<T, Rank>& array, Mask<N> mask,
                            Indices... indices) {
  const auto add_under = [](auto& held) {
    return [&held](T* elements, const T* copy, auto count) {
      add_neighbours<decltype(count)::value>(held, elements, copy);
    };
  };
  if (is_packed_run<Count>(array, mask, indices...)) {
    using All = Components<T, N, Count>;
    T* const first = &at(array, lane_of(indices, 0)..., 0);
    const auto sum = [&](int part) { return All::load(first)[part] + All::load(packed)[part]; };
    if (TILEC_LIKELY(lock.cover(first, first + N * Count - 1))) return All::of(sum).store(first);
  }
  if (!Lock::has_all()) return visit_lanes<Count>(add_under(lock), packed, array, mask, indices...);
  const auto add_run = [&](int part, T* elements, auto which) {
    const auto values = Vec<T, N>::load(packed + part * N);
    store_where(elements, which, load_where(elements, which, values) + values);
  };
  if (!visit_runs<Count>(add_run, array, mask, indices...))
    visit_lanes<Count>(add_under(kNoLock), packed, array, mask, indices...);
}

/// The lanes that are off get zeros.
template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR auto gather_components(const Array<T, Rank>& array, Mask<N> mask, Indices... indices) {
  using All = Components<T, N, Count>;
  const T* from = nullptr;
  T packed[N * Count];
  if (is_packed_run<Count>(array, mask, indices...)) {
    from = &at(array, lane_of(indices, 0)..., 0);
  } else {
    gather_packed<Count>(packed, copied(array), mask, indices...);
    from = packed;
  }
  return All::load(from).template turned<false>();
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR void scatter_components(const Array<T, Rank>& array, Mask<N> mask,
                                     const Vec<T, N> (&values)[Count], Indices... indices) {
  using All = Components<T, N, Count>;
  const All all = All::of([&](int part) { return values[part]; }).template turned<true>();
  if (is_packed_run<Count>(array, mask, indices...))
    return all.store(&at(array, lane_of(indices, 0)..., 0));
  T packed[N * Count];
  all.store(packed);
  scatter_packed<Count>(packed, copied(array), mask, indices...);
}

/// Adds floats atomically.
template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR void add_components(Lock& lock, const Array<T, Rank>& array, Mask<N> mask,
                                 const Vec<T, N> (&values)[Count], Indices... indices) {
  using All = Components<T, N, Count>;
  const All all = All::of([&](int part) { return values[part]; }).template turned<true>();
  if (is_packed_run<Count>(array, mask, indices...)) {
    T* const first = &at(array, lane_of(indices, 0)..., 0);
    if (TILEC_LIKELY(lock.cover(first, first + N * Count - 1)))
      return All::of([&](int part) { return All::load(first)[part] + all[part]; }).store(first);
  }
  T packed[N * Count];
  all.store(packed);
  add_packed<Count>(lock, packed, copied(array), mask, indices...);
}

}  // namespace tilec::cpu

#endif
