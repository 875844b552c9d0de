// What the threads of a block do together to tiles that are spread over their registers.
#ifndef TILEC_CUDA_BLOCK_HPP
#define TILEC_CUDA_BLOCK_HPP

#include "basics.hpp"

namespace tilec::gpu {

template <class T, class Shuffle>
TILEC_DEVICE T shuffle_words(T value, Shuffle shuffle) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  TILEC_FOR(i, static_cast<int>(sizeof words / 4)) words[i] = shuffle(words[i]);
  memcpy(&value, words, sizeof value);
  return value;
}

/// The value that the lane whose number differs by `lanes` holds.
template <class T>
TILEC_DEVICE T from_partner(T value, int lanes) {
  return shuffle_words(value, [=](uint32_t word) { return __shfl_xor_sync(~0U, word, lanes); });
}

template <class T>
TILEC_DEVICE T from_lane(T value, int lane) {
  return shuffle_words(value, [=](uint32_t word) { return __shfl_sync(~0U, word, lane); });
}

/// Changes a layout: the roles of one bit of the register's number and one of the lane's swap.
template <int Register, int Lane, class T, int Count>
TILEC_DEVICE void trade(T (&tile)[Count]) {
  constexpr int kStep = kLeast<Register, (sizeof(T) < 4 ? 4 / sizeof(T) : 1)>;
  using Group = Vector<T, kStep>;
  const bool upper = (lane_index() & Lane) != 0;
  TILEC_FOR(i, Count / kStep / 2) {
    T* low = tile + i * kStep / Register * 2 * Register + i * kStep % Register;
    const auto a = Group::pack(low);
    const auto b = Group::pack(low + Register);
    const auto received = from_partner(upper ? a : b, Lane);
    Group::unpack(low, upper ? received : a);
    Group::unpack(low + Register, upper ? b : received);
  }
}

/// These name the bit of the thread's or the register's number that holds a bit of a coordinate.
template <int Bit>
constexpr int kThreadBit = 1 << Bit;
template <int Bit>
constexpr int kRegisterBit = -(1 << Bit);

/// The threads that hold tiles. With `Producer`, the block has others, which only start copies.
template <int Threads, bool Producer = false>
struct Block {
  static constexpr int kThreads = Threads;

  static TILEC_DEVICE void sync() {
    if constexpr (Threads == 32) {
      __syncwarp();
    } else if constexpr (Producer) {
      ptx::sync_first<Threads>();
    } else {
      __syncthreads();
    }
  }

  /// Whether every element is true. Unlike `reduce`, this takes no shared memory.
  template <int Count>
  static TILEC_DEVICE bool all(const bool (&tile)[Count]) {
    bool own = true;
    TILEC_FOR(r, Count) own &= tile[r];
    // Only after a warp's own vote does ptxas keep the code that follows in uniform registers.
    return __any_sync(~0U, ptx::all_of_first<Threads>(own));
  }

  /// The value that thread 0 holds.
  template <class T>
  static TILEC_DEVICE T from_first(T value, char* scratch) {
    if (thread_index() == 0) *reinterpret_cast<T*>(scratch) = value;
    sync();
    return *reinterpret_cast<const T*>(scratch);
  }

  /// Combines the elements whose registers differ in the bits `Registers` and whose threads differ
  /// in the bits `Across`. Warps meet in `scratch`, which takes `Batch` results of each at a time.
  /// Unless `combine` is `Symmetric`, partners apply it the same way round, so as to agree.
  template <unsigned Registers, unsigned Across, bool Symmetric, int Batch = 1, class T,
            int Results, int Count, class Combine>
  static TILEC_DEVICE void reduce(T (&results)[Results], const T (&tile)[Count], Combine combine,
                                  char* scratch = nullptr) {
    TILEC_FOR(r, Count) {
      T& result = results[select_bits<(Count - 1) & ~Registers>(r)];
      result = (r & Registers) == 0 ? tile[r] : combine(result, tile[r]);
    }
    // If all the results go through `scratch` at once, partners need not both finish each one.
    constexpr int kHalvings = Across >= 32 && Batch == Results
                                  ? kLeast<kBitCount<Across % 32>, kBitCount<Results - 1>>
                                  : 0;
    int held = Results;
    int first = 0;      // the number of the first that this thread holds
    unsigned same = 0;  // the bits in which the lanes differ that hold the same ones
    TILEC_FOR(bit, 5) {
      if ((Across >> bit & 1) == 0) continue;
      const bool upper = (lane_index() >> bit & 1) != 0;
      const bool second = !Symmetric && upper;
      const bool halves = held > Results >> kHalvings;
      held /= halves ? 2 : 1;
      first += halves && upper ? held : 0;
      same |= halves ? 0 : 1U << bit;
      TILEC_FOR(r, Results) {
        if (r >= held) continue;
        const T low = results[r];
        const T high = results[halves ? r + held : r];
        const T own = upper ? high : low;
        const T other = from_partner(upper ? low : high, 1 << bit);
        results[r] = combine(second ? other : own, second ? own : other);
      }
    }
    if constexpr (Across >= 32) {
      constexpr unsigned kOthers = (Threads - 1) & ~Across;
      constexpr int kParts = 1 << kBitCount<Across / 32>;
      constexpr int kStep = kParts << kBitCount<kOthers>;  // from one result's parts to the next's
      T* parts = reinterpret_cast<T*>(scratch) + select_bits<kOthers>(thread_index()) * kParts;
      const int own = select_bits<Across / 32>(thread_index() / 32);
      TILEC_FOR(round, Results / Batch) {
        T* batch = results + round * Batch;
        if (round > 0) sync();
        if ((thread_index() & same) == 0) {
          TILEC_FOR(r, Batch >> kHalvings) parts[(first + r) * kStep + own] = batch[r];
        }
        sync();
        TILEC_FOR(r, Batch) {
          batch[r] = parts[r * kStep];
          TILEC_FOR(i, kParts - 1) batch[r] = combine(batch[r], parts[r * kStep + i + 1]);
        }
      }
    }
  }

  /// An inclusive scan in place. `Bits` hold the coordinate along the axis, from its lowest bit.
  /// `scratch` takes one element for each thread.
  template <bool Reverse, int... Bits, class T, int Count, class Combine>
  static TILEC_DEVICE void scan(T (&tile)[Count], Combine combine, char* scratch = nullptr) {
    if constexpr (sizeof...(Bits) > 0) {
      T totals[Count];
      TILEC_FOR(r, Count) totals[r] = tile[r];
      join_runs<Reverse, 0, Bits...>(tile, totals, combine, reinterpret_cast<T*>(scratch));
    }
  }

 private:
  /// Joins scanned runs in pairs. The registers that differ in the bits `Joined` are in one run,
  /// whose total is kept by the first of them.
  template <bool Reverse, int Joined, int Bit, int... Later, class T, int Count, class Combine>
  static TILEC_DEVICE void join_runs(T (&tile)[Count], T (&totals)[Count], Combine combine,
                                     T* scratch) {
    const bool second_thread = ((thread_index() & Bit) != 0) != Reverse;
    T before[Count];
    TILEC_FOR(r, Count) {
      if ((r & Joined) != 0) continue;
      if constexpr (Bit < 0) {
        before[r] = totals[r ^ -Bit];
      } else if constexpr (Bit < 32) {
        before[r] = from_partner(totals[r], Bit);
      } else {
        scratch[thread_index()] = totals[r];
        sync();
        before[r] = scratch[thread_index() ^ Bit];
        sync();
      }
    }
    TILEC_FOR(r, Count) {
      const bool second = Bit < 0 ? ((r & -Bit) != 0) != Reverse : second_thread;
      if (second) tile[r] = combine(before[r & ~Joined], tile[r]);
      if ((r & Joined) == 0)
        totals[r] = combine(second ? before[r] : totals[r], second ? totals[r] : before[r]);
    }
    if constexpr (sizeof...(Later) > 0)
      join_runs<Reverse, (Bit < 0 ? Joined | -Bit : Joined), Later...>(tile, totals, combine,
                                                                       scratch);
  }
};

}  // namespace tilec::gpu

#endif
