// Every PTX instruction that generated kernels use, one thin function each.
#ifndef TILEC_CUDA_PTX_HPP
#define TILEC_CUDA_PTX_HPP

#include <cuda.h>  // for its types alone: nothing links the driver
#include <cuda_runtime.h>

#include <type_traits>

#include "../floats.hpp"

#ifdef __CUDA_ARCH__
#define TILEC_ARCH __CUDA_ARCH__
#else
#define TILEC_ARCH 0
#endif
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)
#define TILEC_HOPPER 1
#else
#define TILEC_HOPPER 0
#endif

#define TILEC_DEVICE __device__ __forceinline__

namespace tilec::gpu::ptx {

TILEC_DEVICE char* shared_memory() {
  extern __shared__ __align__(1024) char tilec_shared_memory[];
  return tilec_shared_memory;
}

TILEC_DEVICE uint32_t address(const void* shared) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(shared));
}

template <int Threads>
TILEC_DEVICE void sync_first() {
  asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory");
}

/// The same, and tells whether all of those threads voted true.
template <int Threads>
TILEC_DEVICE bool all_of_first(bool vote) {
  uint32_t all = vote;
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.and.pred p, 1, %1, p; selp.u32 %0, 1, 0, p; }"
      : "+r"(all)
      : "n"(Threads)
      : "memory");
  return all != 0;
}

// ---- Wide stores. Left to itself, nvcc splits some of them into words.

#define TILEC_STORE(form, ...)                                                                  \
  if (__isShared(to)) {                                                                         \
    asm volatile("st.shared" form ::"r"(address(to)), __VA_ARGS__ : "memory");                  \
  } else {                                                                                      \
    asm volatile("st.global" form ::"l"(__cvta_generic_to_global(to)), __VA_ARGS__ : "memory"); \
  }
TILEC_DEVICE void store(void* to, uint2 bits){
    TILEC_STORE(".v2.b32 [%0], {%1,%2};", "r"(bits.x), "r"(bits.y))} TILEC_DEVICE
    void store(void* to, uint4 bits) {
  TILEC_STORE(".v4.b32 [%0], {%1,%2,%3,%4};", "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w))
}
#undef TILEC_STORE

// ---- Streams through global memory

/// ptxas moves no instruction across this one, which only a profiler would notice.
TILEC_DEVICE void start_loads() { asm volatile("pmevent 0;" ::: "memory"); }

// Policies for the L2 cache, from sm_80.
#define TILEC_POLICY(name)                                                    \
  TILEC_DEVICE uint64_t name() {                                              \
    uint64_t policy;                                                          \
    asm("createpolicy.fractional.L2::" #name ".b64 %0, 1.0;" : "=l"(policy)); \
    return policy;                                                            \
  }
TILEC_POLICY(evict_first)
TILEC_POLICY(evict_last)
TILEC_POLICY(evict_unchanged)
#undef TILEC_POLICY

TILEC_DEVICE void store(void* to, uint4 bits, uint64_t policy) {
  asm volatile("st.global.L2::cache_hint.v4.b32 [%0], {%1,%2,%3,%4}, %5;" ::"l"(
                   __cvta_generic_to_global(to)),
               "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w), "l"(policy)
               : "memory");
}

/// Unless it is `wanted`, `bits` stay as they are.
TILEC_DEVICE void load_if(bool wanted, uint4& bits, const void* from, uint64_t policy) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %6, 0; "
      "@p ld.global.L2::cache_hint.v4.b32 {%0,%1,%2,%3}, [%4], %5; }"
      : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w)
      : "l"(__cvta_generic_to_global(from)), "l"(policy), "r"(uint32_t{wanted})
      : "memory");
}

// ---- Atomic additions: of float16 on every architecture, the others from sm_90

template <class T>
TILEC_DEVICE T atomic_add(T* to, T value) {
#define TILEC_ADD(type) \
  asm volatile("atom.add.noftz." type " %0, [%1], %0;" : "+h"(value.bits) : "l"(to) : "memory")
  if constexpr (std::is_same_v<T, half>) TILEC_ADD("f16");
  if constexpr (std::is_same_v<T, bfloat16>) TILEC_ADD("bf16");
#undef TILEC_ADD
  return value;
}

#define TILEC_ADD(type, form, words, ...)                                                       \
  if constexpr (std::is_same_v<T, type>)                                                        \
    asm volatile("red.global.add" form " [%0], " words ";" ::"l"(__cvta_generic_to_global(to)), \
                 __VA_ARGS__                                                                    \
                 : "memory");
#define TILEC_ADD_EACH(count, ...)                      \
  TILEC_ADD(float, count ".f32", __VA_ARGS__)           \
  TILEC_ADD(half, ".noftz" count ".f16x2", __VA_ARGS__) \
  TILEC_ADD(bfloat16, ".noftz" count ".bf16x2", __VA_ARGS__)
template <class T>
TILEC_DEVICE void add_vector(T* to, uint2 bits) {
  TILEC_ADD_EACH(".v2", "{%1,%2}", "r"(bits.x), "r"(bits.y))
}
template <class T>
TILEC_DEVICE void add_vector(T* to, uint4 bits) {
  TILEC_ADD_EACH(".v4", "{%1,%2,%3,%4}", "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w))
}
#undef TILEC_ADD_EACH
#undef TILEC_ADD

// ---- Arithmetic

TILEC_DEVICE float exp2_flushed(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// a * b + c, in each half of the words.
template <class T>
TILEC_DEVICE uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c) {
  if constexpr (std::is_same_v<T, half>) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else if constexpr (TILEC_ARCH >= 800) {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    const auto half_at = [&](int shift) {
      const auto wide = [&](uint32_t word) { return __uint_as_float(word >> shift << 16); };
      return uint32_t{cast<T>(fmaf(wide(a), wide(b), wide(c))).bits} << shift;
    };
    return half_at(0) | half_at(16);
  }
  return a;
}

/// Within two units of the last place, with no branch.
TILEC_DEVICE float divide_approximate(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

/// The bits of `1 / sqrt(x)`. Each of the two refines an estimate, and would test for itself that
/// it is far from overflow and underflow. Here they share one test.
TILEC_DEVICE float one_over_sqrt(float x) {
  if (!(x >= 0x1p-100F && x <= 0x1p100F)) return 1 / sqrtf(x);
  float estimate;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(x));
  const float rough = __fmul_rn(x, estimate);
  const float root = fmaf(fmaf(-rough, rough, x), 0.5F * estimate, rough);
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(root));
  return fmaf(fmaf(-root, estimate, 1), estimate, estimate);
}

TILEC_DEVICE float tanh_approximate(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

#define TILEC_FLUSHED(name, instruction)                        \
  TILEC_DEVICE float name##_flushed(float a, float b) {         \
    asm(instruction ".ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); \
    return a;                                                   \
  }
TILEC_FLUSHED(add, "add")
TILEC_FLUSHED(sub, "sub")
TILEC_FLUSHED(mul, "mul")
TILEC_FLUSHED(divide, "div.approx")
#undef TILEC_FLUSHED

TILEC_DEVICE float widen(half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

TILEC_DEVICE float widen(bfloat16 x) { return __uint_as_float(uint32_t{x.bits} << 16); }

TILEC_DEVICE void narrow(float x, half& to) {
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
}
#if TILEC_ARCH >= 800
TILEC_DEVICE void narrow(float x, bfloat16& to) {
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
}
#endif
#if TILEC_ARCH >= 890
TILEC_DEVICE void narrow(float x, float8_e4m3fn& to) {
  uint16_t pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
  to.bits = static_cast<uint8_t>(pair);
}
TILEC_DEVICE void narrow(float x, float8_e5m2& to) {
  uint16_t pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
  to.bits = static_cast<uint8_t>(pair);
}
#endif
/// From sm_89.
TILEC_DEVICE half to_half(float8_e4m3fn x) {
  uint32_t pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t{x.bits}));
  return {static_cast<uint16_t>(pair)};
}
#if TILEC_ARCH >= 900
TILEC_DEVICE void narrow(float x, tfloat32& to) {
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(to.bits) : "f"(x));
}
#endif

// ---- Warp-wide matrix instructions

/// Four 8x8 matrices of 16-bit elements. Lanes 8 m to 8 m + 7 give the rows of matrix m.
template <bool Transposed>
TILEC_DEVICE void load_matrices(uint32_t (&words)[4], const void* row) {
#define TILEC_LOAD(form)                                                               \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])        \
               : "r"(address(row))                                                     \
               : "memory")
  if constexpr (Transposed) {
    TILEC_LOAD(".trans");
  } else {
    TILEC_LOAD("");
  }
#undef TILEC_LOAD
}

/// The other way, from sm_90.
template <bool Transposed>
TILEC_DEVICE void store_matrices(const uint32_t (&words)[4], void* row) {
#define TILEC_STORE(form)                                                     \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" form                           \
               ".shared.b16 [%4], {%0,%1,%2,%3};" ::"r"(words[0]),            \
               "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(address(row)) \
               : "memory")
  if constexpr (Transposed) {
    TILEC_STORE(".trans");
  } else {
    TILEC_STORE("");
  }
#undef TILEC_STORE
}

/// A 16x8 product over 32 bytes of depth, from sm_80. `upper` and `lower` are the lane's two rows.
template <class T, class Acc>
TILEC_DEVICE void mma(Acc* upper, Acc* lower, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define TILEC_MMA(shape, types, acc)                               \
  asm("mma.sync.aligned." shape ".row.col." types                  \
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"     \
      : acc(upper[0]), acc(upper[1]), acc(lower[0]), acc(lower[1]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, half>) TILEC_MMA("m16n8k16", "f32.f16.f16.f32", "+f");
  if constexpr (std::is_same_v<T, bfloat16>) TILEC_MMA("m16n8k16", "f32.bf16.bf16.f32", "+f");
  if constexpr (std::is_same_v<T, tfloat32>) TILEC_MMA("m16n8k8", "f32.tf32.tf32.f32", "+f");
  if constexpr (std::is_same_v<T, int8_t>) TILEC_MMA("m16n8k32", "s32.s8.s8.s32", "+r");
  if constexpr (std::is_same_v<T, uint8_t>) TILEC_MMA("m16n8k32", "s32.u8.u8.s32", "+r");
#undef TILEC_MMA
}

// ---- Copies that a thread starts and later waits for, from sm_80

/// Copies 16 bytes, or writes zeros unless `inside`.
TILEC_DEVICE void copy_async(void* to, const void* from, bool inside) {
  asm volatile(
      "{ .reg .pred skip; setp.eq.b32 skip, %2, 0;\n"
      "cp.async.cg.shared.global [%0], [%1], 16, skip; }" ::"r"(address(to)),
      "l"(from), "r"(static_cast<int>(inside))
      : "memory");
}
TILEC_DEVICE void copy_async(void* to, const void* from, bool inside, uint64_t policy) {
  asm volatile(
      "{ .reg .pred skip; setp.eq.b32 skip, %2, 0;\n"
      "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, skip, %3; }" ::"r"(address(to)),
      "l"(from), "r"(static_cast<int>(inside)), "l"(policy)
      : "memory");
}
TILEC_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending>
TILEC_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// ---- mbarriers, clusters and TMA, from sm_90

TILEC_DEVICE void barrier_init(uint64_t* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address(barrier)), "r"(arrivals)
               : "memory");
}
TILEC_DEVICE void barrier_arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address(barrier)) : "memory");
}
TILEC_DEVICE void barrier_arrive_expecting(uint64_t* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address(barrier)),
               "r"(bytes)
               : "memory");
}
/// Arrives when the thread's cp.async so far are done.
TILEC_DEVICE void barrier_arrive_after_copies(uint64_t* barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address(barrier))
               : "memory");
}
/// Returns once the phase of this parity has ended. On a fresh barrier, parity 1 has.
TILEC_DEVICE void barrier_wait(uint64_t* barrier, uint32_t parity) {
  asm volatile(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra retry; }" ::"r"(address(barrier)),
      "r"(parity)
      : "memory");
}
/// True in one lane of a warp. ptxas then knows that what follows happens once.
TILEC_DEVICE bool elect_one() {
  uint32_t elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, ~0; selp.b32 %0, 1, 0, one; }" : "=r"(elected));
  return elected != 0;
}
/// Shows this thread's writes to shared memory to TMA and to wgmma.
TILEC_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// The two blocks of a cluster can reach each other's shared memory.
TILEC_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
TILEC_DEVICE void barrier_arrive_in(int block_of_cluster, uint64_t* barrier) {
  asm volatile(
      "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address(barrier)),
      "r"(block_of_cluster)
      : "memory");
}

/// The coordinates go from the innermost axis outward. `Multicast` writes and signals in both
/// blocks.
template <int Rank, bool Multicast>
TILEC_DEVICE void tma_load(void* to, uint64_t* barrier, const CUtensorMap& map,
                           const int (&at)[5]) {
#define TILEC_COPY(rank, coordinates, multicast, form, mask)                                     \
  if constexpr (Rank == (rank) && Multicast == (multicast))                                      \
  asm volatile("cp.async.bulk.tensor." #rank                                                     \
               "d.shared::cluster.global.mbarrier::complete_tx::bytes" form                      \
               " [%0], [%2, {" coordinates "}], [%1]" mask ";" ::"r"(address(to)),               \
               "r"(address(barrier)), "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), \
               "r"(at[4]), "h"(uint16_t{3})                                                      \
               : "memory")
#define TILEC_COPIES(rank, coordinates)         \
  TILEC_COPY(rank, coordinates, false, "", ""); \
  TILEC_COPY(rank, coordinates, true, ".multicast::cluster", ", %8")
  TILEC_COPIES(2, "%3,%4");
  TILEC_COPIES(3, "%3,%4,%5");
  TILEC_COPIES(4, "%3,%4,%5,%6");
  TILEC_COPIES(5, "%3,%4,%5,%6,%7");
#undef TILEC_COPIES
#undef TILEC_COPY
}

// ---- Warpgroup-wide instructions, on sm_90a

template <int Registers>
TILEC_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
TILEC_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

TILEC_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TILEC_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
TILEC_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
/// Emits nothing, but keeps nvcc from moving arithmetic on a register across a fence or a wait.
TILEC_DEVICE void pin(float& x) { asm volatile("" : "+f"(x)::"memory"); }
TILEC_DEVICE void pin(uint32_t& x) { asm volatile("" : "+r"(x)::"memory"); }

// clang-format off
#define TILEC_ACC_8(i) "+f"(upper[i]), "+f"(upper[(i) + 1]), "+f"(lower[i]), "+f"(lower[(i) + 1])
#define TILEC_ACC_16(i) TILEC_ACC_8(i), TILEC_ACC_8((i) + 2)
#define TILEC_ACC_32(i) TILEC_ACC_16(i), TILEC_ACC_16((i) + 4)
#define TILEC_ACC_64(i) TILEC_ACC_32(i), TILEC_ACC_32((i) + 8)
#define TILEC_ACC_128(i) TILEC_ACC_64(i), TILEC_ACC_64((i) + 16)
#define TILEC_ACC_256(i) TILEC_ACC_128(i), TILEC_ACC_128((i) + 32)
#define TILEC_TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define TILEC_SIXTY TILEC_TEN() TILEC_TEN(1) TILEC_TEN(2) TILEC_TEN(3) TILEC_TEN(4) TILEC_TEN(5)
#define TILEC_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define TILEC_NAMES_32 TILEC_TEN() "%10,%11,%12,%13,%14,%15"
#define TILEC_NAMES_64 TILEC_TEN() TILEC_TEN(1) TILEC_TEN(2) "%30,%31"
#define TILEC_NAMES_128 TILEC_SIXTY "%60,%61,%62,%63"
#define TILEC_NAMES_256 TILEC_SIXTY TILEC_TEN(6) TILEC_TEN(7) TILEC_TEN(8) TILEC_TEN(9) TILEC_TEN(10) TILEC_TEN(11) "%120,%121,%122,%123,%124,%125,%126,%127"
// The operands after the accumulators are: keep, b, b's major, and then those of a.
#define TILEC_WGMMA(type, n, keep_at, form, operands, ...)                                     \
  if constexpr (std::is_same_v<T, type> && N == (n))                                           \
    asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %" #keep_at ", 0;\n"                    \
                 "wgmma.mma_async.sync.aligned.m64n" #n form " {" TILEC_NAMES_##n "}, " operands "; }" \
                 : TILEC_ACC_##n(0)                                                           \
                 : "r"(static_cast<int>(keep)), "l"(b), "n"(static_cast<int>(BMnMajor)), __VA_ARGS__);
#define TILEC_EACH_WIDTH(apply)            \
  apply(16, 8, 9, 10, 11, 12, 13, 14)      \
  apply(32, 16, 17, 18, 19, 20, 21, 22)    \
  apply(64, 32, 33, 34, 35, 36, 37, 38)    \
  apply(128, 64, 65, 66, 67, 68, 69, 70)   \
  apply(256, 128, 129, 130, 131, 132, 133, 134)
#define TILEC_FROM_SHARED(n, k, b, bm, a, am, ...)                                             \
  TILEC_WGMMA(half, n, k, "k16.f32.f16.f16", "%" #a ", %" #b ", keep, 1, 1, %" #am ", %" #bm, TILEC_A)       \
  TILEC_WGMMA(bfloat16, n, k, "k16.f32.bf16.bf16", "%" #a ", %" #b ", keep, 1, 1, %" #am ", %" #bm, TILEC_A) \
  TILEC_WGMMA(tfloat32, n, k, "k8.f32.tf32.tf32", "%" #a ", %" #b ", keep, 1, 1", TILEC_A)                   \
  TILEC_WGMMA(float8_e4m3fn, n, k, "k32.f32.e4m3.e4m3", "%" #a ", %" #b ", keep, 1, 1", TILEC_A)             \
  TILEC_WGMMA(float8_e5m2, n, k, "k32.f32.e5m2.e5m2", "%" #a ", %" #b ", keep, 1, 1", TILEC_A)
#define TILEC_FROM_REGISTERS(n, k, b, bm, a0, a1, a2, a3)                                      \
  TILEC_WGMMA(half, n, k, "k16.f32.f16.f16", "{%" #a0 ",%" #a1 ",%" #a2 ",%" #a3 "}, %" #b ", keep, 1, 1, %" #bm, TILEC_A) \
  TILEC_WGMMA(bfloat16, n, k, "k16.f32.bf16.bf16", "{%" #a0 ",%" #a1 ",%" #a2 ",%" #a3 "}, %" #b ", keep, 1, 1, %" #bm, TILEC_A) \
  TILEC_WGMMA(tfloat32, n, k, "k8.f32.tf32.tf32", "{%" #a0 ",%" #a1 ",%" #a2 ",%" #a3 "}, %" #b ", keep, 1, 1", TILEC_A)

/// Starts a 64xN product over 32 bytes of depth. `a` and `b` describe matrices in shared memory.
template <class T, int N, bool AMnMajor, bool BMnMajor>
TILEC_DEVICE void wgmma(float* upper, float* lower, uint64_t a, uint64_t b, bool keep) {
#define TILEC_A "l"(a), "n"(static_cast<int>(AMnMajor))
  TILEC_EACH_WIDTH(TILEC_FROM_SHARED)
#undef TILEC_A
}

/// The same with `a` in registers, as `mma` takes it.
template <class T, int N, bool AMnMajor, bool BMnMajor>
TILEC_DEVICE void wgmma(float* upper, float* lower, const uint32_t (&a)[4], uint64_t b, bool keep) {
#define TILEC_A "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])
  TILEC_EACH_WIDTH(TILEC_FROM_REGISTERS)
#undef TILEC_A
}
// clang-format on

}  // namespace tilec::gpu::ptx

#endif
