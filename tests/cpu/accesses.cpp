// Vectors move the elements that their lanes name, and touch no other memory.
#include <sys/mman.h>
#include <unistd.h>

#include "expect.hpp"
#include "runtime/cpu/kernel.hpp"

namespace {

using namespace tilec;

/// Elements 1, 2, 3... that end where a forbidden page begins.
template <class T>
T* before_a_guard(int count) {
  const auto page = static_cast<size_t>(getpagesize());
  auto* memory = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT(mprotect(memory + page, page, PROT_NONE) == 0);
  T* const first = reinterpret_cast<T*>(memory + page) - count;
  for (int i = 0; i < count; ++i) first[i] = cast<T>(i + 1);
  return first;
}

template <class T>
using Widest = std::conditional_t<sizeof(T) == 8, double, float>;

template <class T, int Extent>
void check_ragged_row() {
  const T* const spaced = before_a_guard<T>(3 * Extent - 2);
  T* const row = before_a_guard<T>(Extent);
  const float largest = reduce_ragged_row<Widest<T>, Extent>(
      -99.0F, [](auto a, auto b) { return tilec::max(a, b); },
      [&](auto part) { return -cast<float>(part.load(row)); });
  EXPECT(largest == -1);
  for (RaggedGroups<Widest<T>, Extent> i; i < Extent; ++i) i.store(row, i.load(spaced, 3));
  for (int i = 0; i < Extent; ++i) EXPECT(cast<float>(row[i]) == cast<float>(spaced[3 * i]));
}

template <class T, int N>
void check_gathers() {
  T* const data = before_a_guard<T>(60);
  const auto lanes = Group<N>{}.index();
  const auto constant = [](int value) { return Ints<N>::all(value); };
  const Mask<N> mask = mod<3>(lanes) != constant(1);
  const auto wild = [&](Ints<N> index) { return select(mask, index, constant(1 << 30)); };
  const auto rows = wild(mod<5>(lanes * lanes));
  const auto columns = wild(mod<12>(lanes * constant(7)));
  const auto padding = Vec<T, N>::all(-1);
  const int64_t far = int64_t{1} << 40;
  for (const Array<T, 2>& array :
       {Array<T, 2>{data, {5, 12}, {12, 1}}, Array<T, 2>{data + 59, {5, 12}, {-1, -5}},
        Array<T, 2>{data, {far, far}, {12, 1}}}) {
    const auto both = cpu::gather(array, mask, padding, rows, columns);
    const auto down = cpu::gather(array, mask, padding, cast<int64_t>(rows), 11);
    for (int i = 0; i < N; ++i) {
      EXPECT(both[i] == (mask[i] ? at(array, rows[i], columns[i]) : -1));
      EXPECT(down[i] == (mask[i] ? at(array, rows[i], 11) : -1));
    }
  }

  const Array<T, 1> last = {data + 58, {2}, {1}};
  const auto old = cpu::update<Atomic::add>(cpu::kNoLock, last, Group<N>{}.below(2),
                                            Vec<T, N>::all(10), padding, ramp(lanes));
  for (int i = 0; i < N; ++i) EXPECT(old[i] == static_cast<T>(i < 2 ? 59 + i : -1));
  EXPECT(data[57] == 58 && data[58] == 69 && data[59] == 70);
}

/// The last row ends at the guard. The array then loses that row, whose lane is off.
template <class T, int N, int Count>
void check_columns() {
  constexpr int kRow = Count + 1;
  for (const int rows : {N, N - 1}) {
    T* const data = before_a_guard<T>(rows * kRow);
    const Array<T, 2> array = {data, {rows, kRow}, {kRow, 1}};
    const Mask<N> mask = Group<N>{}.below(rows);
    const auto found = cpu::gather_columns<Count>(array, mask, Ramp<N>{0}, 1);
    Vec<T, N> negated[Count];
    for (int part = 0; part < Count; ++part) negated[part] = -found[part];
    cpu::scatter_columns<Count>(array, mask, negated, Ramp<N>{0}, 1);
    for (int i = 0; i < rows * kRow; ++i)
      EXPECT(data[i] == static_cast<T>(i % kRow == 0 ? i + 1 : -i - 1));
  }
}

template <class T, int N>
void check_all_columns() {
  check_columns<T, N, 1>();
  check_columns<T, N, 2>();
  check_columns<T, N, 3>();
  check_columns<T, N, 4>();
}

template <class... Types>
void check_ragged_rows() {
  ((check_ragged_row<Types, 5>(), check_ragged_row<Types, 12>(), check_ragged_row<Types, 27>()),
   ...);
}

}  // namespace

int main() {
  check_ragged_rows<bool, int8_t, half, int32_t, float, double>();
  check_gathers<float, kVectorBytes / 4>();
  check_gathers<float, kVectorBytes / 8>();
  check_gathers<double, kVectorBytes / 8>();
  check_all_columns<float, kVectorBytes / 4>();
  check_all_columns<int32_t, kVectorBytes / 8>();
  check_all_columns<double, kVectorBytes / 8>();
}
