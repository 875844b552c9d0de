// What each atomic operation makes of an element.
#ifndef TILEC_ATOMIC_HPP
#define TILEC_ATOMIC_HPP

#include "scalar.hpp"

namespace tilec {

enum class Atomic { add, min, max, bit_and, bit_or, bit_xor, exchange, compare_exchange };

template <Atomic Kind, class T>
TILEC_INLINE T updated(T old, T value, T expected = {}) {
  if constexpr (Kind == Atomic::exchange)
    return value;
  else if constexpr (Kind == Atomic::compare_exchange)
    return bitcast<BitsOf<T>>(old) == bitcast<BitsOf<T>>(expected) ? value : old;
  else if constexpr (std::is_class_v<T>)
    return cast<T>(updated<Kind>(cast<float>(old), cast<float>(value)));
  else if constexpr (Kind == Atomic::min)
    return min(old, value);
  else if constexpr (Kind == Atomic::max)
    return max(old, value);
  else if constexpr (kIsReal<T>)
    return old + value;
  else if constexpr (Kind == Atomic::add)
    return add(old, value);
  else
    return static_cast<T>(Kind == Atomic::bit_and
                              ? old & value
                              : (Kind == Atomic::bit_or ? old | value : old ^ value));
}

}  // namespace tilec

#endif
