// The order of the keys in a block's buffer, by a bitonic network.
#ifndef TILEC_CUDA_SORT_HPP
#define TILEC_CUDA_SORT_HPP

#include "../array.hpp"
#include "block.hpp"

namespace tilec::gpu::routines {

/// A key with its first place, which breaks ties. No two are equal.
template <class Key>
struct Placed {
  Key place;
  Key key;

  TILEC_DEVICE bool operator<(Placed other) const {
    if constexpr (sizeof(Key) == 4)
      return (uint64_t{key} << 32 | place) < (uint64_t{other.key} << 32 | other.place);
    else
      return key < other.key || (key == other.key && place < other.place);
  }
};

/// Each of the first `Holders` threads holds `Each` neighbours. A merge first compares each item
/// with its mirror image, so that every comparison puts the lesser one first.
template <class Block, class Item, int Holders, int Each>
struct Network {
  Item items[Each];

  /// Orders each item with the one whose register differs in the bits of `Mask`, then likewise for
  /// each bit below `Top`, the highest of those.
  template <int Top, int Mask = Top>
  TILEC_DEVICE void merge_own() {
    if constexpr (Top > 0) {
      TILEC_FOR(r, Each) {
        if ((r & Top) != 0) continue;
        const Item low = items[r];
        const Item high = items[r ^ Mask];
        const bool swaps = high < low;
        items[r] = swaps ? high : low;
        items[r ^ Mask] = swaps ? low : high;
      }
      merge_own<Top / 2>();
    }
  }

  template <int Size = Each>
  TILEC_DEVICE void sort_own() {
    if constexpr (Size > 1) {
      sort_own<Size / 2>();
      merge_own<Size / 2, Size - 1>();
    }
  }

  /// One step between the threads that are `distance` apart, or with `Mirrors` at most twice that.
  template <bool Mirrors>
  TILEC_DEVICE void merge_across(int distance, Item* scratch) {
    const int thread = thread_index();
    const int mask = Mirrors ? 2 * distance - 1 : distance;
    const bool is_low = (thread & distance) == 0;
    const auto keep = [&](Item& own, Item other) { own = (other < own) == is_low ? other : own; };
    Item others[Each];
    if (Holders <= 32 || distance < 32) {
      TILEC_FOR(r, Each) others[r] = from_partner(items[Mirrors ? Each - 1 - r : r], mask);
      TILEC_FOR(r, Each) keep(items[r], others[r]);
      return;
    }
    if (thread < Holders) {
      TILEC_FOR(r, Each) write<1>(scratch + r * Holders + thread, items + r);
    }
    Block::sync();
    if (thread < Holders) {
      TILEC_FOR(r, Each) read<1>(others + r, scratch + r * Holders + (thread ^ mask));
      TILEC_FOR(r, Each) keep(items[r], others[Mirrors ? Each - 1 - r : r]);
    }
    Block::sync();
  }

  TILEC_DEVICE void sort(Item* scratch) {
    sort_own();
    TILEC_PRAGMA(unroll(Each <= 8 ? 10 : 1))
    for (int half = 1; half < Holders; half *= 2) {
      merge_across<true>(half, scratch);
      for (int distance = half / 2; distance > 0; distance /= 2)
        merge_across<false>(distance, scratch);
      merge_own<Each / 2>();
    }
  }
};

/// `Padded` is the power of two from `Count` on. `scratch` has room for twice as many keys.
template <int Count, int Padded, int Threads, bool Producer, class Key>
TILEC_DEVICE void sort_order(Block<Threads, Producer> block, Array<Key, 1> keys,
                             Array<int32_t, 1> order, Array<Key, 1> scratch) {
  using Item = Placed<Key>;
  constexpr int kHolders = kLeast<Padded, Threads>;
  constexpr int kEach = Padded / kHolders;
  Network<decltype(block), Item, kHolders, kEach> network;
  TILEC_FOR(r, kEach) {
    const int place = thread_index() + r * kHolders;
    network.items[r] = {static_cast<Key>(place), place < Count ? keys.data[place] : ~Key{0}};
  }
  network.sort(reinterpret_cast<Item*>(scratch.data));
  // A thread's places go out together. The buffer has room for the padding.
  constexpr int kRun = kLeast<kEach, 4>;
  int32_t places[kEach];
  TILEC_FOR(r, kEach) places[r] = static_cast<int32_t>(network.items[r].place);
  if (thread_index() >= kHolders) return;
  TILEC_FOR(i, kEach / kRun)
  write<kRun>(order.data + thread_index() * kEach + i * kRun, places + i * kRun);
}

}  // namespace tilec::gpu::routines

#endif
