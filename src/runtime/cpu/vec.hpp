// SIMD vectors of any element type, and the loops that go over them.
#ifndef TILEC_CPU_VEC_HPP
#define TILEC_CPU_VEC_HPP

#include <utility>

#include "../scalar.hpp"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "kernels need IEEE arithmetic: add -fno-fast-math to the flags of this file"
#endif

#ifdef __OPTIMIZE__
#define TILEC_FLATTEN inline __attribute__((always_inline))
#else
#define TILEC_FLATTEN inline
#endif
#define TILEC_VECTOR static TILEC_FLATTEN
/// A rare case, kept out of the loop that meets it.
#define TILEC_ASIDE static __attribute__((noinline))
#define TILEC_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)

namespace tilec {

#if defined(__AVX512DQ__) && defined(__AVX512VL__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

/// Asks for a branch, in place of computing both sides.
TILEC_VECTOR bool rarely(bool condition) {
  return __builtin_expect_with_probability(static_cast<long>(condition), 1, 0.0) != 0;
}

/// The most elements that fill no more than a register and divide `Extent`.
template <class Widest, int64_t Extent>
constexpr int kWidth = Extent % (kVectorBytes / sizeof(Widest)) == 0 ? kVectorBytes / sizeof(Widest)
                                                                     : Extent & -Extent;

/// What a register holds for a T: the bits of a narrow float, and all ones or none for a bool.
template <class T, class = void>
struct Held {
  using Type = std::conditional_t<std::is_same_v<T, bool>, int32_t, T>;
};
template <class T>
struct Held<T, std::void_t<decltype(T::bits)>> {
  using Type = decltype(T::bits);
};

template <class T, int N>
struct RawVector {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));  // NOLINT(modernize-use-using)
};
template <class T, int N>
using Raw = typename RawVector<typename Held<T>::Type, N>::Type;

// Without a name, so that no member compiled for one instruction set is linked into another.
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header)

template <class T, int N>
struct Vec;

/// These lanes of `a` and `b`, whose lanes are counted in one row. Given them one by one, g++ would
/// move them one by one.
template <int... Lanes, class T, int N>
TILEC_FLATTEN Vec<T, N> shuffle(Vec<T, N> a, Vec<T, N> b) {
#ifdef __clang__
  return {__builtin_shufflevector(a.raw, b.raw, Lanes...)};
#else
  return {__builtin_shuffle(a.raw, b.raw, decltype(a.raw == b.raw){Lanes...})};
#endif
}

template <class T, int N>
struct Vec {
  Raw<T, N> raw;

  TILEC_FLATTEN T operator[](int lane) const { return T{static_cast<Element>(raw[lane])}; }
  TILEC_FLATTEN void set(int lane, T value) { raw[lane] = held(value); }

  TILEC_FLATTEN static Vec all(T value) { return {held(value) - Raw<T, N>{}}; }

  /// Element i is `element(i)`.
  template <class Function, int... Lanes>
  TILEC_FLATTEN static Vec of(Function element, std::integer_sequence<int, Lanes...> /*lanes*/) {
    return {Raw<T, N>{held(element(Lanes))...}};
  }
  template <class Function>
  TILEC_FLATTEN static Vec of(Function element) {
    return of(element, std::make_integer_sequence<int, N>());
  }

  TILEC_FLATTEN static Vec iota() {
    return of([](int lane) { return static_cast<T>(lane); });
  }

  TILEC_FLATTEN static Vec load(const T* from) {
    if constexpr (std::is_same_v<T, bool>) {
      const auto bytes = Vec<uint8_t, N>::load(reinterpret_cast<const uint8_t*>(from));
      return {__builtin_convertvector(bytes.raw, Raw<T, N>) != 0};
    } else {
      Raw<T, N> loaded;
      __builtin_memcpy(&loaded, from, sizeof loaded);
      return {loaded};
    }
  }

  TILEC_FLATTEN static Vec load(const T* from, int64_t stride) {
    if constexpr (N > 2 && !std::is_same_v<T, bool>) {
      if (__builtin_constant_p(stride) && stride == 2)
        return every_other(load(from), load(from + N - 1), std::make_integer_sequence<int, N>());
    }
    return of([=](int lane) { return from[lane * stride]; });
  }

  TILEC_FLATTEN void store(T* to) const {
    if constexpr (std::is_same_v<T, bool>) {
      const auto bytes = __builtin_convertvector(-raw, Raw<uint8_t, N>);
      __builtin_memcpy(to, &bytes, sizeof bytes);
    } else {
      const Raw<T, N> stored = raw;
      __builtin_memcpy(static_cast<void*>(to), &stored, sizeof stored);
    }
  }

 private:
  /// The last lane of `a` is the first of `b`, so that nothing past the last element is read.
  template <int... Lanes>
  TILEC_FLATTEN static Vec every_other(Vec a, Vec b,
                                       std::integer_sequence<int, Lanes...> /*lanes*/) {
    return shuffle<(2 * Lanes + (2 * Lanes >= N))...>(a, b);
  }

  using Element = std::conditional_t<std::is_class_v<T>, typename Held<T>::Type, T>;

  TILEC_FLATTEN static typename Held<T>::Type held(T value) {
    if constexpr (std::is_class_v<T>)
      return value.bits;
    else if constexpr (std::is_same_v<T, bool>)
      return -static_cast<int32_t>(value);
    else
      return value;
  }
};

template <int N>
using Mask = Vec<bool, N>;

#define TILEC_OPERATOR(symbol)                                        \
  template <class T, int N>                                           \
  TILEC_FLATTEN Vec<T, N> operator symbol(Vec<T, N> a, Vec<T, N> b) { \
    return {a.raw symbol b.raw};                                      \
  }
#define TILEC_COMPARISON(symbol)                                        \
  template <class T, int N>                                             \
  TILEC_FLATTEN Mask<N> operator symbol(Vec<T, N> a, Vec<T, N> b) {     \
    return {__builtin_convertvector(a.raw symbol b.raw, Raw<bool, N>)}; \
  }
TILEC_OPERATOR(+)
TILEC_OPERATOR(-)
TILEC_OPERATOR(*)
TILEC_OPERATOR(/)
TILEC_OPERATOR(&)
TILEC_OPERATOR(|)
TILEC_OPERATOR(^)
TILEC_COMPARISON(==)
TILEC_COMPARISON(!=)
TILEC_COMPARISON(<)
TILEC_COMPARISON(<=)
#undef TILEC_OPERATOR
#undef TILEC_COMPARISON

template <class T, int N>
TILEC_FLATTEN Vec<T, N> operator-(Vec<T, N> a) {
  return {-a.raw};
}
template <class T, int N>
TILEC_FLATTEN Vec<T, N> operator~(Vec<T, N> a) {
  return {~a.raw};
}
template <int N>
TILEC_FLATTEN Mask<N> operator!(Mask<N> a) {
  return ~a;
}
template <int N>
TILEC_FLATTEN Mask<N> operator&&(Mask<N> a, Mask<N> b) {
  return a & b;
}
template <int N>
TILEC_FLATTEN Mask<N> operator||(Mask<N> a, Mask<N> b) {
  return a | b;
}

constexpr unsigned kLineBytes = 64;

/// A `Locality` of 3 is the nearest cache, and 2 the next.
template <int Locality = 2, bool Writes = false>
TILEC_FLATTEN void prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), Writes, Locality);
}

#ifdef __x86_64__
template <class T, int N, size_t... Quarters>
TILEC_FLATTEN void stream(T* to, Vec<T, N> values, std::index_sequence<Quarters...> /*quarters*/) {
  using Four = Raw<float, 4>;
  const auto all = reinterpret_cast<Raw<float, sizeof values / 4>>(values.raw);
#ifdef __AVX512DQ__
  if constexpr (sizeof all == kLineBytes) {
    auto* line = reinterpret_cast<Raw<float, 16>*>(to);
    if (reinterpret_cast<uintptr_t>(to) % kLineBytes == 0) {
      asm("vmovntps %1, %0" : "=m"(*line) : "v"(all) : "memory");
      return;
    }
  }
#endif
  const auto write = [](Four* place, Four four) {
#ifdef __clang__
    __builtin_nontemporal_store(four, place);
#else
    __builtin_ia32_movntps(reinterpret_cast<float*>(place), four);
#endif
  };
  (write(reinterpret_cast<Four*>(to) + Quarters,
         Four{all[4 * Quarters], all[4 * Quarters + 1], all[4 * Quarters + 2],
              all[4 * Quarters + 3]}),
   ...);
}
#endif

/// Indices that are known to count up from lane to lane.
template <int N>
struct Ramp {
  int64_t first;

  TILEC_FLATTEN int64_t operator[](int lane) const { return first + lane; }
};

template <int N>
TILEC_FLATTEN Ramp<N> ramp(Vec<int32_t, N> indices) {
  return {indices[0]};
}

/// The counter of a loop that takes N elements a trip.
template <int N>
struct Group {
  int first = 0;

  TILEC_FLATTEN bool operator<(int extent) const { return first < extent; }
  TILEC_FLATTEN void operator++() { first += N; }

  template <class T>
  TILEC_FLATTEN static Vec<T, N> all(T value) {
    return Vec<T, N>::all(value);
  }
  /// Each element's own count, plus `offset`.
  TILEC_FLATTEN Vec<int32_t, N> index(int offset = 0) const {
    return Vec<int32_t, N>::iota() + all(first + offset);
  }
  TILEC_FLATTEN static Ramp<N> ramp(int64_t from) { return {from}; }
  TILEC_FLATTEN Mask<N> below(int extent) const { return index() < all(extent); }

  template <class T>
  TILEC_FLATTEN Vec<T, N> load(const T* row) const {
    return Vec<T, N>::load(row + first);
  }
  template <class T>
  TILEC_FLATTEN Vec<T, N> load(const T* row, int64_t stride) const {
    return Vec<T, N>::load(row + first * stride, stride);
  }
  template <class T>
  TILEC_FLATTEN void store(T* row, Vec<T, N> values) const {
    values.store(row + first);
  }

  /// Asks for what lies `ahead` of the row, which need not exist: as much as the loop reads, or a
  /// part of that if several `passes` share the work. It then asks for a line more than once, which
  /// is 3% faster than asking once.
  template <int Locality = 2, class T>
  TILEC_FLATTEN void ask_ahead(const T* row, int64_t ahead, unsigned passes = 1) const {
    const unsigned done = first * sizeof(T);
    if (done % kLineBytes == 0)
      prefetch<Locality>(reinterpret_cast<uintptr_t>(row) + ahead * sizeof(T) + done / passes);
  }
  template <class T>
  TILEC_FLATTEN Vec<T, N> load_ahead(const T* row, int64_t ahead, unsigned passes = 1) const {
    ask_ahead(row, ahead, passes);
    return load(row);
  }

  /// For a long row. Each line must be read before it is written, so the loop asks for what lies
  /// `ahead`. If that is 0, the row is aligned to 16 bytes, and is written past the caches instead.
  template <class T>
  TILEC_FLATTEN void store(T* row, Vec<T, N> values, int64_t ahead) const {
#ifdef __x86_64__
    if constexpr (sizeof values >= 16 && !std::is_same_v<T, bool>) {
      if (ahead == 0)
        return stream(row + first, values, std::make_index_sequence<sizeof values / 16>());
    }
#endif
    prefetch<3, true>(reinterpret_cast<uintptr_t>(row + first) + ahead * sizeof(T));
    store(row, values);
  }
};

}  // namespace

/// For a loop over `Extent` elements, in which none is larger than a `Widest`.
template <class Widest, int64_t Extent>
using Groups = Group<kWidth<Widest, Extent>>;

/// Bit i is set if lane i is.
template <int N>
TILEC_VECTOR unsigned bits_of(Mask<N> mask) {
#ifdef __x86_64__
  if constexpr (N == 4) return __builtin_ia32_movmskps(reinterpret_cast<Raw<float, N>>(mask.raw));
#endif
#ifdef __AVX2__
  if constexpr (N == 8)
    return __builtin_ia32_movmskps256(reinterpret_cast<Raw<float, N>>(mask.raw));
#endif
#ifdef __AVX512DQ__
  if constexpr (N == 16) return __builtin_ia32_cvtd2mask512(mask.raw);
#endif
  unsigned bits = 0;
  for (int lane = 0; lane < N; ++lane) bits |= static_cast<unsigned>(mask.raw[lane]) & 1U << lane;
  return bits;
}

// With `bits_of` of a comparison, g++ would move AVX-512's mask through a vector.

template <int N>
TILEC_VECTOR unsigned equal_bits(Vec<int32_t, N> a, Vec<int32_t, N> b) {
#ifdef __AVX512DQ__
  if constexpr (N == 16) return __builtin_ia32_cmpd512_mask(a.raw, b.raw, /*==*/0, 0xFFFF);
#endif
  return bits_of(a == b);
}

template <int N>
TILEC_VECTOR unsigned at_most_bits(Vec<int32_t, N> a, Vec<int32_t, N> b) {
#ifdef __AVX512DQ__
  if constexpr (N == 16) return __builtin_ia32_cmpd512_mask(a.raw, b.raw, /*<=*/2, 0xFFFF);
#endif
  return bits_of(a <= b);
}

template <int N>
TILEC_VECTOR bool any_of(Mask<N> mask) {
  return bits_of(mask) != 0;
}
template <int N>
TILEC_VECTOR bool all_of(Mask<N> mask) {
  return bits_of(mask) == (1U << N) - 1;
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> select(Mask<N> mask, Vec<T, N> if_true, Vec<T, N> if_false) {
  using Signed = decltype(if_true.raw < if_false.raw);
  return {__builtin_convertvector(mask.raw, Signed) < 0 ? if_true.raw : if_false.raw};
}

/// The lanes of a vector; none for a scalar, which stands for the same value in every lane.
template <class T>
constexpr int kLanes = 0;
template <class T, int N>
constexpr int kLanes<Vec<T, N>> = N;
template <int N>
constexpr int kLanes<Ramp<N>> = N;

template <class T>
TILEC_VECTOR auto lane_of(T value, int lane) {
  if constexpr (kLanes<T> == 0)
    return value;
  else
    return value[lane];
}

/// Applies a function of scalars to each lane in turn.
template <class Function, class... Operands>
TILEC_ASIDE auto by_lane(Function function, Operands... operands) {
  constexpr int kCount = (kLanes<Operands> | ...);
  Vec<decltype(function(lane_of(operands, 0)...)), kCount> result{};
  for (int lane = 0; lane < kCount; ++lane) result.set(lane, function(lane_of(operands, lane)...));
  return result;
}

template <int Distance, class T, int N, int... Lanes>
TILEC_VECTOR Vec<T, N> swap_lanes(Vec<T, N> values,
                                  std::integer_sequence<int, Lanes...> /*lanes*/) {
  return shuffle<(Lanes ^ Distance)...>(values, values);
}

template <int Distance, class T, int N, class Combine>
TILEC_VECTOR T combine_lanes(Vec<T, N> values, Combine combine) {
  if constexpr (Distance == 0) {
    return values[0];
  } else {
    const auto opposite = swap_lanes<Distance>(values, std::make_integer_sequence<int, N>());
    return combine_lanes<Distance / 2>(combine(values, opposite), combine);
  }
}

/// Combines `element(group)` over a row, in several chains so that none waits for its last step.
template <class Widest, int Extent, class T, class Combine, class Element>
TILEC_VECTOR T reduce_row(T identity, Combine combine, Element element) {
  constexpr int kCount = kWidth<Widest, Extent>;
  constexpr bool kHasFour = Extent % (4 * kCount) == 0 && Extent > 4 * kCount;
  // Not an array: g++ would keep that in memory.
  auto a = Vec<T, kCount>::all(identity);
  [[maybe_unused]] auto b = a;
  [[maybe_unused]] auto c = a;
  [[maybe_unused]] auto d = a;
  for (int first = 0; first < Extent; first += kHasFour ? 4 * kCount : kCount) {
    a = combine(a, element(Group<kCount>{first}));
    if constexpr (kHasFour) {
      b = combine(b, element(Group<kCount>{first + kCount}));
      c = combine(c, element(Group<kCount>{first + 2 * kCount}));
      d = combine(d, element(Group<kCount>{first + 3 * kCount}));
    }
  }
  if constexpr (kHasFour) a = combine(combine(a, b), combine(c, d));
  return combine_lanes<kCount / 2>(a, combine);
}

}  // namespace tilec

#endif
