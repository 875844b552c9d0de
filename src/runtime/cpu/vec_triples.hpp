// Gathers of three neighbouring words for each lane. One load of four words serves a lane, which is
// several times faster than the processor's own gathers.
#ifndef TILEC_CPU_VEC_TRIPLES_HPP
#define TILEC_CPU_VEC_TRIPLES_HPP

#include "vec_arithmetic.hpp"

namespace tilec::cpu {

/// Lanes `Offset` and `Offset + 1` of each four in `a` and in `b`, in turns of `Run`.
template <int Offset, int Run, class T, int N, int... Lanes>
TILEC_VECTOR Vec<T, N> interleave(Vec<T, N> a, Vec<T, N> b,
                                  std::integer_sequence<int, Lanes...> /*lanes*/) {
  return shuffle<(Lanes / 4 * 4 + Offset + (Run == 1 ? Lanes / 2 : Lanes) % 2 +
                  Lanes / Run % 2 * N)...>(a, b);
}

/// Four words from each of the triples that `rows[0]`, `rows[4]` and so on name.
template <int N, class T>
TILEC_VECTOR Vec<T, N> load_fours(const T* triples, const int32_t* rows) {
  const auto four = [&](int i) -> const T(&)[4] {
    return *reinterpret_cast<const T(*)[4]>(triples + int64_t{3} * rows[4 * i]);
  };
  if constexpr (N == 4) {
    return Vec<T, N>::load(four(0));
  } else {
    Raw<T, N> all;
    asm("vmovups %1, %x0" : "=x"(all) : "m"(four(0)));
    if constexpr (N == 8) {
      asm("vinsertf128 $1, %1, %0, %0" : "+x"(all) : "m"(four(1)));
    } else {
      asm("vinsertf32x4 $1, %1, %0, %0" : "+v"(all) : "m"(four(1)));
      asm("vinsertf32x4 $2, %1, %0, %0" : "+v"(all) : "m"(four(2)));
      asm("vinsertf32x4 $3, %1, %0, %0" : "+v"(all) : "m"(four(3)));
    }
    return {all};
  }
}

/// There are `count` triples, two or more. Nothing is read past the last.
template <class T, int N>
TILEC_VECTOR void gather_triples(const T* triples, int32_t count, Ints<N> index,
                                 Vec<T, N> (&parts)[3]) {
  static_assert(sizeof(T) == 4);
  int32_t rows[N];
  lesser(index, index.all(count - 2)).store(rows);
  asm("" : "+m"(rows));  // it is quicker to load each than to take it from the vector
  constexpr auto kAll = std::make_integer_sequence<int, N>();
  const auto a = load_fours<N>(triples, rows);
  const auto b = load_fours<N>(triples, rows + 1);
  const auto c = load_fours<N>(triples, rows + 2);
  const auto d = load_fours<N>(triples, rows + 3);
  const auto first = interleave<0, 1>(a, b, kAll);
  const auto second = interleave<0, 1>(c, d, kAll);
  parts[0] = interleave<0, 2>(first, second, kAll);
  parts[1] = interleave<2, 2>(first, second, kAll);
  parts[2] = interleave<0, 2>(interleave<2, 1>(a, b, kAll), interleave<2, 1>(c, d, kAll), kAll);
#pragma GCC unroll 3
  for (int part = 0; part < 3; ++part) {
    const auto last = Vec<T, N>::all(triples[int64_t{3} * (count - 1) + part]);
    parts[part].raw = index.raw == count - 1 ? last.raw : parts[part].raw;
  }
}

}  // namespace tilec::cpu

#endif
