// Moves boxes of arrays to and from registers.
#ifndef TILEC_CUDA_WINDOW_HPP
#define TILEC_CUDA_WINDOW_HPP

#include "../array.hpp"
#include "basics.hpp"

namespace tilec::gpu {

/// What is known of the vectors that a window moves.
enum class Rows {
  Any,      ///< nothing: the window tests them, and otherwise moves single elements
  Aligned,  ///< they are contiguous and aligned, and lie wholly inside or outside the array
};

/// Coordinates in a box, from its corner.
template <int Rank>
struct Place {
  int along[Rank];
};

/// What a store does with the elements that are there, unless it is an Add.
struct Replace {
  template <int Length, class T>
  static TILEC_DEVICE void put(T* memory, const T* registers) {
    write<Length>(memory, registers);
  }
};

/// Hints to the L2 cache are given only where they were measured to pay.
constexpr bool kHintsCache = TILEC_ARCH == 900;

TILEC_DEVICE uint64_t evict_first() {
  if constexpr (kHintsCache) return ptx::evict_first();
  return 0;
}

/// For a box that each block moves once. If the cache holds them all, it is best left alone.
TILEC_DEVICE uint64_t evict_last_if_large(uint32_t blocks, uint32_t box_bytes) {
  constexpr uint32_t kCacheBytes = 48 << 20;
  if constexpr (kHintsCache) {
    const uint64_t last = ptx::evict_last();  // nvcc would put a branch around it
    const uint64_t usual = ptx::evict_unchanged();
    return blocks > kCacheBytes / box_bytes ? last : usual;
  }
  return 0;
}

/// A box of an array.
template <class T, int Rank, Rows Known>
struct Window {
  static constexpr int kLast = Rank - 1;
  /// From this many accesses a thread, one test of the whole box costs less than one for each.
  static constexpr int kMany = 8;

  T* corner;
  int64_t stride[Rank];
  int first[Rank];  ///< the part of the box that lies inside the array
  int count[Rank];
  bool whole;  ///< every register has an element in that part

  /// The same box, with coordinates that count from a thread's own first element.
  TILEC_DEVICE Window from(Place<Rank> origin) const {
    Window moved = *this;
    moved.corner = address(origin);
    TILEC_FOR(axis, Rank) moved.first[axis] -= origin.along[axis];
    return moved;
  }

  TILEC_DEVICE bool holds(Place<Rank> place) const {
    bool inside = true;
    TILEC_FOR(axis, Rank) {
      inside &= static_cast<unsigned>(place.along[axis] - first[axis]) <
                static_cast<unsigned>(count[axis]);
    }
    return inside;
  }

  TILEC_DEVICE T* address(Place<Rank> place) const {
    T* element = corner;
    TILEC_FOR(axis, Rank) element += place.along[axis] * stride[axis];
    return element;
  }

  template <int Length>
  TILEC_DEVICE bool has_vectors() const {
    if (Known == Rows::Aligned || Length == 1) return true;
    auto multiples = reinterpret_cast<uintptr_t>(corner) / sizeof(T) | first[kLast] | count[kLast];
    TILEC_FOR(axis, kLast) multiples |= count[axis] > 1 || first[axis] > 0 ? stride[axis] : 0;
    return stride[kLast] == 1 && multiples % Length == 0;
  }

  /// One vector of `Length` elements, if the window has those.
  template <int Length>
  TILEC_DEVICE auto vector_at(Place<Rank> place, T padding) const {
    T padded[Length];
    TILEC_FOR(i, Length) padded[i] = padding;
    auto bits = Vector<T, Length>::pack(padded);
    if (holds(place)) bits = Vector<T, Length>::read(address(place));
    return bits;
  }

  /// A register's place is `own` plus what `place_of` gives. Each `Length` are neighbours in a row.
  template <int Length, int Count, class PlaceOf>
  TILEC_DEVICE void load(T (&tile)[Count], T padding, Place<Rank> own, PlaceOf place_of) const {
    using Run = Vector<T, Length>;
    const Window mine = from(own);
    typename Run::Bits runs[Count / Length];
    if (!has_vectors<Length>()) {
      TILEC_FOR(r, Count)
      Vector<T, 1>::unpack(tile + r, mine.template vector_at<1>(place_of(r), padding));
      TILEC_FOR(i, Count / Length) runs[i] = Run::pack(tile + i * Length);
    } else if (Count / Length >= kMany && whole) {
      TILEC_FOR(i, Count / Length) runs[i] = Run::read(mine.address(place_of(i * Length)));
    } else {
      TILEC_FOR(i, Count / Length)
      runs[i] = mine.template vector_at<Length>(place_of(i * Length), padding);
    }
    TILEC_FOR(i, Count / Length) Run::unpack(tile + i * Length, runs[i]);
  }

  /// The same for aligned vectors of 16 bytes in global memory, under a policy of the L2 cache.
  template <int Length, int Count, class PlaceOf>
  TILEC_DEVICE void load_with(uint64_t policy, T (&tile)[Count], T padding, Place<Rank> own,
                              PlaceOf place_of) const {
    if constexpr (!kHintsCache) {
      load<Length>(tile, padding, own, place_of);
    } else {
      using Run = Vector<T, Length>;
      const Window mine = from(own);
      TILEC_FOR(r, Count) tile[r] = padding;
      TILEC_FOR(i, Count / Length) {
        const Place<Rank> place = place_of(i * Length);
        auto bits = Run::pack(tile + i * Length);
        ptx::load_if(mine.holds(place), bits, mine.address(place), policy);
        Run::unpack(tile + i * Length, bits);
      }
    }
  }

  template <int Length, class Put = Replace, int Count, class PlaceOf>
  TILEC_DEVICE void store(const T (&tile)[Count], Place<Rank> own, PlaceOf place_of) const {
    Window mine = from(own);
    if (!has_vectors<Length>()) return mine.template store_vectors<1, Put, false>(tile, place_of);
    if (Length > 1) mine.stride[kLast] = 1;
    if (Count / Length >= kMany && whole)
      return mine.template store_vectors<Length, Put, true>(tile, place_of);
    mine.template store_vectors<Length, Put, false>(tile, place_of);
  }

  template <int Length, int Count, class PlaceOf>
  TILEC_DEVICE void store_with(uint64_t policy, const T (&tile)[Count], Place<Rank> own,
                               PlaceOf place_of) const {
    if constexpr (!kHintsCache) {
      store<Length>(tile, own, place_of);
    } else {
      const Window mine = from(own);
      TILEC_FOR(i, Count / Length) {
        const Place<Rank> place = place_of(i * Length);
        if (mine.holds(place))
          ptx::store(mine.address(place), Vector<T, Length>::pack(tile + i * Length), policy);
      }
    }
  }

 private:
  template <int Length, class Put, bool Whole, int Count, class PlaceOf>
  TILEC_DEVICE void store_vectors(const T (&tile)[Count], PlaceOf place_of) const {
    TILEC_FOR(i, Count / Length) {
      const Place<Rank> place = place_of(i * Length);
      if (Whole || holds(place)) Put::template put<Length>(address(place), tile + i * Length);
    }
  }
};

/// The box of these extents at these offsets, which the program promises to be inside the array.
template <Rows Known, class T, int Rank>
TILEC_DEVICE Window<T, Rank, Known> inner_window(const Array<T, Rank>& array,
                                                 const int64_t (&offsets)[Rank],
                                                 const int (&extents)[Rank]) {
  Window<T, Rank, Known> box{array.data, {}, {}, {}, true};
  TILEC_FOR(axis, Rank) {
    box.stride[axis] = Known == Rows::Aligned && axis == Rank - 1 ? 1 : array.stride[axis];
    box.corner += offsets[axis] * box.stride[axis];
    box.count[axis] = extents[axis];
    box.whole &= (extents[axis] & (extents[axis] - 1)) == 0;  // else registers pad the box
  }
  return box;
}

/// A box that may reach outside the array.
template <Rows Known, class T, int Rank>
TILEC_DEVICE Window<T, Rank, Known> window(const Array<T, Rank>& array,
                                           const int64_t (&offsets)[Rank],
                                           const int (&extents)[Rank]) {
  auto box = inner_window<Known>(array, offsets, extents);
  TILEC_FOR(axis, Rank) {
    if (extents[axis] == 1) {
      box.count[axis] =
          static_cast<uint64_t>(offsets[axis]) < static_cast<uint64_t>(array.shape[axis]);
      box.whole &= box.count[axis] == 1;
      continue;
    }
    const auto clamped = [&](int64_t place) {
      return static_cast<int>(place < 0 ? 0 : (place < extents[axis] ? place : extents[axis]));
    };
    box.whole &= offsets[axis] >= 0 && offsets[axis] <= array.shape[axis] - extents[axis];
    box.first[axis] = clamped(-offsets[axis]);
    box.count[axis] = clamped(array.shape[axis] - offsets[axis]) - box.first[axis];
  }
  return box;
}

/// Whether `Length` elements along the last axis, from this one, are inside and aligned, and no
/// index of theirs wraps around.
template <int Length, class T, int Rank, class... Indices>
TILEC_DEVICE bool starts_vector(const Array<T, Rank>& array, Indices... indices) {
  const int64_t places[] = {static_cast<int64_t>(indices)...};
  const int64_t last = places[Rank - 1] + (Length - 1);
  return inside(array, indices...) && last < array.shape[Rank - 1] && last <= INT32_MAX &&
         array.stride[Rank - 1] == 1 &&
         reinterpret_cast<uintptr_t>(&at(array, indices...)) % (Length * sizeof(T)) == 0;
}

/// Whether each of `Length` indices is `Step` more than the one before.
template <int Length, int Step, class Index>
TILEC_DEVICE bool has_step(const Index* indices) {
  bool all = true;
  TILEC_FOR(i, Length) all &= indices[i] == tilec::add(indices[0], static_cast<Index>(i * Step));
  return all;
}

/// Whether a run, under its mask, either is one vector or touches nothing. Its first element
/// then tells which.
template <int Length, class T, int Rank, class... Indices>
TILEC_DEVICE bool moves_as_one(const Array<T, Rank>& array, const bool* mask, Indices... indices) {
  const int64_t places[] = {static_cast<int64_t>(indices)...};
  const int64_t first = places[Rank - 1];
  bool outside =
      first <= -Length || (first >= array.shape[Rank - 1] && first <= INT32_MAX - Length);
  TILEC_FOR(axis, Rank - 1) outside |= places[axis] < 0 || places[axis] >= array.shape[axis];
  bool all = true;
  bool any = false;
  TILEC_FOR(i, Length) {
    all &= mask[i];
    any |= mask[i];
  }
  return outside | !any | (all && starts_vector<Length>(array, indices...));
}

/// The same array. The launch has checked that its strides fit int32, and telling nvcc so makes
/// each product with an index one instruction.
template <class T, int Rank>
TILEC_DEVICE Array<T, Rank> with_narrow_strides(Array<T, Rank> array) {
  TILEC_FOR(axis, Rank) array.stride[axis] = static_cast<int32_t>(array.stride[axis]);
  return array;
}

/// A list on the device holds its arrays themselves; see Launch::upload.
template <class T, int Rank>
TILEC_DEVICE Array<T, Rank> list_item(List<T, Rank> list, int64_t index) {
  if (index < 0 || index >= list.length) return {};
  return reinterpret_cast<const Array<T, Rank>*>(list.items)[index];
}

}  // namespace tilec::gpu

#endif
