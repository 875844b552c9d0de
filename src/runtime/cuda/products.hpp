// Matrix products on every architecture. A thread's accumulators are in row-major order.
#ifndef TILEC_CUDA_PRODUCTS_HPP
#define TILEC_CUDA_PRODUCTS_HPP

#include "shared_tile.hpp"

namespace tilec::gpu {

template <class Acc, class A, class B>
TILEC_DEVICE void multiply_add(Acc& acc, A a, B b) {
  if constexpr (kIsReal<Acc>) {
    acc = tilec::fma(convert<Acc>(a), convert<Acc>(b), acc);
  } else {
    acc = tilec::add(acc, tilec::mul(convert<Acc>(a), convert<Acc>(b)));
  }
}

/// By plain arithmetic. Threads interleave: single rows, and runs of `Run` columns.
template <int M, int N, int K, int ThreadsM, int ThreadsN, int Run, int Batch = 1>
struct ScalarMma {
  static constexpr int kRows = M / ThreadsM;
  static constexpr int kColumns = N / ThreadsN;

  template <class Acc, class A, class B>
  static TILEC_DEVICE void add(Acc* acc, A a, B b) {
    constexpr int kDepth = kLeast<K, kLeast<4, 16 / sizeof(Acc)>>;
    const unsigned own_a = A::offset(thread_index() / ThreadsN % ThreadsM, 0);
    const unsigned own_b = B::offset(thread_index() % ThreadsN * Run, 0);
    TILEC_FOR(batch, Batch) {
      TILEC_PRAGMA(unroll(kRows * kColumns <= 128 ? 8 : 1))
      for (int k = 0; k < K; k += kDepth) {
        typename A::Element x[kRows][kDepth];
        typename B::Element y[kColumns][kDepth];
        fetch<M, ThreadsM, 1>(x, a, batch, own_a, k);
        fetch<N, ThreadsN, Run>(y, b, batch, own_b, k);
        TILEC_FOR(d, kDepth) {
          TILEC_FOR(i, kRows) {
            Acc* row = acc + (batch * kRows + i) * kColumns;
            TILEC_FOR(j, kColumns) multiply_add(row[j], x[i][d], y[j][d]);
          }
        }
      }
    }
  }

 private:
  template <int Outer, int Threads, int Together, class T, int Count, int Depth, class From>
  static TILEC_DEVICE void fetch(T (&to)[Count][Depth], From from, int batch, unsigned own, int k) {
    TILEC_FOR(i, Count) {
      const int outer = i / Together * Together * Threads + i % Together;
      if constexpr (From::kKMajor) {
        read<Depth>(to[i], from.template in_batch<Outer, K>(batch, own, outer, k));
      } else if (i % Together == 0) {
        TILEC_FOR(d, Depth) {
          T run[Together];
          read<Together>(run, from.template in_batch<Outer, K>(batch, own, outer, k + d));
          TILEC_FOR(j, Together) to[i + j][d] = run[j];
        }
      }
    }
  }
};

/// Operands of float32 are multiplied as tfloat32.
template <class T>
using TensorElement = std::conditional_t<std::is_same_v<T, float>, tfloat32, T>;

/// The lane's part of 16 rows and 16 columns of a 16-bit A that is held as accumulators are.
template <int K, class T>
TILEC_DEVICE void pack_fragment(uint32_t (&words)[4], const T* a, int band, int k) {
  TILEC_FOR(i, 4) {
    words[i] = Vector<T, 2>::pack(a + (band * 2 + i % 2) * (K / 4) + k / 4 + i / 2 * 2);
  }
}

/// By mma.sync. Warps interleave bands of 16 rows, and split the columns.
template <int M, int N, int K, int WarpsM, int WarpsN, int Batch = 1>
struct WarpMma {
  static constexpr int kBands = M / 16 / WarpsM;
  static constexpr int kColumns = N / WarpsN;

  /// `a` is an Operand, or an array of registers.
  template <class Acc, class A, class B>
  static TILEC_DEVICE void add(Acc* acc, const A& a, B b) {
    using T = TensorElement<typename B::Element>;
    constexpr int kDepth = 32 / sizeof(T);
    const int warp = thread_index() / 32;
    TILEC_FOR(batch, Batch) {
      TILEC_FOR(slice, K / kDepth) {
        uint32_t x[kBands][4];
        TILEC_FOR(i, kBands) {
          if constexpr (std::is_array_v<A>) {
            pack_fragment<K>(x[i], a, i, slice * kDepth);
          } else {
            fetch<M, false>(x[i], a, batch, warp % WarpsM * 16, i * 16 * WarpsM, slice * kDepth);
          }
        }
        TILEC_FOR(j, kColumns / 16) {
          uint32_t y[4];
          fetch<N, true>(y, b, batch, warp / WarpsM % WarpsN * kColumns, j * 16, slice * kDepth);
          TILEC_FOR(i, kBands) {
            Acc* upper = acc + (batch * kBands + i) * (kColumns / 2) + j * 4;
            multiply<T>(upper, upper + kColumns / 4, x[i], y[0], y[1]);
            multiply<T>(upper + 2, upper + 2 + kColumns / 4, x[i], y[2], y[3]);
          }
        }
      }
    }
  }

 private:
  /// 16 outer places by 32 bytes of depth, a quarter in each word: of that, a lane has 4 bytes of
  /// depth at the outer place lane / 4. The words go along the depth first for B, and last for A.
  template <int Outer, bool IsB, class From>
  static TILEC_DEVICE void fetch(uint32_t (&words)[4], From from, int batch, int warp_outer,
                                 int outer, int k) {
    using T = typename From::Element;
    constexpr int kPacked = 4 / sizeof(T);
    const int lane = lane_index();
    const auto at = [&](int own_outer, int own_depth, int more_outer, int more_depth) {
      return from.template in_batch<Outer, K>(batch,
                                              From::offset(warp_outer + own_outer, own_depth),
                                              outer + more_outer, k + more_depth);
    };
    const auto outer_of = [](int word) { return (IsB ? word / 2 : word % 2) * 8; };
    const auto depth_of = [](int word) { return (IsB ? word % 2 : word / 2) * 4 * kPacked; };
    if constexpr (From::kKMajor) {
      ptx::load_matrices<false>(words, at(outer_of(lane / 8) + lane % 8, depth_of(lane / 8), 0, 0));
    } else if constexpr (sizeof(T) == 2) {
      ptx::load_matrices<true>(words, at(outer_of(lane / 8), depth_of(lane / 8) + lane % 8, 0, 0));
    } else {
      TILEC_FOR(i, 4) {
        T parts[kPacked];
        TILEC_FOR(e, kPacked) {
          read<1>(parts + e, at(lane / 4, lane % 4 * kPacked, outer_of(i), depth_of(i) + e));
        }
        words[i] = Vector<T, kPacked>::pack(parts);
      }
    }
    if constexpr (std::is_same_v<T, float>) {
      TILEC_FOR(i, 4) words[i] = convert<tfloat32>(bitcast<float>(words[i])).bits;
    }
  }

  template <class T, class Acc>
  static TILEC_DEVICE void multiply(Acc* upper, Acc* lower, const uint32_t (&a)[4], uint32_t b0,
                                    uint32_t b1) {
#if TILEC_ARCH >= 800
    ptx::mma<T>(upper, lower, a, b0, b1);
#else
    constexpr int kPacked = 4 / sizeof(T);
    const int lane = lane_index();
    TILEC_PRAGMA(unroll 1) for (int step = 0; step < 8; ++step) {
      const auto from = [&](uint32_t word, int outer, T(&to)[kPacked]) {
        Vector<T, kPacked>::unpack(to, __shfl_sync(~0U, word, outer * 4 + step % 4));
      };
      T x[2][kPacked];
      T y[2][kPacked];
      TILEC_FOR(i, 2) {
        from(step < 4 ? a[i] : a[i + 2], lane / 4, x[i]);
        from(step < 4 ? b0 : b1, lane % 4 * 2 + i, y[i]);
      }
      TILEC_FOR(e, kPacked) {
        TILEC_FOR(i, 4) multiply_add((i < 2 ? upper : lower)[i % 2], x[i / 2][e], y[i % 2][e]);
      }
    }
#endif
  }
};

}  // namespace tilec::gpu

#endif
