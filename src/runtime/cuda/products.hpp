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

/// The element of a factor: an Operand, or an array of registers.
template <class Factor, class = void>
struct FactorElement {
  using Type = TensorElement<typename Factor::Element>;
};
template <class Factor>
struct FactorElement<Factor, std::enable_if_t<std::is_array_v<Factor>>> {
  using Type = std::remove_cv_t<std::remove_extent_t<Factor>>;
};

/// The lane's part of 16 rows and 32 bytes of columns of an A in registers, with
/// `Rows` of each 16 in a lane.
template <int K, int Rows = 2, class T>
TILEC_DEVICE void pack_fragment(uint32_t (&words)[4], const T* a, int band, int k) {
  constexpr int kPacked = 4 / sizeof(T);
  TILEC_FOR(i, 4) {
    words[i] =
        Vector<T, kPacked>::pack(a + (band * Rows + i % Rows) * (K / 4) + k / 4 + i / 2 * kPacked);
  }
}

/// By mma.sync. Warps interleave bands of 16 rows, and split the columns. With fewer rows than 16,
/// or columns than 8, the instruction is given those that there are several times over.
template <int M, int N, int K, int WarpsM, int WarpsN, int Batch = 1>
struct WarpMma {
  static constexpr int kBands = (M + 15) / 16 / WarpsM;
  static constexpr int kColumns = N / WarpsN;
  static constexpr int kRows = M < 16 ? 1 : 2;  ///< of a band, that a lane has
  static constexpr int kRun = kColumns < 8 ? kLeast<kColumns, 2> : kColumns / 4;  ///< and of a row

  /// `a` and `b` are each an Operand, or an array of registers.
  template <class Acc, class A, class B>
  static TILEC_DEVICE void add(Acc* acc, const A& a, const B& b) {
    using T = typename FactorElement<B>::Type;
    constexpr int kDepth = 32 / sizeof(T);
    const int warp = thread_index() / 32;
    TILEC_FOR(batch, Batch) {
      TILEC_FOR(slice, K / kDepth) {
        uint32_t x[kBands][4];
        TILEC_FOR(i, kBands) {
          if constexpr (std::is_array_v<A>) {
            pack_fragment<K, kRows>(x[i], a, i, slice * kDepth);
          } else {
            fetch<M, kLeast<M, 16>, false>(x[i], a, batch, warp % WarpsM * 16, i * 16 * WarpsM,
                                           slice * kDepth);
          }
        }
        TILEC_FOR(j, (kColumns + 15) / 16) {
          uint32_t y[4];
          if constexpr (std::is_array_v<B>) {
            pack_columns(y, b, j, slice);
          } else {
            fetch<N, kLeast<kColumns, 16>, true>(y, b, batch, warp / WarpsM % WarpsN * kColumns,
                                                 j * 16, slice * kDepth);
          }
          TILEC_FOR(i, kBands) {
            Acc* upper = acc + (batch * kBands + i) * kRows * kRun + j * 4;
            accumulate<T>(upper, x[i], y[0], y[1]);
            if constexpr (kColumns > 8) accumulate<T>(upper + 2, x[i], y[2], y[3]);
          }
        }
      }
    }
  }

 private:
  /// 16 columns and 16 rows of a 16-bit B, of which a lane has pairs of rows in every eighth
  /// column.
  template <class T>
  static TILEC_DEVICE void pack_columns(uint32_t (&words)[4], const T* b, int j, int slice) {
    constexpr int kStrips = (kColumns + 7) / 8;
    TILEC_FOR(i, 4) {
      const T* first = b + (slice * 2 + i % 2) * 2 * kStrips + (j * 2 + i / 2) % kStrips;
      const T pair[] = {first[0], first[kStrips]};
      words[i] = Vector<T, 2>::pack(pair);
    }
  }

  /// Drops the results of the rows and the columns that were only repeated.
  template <class T, class Acc>
  static TILEC_DEVICE void accumulate(Acc* upper, const uint32_t (&a)[4], uint32_t b0,
                                      uint32_t b1) {
    constexpr int kPair = kLeast<kRun, 2>;
    Acc all[2][2] = {};
    TILEC_FOR(i, kRows * kPair) all[i / kPair][i % kPair] = upper[i / kPair * kRun + i % kPair];
    multiply<T>(all[0], all[1], a, b0, b1);
    TILEC_FOR(i, kRows * kPair) upper[i / kPair * kRun + i % kPair] = all[i / kPair][i % kPair];
  }

  /// 16 outer places by 32 bytes of depth, a quarter in each word: of that, a lane has 4 bytes of
  /// depth at the outer place lane / 4. The words go along the depth first for B, and last for A.
  /// Only `Span` of the 16 differ.
  template <int Outer, int Span, bool IsB, class From>
  static TILEC_DEVICE void fetch(uint32_t (&words)[4], From from, int batch, int warp_outer,
                                 int outer, int k) {
    using T = typename From::Element;
    constexpr int kPacked = 4 / sizeof(T);
    const int lane = lane_index();
    const auto at = [&](int own_outer, int own_depth, int more_outer, int more_depth) {
      return from.template in_batch<Outer, K>(
          batch, From::offset(warp_outer + own_outer % Span, own_depth), outer + more_outer % Span,
          k + more_depth);
    };
    const auto outer_of = [](int word) { return (IsB ? word / 2 : word % 2) * 8; };
    const auto depth_of = [](int word) { return (IsB ? word % 2 : word / 2) * 4 * kPacked; };
    if constexpr (From::kKMajor) {
      ptx::load_matrices<false>(words, at(outer_of(lane / 8) + lane % 8, depth_of(lane / 8), 0, 0));
    } else if constexpr (sizeof(T) == 2 && Span >= 8) {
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
