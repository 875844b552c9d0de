// Loops over registers, the bits of a layout, and conversions of single numbers.
#ifndef TILEC_CUDA_BASICS_HPP
#define TILEC_CUDA_BASICS_HPP

#include "../scalar.hpp"
#include "ptx.hpp"

#define TILEC_PRAGMA(text) _Pragma(#text)
/// A loop over an array of registers. A longer array lives in local memory, so its loop stays.
#define TILEC_FOR(i, count)                                         \
  TILEC_PRAGMA(unroll((count) > 0 && (count) <= 256 ? (count) : 1)) \
  for (int i = 0; (i) < (count); ++(i))

namespace tilec::gpu {

/// The remainder tells nvcc that no division of this number needs to mind a sign.
TILEC_DEVICE int thread_index() { return static_cast<int>(threadIdx.x % 1024); }
TILEC_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % 32); }
/// The shuffle tells ptxas that a warp agrees on the value, which then needs no register a lane.
TILEC_DEVICE int warp_index() { return static_cast<int>(__shfl_sync(~0U, threadIdx.x / 32, 0)); }

template <int A, int B>
constexpr int kLeast = A < B ? A : B;
template <unsigned Mask>
constexpr int kBitCount = kBitCount<Mask / 2> + static_cast<int>(Mask % 2);
template <>
inline constexpr int kBitCount<0> = 0;

/// The bits of `x` under a mask, moved together: 0b1010 keeps 0b10 of 0b1100.
template <unsigned Mask>
TILEC_DEVICE constexpr int select_bits(int x) {
  if constexpr (Mask == 0) {
    return 0;
  } else {
    constexpr unsigned kLowest = Mask & (0 - Mask);
    constexpr unsigned kRun = Mask & ~(Mask + kLowest);
    return (x & static_cast<int>(kRun)) >> kBitCount<kLowest - 1> | select_bits<Mask & ~kRun>(x)
                                                                        << kBitCount<kRun>;
  }
}

/// Neighbouring elements that move in one access.
template <class T, int Count>
struct Vector {
  static constexpr int kBytes = Count * sizeof(T);
  using Bits = std::conditional_t<
      kBytes == 16, uint4,
      std::conditional_t<kBytes == 8, uint2,
                         std::conditional_t<kBytes == 4, uint32_t,
                                            std::conditional_t<kBytes == 2, uint16_t, uint8_t>>>>;

  static TILEC_DEVICE Bits pack(const T* registers) {
    Bits bits;
    memcpy(&bits, registers, kBytes);
    return bits;
  }
  static TILEC_DEVICE void unpack(T* registers, Bits bits) { memcpy(registers, &bits, kBytes); }
  static TILEC_DEVICE Bits read(const void* memory) { return *static_cast<const Bits*>(memory); }
};

template <int Count, class T>
TILEC_DEVICE void read(T* registers, const void* memory) {
  Vector<T, Count>::unpack(registers, Vector<T, Count>::read(memory));
}

template <int Count, class T>
TILEC_DEVICE void write(void* memory, const T* registers) {
  const auto bits = Vector<T, Count>::pack(registers);
  if constexpr (sizeof bits > 4) {
    ptx::store(memory, bits);
  } else {
    *static_cast<typename Vector<T, Count>::Bits*>(memory) = bits;
  }
}

template <class T>
constexpr bool kIsNativeFloat8 = (std::is_same_v<T, float8_e4m3fn> ||
                                  std::is_same_v<T, float8_e5m2>)&&TILEC_ARCH
                                 >= 890;

/// tilec::cast, by the hardware's instruction where there is one.
template <class To, class From>
TILEC_DEVICE To convert(From x) {
  constexpr bool kNative = std::is_same_v<To, half> || kIsNativeFloat8<To> ||
                           (std::is_same_v<To, bfloat16> && TILEC_ARCH >= 800) ||
                           (std::is_same_v<To, tfloat32> && TILEC_ARCH >= 900);
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (std::is_same_v<From, half> || std::is_same_v<From, bfloat16>) {
    return convert<To>(ptx::widen(x));
  } else if constexpr (std::is_same_v<From, float8_e5m2>) {
    return convert<To>(half{static_cast<uint16_t>(x.bits << 8)});
  } else if constexpr (kIsNativeFloat8<From>) {
    return convert<To>(ptx::to_half(x));
  } else if constexpr (std::is_integral_v<From> && sizeof x <= 2 &&
                       (kNative || std::is_same_v<To, float>)) {
    // Added to the bits of 1.5 * 2^23, at the rate of an addition.
    return convert<To>(bitcast<float>(0x4B400000 + x) - 12582912.0F);
  } else if constexpr (std::is_integral_v<From> && sizeof x == 4 && kNative) {
    const bool is_exact = static_cast<uint64_t>(int64_t{x} + (1 << 24)) <= 1 << 25;
    return is_exact ? convert<To>(static_cast<float>(x)) : tilec::cast<To>(x);
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(to_float(x));
  } else if constexpr (std::is_same_v<From, float> && kNative) {
    To to;
    ptx::narrow(x, to);
    return to;
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, tfloat32>) {
    const auto bits = bitcast<uint32_t>(x);
    return {(x != x ? 0x7FFFFFFFU : bits + 0xFFFU + (bits >> 13 & 1U)) & ~0x1FFFU};
  } else {
    return tilec::cast<To>(x);
  }
}

/// tilec::floor_div with no branch. It shares its division with `mod`, and a loop that keeps its
/// divisor finds the reciprocal once.
TILEC_DEVICE int32_t floor_div(int32_t a, int32_t b) {
  const auto size = [](int32_t x) { return x < 0 ? 0 - static_cast<uint32_t>(x) : x; };
  const uint32_t below = (a ^ b) < 0 && a != 0 ? ~0U : 0;
  const uint32_t quotient = (size(a) + below) / (b == 0 ? 1 : size(b));
  return b == 0 ? 0 : static_cast<int32_t>(quotient ^ below);
}

TILEC_DEVICE int32_t mod(int32_t a, int32_t b) {
  return b == 0 ? 0 : tilec::sub(a, tilec::mul(gpu::floor_div(a, b), b));
}

using ptx::add_flushed;
using ptx::divide_approximate;
using ptx::divide_flushed;
using ptx::exp2_flushed;
using ptx::mul_flushed;
using ptx::one_over_sqrt;
using ptx::shared_memory;
using ptx::start_loads;
using ptx::sub_flushed;
using ptx::tanh_approximate;

}  // namespace tilec::gpu

#endif
