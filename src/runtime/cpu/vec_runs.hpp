// The accesses of vec_components.hpp, for a last index that was read from memory. Where it lists a
// grid's points row by row, a vector of lanes holds one run of neighbours, or two at a row's end.
// That is found out once, for all the arrays that the index is used in.
#ifndef TILEC_CPU_VEC_RUNS_HPP
#define TILEC_CPU_VEC_RUNS_HPP

#include "vec_components.hpp"

namespace tilec::cpu {

/// Every lane is on, and its index is its number plus `first`, or from lane `length` on plus
/// `second`. None is negative. If that is not so, `length` is 0.
struct IndexRuns {
  int64_t first;
  int64_t second;
  int length;
};

template <int N>
TILEC_VECTOR IndexRuns find_runs(Mask<N> mask, Ints<N> index) {
  constexpr unsigned kAll = (1U << N) - 1;
  const auto starts = sub(index, Ints<N>::iota());
  const int32_t first = index[0];
  const unsigned in_first = equal_bits(starts, starts.all(first));
  if (TILEC_LIKELY((in_first & bits_of(mask)) == kAll) && TILEC_LIKELY(first >= 0))
    return {first, 0, N};
  const int32_t second = starts[N - 1];
  const int length = __builtin_ctz(~in_first);
  const unsigned rest = ~equal_bits(starts, starts.all(second)) & kAll;
  if (all_of(mask) && rest >> length == 0 && first >= 0 && second >= -length)
    return {first, second, length};
  return {0, 0, 0};
}

template <int Count, class T, int Rank>
TILEC_VECTOR bool is_packed(const Array<T, Rank>& array) {
  return ((array.stride[Rank - 1] ^ 1) | (array.stride[Rank - 2] ^ Count)) == 0;
}

/// Where the first lane's components would lie, if its last index were `start`.
template <int Count, class T, int Rank, class... Indices>
TILEC_VECTOR T* run_at(const Array<T, Rank>& array, int64_t start, Indices... indices) {
  return &at(array, (kLanes<Indices> == 0 ? lane_of(indices, 0) : 0)..., 0) + start * Count;
}

/// Calls `visit(part, its elements, which of them)` for each packed part of each of two runs.
template <int Count, int N, class Visit, class T, int Rank, class... Indices>
TILEC_VECTOR void visit_two_runs(Visit visit, const Array<T, Rank>& array, IndexRuns runs,
                                 Indices... indices) {
  if constexpr (kHasMaskedAccess<T, N>) {
    static_assert(N * Count <= 64);
    const uint64_t in_first = ~uint64_t{0} >> (64 - runs.length * Count);
#pragma GCC unroll 8
    for (int i = 0; i < 2 * Count; ++i) {
      const int part = i % Count;
      const auto is_first = static_cast<unsigned>(in_first >> part * N);
      T* const start = run_at<Count>(array, i < Count ? runs.first : runs.second, indices...);
      visit(part, start + part * N, i < Count ? is_first : ~is_first);
    }
  }
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR auto gather_runs(const Array<T, Rank>& array, Mask<N> mask, IndexRuns runs,
                              Indices... indices) {
  using All = Components<T, N, Count>;
  const bool fits = TILEC_LIKELY(is_packed<Count>(array));
  All all{};
  if (TILEC_LIKELY(runs.length == N) && fits) {
    all = All::load(run_at<Count>(array, runs.first, indices...));
  } else if (kHasMaskedAccess<T, N> && runs.length > 0 && fits) {
    const auto read = [&](int part, const T* elements, unsigned which) {
      all.parts[part] = load_where(elements, which, all[part]);
    };
    visit_two_runs<Count, N>(read, array, runs, indices...);
  } else {
    T packed[N * Count];
    gather_packed<Count>(packed, copied(array), mask, indices...);
    all = All::load(packed);
  }
  return all.template turned<false>();
}

template <int Count, class T, int Rank, int N, class... Indices>
TILEC_VECTOR void add_runs(Lock& lock, const Array<T, Rank>& array, Mask<N> mask,
                           const Vec<T, N> (&values)[Count], IndexRuns runs, Indices... indices) {
  using All = Components<T, N, Count>;
  const bool fits = TILEC_LIKELY(is_packed<Count>(array));
  const All all = All::of([&](int part) { return values[part]; }).template turned<true>();
  const bool is_free = fits && TILEC_LIKELY(Lock::has_all());
  if (TILEC_LIKELY(runs.length == N) && is_free) {
    T* const first = run_at<Count>(array, runs.first, indices...);
    return All::of([&](int part) { return All::load(first)[part] + all[part]; }).store(first);
  }
  if (kHasMaskedAccess<T, N> && runs.length > 0 && is_free) {
    const auto add = [&](int part, T* elements, unsigned which) {
      store_where(elements, which, load_where(elements, which, all[part]) + all[part]);
    };
    return visit_two_runs<Count, N>(add, array, runs, indices...);
  }
  T packed[N * Count];
  all.store(packed);
  add_packed<Count>(lock, packed, copied(array), mask, indices...);
}

}  // namespace tilec::cpu

#endif
