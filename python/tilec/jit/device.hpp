// Stands for every system header under NVRTC, which has none: the parts that the runtime uses.
#ifndef TILEC_JIT_DEVICE_HPP
#define TILEC_JIT_DEVICE_HPP

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using intptr_t = long;
using uintptr_t = unsigned long;

#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MAX 9223372036854775807L
#define INT64_MIN (-INT64_MAX - 1)
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615UL
#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FC00000)
#define __builtin_clz __clz  // NOLINT

struct alignas(64) CUtensorMap {
  uint64_t opaque[16];
};

namespace std {

template <class T>
struct Is {
  using type = T;
};

template <class A, class B>
constexpr bool is_same_v = false;
template <class A>
constexpr bool is_same_v<A, A> = true;

template <class T>
struct remove_const : Is<T> {};
template <class T>
struct remove_const<const T> : Is<T> {};
template <class T>
using remove_const_t = typename remove_const<T>::type;

template <class T>
using remove_cv_t = remove_const_t<T>;

template <class T>
struct remove_extent : Is<T> {};
template <class T, size_t Count>
struct remove_extent<T[Count]> : Is<T> {};
template <class T>
using remove_extent_t = typename remove_extent<T>::type;

template <bool Holds, class A, class B>
struct conditional : Is<A> {};
template <class A, class B>
struct conditional<false, A, B> : Is<B> {};
template <bool Holds, class A, class B>
using conditional_t = typename conditional<Holds, A, B>::type;

template <bool Holds, class T>
struct enable_if {};
template <class T>
struct enable_if<true, T> : Is<T> {};
template <bool Holds, class T = void>
using enable_if_t = typename enable_if<Holds, T>::type;

template <class T, class... Types>
constexpr bool kAmong = (... || is_same_v<remove_const_t<T>, Types>);
template <class T>
constexpr bool is_floating_point_v = kAmong<T, float, double>;
template <class T>
constexpr bool is_unsigned_v =
    kAmong<T, bool, uint8_t, uint16_t, uint32_t, uint64_t, unsigned long long>;
template <class T>
constexpr bool is_signed_v = kAmong<T, int8_t, int16_t, int32_t, int64_t, long long, float, double>;
template <class T>
constexpr bool is_integral_v = (is_signed_v<T> || is_unsigned_v<T>)&&!is_floating_point_v<T>;
template <class T>
constexpr bool is_class_v = __is_class(T);

template <class T>
constexpr bool is_array_v = false;
template <class T, size_t Count>
constexpr bool is_array_v<T[Count]> = true;

template <class T>
using make_signed_t = conditional_t<
    sizeof(T) == 1, int8_t,
    conditional_t<sizeof(T) == 2, int16_t, conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;

}  // namespace std

#endif
