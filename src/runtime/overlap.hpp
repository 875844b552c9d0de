// Whether arrays may share memory. A "no" is certain; a "yes" may be wrong for exotic strides.
#ifndef TILEC_OVERLAP_HPP
#define TILEC_OVERLAP_HPP

#include "array.hpp"

namespace tilec {

/// A run of bytes.
struct ByteSpan {
  int64_t first;
  int64_t length;
};

/// What holds an array's elements, leaving out the axes that move by multiples of `period` bytes.
template <class T, int Rank>
static ByteSpan byte_span(const Array<T, Rank>& array, int64_t period = INT64_MAX) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  ByteSpan span = {static_cast<int64_t>(reinterpret_cast<intptr_t>(array.data)), kSize};
  for (int axis = 0; axis < Rank; ++axis) {
    if (array.shape[axis] == 0) return {0, 0};
    if (array.stride[axis] * kSize % period == 0) continue;
    const int64_t reach = (array.shape[axis] - 1) * array.stride[axis] * kSize;
    span.first += reach < 0 ? reach : 0;
    span.length += reach < 0 ? -reach : reach;
  }
  return span;
}

/// Whether two indices may name one element, as they do along a stride of zero.
template <class T, int Rank>
static bool overlaps(const Array<T, Rank>& array) {
  const auto step = [&](int axis) {
    return array.stride[axis] < 0 ? -array.stride[axis] : array.stride[axis];
  };
  if (byte_span(array).length == 0) return false;
  for (int axis = 0; axis < Rank; ++axis) {
    int64_t finer = 0;
    for (int other = 0; other < Rank; ++other) {
      if (other != axis && step(other) <= step(axis))
        finer += (array.shape[other] - 1) * step(other);
    }
    if (array.shape[axis] > 1 && step(axis) <= finer) return true;
  }
  return false;
}

/// Views that interleave, such as two columns of one matrix, do not overlap.
template <class A, int RankA, class B, int RankB>
static bool overlaps(const Array<A, RankA>& a, const Array<B, RankB>& b) {
  const ByteSpan x = byte_span(a);
  const ByteSpan y = byte_span(b);
  if (a.data == nullptr || x.first + x.length <= y.first || y.first + y.length <= x.first)
    return false;
  for (int axis = 0; axis < RankA; ++axis) {
    const int64_t bytes = a.stride[axis] * static_cast<int64_t>(sizeof(A));
    const int64_t period = bytes < 0 ? -bytes : bytes;
    if (period == 0) continue;
    const ByteSpan own = byte_span(a, period);
    const ByteSpan other = byte_span(b, period);
    const int64_t gap = ((other.first - own.first) % period + period) % period;
    if (gap >= own.length && gap + other.length <= period) return false;
  }
  return true;
}

}  // namespace tilec

#endif
