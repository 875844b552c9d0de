// Atomic operations, and accesses with a memory order.
#ifndef TILEC_CUDA_ATOMICS_HPP
#define TILEC_CUDA_ATOMICS_HPP

#include "../array.hpp"
#include "../atomic.hpp"
#include "block.hpp"

namespace tilec::gpu {

/// The type that CUDA's atomic functions want for T.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, unsigned long long,
                                std::conditional_t<sizeof(T) == 4, unsigned, unsigned short>>;

/// Not inlined, as a tile would repeat it for each register.
template <Atomic Kind, bool System, class T>
__device__ __noinline__ T update_by_swapping(T& element, T value, T expected) {
  using Bits = Word<T>;
  // A byte is changed as part of the 16 bits around it.
  const auto skipped = reinterpret_cast<uintptr_t>(&element) % sizeof(Bits);
  auto* word = reinterpret_cast<Bits*>(reinterpret_cast<char*>(&element) - skipped);
  const int shift = sizeof(T) == 1 ? static_cast<int>(8 * skipped) : 0;
  for (Bits seen = *const_cast<volatile Bits*>(word);;) {
    const auto old = static_cast<BitsOf<T>>(seen >> shift);
    const auto next = bitcast<BitsOf<T>>(updated<Kind>(bitcast<T>(old), value, expected));
    const auto wanted = static_cast<Bits>(seen ^ static_cast<Bits>(old ^ next) << shift);
    Bits found;
    if constexpr (System && sizeof(T) >= 4) {
      found = atomicCAS_system(word, seen, wanted);
    } else {
      found = atomicCAS(word, seen, wanted);
    }
    if (found == seen) return bitcast<T>(old);
    seen = found;
  }
}

/// Applies an operation to one element, with no order, and gives what was there. With `System`, it
/// is atomic for the host and other devices too.
template <Atomic Kind, bool System = false, class T>
TILEC_DEVICE T atomic(T& element, T value, T expected = {}) {
  using Bits = Word<T>;
  using Number = std::conditional_t<kIsReal<T>, T, Bits>;
  constexpr bool kWhole = sizeof(T) >= 4 && !std::is_class_v<T>;
  constexpr bool kOrdered = Kind == Atomic::min || Kind == Atomic::max;
  constexpr bool kNarrowSum =
      Kind == Atomic::add && !System &&
      (std::is_same_v<T, half> || (std::is_same_v<T, bfloat16> && TILEC_ARCH >= 900));
#define TILEC_NATIVE(function, As)                                                           \
  bitcast<T>(System ? function##_system(reinterpret_cast<As*>(&element), bitcast<As>(value)) \
                    : function(reinterpret_cast<As*>(&element), bitcast<As>(value)))
  if constexpr (kWhole && Kind == Atomic::add) {
    return TILEC_NATIVE(atomicAdd, Number);
  } else if constexpr (kNarrowSum) {
    return ptx::atomic_add(&element, value);
  } else if constexpr (kWhole && Kind == Atomic::exchange) {
    return TILEC_NATIVE(atomicExch, Bits);
  } else if constexpr (kWhole && kOrdered && !kIsReal<T>) {
    using Integer = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Bits>, Bits>;
    return Kind == Atomic::min ? TILEC_NATIVE(atomicMin, Integer)
                               : TILEC_NATIVE(atomicMax, Integer);
#undef TILEC_NATIVE
  } else {
    return update_by_swapping<Kind, System>(element, value, expected);
  }
}

/// Makes a store an atomic addition to global memory.
struct Add {
  template <int Length, class T>
  static TILEC_DEVICE void put(T* memory, const T* registers) {
    if constexpr (TILEC_ARCH >= 900 && Length * sizeof(T) >= 8) {
      ptx::add_vector(memory, Vector<T, Length>::pack(registers));
    } else {
      TILEC_FOR(i, Length) atomic<Atomic::add>(memory[i], registers[i]);
    }
  }
};

/// Stands in for a thread's atomic additions to one element, until its block ends.
template <class T>
struct PartialSum {
  T* element = nullptr;
  T sum = {};

  TILEC_DEVICE void add(T& to, T value) {
    element = &to;
    sum = updated<Atomic::add>(sum, value, T{});
  }

  /// Makes one atomic addition for the whole block.
  template <class Block>
  TILEC_DEVICE void flush(char* scratch) const {
    const auto combine = [](PartialSum left, PartialSum right) {
      if (right.element != nullptr) left.add(*right.element, right.sum);
      return left;
    };
    PartialSum all[1];
    Block::template reduce<0, Block::kThreads - 1, true>(all, {*this}, combine, scratch);
    if (thread_index() == 0 && all[0].element != nullptr)
      atomic<Atomic::add>(*all[0].element, all[0].sum);
    Block::sync();
  }
};

/// Reads what other blocks have written, not a copy in this one's cache.
template <class T>
TILEC_DEVICE T load_relaxed(const T& element) {
  return bitcast<T>(BitsOf<T>{*reinterpret_cast<const volatile BitsOf<T>*>(&element)});
}

template <class T>
TILEC_DEVICE void store_relaxed(T& element, T value) {
  *reinterpret_cast<volatile BitsOf<T>*>(&element) = bitcast<BitsOf<T>>(value);
}

/// Adds to the components of the vector at these indices, if `on`. Memory takes an atomic addition
/// a sector at a time. So a whole warp first deals its components out, neighbours to neighbours.
template <int Count, class T, int Rank, class... Indices>
TILEC_DEVICE void add_components(bool on, const T (&values)[Count], const Array<T, Rank>& array,
                                 Indices... indices) {
  T* const first = on ? &at(array, indices...) : nullptr;
  if (array.stride[Rank - 1] == 1 && __activemask() == ~0U) {
    TILEC_FOR(round, Count) {
      const int owner = (32 * round + lane_index()) / Count;
      const int part = (32 * round + lane_index()) % Count;
      T value = from_lane(values[0], owner);
      TILEC_FOR(i, Count - 1) {
        const T other = from_lane(values[i + 1], owner);
        value = part > i ? other : value;
      }
      // Counted from the array, so that nvcc still knows which memory it is in.
      const auto address = from_lane(reinterpret_cast<intptr_t>(first), owner);
      char* const theirs =
          reinterpret_cast<char*>(array.data) + (address - reinterpret_cast<intptr_t>(array.data));
      if (address != 0) atomic<Atomic::add>(reinterpret_cast<T*>(theirs)[part], value);
    }
  } else if (on) {
    TILEC_FOR(part, Count) atomic<Atomic::add>(first[part * array.stride[Rank - 1]], values[part]);
  }
}

}  // namespace tilec::gpu

#endif
