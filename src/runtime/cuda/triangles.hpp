// Cholesky factors and triangular solves in a block's buffers. A matrix is padded to multiples of
// eight, and its rows lie an odd number of vectors apart, so that each thread can read its own.
#ifndef TILEC_CUDA_TRIANGLES_HPP
#define TILEC_CUDA_TRIANGLES_HPP

#include "../array.hpp"
#include "block.hpp"

namespace tilec::gpu::routines {

template <class T, int Count>
TILEC_DEVICE void read_run(T (&run)[Count], const T* memory) {
  constexpr int kStep = 16 / sizeof(T);
  TILEC_FOR(i, Count / kStep) read<kStep>(run + i * kStep, memory + i * kStep);
}

template <class T, int Count>
TILEC_DEVICE void write_run(T* memory, const T (&run)[Count]) {
  constexpr int kStep = 16 / sizeof(T);
  TILEC_FOR(i, Count / kStep) write<kStep>(memory + i * kStep, run + i * kStep);
}

/// Takes from `own`, which is row `i` of the panel at column `first`, what earlier columns give.
template <class T, int Width>
TILEC_DEVICE void update_panel(T (&own)[Width], const Array<T, 2>& a, int i, int first) {
  const int pitch = static_cast<int>(a.stride[0]);
  read_run(own, a.data + i * pitch + first);
  for (int k = 0; k < first; k += Width) {
    T left[Width];
    read_run(left, a.data + i * pitch + k);
    TILEC_FOR(column, Width) {
      T above[Width];
      read_run(above, a.data + (first + column) * pitch + k);
      TILEC_FOR(j, Width) own[column] -= left[j] * above[j];
    }
  }
}

/// The factor of a panel's square on the diagonal. Each thread makes it, and so waits for no other.
template <class T, int Width>
struct Corner {
  explicit TILEC_DEVICE Corner(const T* square) {
    TILEC_FOR(i, Width) read_run(rows[i], square + i * Width);
    TILEC_FOR(k, Width) {
      const T guess = tilec::rsqrt(rows[k][k]);
      const T root = rows[k][k] * guess;
      scales[k] = guess + guess * T{0.5} * (1 - root * guess);
      TILEC_FOR(i, Width) {
        if (i <= k) continue;
        rows[i][k] *= scales[k];
        TILEC_FOR(j, Width) rows[i][j] -= j > k && j <= i ? rows[i][k] * rows[j][k] : 0;
      }
    }
  }

  /// Makes a row of the panel that of the factor. `place` counts from the corner's first row.
  TILEC_DEVICE void finish(T (&own)[Width], int place) const {
    TILEC_FOR(k, Width) {
      own[k] = k <= place ? own[k] * scales[k] : 0;
      TILEC_FOR(j, Width) own[j] -= j > k ? own[k] * rows[j][k] : 0;
    }
  }

  T rows[Width][Width];
  T scales[Width];  ///< one over the diagonal
};

/// Replaces `a` by its lower factor, a panel of columns at a time, with a row for each thread.
template <int Order, int Threads, bool Producer, class T>
TILEC_DEVICE void cholesky(Block<Threads, Producer> block, Array<T, 2> a, Array<T, 1> square) {
  constexpr int kWidth = Order > 32 && sizeof(T) == 4 ? 8 : 4;
  constexpr int kEach = (Order + Threads - 1) / Threads;
  TILEC_PRAGMA(unroll(Order <= 32 ? 8 : 1))
  for (int first = 0; first < Order; first += kWidth) {
    T own[kEach][kWidth] = {};
    if (first > 0) block.sync();
    TILEC_FOR(round, kEach) {
      const int i = thread_index() + round * Threads;
      if (i < first || i >= Order) continue;
      update_panel(own[round], a, i, first);
      if (i < first + kWidth) write_run(square.data + (i - first) * kWidth, own[round]);
    }
    block.sync();
    TILEC_FOR(round, kEach) {
      const int i = thread_index() + round * Threads;
      if (i >= Order) break;
      if (i >= first) Corner<T, kWidth>(square.data).finish(own[round], i - first);
      write_run(a.data + i * static_cast<int>(a.stride[0]) + first, own[round]);
    }
  }
}

/// Substitution by one warp, in bands of 32 rows, for `Count` columns at once. Element (i, k) of
/// the triangle lies at i * Down + k * Across.
template <class T, int Order, int Count, int Down, int Across, bool Forward>
struct Substitution {
  static constexpr int kBands = (Order + 31) / 32;
  static constexpr int kRuns = kLeast<(Order + 3) / 4, 8>;

  static TILEC_DEVICE int band_start(int step) { return 32 * (Forward ? step : kBands - 1 - step); }

  /// Calls `use(k, weight)` for the columns of a band, in the order in which they are solved.
  template <class Use>
  static TILEC_DEVICE void for_each_weight(const T* row, int start, Use use) {
    TILEC_FOR(step, kRuns) {
      const int first = 4 * (Forward ? step : kRuns - 1 - step);
      if (Order % 32 != 0 && start + first >= Order) continue;
      T weights[4];
      if constexpr (Across == 1) {
        read_run(weights, row + start + first);
      } else {
        TILEC_FOR(j, 4) weights[j] = row[(start + first + j) * Across];
      }
      TILEC_FOR(i, 4) {
        const int j = Forward ? i : 3 - i;
        if (Order % 4 == 0 || start + first + j < Order) use(first + j, weights[j]);
      }
    }
  }

  template <class Element>
  static TILEC_DEVICE void run(const T* triangle, Element* x, int pitch) {
    const int lane = lane_index();
    for (int step = 0; step < kBands; ++step) {
      const int start = band_start(step);
      const int i = tilec::min(start + lane, Order - 1);
      const T* row = triangle + i * Down;
      const T scale = 1 / row[i * Across];
      T own[Count];
      TILEC_FOR(c, Count) own[c] = x[i * pitch + c];
      for (int earlier = 0; earlier < step; ++earlier) {
        const Element* solved = x + band_start(earlier) * pitch;
        for_each_weight(row, band_start(earlier), [&](int k, T weight) {
          TILEC_FOR(c, Count) own[c] -= weight * solved[k * pitch + c];
        });
      }
      for_each_weight(row, start, [&](int k, T weight) {
        TILEC_FOR(c, Count) {
          const T solved = from_lane(own[c] * scale, k);
          if (Forward ? lane > k : lane < k) own[c] -= weight * solved;
        }
      });
      __syncwarp();
      if (start + lane < Order) {
        TILEC_FOR(c, Count) x[i * pitch + c] = own[c] * scale;
      }
      __syncwarp();
    }
  }
};

/// The rows of `x` are padded to a multiple of four columns, unless they have only one.
template <int Order, int Columns, int Down, int Across, bool Forward, int Threads, class T>
TILEC_DEVICE void substitute(const Array<T, 2>& triangle, const Array<T, 2>& x) {
  constexpr int kWarps = Threads / 32;
  constexpr int kCount = Columns <= kWarps ? 1 : (Columns <= 2 * kWarps ? 2 : 4);
  // Or ptxas would widen the loads over columns that other warps are writing.
  std::conditional_t<(Columns > kCount), volatile T, T>* columns = x.data;
  for (int first = (kWarps > 1 ? warp_index() : 0) * kCount; first < Columns;
       first += kWarps * kCount) {
    Substitution<T, Order, kCount, Down, Across, Forward>::run(triangle.data, columns + first,
                                                               static_cast<int>(x.stride[0]));
  }
}

template <int Order, int Columns, int Down, int Across, int Threads, bool Producer, class T>
TILEC_DEVICE void solve_lower(Block<Threads, Producer> /*block*/, Array<T, 2> triangle,
                              Array<T, 2> x) {
  substitute<Order, Columns, Down, Across, true, Threads>(triangle, x);
}

template <int Order, int Columns, int Down, int Across, int Threads, bool Producer, class T>
TILEC_DEVICE void solve_upper(Block<Threads, Producer> /*block*/, Array<T, 2> triangle,
                              Array<T, 2> x) {
  substitute<Order, Columns, Down, Across, false, Threads>(triangle, x);
}

}  // namespace tilec::gpu::routines

#endif
