// The instructions that multiply narrow numbers. Each takes 32-bit words, which hold a few elements
// that follow one another along the depth, and adds their dot product to a 32-bit sum.
#ifndef TILEC_CPU_DOT_INSTRUCTIONS_HPP
#define TILEC_CPU_DOT_INSTRUCTIONS_HPP

#include "isa.hpp"
#include "panels.hpp"
#include "vec_arithmetic.hpp"

// The assemblers that came with older compilers lack some of these instructions.
#if __GNUC__ >= 11 || __clang_major__ >= 12
#define TILEC_DOT_INSTRUCTIONS
#endif

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

template <int N>
using Words = Vec<uint32_t, N>;

/// Packed words lie in memory of another type.
template <class T>
TILEC_FLATTEN T unaliased(const T* place) {
  T word = 0;
  __builtin_memcpy(&word, place, sizeof word);
  return word;
}

/// The elements in a word.
template <class T>
constexpr int kGroup = sizeof(T) < 4 ? 4 / sizeof(T) : 1;

/// The accumulator of a product of bfloat16 or of bytes.
template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>, int32_t, float>;

/// A sum of integers wraps.
template <class T, int N>
TILEC_FLATTEN Vec<T, N> plus(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (kIsReal<T>)
    return a + b;
  else
    return add(a, b);
}

/// An instruction says what elements its two operands hold.
template <class L, class R = L>
struct Takes {
  using Left = L;
  using Right = R;
};

template <class A>
struct DotBytes;
struct DotBfloat16;

/// Where there is no better: factors as wide as their sums.
template <class T>
struct MultiplyAdd : Takes<T> {
  template <int N, class Operand>
  TILEC_FLATTEN static Vec<T, N> add(Vec<T, N> sums, Operand a, Operand b) {
    if constexpr (kIsReal<T>)
      return multiply_add(bitcast<T>(a), bitcast<T>(b), sums);
    else
      return tilec::add(sums, mul(bitcast<T>(a), bitcast<T>(b)));
  }
};

#if defined(__x86_64__)
/// Bytes are widened to 16 bits, since the instruction for pairs of bytes saturates.
struct DotPairs : Takes<int16_t> {
  template <int N>
  TILEC_FLATTEN static Ints<N> add(Ints<N> sums, Words<N> a, Words<N> b) {
    Raw<int32_t, N> pairs;
#ifdef __AVX__
    asm("vpmaddwd %2, %1, %0" : "=v"(pairs) : "v"(a.raw), "v"(b.raw));
#else
    pairs = bitcast<int32_t>(a).raw;
    asm("pmaddwd %1, %0" : "+x"(pairs) : "x"(b.raw));
#endif
    auto total = tilec::add(sums, Ints<N>{pairs}).raw;
    asm("" : "+v"(total));  // or g++ would regroup a chain of additions, and run out of registers
    return {total};
  }
};

/// VNNI, which multiplies unsigned bytes by signed ones.
template <class A>
struct DotBytes : Takes<A, std::conditional_t<std::is_signed_v<A>, uint8_t, int8_t>> {
  template <int N>
  TILEC_FLATTEN static Ints<N> add(Ints<N> sums, Words<N> a, Words<N> b) {
    auto total = sums.raw;
    const auto plain = (std::is_signed_v<A> ? b : a).raw;
    const auto with_sign = (std::is_signed_v<A> ? a : b).raw;
#if defined(__AVX512DQ__) && defined(__AVX512VL__)
    asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(plain), "v"(with_sign));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(plain), "x"(with_sign));
#endif
    return {total};
  }
};

struct DotBfloat16 : Takes<bfloat16> {
  template <int N>
  TILEC_FLATTEN static Vec<float, N> add(Vec<float, N> sums, Words<N> a, Words<N> b) {
    auto total = sums.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw), "v"(b.raw));
    return {total};
  }
};
#elif defined(__aarch64__)
/// An instruction by its encoding, since an assembler refuses what the file's flags do not name.
template <uint32_t Opcode, class Sum>
TILEC_FLATTEN Vec<Sum, 4> encoded(Vec<Sum, 4> sums, Words<4> a, Words<4> b) {
  auto total = sums.raw;
  asm(".irp "
      "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      ".set .Ltilec_v\\n, \\n\n.endr\n"
      ".inst %c3 | .Ltilec_%0 | (.Ltilec_%1 << 5) | (.Ltilec_%2 << 16)"
      : "+w"(total)
      : "w"(a.raw), "w"(b.raw), "i"(Opcode));
  return {total};
}

/// SDOT or UDOT.
template <class A>
struct DotBytes : Takes<A> {
  TILEC_FLATTEN static Ints<4> add(Ints<4> sums, Words<4> a, Words<4> b) {
    return encoded<(std::is_signed_v<A> ? 0x4E809400 : 0x6E809400)>(sums, a, b);
  }
};

/// BFDOT.
struct DotBfloat16 : Takes<bfloat16> {
  TILEC_FLATTEN static Vec<float, 4> add(Vec<float, 4> sums, Words<4> a, Words<4> b) {
    return encoded<0x6E40FC00>(sums, a, b);
  }
};
#endif

/// The one that takes a left factor of this type in its own width.
template <class A>
using DotInstruction = std::conditional_t<std::is_integral_v<A>, DotBytes<A>, DotBfloat16>;

/// Calls `use` with the best instruction on vectors for a left factor of this type.
template <class A, class Use>
TILEC_FLATTEN void with_dot_instruction(Use use) {
  constexpr bool kBytes = std::is_integral_v<A>;
#if defined(__x86_64__) && defined(TILEC_DOT_INSTRUCTIONS)
  if constexpr (kBytes && kVectorBytes >= 32) {
    if (can_use(kVectorBytes == 64 ? Isa::avx512_vnni : Isa::avx2_vnni)) return use(DotBytes<A>());
  } else if constexpr (!kBytes && kVectorBytes == 64) {
    if (can_use(Isa::avx512_bf16)) return use(DotBfloat16());
  }
#elif defined(__aarch64__) && defined(__linux__) && defined(TILEC_DOT_INSTRUCTIONS)
  if constexpr (kBytes) {
    if (can_use(Isa::neon_dot)) return use(DotBytes<A>());
  } else {
    if (can_use(Isa::neon_bf16)) return use(DotBfloat16());
  }
#endif
#ifdef __x86_64__
  use(std::conditional_t<kBytes, DotPairs, MultiplyAdd<float>>());
#else
  use(MultiplyAdd<SumOf<A>>());
#endif
}

/// An instruction may want bytes of the other sign. Flipping their top bit adds 128 or takes it
/// away, and `flip_correction` then makes the sums exact again.
template <class Packed, class T>
constexpr bool kFlips = sizeof(Packed) == 1 && !std::is_same_v<Packed, T>;

template <class Packed, class T, int N>
TILEC_FLATTEN Vec<Packed, N> repacked(Vec<T, N> x) {
  if constexpr (kFlips<Packed, T>)
    return bitcast<Packed>(bits_in(x) + Vec<uint8_t, N>::all(0x80));  // folds with a zero point
  else
    return cast<Packed>(x);
}

/// These elements, as an instruction takes them.
template <class Packed, class T, int N>
TILEC_FLATTEN auto operand(Vec<T, N> x) {
  if constexpr (kGroup<Packed> == 1) {
    return cast<Packed>(x);
  } else {
    constexpr int kWords = N / kGroup<Packed>;
    return Words<kWords>{reinterpret_cast<Raw<uint32_t, kWords>>(repacked<Packed>(x).raw)};
  }
}

/// What to add to each sum of a row, whose left factor is these words, a multiple of 4.
template <class Instruction, class B>
SumOf<B> flip_correction(const uint32_t* row, int64_t words) {
  if constexpr (kFlips<typename Instruction::Right, B>) {
    const auto sum = [&](auto sums, auto flipped_zeros) {
      for (int64_t at = 0; at < words; at += kLanes<decltype(sums)>)
        sums = Instruction::add(sums, flipped_zeros.load(row + at), flipped_zeros);
      return combine_lanes<kLanes<decltype(sums)> / 2>(sums, [](auto a, auto b) { return a + b; });
    };
    constexpr uint32_t kZeros = 0x80808080;
    return -(words % kCount<uint32_t> == 0 ? sum(Wide<int32_t>{}, Wide<uint32_t>::all(kZeros))
                                           : sum(Ints<4>{}, Words<4>::all(kZeros)));
  } else {
    return 0;
  }
}

// In what follows, a matrix has a row for each line of a factor, and its columns are the depth.

template <class T>
TILEC_FLATTEN Matrix<T> transposed(Matrix<T> matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride, matrix.ahead};
}

/// N words that follow one another in a line, which is contiguous.
template <class Packed, int N, class T>
TILEC_FLATTEN Words<N> words_along(Matrix<T> from, int64_t line, int64_t word) {
  const T* first = from.data + line * from.row_stride + word * kGroup<Packed>;
  const auto elements = repacked<Packed>(Vec<T, N * kGroup<Packed>>::load(first));
  return {reinterpret_cast<Raw<uint32_t, N>>(elements.raw)};
}

/// The same word of N lines that follow one another.
template <class Packed, int N, class T>
TILEC_FLATTEN Words<N> words_across(Matrix<T> from, int64_t line, int64_t word) {
  using Bits = std::conditional_t<sizeof(Packed) == 1, uint8_t,
                                  std::conditional_t<sizeof(Packed) == 2, uint16_t, uint32_t>>;
  const T* first = from.data + line + word * kGroup<Packed> * from.column_stride;
  Raw<uint32_t, N> words = {};
#pragma GCC unroll 4
  for (int i = 0; i < kGroup<Packed>; ++i) {
    const auto elements = repacked<Packed>(Vec<T, N>::load(first + i * from.column_stride));
    words |= converted<uint32_t>(bitcast<Bits>(elements)).raw << (8 * sizeof(Packed) * i);
  }
  return {words};
}

/// One word, of a matrix with any strides.
template <class Packed, class T>
uint32_t word_at(Matrix<T> from, int64_t line, int64_t word) {
  const T* first = from_corner(from, line, word * kGroup<Packed>).data;
  const auto elements = repacked<Packed>(Vec<T, kGroup<Packed>>::load(first, from.column_stride));
  return bitcast<uint32_t>(elements.raw);
}

}  // namespace
}  // namespace tilec::cpu

#endif
