// Everything that generated CUDA includes.
#ifndef TILEC_CUDA_KERNEL_HPP
#define TILEC_CUDA_KERNEL_HPP

#include <stdio.h>

#include "async_gather.hpp"
#include "atomics.hpp"
#include "block.hpp"
#include "hopper.hpp"
#include "launch.hpp"
#include "pairs.hpp"
#include "stages.hpp"

#define TILEC_AMPERE (TILEC_ARCH >= 800 || TILEC_ARCH == 0)

namespace tilec::gpu {

/// Ends the kernel with an error on its stream.
TILEC_DEVICE void stop(const char* message) {
  printf("%s\n", message);
  __trap();
}

}  // namespace tilec::gpu

#endif
