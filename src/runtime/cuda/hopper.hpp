// Warp specialisation on Hopper: a producer fills the stages of pipelines by TMA or cp.async,
// and consumer warpgroups multiply what has arrived by wgmma.
#ifndef TILEC_CUDA_HOPPER_HPP
#define TILEC_CUDA_HOPPER_HPP

#include "products.hpp"
#include "stages.hpp"

namespace tilec::gpu {

using ptx::fence_async_proxy;
using ptx::grow_registers;
using ptx::shrink_registers;

/// A ring of stages from `Fillers` threads of the producer to `Warps` consumers. Each thread has
/// its own copy of this object, and counts the stages for itself.
template <class Tile, int Count, int Warps, int Fillers = 1>
class Pipeline {
 public:
  using Stage = Tile;
  static constexpr int kFillers = Fillers;

  /// `barriers` has two mbarriers for each stage. With `clustered`, the two blocks of a cluster
  /// want the same tiles, and each multicasts half of them. `start_pipelines` must follow.
  TILEC_DEVICE Pipeline(char* data, char* barriers, bool clustered = false)
      : data_(data), barriers_(reinterpret_cast<uint64_t*>(barriers)), clustered_(clustered) {
    if (thread_index() != 0) return;
    TILEC_FOR(slot, Count) {
      ptx::barrier_init(full(slot), Fillers);
      ptx::barrier_init(empty(slot), Fillers > 1 ? 32 * Warps : (clustered ? 2 * Warps : Warps));
    }
    fence_async_proxy();
  }

  /// If the array has fewer rows than a tile, the stages get their zeros here, once, and each copy
  /// fills only the first rows. Every thread of the block calls this before `start_pipelines`.
  TILEC_DEVICE void limit_rows(int64_t rows) {
    if (rows >= Tile::kHeight) return;
    bytes_ = static_cast<uint32_t>(rows) * (Tile::kBytes / Tile::kHeight);
    constexpr int kThreads = 32 * Warps + 128;
    for (int at = 16 * thread_index(); at < Count * Tile::kStageBytes; at += 16 * kThreads)
      ptx::store(data_ + at, uint4{});
    fence_async_proxy();
  }

  /// Waits for a free stage, and starts to fill it as async_load does. One whole warp calls this.
  template <int RowAxis, int Rank>
  TILEC_DEVICE void tma_load(const CUtensorMap& map, const int64_t (&offsets)[Rank]) {
    wait_until_free();
    if (ptx::elect_one()) start_tma<RowAxis>(map, offsets);
    ++next_;
  }

  /// Waits for a free stage, for cp.async to fill.
  TILEC_DEVICE Tile acquire() {
    wait_until_free();
    return {slot(next_)};
  }

  /// Publishes that stage once this thread's copies arrive, with what it has `stored` itself.
  TILEC_DEVICE void commit(bool stored) {
    if (stored) {
      finish_copies();
      ptx::barrier_arrive(full(next_));
    } else {
      ptx::barrier_arrive_after_copies(full(next_));
    }
    ++next_;
  }

  /// Keeps the producer, and so its block, until the other block has no more to tell it.
  TILEC_DEVICE void producer_tail() {
    for (int slot = 0; clustered_ && slot < Count; ++slot, ++next_) wait_until_free();
  }

  /// Waits for the oldest stage that has not been taken.
  TILEC_DEVICE Tile take() {
    ptx::barrier_wait(full(next_), next_ / Count % 2);
    return {slot(next_++)};
  }

  /// Releases the oldest stage, if this warp has more than `Kept`.
  template <unsigned Kept = 0>
  TILEC_DEVICE void release() {
    if (next_ - released_ <= Kept) return;
    __syncwarp();
    // Before cp.async every lane arrives, since racecheck cannot follow one that stands for a warp.
    if (!clustered_ && (Fillers > 1 || lane_index() == 0)) ptx::barrier_arrive(empty(released_));
    if (clustered_ && lane_index() < 2) ptx::barrier_arrive_in(lane_index(), empty(released_));
    ++released_;
  }

 private:
  static constexpr int64_t kFar = 1 << 30;  ///< no tensor map reaches this far

  template <int RowAxis, int Rank>
  TILEC_DEVICE void start_tma(const CUtensorMap& map, const int64_t (&offsets)[Rank]) {
    constexpr int kBoxRows = kLeast<Tile::kHeight, 256>;
    constexpr int kMapRank = Rank > 1 ? Rank : 2;  // a vector is a matrix of one row
    ptx::barrier_arrive_expecting(full(next_), bytes_);
    int corner[5] = {};
    TILEC_FOR(axis, Rank) {
      corner[Rank - 1 - axis] =
          static_cast<int>(tilec::min(tilec::max(offsets[axis], -kFar), kFar));
    }
    TILEC_FOR(panel, Tile::kWidth / Tile::kPanelWidth) {
      TILEC_FOR(band, Tile::kHeight / kBoxRows) {
        int at[5];
        TILEC_FOR(i, 5) at[i] = corner[i];
        at[0] += panel * Tile::kPanelWidth;
        at[Rank - 1 - RowAxis] += band * kBoxRows;
        char* to = slot(next_) + Tile::unswizzled(band * kBoxRows, panel * Tile::kPanelWidth);
        if (!clustered_) {
          ptx::tma_load<kMapRank, false>(to, full(next_), map, at);
        } else if ((panel + band) % 2 == blockIdx.x % 2) {
          ptx::tma_load<kMapRank, true>(to, full(next_), map, at);
        }
      }
    }
  }

  TILEC_DEVICE void wait_until_free() { ptx::barrier_wait(empty(next_), (next_ / Count + 1) % 2); }
  TILEC_DEVICE char* slot(uint32_t use) const { return data_ + use % Count * Tile::kStageBytes; }
  TILEC_DEVICE uint64_t* full(uint32_t use) const { return barriers_ + use % Count * 2; }
  TILEC_DEVICE uint64_t* empty(uint32_t use) const { return full(use) + 1; }

  char* data_;
  uint64_t* barriers_;
  bool clustered_;
  uint32_t bytes_ = Tile::kBytes;  ///< that TMA brings to a stage
  uint32_t next_ = 0;
  uint32_t released_ = 0;
};

TILEC_DEVICE void start_pipelines(bool clustered = false) {
  clustered ? ptx::sync_cluster() : __syncthreads();
}

/// Waits until no more than `Pending` of this warp's products are running.
template <int Pending>
TILEC_DEVICE void wait_for_wgmma() {
  ptx::wgmma_wait<Pending>();
}

/// Marks the place from which the accumulator of a product that was waited for may be read.
template <class T, int Count>
TILEC_DEVICE void pin(T (&registers)[Count]) {
  TILEC_FOR(r, Count) ptx::pin(registers[r]);
}

/// By wgmma, with the layout of WarpMma. `add` and `set` only start the product, and
/// leave out all but its first `Rows`.
template <int M, int N, int K, int WarpsM, int WarpsN, int Rows = M>
struct WarpgroupMma {
  static constexpr int kBands = M / 16 / WarpsM;
  static constexpr int kColumns = N / WarpsN;
  static constexpr int kAccumulators = kBands * kColumns / 2;

  template <class A, class B>
  static TILEC_DEVICE void add(float (&acc)[kAccumulators], const A& a, B b) {
    if constexpr (sizeof(typename B::Element) == 1) {
      // The hardware keeps only 14 bits in accumulators of 8-bit floats, so each tile starts
      // afresh.
      constexpr int kPart = kLeast<kColumns, 128>;
      TILEC_FOR(i, kColumns / kPart) {
        float part[kBands * kPart / 2];
        start<false, kPart>(part, a, b, i * kPart);
        wait_for_wgmma<0>();
        pin(part);
        TILEC_FOR(r, kBands * kPart / 2) {
          acc[r / (kPart / 4) * (kColumns / 4) + i * (kPart / 4) + r % (kPart / 4)] += part[r];
        }
      }
    } else {
      pin(acc);
      start<true, kColumns>(acc, a, b, 0);
    }
  }

  template <class A, class B>
  static TILEC_DEVICE void set(float (&acc)[kAccumulators], const A& a, B b) {
    start<false, kColumns>(acc, a, b, 0);
  }

 private:
  /// Starts on some of the warp's columns, whose accumulators are all that `acc` has.
  template <bool Keep, int Columns, class A, class B>
  static TILEC_DEVICE void start(float* acc, const A& a, B b, int first_column) {
    using T = TensorElement<typename B::Element>;
    constexpr int kDepth = 32 / sizeof(T);
    constexpr int kSlices = K / kDepth;
    // A lone warpgroup may share its processor, and ptxas then refuses an instruction this large.
    constexpr int kWidth = kLeast < Columns, WarpsM * WarpsN == 4 ? 128 : 256 > ;
    const auto warp = static_cast<unsigned>(warp_index());
    constexpr int kOwnBands = Rows / 16 / WarpsM;
    if constexpr (!Keep && Rows < M) {
      TILEC_FOR(r, kBands * Columns / 2) acc[r] = 0;
    }
    uint32_t words[kOwnBands * kSlices][4];
    if constexpr (std::is_array_v<A>) {
      TILEC_FOR(i, kOwnBands * kSlices) {
        pack_fragment<K>(words[i], a, i / kSlices, i % kSlices * kDepth);
        pin(words[i]);
      }
    }
    ptx::wgmma_fence();
    TILEC_FOR(slice, kSlices) {
      TILEC_FOR(band, kOwnBands) {
        TILEC_FOR(part, Columns / kWidth) {
          const int k = slice * kDepth;
          const bool keep = Keep || slice > 0;
          float* upper = acc + band * (Columns / 2) + part * (kWidth / 4);
          float* lower = upper + Columns / 4;
          const uint64_t y =
              describe(b, warp / WarpsM % WarpsN * kColumns, first_column + part * kWidth, k);
          if constexpr (std::is_array_v<A>) {
            ptx::wgmma<T, kWidth, false, !B::kKMajor>(upper, lower, words[band * kSlices + slice],
                                                      y, keep);
          } else {
            const uint64_t x = describe(a, warp % WarpsM / 4 * 64, band * 16 * WarpsM, k);
            ptx::wgmma<T, kWidth, !A::kKMajor, !B::kKMajor>(upper, lower, x, y, keep);
          }
        }
      }
    }
    ptx::wgmma_commit();
  }

  /// A matrix descriptor. In sixteens of bytes, bits 0-13 are the address, 16-29 the step between
  /// panels and 32-45 that between groups of 8 rows. Bits 62-63 name the width of the swizzle.
  template <class Tile, bool KMajor>
  static TILEC_DEVICE uint64_t describe(Operand<Tile, KMajor> operand, int own, int outer, int k) {
    constexpr uint64_t kSwizzle = Tile::kRowBytes == 128 ? 1 : (Tile::kRowBytes == 64 ? 2 : 3);
    constexpr uint32_t kPanelStep = KMajor ? 1 : Tile::kHeight * Tile::kRowBytes / 16;
    const auto offset = [](int place, int depth) {
      return KMajor ? Tile::unswizzled(place, depth) : Tile::unswizzled(depth, place);
    };
    const uint32_t first = (ptx::address(operand.tile.data) + offset(own, 0)) / 16 % 0x4000;
    const uint32_t low = (first | kPanelStep << 16) + offset(outer, k) / 16;
    return kSwizzle << 62 | uint64_t{Tile::kRowBytes / 2} << 32 | low;
  }
};

}  // namespace tilec::gpu

#endif
