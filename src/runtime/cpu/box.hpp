// The part of an array that a tile is loaded from or stored to.
#ifndef TILEC_CPU_BOX_HPP
#define TILEC_CPU_BOX_HPP

#include "../array.hpp"
#include "../scalar.hpp"

namespace tilec::cpu {

/// A box without its types. Each pointer is to one number for each axis.
struct BoxCopy {
  int rank;
  int element_bytes;
  char* array;
  const int64_t* shape;
  const int64_t* stride;
  const int64_t* extents;
  const int64_t* offsets;
};

/// Fills a row-major buffer from the array, and with `padding` outside it.
void read_box(const BoxCopy& box, void* buffer, const void* padding);
/// Writes the elements of a row-major buffer that lie inside the array.
void write_box(const BoxCopy& box, const void* buffer);

/// When a tile may stay in its array instead of being copied.
enum class Borrow {
  Never,
  Rows,  ///< if its last axis that is longer than 1 has unit stride
  Always
};

namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

template <class T, int Rank>
struct Box {
  Array<T, Rank> array;
  int64_t extents[Rank];
  int64_t offsets[Rank];

  /// Where the tile's elements can be read: in the array itself, or in `buffer`.
  Array<T, Rank> load(T* buffer, T padding, Borrow borrow) const {
    const Array<T, Rank> tile = place(buffer, borrow);
    if (tile.data == buffer) read_box(Numbers(*this).untyped(array.data), buffer, &padding);
    return tile;
  }

  /// How far on the next tile along `axis` lies or, after the last, the first of the next line of
  /// tiles along `outer`.
  int64_t next_tile(int axis, int outer) const {
    if (offsets[axis] < array.shape[axis] - extents[axis])
      return extents[axis] * array.stride[axis];
    return extents[outer] * array.stride[outer] - offsets[axis] * array.stride[axis];
  }

  /// Where to write the tile's elements before `commit`.
  Array<T, Rank> target(T* buffer) const {
    const Array<T, Rank> tile = place(buffer, Borrow::Rows);
    if constexpr (Rank > 1) {
      // Each row in a page of its own would wait for that to be looked up. Several can be at once.
      const int64_t apart = tile.stride[Rank - 2];
      const bool has_many_pages = extents[Rank - 2] >= 64 && apart * int64_t{sizeof(T)} >= 4096;
      for (int64_t row = 0; has_many_pages && row < extents[Rank - 2]; ++row)
        __builtin_prefetch(tile.data + row * apart, 1, 2);
    }
    return tile;
  }

  /// How far ahead of its stores a loop should ask for the target's memory. That is 0 if the array
  /// is too large to stay in the caches, and the target's rows are aligned to 16 bytes. Writing
  /// past the caches then saves reading what is about to be overwritten. A load waits for a
  /// streamed store just before it that has the same place in another page, so none of the
  /// `sources` that the loop reads may trail the target closely.
  template <class... Sources>
  int64_t write_ahead(const Array<T, Rank>& target, const T* buffer,
                      const Sources*... sources) const {
    [[maybe_unused]] const auto trails = [&](const void* source) {
      return (reinterpret_cast<uintptr_t>(target.data) - reinterpret_cast<uintptr_t>(source) - 1) %
                 4096 <
             192;
    };
    constexpr double kLargeBytes = 16 << 20;
    double bytes = sizeof(T);
    auto misaligned = reinterpret_cast<uintptr_t>(target.data);
#pragma GCC unroll 4
    for (int axis = 0; axis < Rank; ++axis) {
      bytes *= static_cast<double>(array.shape[axis]);
      if (extents[axis] > 1 && axis != row_axis()) misaligned |= array.stride[axis] * sizeof(T);
    }
    if (target.data != buffer && bytes >= kLargeBytes && misaligned % 16 == 0 &&
        !(trails(sources) || ...))
      return 0;
    constexpr int64_t kAhead = 2048 / sizeof(T);
    const int row = row_axis();
    if (row < 1 || extents[row - 1] == 1 || extents[row] > kAhead) return kAhead;
    return 2 * kAhead / extents[row] * max<int64_t>(target.stride[row - 1], 1);
  }

  void commit(const Array<T, Rank>& written, const T* buffer) const {
    if (written.data == buffer) write_box(Numbers(*this).untyped(array.data), buffer);
  }

 private:
  int row_axis() const {
    int axis = Rank - 1;
    while (axis >= 0 && extents[axis] == 1) --axis;
    return axis;
  }

  Array<T, Rank> place(T* buffer, Borrow borrow) const {
    Array<T, Rank> compact{buffer, {}, {}};
    bool borrows = borrow != Borrow::Never;
    int64_t count = 1;
#pragma GCC unroll 4
    for (int axis = Rank - 1; axis >= 0; --axis) {
      const bool is_row = borrow == Borrow::Rows && axis == row_axis();
      borrows = borrows && offsets[axis] >= 0 &&
                offsets[axis] <= array.shape[axis] - extents[axis] &&
                (!is_row || array.stride[axis] == 1);
      compact.stride[axis] = count;
      count *= extents[axis];
    }
    if (!borrows) return compact;
    Array<T, Rank> view = array;
#pragma GCC unroll 4
    for (int axis = 0; axis < Rank; ++axis) view.data += offsets[axis] * array.stride[axis];
    return view;
  }

  /// A copy to point into, so that the box itself can stay in registers.
  struct Numbers {
    explicit Numbers(const Box& box) {
#pragma GCC unroll 4
      for (int axis = 0; axis < Rank; ++axis) {
        shape[axis] = box.array.shape[axis];
        stride[axis] = box.array.stride[axis];
        extents[axis] = box.extents[axis];
        offsets[axis] = box.offsets[axis];
      }
    }

    BoxCopy untyped(T* data) const {
      return {Rank, sizeof(T), reinterpret_cast<char*>(data), shape, stride, extents, offsets};
    }

    int64_t shape[Rank], stride[Rank], extents[Rank], offsets[Rank];
  };
};

}  // namespace
}  // namespace tilec::cpu

#endif
