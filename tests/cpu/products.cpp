// Products of every awkward size and layout, against three loops. Small integers keep floats exact.
#include <initializer_list>

#include "expect.hpp"
#include "runtime/cpu/matmul.hpp"

namespace {

using tilec::cpu::Matrix;

constexpr int64_t kMost = 300;

enum class Order { Rows, Columns, Spaced };

template <class T>
Matrix<T> view(const T* data, Order order) {
  if (order == Order::Spaced) return {data + 2 * kMost, 2 * kMost, -2};
  return order == Order::Rows ? Matrix<T>{data, 512, 1, 99} : Matrix<T>{data, 1, kMost, 99};
}

template <class T>
void check(int64_t m, int64_t n, int64_t k, Order a_order, Order b_order, bool from_zero) {
  static T numbers[2 * (kMost + 2) * kMost];
  static T c[kMost * kMost + 1];
  alignas(64) static T packed[tilec::cpu::packed_elements(kMost, kMost, kMost) + 1];
  if (numbers[1] == 0) {
    for (T& number : numbers) number = static_cast<T>((&number - numbers) * 7 % 13);
  }
  for (int64_t i = 0; i <= m * n; ++i) c[i] = static_cast<T>(i % 5);
  T& after_packed = packed[tilec::cpu::packed_elements(m, n, k)] = 77;
  const Matrix<T> a = view(numbers, a_order);
  const Matrix<T> b = view(numbers + 5, b_order);
  tilec::cpu::multiply<T>({m, n, k, a, b, c, from_zero, packed});
  for (int64_t at = 0; at < m * n; ++at) {
    T sum = from_zero ? 0 : static_cast<T>(at % 5);
    for (int64_t step = 0; step < k; ++step)
      sum += a.data[at / n * a.row_stride + step * a.column_stride] *
             b.data[step * b.row_stride + at % n * b.column_stride];
    EXPECT(c[at] == sum);
  }
  EXPECT(c[m * n] == static_cast<T>(m * n % 5) && after_packed == 77);
}

template <class T>
void check_type() {
  int turn = 0;
  for (const int64_t m : {1, 5, 8, 23}) {
    for (const int64_t n : {1, 7, 16, 83, 277}) {
      for (const int64_t k : {1, 6, 32, 261}) {
        ++turn;
        check<T>(m, n, k, static_cast<Order>(turn % 3), static_cast<Order>(turn / 3 % 3),
                 turn % 5 < 2);
      }
    }
  }
  // Whole squares of the widest registers, and the fewest rows that pack B in passing.
  for (const Order a_order : {Order::Rows, Order::Columns}) {
    for (const Order b_order : {Order::Rows, Order::Columns}) {
      check<T>(32, 144, 48, a_order, b_order, true);
      check<T>(12, 131, 19, a_order, b_order, false);
    }
  }
}

}  // namespace

int main() {
  check_type<float>();
  check_type<double>();
  check_type<int32_t>();
  check_type<int64_t>();
}
