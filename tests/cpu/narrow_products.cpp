// Products of bfloat16 and of bytes, and products of few rows, against three loops. Bytes take
// their whole range, and the others are small integers, so every sum is exact.
#include <initializer_list>

#include "expect.hpp"
#include "runtime/cpu/narrow_product.hpp"
#include "runtime/cpu/streamed_product.hpp"

namespace {

using tilec::bfloat16;
using tilec::cast;
using tilec::cpu::from_corner;
using tilec::cpu::Matrix;

constexpr int64_t kLines = 48;
constexpr int64_t kColumns = 272;
constexpr int64_t kDepth = 1104;  // more than is packed at once, by any instruction

enum class Order { Rows, Columns, Spaced, Aligned };
constexpr Order kOrders[] = {Order::Rows, Order::Columns, Order::Spaced};

/// A matrix of these extents at most, at an odd address and with odd strides unless Aligned.
template <class T>
Matrix<T> matrix(Order order, int64_t rows, int64_t columns) {
  alignas(8) static T numbers[(kColumns + 1) * (kDepth + 1)];
  static const bool is_filled = [] {
    uint32_t state = 1;
    for (T& number : numbers) {
      const auto draw = static_cast<int>((state = state * 1664525 + 1013904223) >> 24U);
      number = cast<T>(sizeof(T) == 1 ? draw : draw % 17 - 8);
    }
    return true;
  }();
  EXPECT(is_filled);
  if (order == Order::Aligned) return {numbers, columns + 4, 1};
  if (order == Order::Spaced) return {numbers + 2 * columns, 2 * columns, -2};
  return order == Order::Rows ? Matrix<T>{numbers + 1, columns + 1, 1}
                              : Matrix<T>{numbers + 3, 1, rows + 1};
}

template <class Sum, class A, class B, class Multiply>
void check(int m, int n, int k, Matrix<A> a, Matrix<B> b, bool from_zero, Multiply multiply) {
  alignas(64) static Sum packed[tilec::cpu::queued_words(kLines, kColumns) + 1];
  Sum c[kLines * kColumns + 1];
  for (int i = 0; i <= m * n; ++i) c[i] = static_cast<Sum>(i % 5);
  memset(packed, 0xFF, tilec::cpu::queued_words(m, n) * sizeof(Sum));  // NaN, if it is read
  Sum& after_packed = packed[tilec::cpu::queued_words(m, n)] = 77;
  multiply(c, packed);
  for (int at = 0; at < m * n; ++at) {
    Sum sum = from_zero ? 0 : static_cast<Sum>(at % 5);
    for (int step = 0; step < k; ++step)
      sum += cast<Sum>(*from_corner(a, at / n, step).data) *
             cast<Sum>(*from_corner(b, step, at % n).data);
    EXPECT(c[at] == sum);
  }
  EXPECT(c[m * n] == static_cast<Sum>(m * n % 5) && after_packed == 77);
}

struct Shape {
  int m, n, k, steps;
};

/// The factors of every step `last`, but for one that is then overwritten.
template <class A, class B>
void check_steps(Shape shape, Order a_order, Order b_order, bool from_zero, int fleeting) {
  using Sum = tilec::cpu::SumOf<A>;
  const int depth = shape.k * shape.steps;
  Matrix<A> a = matrix<A>(a_order, shape.m, depth);
  Matrix<B> b = matrix<B>(b_order, depth, shape.n);
  a.ahead = shape.k * a.column_stride;
  b.ahead = 99;
  check<Sum>(shape.m, shape.n, depth, a, b, from_zero, [&](Sum* c, Sum* packed) {
    tilec::cpu::NarrowProduct<A, B> product(shape.m, shape.n, c, from_zero, packed);
    for (int step = 0; step < shape.steps; ++step) {
      Matrix<A> rows = from_corner(a, 0, step * shape.k);
      A copy[kLines * 64];
      if (step == fleeting) {
        for (int at = 0; at < shape.m * shape.k; ++at)
          copy[at] = *from_corner(rows, at / shape.k, at % shape.k).data;
        rows = {copy, shape.k, 1};
      }
      product.add(shape.k, rows, from_corner(b, step * shape.k, 0), step != fleeting);
      if (step == fleeting) memset(static_cast<void*>(copy), 1, sizeof copy);
    }
    product.finish();
  });
}

template <class A, class B>
void check_narrow() {
  int turn = 0;
  for (const Shape shape : {Shape{16, 48, 16, 1}, Shape{48, 32, 64, 2}, Shape{16, 16, 48, 23},
                            Shape{48, 16, kDepth, 1}, Shape{16, 16, 16, 0}}) {
    for (const Order order : kOrders) {
      const int fleeting = shape.steps > 1 ? turn % 3 * 5 : -1;
      check_steps<A, B>(shape, order, kOrders[(turn + turn / 3) % 3], turn % 2 == 1, fleeting);
      ++turn;
    }
  }
  check_steps<A, B>({16, 16, 48, 23}, Order::Aligned, Order::Rows, true, 22);
#ifndef __aarch64__  // several slabs, which would be slow under emulation
  check_steps<A, B>({16, kColumns, 1040, 1}, Order::Aligned, Order::Columns, true, -1);
#endif
}

template <class A>
using SumFor = std::conditional_t<(sizeof(A) < 4), tilec::cpu::SumOf<A>, A>;

template <int M, int N, int K, class A, class B>
void check_few_rows() {
  using Sum = SumFor<A>;
  const Matrix<A> a = {matrix<A>(Order::Rows, M, K).data, K, 1};
  for (const Order order : kOrders) {
    for (const bool from_zero : {false, true}) {
      const Matrix<B> b = matrix<B>(order, K, N);
      check<Sum>(M, N, K, a, b, from_zero, [&](Sum* c, Sum* packed) {
        tilec::cpu::multiply_streaming<M, N, K>(a.data, b, c, from_zero, packed);
      });
    }
  }
}

template <int M, int N, int K, class A, class B>
void check_short_columns() {
  const Matrix<A> a = {matrix<A>(Order::Rows, M, K).data, K, 1};
  const Matrix<B> b = {matrix<B>(Order::Columns, K, N).data, 1, K};
  check<int32_t>(M, N, K, a, b, M == 2, [&](int32_t* c, int32_t* /*packed*/) {
    tilec::cpu::multiply_byte_columns<M, N, K, A>(
        c, M == 2, true, [&](auto add, int64_t j, auto k) { add(a.data, k.load(b.data + j * K)); });
  });
}

/// The second trip comes out of turn, and the fourth from memory that is then overwritten.
template <int M, int N, int K, class A, class B>
void check_trips() {
  using Sum = SumFor<A>;
  constexpr int kTrips = kDepth / K;
  for (const Order order : kOrders) {
    const Matrix<A> a = matrix<A>(order == Order::Columns ? Order::Rows : order, M, kTrips * K);
    const Matrix<B> b = matrix<B>(order, kTrips * K, N);
    check<Sum>(M, N, kTrips * K, a, b, false, [&](Sum* c, Sum* /*packed*/) {
      constexpr int64_t kRoom = tilec::cpu::streamed_elements(M, K);
      alignas(64) static Sum packed[kRoom + 1];
      packed[kRoom] = 77;
      tilec::cpu::StreamedProduct<M, N, K, A, B, Sum> product(c, packed);
      for (int trip = 0; trip < kTrips; ++trip) {
        const int first = K * (trip == 1 || trip == 2 ? 3 - trip : trip);
        B copy[N * K];
        for (int at = 0; at < N * K; ++at) copy[at] = *from_corner(b, first + at % K, at / K).data;
        product.add(from_corner(a, 0, first),
                    trip == 3 ? Matrix<B>{copy, 1, K} : from_corner(b, first, 0), trip != 3);
        for (B& element : copy) element = cast<B>(1);
      }
      product.finish();
      EXPECT(packed[kRoom] == 77);
    });
  }
}

}  // namespace

int main() {
  check_narrow<bfloat16, bfloat16>();
  check_narrow<int8_t, int8_t>();
  check_narrow<uint8_t, int8_t>();
#ifdef __aarch64__  // where each pair of signs has an instruction of its own
  check_narrow<int8_t, uint8_t>();
  check_narrow<uint8_t, uint8_t>();
#endif
  check_few_rows<1, 48, 128, float, bfloat16>();
  check_few_rows<3, 12, 20, double, int8_t>();
  check_few_rows<8, 32, 64, uint8_t, uint8_t>();
  check_few_rows<2, 4, 48, int8_t, int8_t>();
  check_few_rows<1, 16, 32, bfloat16, bfloat16>();
  check_short_columns<3, 32, 16, int8_t, int8_t>();
  check_short_columns<2, 16, 32, uint8_t, int8_t>();
  check_trips<8, 4, 64, bfloat16, bfloat16>();
  check_trips<1, 12, 48, int8_t, int8_t>();
  check_trips<3, 8, 20, double, float>();
}
