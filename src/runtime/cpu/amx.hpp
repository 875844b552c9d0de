// Intel's matrix unit: eight tile registers of 16 rows by 16 words.
#ifndef TILEC_CPU_AMX_HPP
#define TILEC_CPU_AMX_HPP

#include "dot_instructions.hpp"

#if defined(__AVX512DQ__) && defined(__AVX512VL__) && defined(TILEC_DOT_INSTRUCTIONS)
#define TILEC_AMX

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// While one lives, this thread's tile registers have their full size. They are then released, so
/// that other code in the host finds them as it expects.
template <class A, class B>
class Amx {
 public:
  static constexpr int kSide = 16;

  Amx() {
    struct alignas(64) Configuration {
      uint8_t palette[16] = {1};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration kFullTiles;
    asm volatile("ldtilecfg %0" : : "m"(kFullTiles));
  }
  Amx(const Amx&) = delete;
  Amx& operator=(const Amx&) = delete;
  ~Amx() { asm volatile("tilerelease"); }

  /// Strides count words.
  template <int Tile>
  TILEC_FLATTEN static void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
  }
  /// For what is not read again soon.
  template <int Tile>
  TILEC_FLATTEN static void stream(const void* from, int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2"
                 :
                 : "r"(from), "r"(stride), "i"(Tile)
                 : "memory");
  }
  template <int Tile>
  TILEC_FLATTEN static void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(Tile) : "memory");
  }
  template <int Tile>
  TILEC_FLATTEN static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
  }

  template <int Sums, int Left, int Right>
  TILEC_FLATTEN static void multiply() {
#define TILEC_TILE_PRODUCT(name) \
  asm volatile(name " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right))
    if constexpr (!std::is_integral_v<A>)
      TILEC_TILE_PRODUCT("tdpbf16ps");
    else if constexpr (std::is_signed_v<A> && std::is_signed_v<B>)
      TILEC_TILE_PRODUCT("tdpbssd");
    else if constexpr (std::is_signed_v<A>)
      TILEC_TILE_PRODUCT("tdpbsud");
    else if constexpr (std::is_signed_v<B>)
      TILEC_TILE_PRODUCT("tdpbusd");
    else
      TILEC_TILE_PRODUCT("tdpbuud");
#undef TILEC_TILE_PRODUCT
  }
};

}  // namespace
}  // namespace tilec::cpu

#endif
#endif
