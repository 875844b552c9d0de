// Stands in for the runtime's cuda/ptx.hpp, by having its guard and being included first.
#ifndef TILEC_CUDA_PTX_HPP
#define TILEC_CUDA_PTX_HPP

#include "cuda_runtime.h"
#include "scalar.hpp"

#define TILEC_ARCH 900
#define TILEC_HOPPER 1
#define TILEC_DEVICE inline

namespace tilec::gpu::ptx {

using twin::shared_memory;
using twin::Unit;

inline uint32_t address(const void* shared) {
  return static_cast<uint32_t>(static_cast<const char*>(shared) - shared_memory());
}
inline int lane() { return static_cast<int>(threadIdx.x % 32); }

inline bool elect_one() { return __syncwarp(), lane() == 0; }

template <class Work>
void defer(Unit unit, const Work& work) {
  twin::defer(
      unit, [](const void* closure) { (*static_cast<const Work*>(closure))(); }, &work,
      sizeof work);
}

template <class T>
T read(const void* memory) {
  T value;
  memcpy(&value, memory, sizeof value);
  return value;
}

template <int Threads>
void sync_first() {
  twin::barrier(1, Threads);
}

template <int Threads>
bool all_of_first(bool vote) {
  return twin::barrier(1, Threads, vote);
}

template <class Bits>
void store(void* to, Bits bits) {
  if (reinterpret_cast<uintptr_t>(to) % sizeof bits != 0) twin::trap("an unaligned store");
  memcpy(to, &bits, sizeof bits);
}

inline void start_loads() {}
inline uint64_t evict_first() { return 1; }
inline uint64_t evict_last() { return 2; }
inline uint64_t evict_unchanged() { return 0; }
inline void store(void* to, uint4 bits, uint64_t /*policy*/) { store(to, bits); }
inline void load_if(bool wanted, uint4& bits, const void* from, uint64_t /*policy*/) {
  if (!wanted) return;
  if (reinterpret_cast<uintptr_t>(from) % sizeof bits != 0) twin::trap("an unaligned load");
  memcpy(&bits, from, sizeof bits);
}

template <class T>
T atomic_add(T* to, T value) {
  const T old = *to;
  *to = tilec::cast<T>(tilec::cast<float>(old) + tilec::cast<float>(value));
  return old;
}

template <class T, class Bits>
void add_vector(T* to, Bits bits) {
  if (reinterpret_cast<uintptr_t>(to) % sizeof bits != 0) twin::trap("an unaligned addition");
  for (size_t i = 0; i < sizeof bits / sizeof(T); ++i)
    atomic_add(to + i, read<T>(reinterpret_cast<const T*>(&bits) + i));
}

inline float exp2_flushed(float x) { return flush_to_zero(tilec::exp2(x)); }
template <class T>
uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
  const auto half_at = [&](int shift) {
    const auto wide = [&](uint32_t word) -> double {
      return to_float(T{static_cast<uint16_t>(word >> shift)});
    };
    return uint32_t{tilec::cast<T>(wide(a) * wide(b) + wide(c)).bits} << shift;
  };
  return half_at(0) | half_at(16);
}
inline float divide_approximate(float a, float b) { return a / b; }
inline float one_over_sqrt(float x) { return 1 / tilec::sqrt(x); }
inline float tanh_approximate(float x) { return tilec::tanh(x); }
#define TWIN_FLUSHED(name, sign)                                  \
  inline float name##_flushed(float a, float b) {                 \
    return flush_to_zero(flush_to_zero(a) sign flush_to_zero(b)); \
  }
TWIN_FLUSHED(add, +)
TWIN_FLUSHED(sub, -)
TWIN_FLUSHED(mul, *)
TWIN_FLUSHED(divide, /)
#undef TWIN_FLUSHED
template <class T>
inline float widen(T x) {
  return to_float(x);
}
inline half to_half(float8_e4m3fn x) { return tilec::cast<half>(x); }
template <class To>
void narrow(float x, To& to) {
  to = tilec::cast<To>(x);
}

template <bool Transposed>
void load_matrices(uint32_t (&words)[4], const void* row) {
  if (address(row) % 16 != 0) twin::trap("an unaligned row of ldmatrix");
  const char* rows = twin::meet_warp(row, 16);
  for (int m = 0; m < 4; ++m) {
    uint16_t pair[2];
    for (int e = 0; e < 2; ++e) {
      const int near = lane() % 4 * 2 + e;
      const int far = lane() / 4;
      pair[e] = read<uint16_t>(rows + (m * 8 + (Transposed ? near : far)) * twin::kSlotBytes +
                               2 * (Transposed ? far : near));
    }
    words[m] = read<uint32_t>(pair);
  }
}

template <bool Transposed>
void store_matrices(const uint32_t (&words)[4], void* row) {
  if (address(row) % 16 != 0) twin::trap("an unaligned row of stmatrix");
  const char* all = twin::meet_warp(words, sizeof words);
  for (int column = 0; column < 8; ++column) {
    const int near = Transposed ? lane() % 8 : column;
    const int far = Transposed ? column : lane() % 8;
    memcpy(static_cast<char*>(row) + 2 * column,
           all + (far * 4 + near / 2) * twin::kSlotBytes + lane() / 8 * 4 + near % 2 * 2, 2);
  }
}

/// The 32 bytes of depth at one outer place, which four lanes hold in these two of their words.
template <class T, class Acc>
void gather_line(Acc* line, const char* slots, int outer, int near_word, int far_word) {
  for (size_t k = 0; k < 32 / sizeof(T); ++k) {
    const size_t byte = k * sizeof(T);
    line[k] = tilec::cast<Acc>(read<T>(slots + (outer * 4 + byte % 16 / 4) * twin::kSlotBytes +
                                       4 * (byte < 16 ? near_word : far_word) + byte % 4));
  }
}

template <class T, class Acc>
void mma(Acc* upper, Acc* lower, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  const uint32_t words[] = {a[0], a[1], a[2], a[3], b0, b1};
  const char* slots = twin::meet_warp(words, sizeof words);
  Acc x[2][32];
  Acc y[2][32];
  for (int i = 0; i < 2; ++i) {
    gather_line<T>(x[i], slots, lane() / 4, i, i + 2);
    gather_line<T>(y[i], slots, lane() % 4 * 2 + i, 4, 5);
  }
  for (int i = 0; i < 4; ++i) {
    for (size_t k = 0; k < 32 / sizeof(T); ++k)
      (i < 2 ? upper : lower)[i % 2] += x[i / 2][k] * y[i % 2][k];
  }
}

inline void copy_async(void* to, const void* from, bool inside, uint64_t /*policy*/ = 0) {
  if (address(to) % 16 != 0 || (inside && reinterpret_cast<uintptr_t>(from) % 16 != 0))
    twin::trap("an unaligned cp.async");
  memset(to, 0xFF, 16);  // the old bytes may be gone at once
  defer(Unit::Copies, [=] { inside ? memcpy(to, from, 16) : memset(to, 0, 16); });
}
inline void commit_copies() { twin::commit(Unit::Copies); }
template <int Pending>
void wait_for_copies() {
  twin::wait(Unit::Copies, Pending);
}

inline void barrier_init(uint64_t* barrier, int arrivals) { twin::init_phases(barrier, arrivals); }
inline void barrier_arrive(uint64_t* barrier) { twin::arrive(barrier, 0); }
inline void barrier_arrive_expecting(uint64_t* barrier, int bytes) { twin::arrive(barrier, bytes); }
inline void barrier_arrive_after_copies(uint64_t* barrier) { twin::arrive_after_copies(barrier); }
inline void barrier_wait(uint64_t* barrier, uint32_t parity) {
  twin::wait_for_phase(barrier, parity);
}
inline void fence_async_proxy() {}
inline void sync_cluster() { twin::trap("the twin runs one block at a time"); }
inline void barrier_arrive_in(int /*block*/, uint64_t* /*barrier*/) { sync_cluster(); }
template <int Rank, bool Multicast>
void tma_load(void* to, uint64_t* barrier, const CUtensorMap& map, const int (&at)[5]) {
  twin::start_tma(static_cast<char*>(to), barrier, map, Rank, at);
}

template <int Registers>
void shrink_registers() {}
template <int Registers>
void grow_registers() {}
inline void wgmma_fence() {}
inline void wgmma_commit() { twin::commit(Unit::Products); }
template <int Pending>
void wgmma_wait() {
  twin::wait(Unit::Products, Pending);
}
template <class T>
void pin(T& /*value*/) {}

struct Line {
  float depth[32];
};

/// The 32 bytes of depth at one outer place of the matrix that a descriptor names.
template <class T, bool MnMajor>
Line described_line(uint64_t descriptor, unsigned outer) {
  const auto field = [&](int bit) {
    return static_cast<unsigned>(descriptor >> bit & 0x3FFF) * 16;
  };
  const unsigned row_bytes = 256U >> (descriptor >> 62);
  Line line;
  for (unsigned k = 0; k < 32 / sizeof(T); ++k) {
    const unsigned row = MnMajor ? k : outer;
    const unsigned byte = (MnMajor ? outer : k) * sizeof(T);
    const unsigned plain = field(0) + row / 8 * field(32) + row % 8 * row_bytes +
                           byte / row_bytes * field(16) + byte % row_bytes;
    line.depth[k] =
        to_float(read<T>(shared_memory() + (plain ^ (plain >> 3 & (row_bytes - 1) & 0x70))));
  }
  return line;
}

template <class T, int N, bool BMnMajor>
void multiply_lines(float* upper, float* lower, const Line (&a)[2], uint64_t b, bool keep) {
  for (int j = 0; j < N / 4; ++j) {
    const Line column = described_line<T, BMnMajor>(b, j / 2 * 8 + lane() % 4 * 2 + j % 2);
    for (int i = 0; i < 2; ++i) {
      float& acc = (i == 0 ? upper : lower)[j];
      if (!keep) acc = 0;
      for (size_t k = 0; k < 32 / sizeof(T); ++k) acc += a[i].depth[k] * column.depth[k];
    }
  }
}

template <class T, int N, bool AMnMajor, bool BMnMajor>
void wgmma(float* upper, float* lower, uint64_t a, uint64_t b, bool keep) {
  const unsigned row = threadIdx.x / 32 % 4 * 16 + lane() / 4;
  defer(Unit::Products, [=] {
    multiply_lines<T, N, BMnMajor>(
        upper, lower,
        {described_line<T, AMnMajor>(a, row), described_line<T, AMnMajor>(a, row + 8)}, b, keep);
  });
}

template <class T, int N, bool AMnMajor, bool BMnMajor>
void wgmma(float* upper, float* lower, const uint32_t (&a)[4], uint64_t b, bool keep) {
  const char* slots = twin::meet_warp(a, sizeof a);
  Line rows[2];
  for (int i = 0; i < 2; ++i) gather_line<T>(rows[i].depth, slots, lane() / 4, i, i + 2);
  defer(Unit::Products, [=] { multiply_lines<T, N, BMnMajor>(upper, lower, rows, b, keep); });
}

}  // namespace tilec::gpu::ptx

#endif
