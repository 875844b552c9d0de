// Fourier transforms of the rows of a block's buffers, by Stockham's method.
#ifndef TILEC_CUDA_FOURIER_HPP
#define TILEC_CUDA_FOURIER_HPP

#include "../array.hpp"
#include "../butterflies.hpp"
#include "block.hpp"

namespace tilec::gpu::routines {

/// One pass. It finds transforms of length `Done` in each row, and joins `Radix` at a time. The
/// pass before had the radix `Before`.
template <class T, int Rows, int Length, int Done, int Radix, int Before, int Threads>
struct FourierPass {
  using Complex = fft::Complex<T>;
  static constexpr int kApart = Length / Radix;  ///< the inputs of a butterfly
  static constexpr bool kIsBinary = (Length & (Length - 1)) == 0;

  static TILEC_DEVICE Complex root(int k) {
    Complex turn;
    sincospi(static_cast<T>(k) * static_cast<T>(-2.0 / (Done * Radix)), &turn.im, &turn.re);
    return turn;
  }

  /// Where element `own + further` lies after a pass that wrote runs of `Run`, `Span` apart. The
  /// runs that a warp writes at once are moved to different banks.
  template <int Run, int Span>
  static TILEC_DEVICE int place(int own, int further) {
    if constexpr (kIsBinary && Length > 32 && Run < 32 && 1 < Span && Span < Length) {
      const auto moved = [](int i) { return i ^ (i / (Span < 32 ? 32 : Span) * Run % 32); };
      return (moved(own) ^ moved(further) % 32) + further / 32 * 32;
    } else {
      return own + further;
    }
  }

  /// Only every fourth root is computed afresh, so that none is more than two products from that.
  static TILEC_DEVICE void twiddle(Complex (&x)[Radix], int k) {
    Complex roots[Radix];
    TILEC_FOR(i, Radix - 1) {
      const int r = i + 1;
      if (r == 1 || r % 4 == 0) {
        roots[r] = root(k * r);
      } else {
        roots[r] = r < 4 ? roots[r - 1] * roots[1] : roots[r / 4 * 4] * roots[r % 4];
      }
      x[r] = x[r] * roots[r];
    }
  }

  template <class Block>
  static TILEC_DEVICE void by_butterflies(T* re, T* im) {
    constexpr int kCount = Rows * kApart;
    constexpr int kEach = (kCount + Threads - 1) / Threads;
    Complex x[kEach][Radix];
    TILEC_FOR(i, kEach) {
      const int j = thread_index() + i * Threads;
      if (j >= kCount) break;
      TILEC_FOR(r, Radix) {
        const int at = place<Done / Before, Done>(j / kApart * Length + j % kApart, r * kApart);
        x[i][r] = {re[at], im[at]};
      }
      if constexpr (Done > 1) twiddle(x[i], j % Done);
      fft::butterfly<T>(x[i]);
    }
    Block::sync();
    TILEC_FOR(i, kEach) {
      const int j = thread_index() + i * Threads;
      if (j >= kCount) break;
      TILEC_FOR(r, Radix) {
        const int at = place<Done, Done * Radix>(j / Done * Done * Radix + j % Done, r * Done);
        re[at] = x[i][r].re;
        im[at] = x[i][r].im;
      }
    }
  }

  template <class Block>
  static TILEC_DEVICE void by_sums(T* re, T* im) {
    constexpr int kSpan = Done * Radix;
    constexpr int kEach = (Rows * Length + Threads - 1) / Threads;
    Complex sums[kEach] = {};
    TILEC_FOR(i, kEach) {
      const int j = thread_index() + i * Threads;
      if (j >= Rows * Length) break;
      const int first = j / Length * Length + j % Length / kSpan * Done + j % Done;
      for (int r = 0, turn = 0; r < Radix; ++r, turn = (turn + j % kSpan) % kSpan)
        sums[i] = sums[i] + Complex{re[first + r * kApart], im[first + r * kApart]} * root(turn);
    }
    Block::sync();
    TILEC_FOR(i, kEach) {
      const int j = thread_index() + i * Threads;
      if (j >= Rows * Length) break;
      re[j] = sums[i].re;
      im[j] = sums[i].im;
    }
  }
};

template <int Rows, int Length, int Done = 1, int Before = 1, int Threads, bool Producer, class T>
TILEC_DEVICE void fourier(Block<Threads, Producer> block, Array<T, 2> re, Array<T, 2> im) {
  if constexpr (Done < Length) {
    constexpr int kRadix = fft::next_radix(Length / Done, sizeof(T) == 4 ? 4 : 3);
    using Pass = FourierPass<T, Rows, Length, Done, kRadix, Before, Threads>;
    if constexpr (Done > 1) block.sync();
    if constexpr (kRadix <= fft::kLargestButterfly) {
      Pass::template by_butterflies<decltype(block)>(re.data, im.data);
    } else {
      Pass::template by_sums<decltype(block)>(re.data, im.data);
    }
    fourier<Rows, Length, Done * kRadix, kRadix>(block, re, im);
  }
}

}  // namespace tilec::gpu::routines

#endif
