// Vectors of neighbouring elements, of which those in lanes that are off need not exist.
#ifndef TILEC_CPU_VEC_PARTIAL_HPP
#define TILEC_CPU_VEC_PARTIAL_HPP

#include "vec.hpp"

namespace tilec {

template <class T, int N>
constexpr bool kHasMaskedAccess = kVectorBytes >= 32 && sizeof(T) >= 4 && sizeof(T) * N >= 32 &&
                                  sizeof(T) * N <= kVectorBytes;

/// The mask again, with a lane for each four bytes of a Vec<T, N>.
template <class T, int N, int Words = sizeof(T) * N / 4>
TILEC_VECTOR Mask<Words> by_words(Mask<N> mask) {
  using Wide = decltype(Raw<T, N>{} == Raw<T, N>{});
  return {reinterpret_cast<Raw<bool, Words>>(__builtin_convertvector(mask.raw, Wide))};
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> load_where([[maybe_unused]] const T* from, Mask<N> mask, Vec<T, N> padding) {
  [[maybe_unused]] const auto words = by_words<T>(mask);
  Vec<T, N> loaded{};
#ifdef __AVX512DQ__
  if constexpr (sizeof loaded == 64) {
    loaded.raw = reinterpret_cast<Raw<T, N>>(__builtin_ia32_loadups512_mask(
        reinterpret_cast<const float*>(from), Raw<float, sizeof loaded / 4>{}, bits_of(words)));
  }
#endif
#ifdef __AVX2__
  if constexpr (sizeof loaded == 32) {
    loaded.raw = reinterpret_cast<Raw<T, N>>(
        __builtin_ia32_maskloadps256(reinterpret_cast<const Raw<float, 8>*>(from), words.raw));
  }
#endif
  return select(mask, loaded, padding);
}

template <class T, int N>
TILEC_VECTOR void store_where([[maybe_unused]] T* to, Mask<N> mask, Vec<T, N> values) {
  [[maybe_unused]] const auto words = by_words<T>(mask);
  [[maybe_unused]] const auto floats = reinterpret_cast<Raw<float, sizeof values / 4>>(values.raw);
#if defined(__AVX512DQ__) && defined(__AVX512VL__)
  if constexpr (sizeof values == 64)
    __builtin_ia32_storeups512_mask(reinterpret_cast<float*>(to), floats, bits_of(words));
  if constexpr (sizeof values == 32)  // AMD's processors take far longer over AVX's form
    asm("vmovups %1, %0%{%2%}"
        : "+m"(*reinterpret_cast<T(*)[N]>(to))
        : "v"(floats), "Yk"(static_cast<uint8_t>(bits_of(words))));
#elif defined(__AVX2__)
  if constexpr (sizeof values == 32)
    __builtin_ia32_maskstoreps256(reinterpret_cast<Raw<float, 8>*>(to), words.raw, floats);
#endif
}

// The same for the lanes that some bits name. g++ would not see that AVX-512 can use those as they
// are.

template <int N>
TILEC_VECTOR Mask<N> lanes_of(unsigned bits) {
  using Words = Vec<unsigned, N>;
  return (Words::all(bits) & Words::of([](int lane) { return 1U << lane; })) != Words{};
}

template <class T, int N>
TILEC_VECTOR Vec<T, N> load_where(const T* from, unsigned bits, Vec<T, N> padding) {
#ifdef __AVX512DQ__
  if constexpr (std::is_same_v<T, float> && N == 16)
    return {__builtin_ia32_loadups512_mask(from, padding.raw, bits)};
#endif
  return load_where(from, lanes_of<N>(bits), padding);
}

template <class T, int N>
TILEC_VECTOR void store_where(T* to, unsigned bits, Vec<T, N> values) {
#ifdef __AVX512DQ__
  if constexpr (std::is_same_v<T, float> && N == 16)
    return __builtin_ia32_storeups512_mask(to, values.raw, bits);
#endif
  store_where(to, lanes_of<N>(bits), values);
}

namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// A Group for a row that may end inside its last vector. The lanes past the end read zeros.
template <int N, int Extent>
struct RaggedGroup : Group<N> {
  using Group<N>::first;
  static constexpr int kRest = Extent % N;

  TILEC_FLATTEN Mask<N> within() const { return this->below(Extent); }

  template <class T>
  TILEC_FLATTEN Vec<T, N> load(const T* row, int64_t stride = 1) const {
    const T* const from = row + first * stride;
    if (is_whole()) return stride == 1 ? Vec<T, N>::load(from) : Vec<T, N>::load(from, stride);
    if constexpr (kHasMaskedAccess<T, N>) {
      if (stride == 1) return load_where(from, Group<N>{}.below(kRest), Vec<T, N>{});
    }
    return Vec<T, N>::of([=](int lane) { return lane < kRest ? from[lane * stride] : T{}; });
  }

  template <class T>
  TILEC_FLATTEN Vec<T, N> load_ahead(const T* row, int64_t ahead, unsigned passes = 1) const {
    this->ask_ahead(row, ahead, passes);
    return load(row);
  }

  /// Takes what Group::store does.
  template <class T, class... Ahead>
  TILEC_FLATTEN void store(T* row, Vec<T, N> values, Ahead... ahead) const {
    if (is_whole()) return Group<N>::store(row, values, ahead...);
    if constexpr (kHasMaskedAccess<T, N> && kVectorBytes == 64) {
      store_where(row + first, Group<N>{}.below(kRest), values);
    } else {
      T all[N];
      values.store(all);
      __builtin_memcpy(static_cast<void*>(row + first), all, kRest * sizeof(T));
    }
  }

  /// For a row that is padded to a multiple of 64 bytes. A load that follows a masked store would
  /// wait until that has reached the cache.
  template <class T>
  TILEC_FLATTEN void store_padded(T* row, Vec<T, N> values) const {
    Group<N>::store(row, values);
  }

 private:
  TILEC_FLATTEN bool is_whole() const { return kRest == 0 || first + N <= Extent; }
};

}  // namespace

/// The fewest lanes that hold a row, up to a register's.
template <class Widest, int Extent, int N = kVectorBytes / sizeof(Widest)>
constexpr int ragged_width() {
  int width = N;
  while (width / 2 >= Extent) width /= 2;
  return width;
}

/// As Groups, for any extent.
template <class Widest, int Extent>
using RaggedGroups = RaggedGroup<ragged_width<Widest, Extent>(), Extent>;

template <class Widest, int Extent, class T, class Combine, class Element>
TILEC_VECTOR T reduce_ragged_row(T identity, Combine combine, Element element) {
  RaggedGroups<Widest, Extent> group;
  auto total = group.all(identity);
  for (; group < Extent; ++group)
    total = select(group.within(), combine(total, element(group)), total);
  return combine_lanes<kLanes<decltype(total)> / 2>(total, combine);
}

}  // namespace tilec

#endif
