// The order of the keys in a block's buffer.
#ifndef TILEC_CPU_SORT_HPP
#define TILEC_CPU_SORT_HPP

#include "../array.hpp"
#include "vec.hpp"

namespace tilec::cpu::routines {

/// For few keys: each goes after as many others as precede it.
template <int Count, class Key>
static void order_by_ranks(const Key* keys, int32_t* order) {
  for (int i = 0; i < Count; ++i) {
    int rank = 0;
    for (int j = 0; j < Count; ++j) rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
    order[rank] = i;
  }
}

/// A radix sort, from the lowest byte. A key has an even number, so the last pass fills `order`.
template <int Count, class Key>
static void order_by_digits(const Key* keys, int32_t* order, Key* spare) {
  const auto pass = [&](const auto* from, auto* to, unsigned shift) {
    int starts[257] = {};
    for (int i = 0; i < Count; ++i) ++starts[(keys[i] >> shift & 255U) + 1];
    for (int digit = 1; digit < 256; ++digit) starts[digit] += starts[digit - 1];
    for (int i = 0; i < Count; ++i) to[starts[keys[from[i]] >> shift & 255U]++] = from[i];
  };
  for (int i = 0; i < Count; ++i) order[i] = i;
  for (unsigned shift = 0; shift < 8 * sizeof(Key); shift += 16) {
    pass(order, spare, shift);
    pass(spare, order, shift + 8);
  }
}

template <int Count, int /*Padded*/, class Key>
static void sort_order(Array<Key, 1> keys, Array<int32_t, 1> order, Array<Key, 1> scratch) {
  constexpr int kMostRanked = 64;
  if constexpr (Count <= kMostRanked)
    order_by_ranks<Count>(keys.data, order.data);
  else
    order_by_digits<Count>(keys.data, order.data, scratch.data);
}

}  // namespace tilec::cpu::routines

#endif
