// The arrays that a backward launch makes for itself, to mark the kept gradients that it has taken.
#ifndef TILEC_MARKS_HPP
#define TILEC_MARKS_HPP

#include "array.hpp"

namespace tilec {

/// A compact array of the gradient's shape. Its `data` is not yet its own.
template <class T, int Rank>
static Array<T, Rank> marks_for(Array<T, Rank> gradient) {
  uint64_t count = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    gradient.stride[axis] = static_cast<int64_t>(count);
    count *= gradient.shape[axis];
  }
  return gradient;
}

/// Rounded up, so that the next array is aligned.
template <class T, int Rank>
static int64_t mark_bytes(const Array<T, Rank>& marks) {
  constexpr double kTooMany = 0x1p52;  // a broadcast shape could overflow an integer
  double bytes = marks.data != nullptr ? sizeof(T) : 0;
  for (int axis = 0; axis < Rank; ++axis) bytes *= static_cast<double>(marks.shape[axis]);
  return (static_cast<int64_t>(bytes < kTooMany ? bytes : kTooMany) + 15) / 16 * 16;
}

/// Gives an array its part of `memory`, unless the launch does without it.
template <class T, int Rank>
static void place_marks(char*& memory, Array<T, Rank>& marks) {
  const int64_t bytes = mark_bytes(marks);
  marks.data = bytes > 0 ? reinterpret_cast<T*>(memory) : nullptr;
  memory += bytes;
}

}  // namespace tilec

#endif
