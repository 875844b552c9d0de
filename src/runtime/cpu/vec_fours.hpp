// Four neighbouring words for each lane. One load serves a lane, and shuffles then part the words.
#ifndef TILEC_CPU_VEC_FOURS_HPP
#define TILEC_CPU_VEC_FOURS_HPP

#include "vec_arithmetic.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

template <class T, int N>
struct Fours {
  Vec<T, N> of[4];
};

}  // namespace

/// Lanes `Offset` and `Offset + 1` of each four in `a` and in `b`, in turns of `Run`.
template <int Offset, int Run, class T, int N, int... Lanes>
TILEC_VECTOR Vec<T, N> interleave(Vec<T, N> a, Vec<T, N> b,
                                  std::integer_sequence<int, Lanes...> /*lanes*/) {
  return shuffle<(Lanes / 4 * 4 + Offset + (Run == 1 ? Lanes / 2 : Lanes) % 2 +
                  Lanes / Run % 2 * N)...>(a, b);
}

/// Transposes each square of four lanes in the four vectors.
template <class T, int N>
TILEC_VECTOR Fours<T, N> transposed(const Fours<T, N>& all) {
  constexpr auto kAll = std::make_integer_sequence<int, N>();
  const auto first = interleave<0, 1>(all.of[0], all.of[1], kAll);
  const auto second = interleave<0, 1>(all.of[2], all.of[3], kAll);
  const auto third = interleave<2, 1>(all.of[0], all.of[1], kAll);
  const auto fourth = interleave<2, 1>(all.of[2], all.of[3], kAll);
  return {{interleave<0, 2>(first, second, kAll), interleave<2, 2>(first, second, kAll),
           interleave<0, 2>(third, fourth, kAll), interleave<2, 2>(third, fourth, kAll)}};
}

/// What `four` gives for the lanes `first`, `first + 4` and so on, side by side.
template <int N, class Four>
TILEC_VECTOR auto joined_fours(Four four, int first) {
  if constexpr (N == 4) {
    return four(first);
  } else {
    Vec<decltype(four(0)[0]), N> all;
    asm("vmovups %1, %x0" : "=v"(all.raw) : "vm"(four(first).raw));
    if constexpr (N == 8) {
      asm("vinsertf128 $1, %1, %0, %0" : "+x"(all.raw) : "xm"(four(first + 4).raw));
    } else {
      asm("vinsertf32x4 $1, %1, %0, %0" : "+v"(all.raw) : "vm"(four(first + 4).raw));
      asm("vinsertf32x4 $2, %1, %0, %0" : "+v"(all.raw) : "vm"(four(first + 8).raw));
      asm("vinsertf32x4 $3, %1, %0, %0" : "+v"(all.raw) : "vm"(four(first + 12).raw));
    }
    return all;
  }
}

/// Vector i has element i of each lane's `four(lane)`.
template <int N, class Four>
TILEC_VECTOR auto parted_fours(Four four) {
  return transposed(
      Fours<decltype(four(0)[0]), N>{{joined_fours<N>(four, 0), joined_fours<N>(four, 1),
                                      joined_fours<N>(four, 2), joined_fours<N>(four, 3)}});
}

/// There are `count` triples, two or more. Nothing is read past the last.
template <class T, int N>
TILEC_VECTOR void gather_triples(const T* triples, int32_t count, Ints<N> index,
                                 Vec<T, N> (&parts)[3]) {
  static_assert(sizeof(T) == 4);
  int32_t rows[N];
  lesser(index, index.all(count - 2)).store(rows);
  asm("" : "+m"(rows));  // it is quicker to load each than to take it from the vector
  const auto all =
      parted_fours<N>([&](int lane) { return Vec<T, 4>::load(triples + int64_t{3} * rows[lane]); });
#pragma GCC unroll 3
  for (int part = 0; part < 3; ++part) {
    const auto last = Vec<T, N>::all(triples[int64_t{3} * (count - 1) + part]);
    parts[part].raw = index.raw == count - 1 ? last.raw : all.of[part].raw;
  }
}

}  // namespace tilec::cpu

#endif
