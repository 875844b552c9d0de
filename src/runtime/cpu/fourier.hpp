// Fourier transforms of the rows of a block's buffers. A row is seen as a matrix. Its columns are
// transformed side by side in SIMD vectors, and then those of its twiddled transpose.
#ifndef TILEC_CPU_FOURIER_HPP
#define TILEC_CPU_FOURIER_HPP

#include "../array.hpp"
#include "../butterflies.hpp"
#include "panels.hpp"

namespace tilec::cpu::routines {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// Complex numbers whose parts lie in two arrays.
template <class T>
struct Planes {
  T* re;
  T* im;

  template <int Width>
  TILEC_FLATTEN fft::Complex<Raw<T, Width>> load(int at) const {
    return {Vec<T, Width>::load(re + at).raw, Vec<T, Width>::load(im + at).raw};
  }
  template <int Width>
  TILEC_FLATTEN void store(int at, fft::Complex<Raw<T, Width>> x) const {
    Vec<T, Width>{x.re}.store(re + at);
    Vec<T, Width>{x.im}.store(im + at);
  }
};

/// Element (i, j) is exp(-2 pi i * i j / Period), for i from `First` on.
template <class T, int Rows, int Columns, int Period, int First = 0>
struct Roots {
  static Roots& table() {
    static Roots made;
    return made;
  }

  Roots() {
    for (int at = 0; at < Rows * Columns; ++at) {
      const int64_t turns = int64_t{First + at / Columns} * (at % Columns);
      const fft::Complex<double> root = fft::root_of_unity(turns % Period, Period);
      re[at] = static_cast<T>(root.re);
      im[at] = static_cast<T>(root.im);
    }
  }
  fft::Complex<T> operator[](int at) const { return {re[at], im[at]}; }

  alignas(kVectorBytes) T re[Rows * Columns];
  alignas(kVectorBytes) T im[Rows * Columns];
};

template <class T>
constexpr int widest_in(int extent) {
  int width = kVectorBytes / sizeof(T);
  while (width > extent) width /= 2;
  return width;
}

/// Visits the start of each vector of a row. The last overlaps the one before, if it must.
template <int Extent, int Width, class Visit>
TILEC_FLATTEN void for_each_vector(Visit visit) {
  for (int at = 0; at < Extent; at += Width) visit(min(at, Extent - Width));
}

/// A pass of Stockham's method, from the shape (Done, Radix, Rest) to (Radix, Done, Rest).
template <int Done, int Radix, int Rest, class T>
__attribute__((flatten, noinline)) void join_transforms(Planes<T> from, Planes<T> to) {
  constexpr int kWidth = widest_in<T>(Rest);
  using Complex = fft::Complex<Raw<T, kWidth>>;
  const auto& roots = Roots<T, 1, Done * Radix, Done * Radix, 1>::table();
  for (int k = 0; k < Done; ++k) {
    for_each_vector<Rest, kWidth>([&](int m) {
      const auto input = [&](int r) {
        return from.template load<kWidth>((k * Radix + r) * Rest + m);
      };
      if constexpr (Radix <= fft::kLargestButterfly) {
        Complex x[Radix];
#pragma GCC unroll 16
        for (int r = 0; r < Radix; ++r)
          x[r] = Done > 1 && r > 0 ? input(r) * roots[k * r] : input(r);
        fft::butterfly<T>(x);
#pragma GCC unroll 16
        for (int r = 0; r < Radix; ++r) to.template store<kWidth>((r * Done + k) * Rest + m, x[r]);
      } else {
        for (int j = k; j < Done * Radix; j += Done) {
          Complex sum = {};
          for (int r = 0, turn = 0; r < Radix; ++r, turn = (turn + j) % (Done * Radix))
            sum = sum + input(r) * roots[turn];
          to.template store<kWidth>(j * Rest + m, sum);
        }
      }
    });
  }
}

/// Transforms the columns of `data`. Each pass swaps the roles of the two buffers.
template <int Height, int Width, int Done = 1, class T>
TILEC_FLATTEN void transform_columns(Planes<T>& data, Planes<T>& spare) {
  if constexpr (Done < Height) {
    constexpr int kRadix = fft::next_radix(Height / Done, 3);
    join_transforms<Done, kRadix, Height / Done / kRadix * Width>(data, spare);
    std::swap(data, spare);
    transform_columns<Height, Width, Done * kRadix>(data, spare);
  }
}

template <int Height, int Width, class T>
__attribute__((flatten, noinline)) void twiddle_and_transpose(Planes<T> from, Planes<T> to) {
  constexpr int kSide = widest_in<T>(Height < Width ? Height : Width);
  auto& table = Roots<T, Height, Width, Height * Width>::table();
  const Planes<T> roots = {table.re, table.im};
  for_each_vector<Height, kSide>([&](int i) {
    for_each_vector<Width, kSide>([&](int j) {
      const auto row = [&](int k) {
        const int at = (i + k) * Width + j;
        return from.template load<kSide>(at) * roots.template load<kSide>(at);
      };
      if constexpr (kSide == 1) {
        to.template store<1>(j * Height + i, row(0));
      } else {
        store_transposed<kSide>([&](int k) { return Vec<T, kSide>{row(k).re}; },
                                to.re + j * Height + i, Height);
        store_transposed<kSide>([&](int k) { return Vec<T, kSide>{row(k).im}; },
                                to.im + j * Height + i, Height);
      }
    });
  });
}

/// The largest factor that is no more than the root.
constexpr int nearly_root(int length) {
  int best = 1;
  for (int factor = 2; factor * factor <= length; ++factor)
    best = length % factor == 0 ? factor : best;
  return best;
}

/// `scratch` has room for both parts of a row.
template <int Rows, int Length, class T>
void fourier(Array<T, 2> re, Array<T, 2> im, Array<T, 1> scratch) {
  constexpr int kHeight = nearly_root(Length);
  constexpr int kWidth = Length / kHeight;
  for (int i = 0; i < Rows; ++i) {
    const Planes<T> row = {re.data + i * Length, im.data + i * Length};
    Planes<T> data = row;
    Planes<T> spare = {scratch.data, scratch.data + Length};
    transform_columns<kHeight, kWidth>(data, spare);
    twiddle_and_transpose<kHeight, kWidth>(data, spare);
    transform_columns<kWidth, kHeight>(spare, data);
    if (spare.re == row.re) continue;
    memcpy(row.re, spare.re, sizeof(T) * Length);
    memcpy(row.im, spare.im, sizeof(T) * Length);
  }
}

}  // namespace
}  // namespace tilec::cpu::routines

#endif
