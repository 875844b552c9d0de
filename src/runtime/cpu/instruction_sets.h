/* Every instruction set, declared once: TILEC_ISA(name, the set that it extends, flags, test).
   TILEC_CPU_ISA takes these names, and `test` is run by isa.cpp. Kernels are compiled again for
   each set that has flags, which rules.cmake reads from here. The others only add instructions for
   products, which are written in assembly and chosen as a product runs. */
#if defined(__x86_64__)
TILEC_ISA(avx2, baseline, "-mavx2 -mfma -mf16c", TILEC_CPU_HAS("avx2") && TILEC_CPU_HAS("fma"))
TILEC_ISA(avx2_vnni, avx2, "", cpuid(7, 1, kEax, 4))
TILEC_ISA(avx512, avx2, "-mavx512f -mavx512vl -mavx512bw -mavx512dq",
          TILEC_CPU_HAS("avx512vl") && TILEC_CPU_HAS("avx512bw") && TILEC_CPU_HAS("avx512dq"))
TILEC_ISA(avx512_vnni, avx512, "", cpuid(7, 0, kEcx, 11))
TILEC_ISA(avx512_bf16, avx512_vnni, "", cpuid(7, 1, kEax, 5))
TILEC_ISA(amx, avx512_bf16, "", cpuid(7, 0, kEdx, 22) && cpuid(7, 0, kEdx, 25) && may_use_tiles())
#elif defined(__aarch64__) && defined(__linux__)
TILEC_ISA(neon_dot, baseline, "", has_capability(AT_HWCAP, 20))
TILEC_ISA(neon_i8mm, neon_dot, "", has_capability(AT_HWCAP2, 13))
TILEC_ISA(neon_bf16, neon_i8mm, "", has_capability(AT_HWCAP2, 14))
#endif
