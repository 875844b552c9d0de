// Arithmetic on the registers of 16-bit floats, two elements in each instruction.
#ifndef TILEC_CUDA_PAIRS_HPP
#define TILEC_CUDA_PAIRS_HPP

#include "basics.hpp"

namespace tilec::gpu {

/// The elements from `r` on, of a tile or of a number that stands for one.
template <class T, int Count>
TILEC_DEVICE uint32_t pair_at(const T (&tile)[Count], int r) {
  return Vector<T, kLeast<Count, 2>>::pack(tile + r);
}
template <class T>
TILEC_DEVICE uint32_t pair_at(const T& number, int /*r*/) {
  return number.bits * 0x10001U;
}

template <class T, int Count, class A, class B, class C>
TILEC_DEVICE void fma_pairs(T (&result)[Count], const A& a, const B& b, const C& c) {
  using Pair = Vector<T, kLeast<Count, 2>>;
  TILEC_FOR(i, (Count + 1) / 2) {
    const uint32_t bits = ptx::fma_pair<T>(pair_at(a, 2 * i), pair_at(b, 2 * i), pair_at(c, 2 * i));
    Pair::unpack(result + 2 * i, static_cast<typename Pair::Bits>(bits));
  }
}

// Before sm_90, bfloat16 has only the fused operation. With these constants it rounds as they do.

template <class T, int Count, class A, class B>
TILEC_DEVICE void add_pairs(T (&result)[Count], const A& a, const B& b) {
  fma_pairs(result, b, cast<T>(1.0F), a);
}
template <class T, int Count, class A, class B>
TILEC_DEVICE void sub_pairs(T (&result)[Count], const A& a, const B& b) {
  fma_pairs(result, b, cast<T>(-1.0F), a);
}
template <class T, int Count, class A, class B>
TILEC_DEVICE void mul_pairs(T (&result)[Count], const A& a, const B& b) {
  fma_pairs(result, a, b, cast<T>(-0.0F));
}

}  // namespace tilec::gpu

#endif
