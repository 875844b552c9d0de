// Running the blocks of a kernel on the CPU.
#ifndef TILEC_CPU_LAUNCH_HPP
#define TILEC_CPU_LAUNCH_HPP

#include <stddef.h>

#include "../tilec.h"

namespace tilec::cpu {

/// Runs one block, numbered from 0 with the grid's first axis fastest. Gives null, or the message
/// of a failed assertion. `scratch` is the thread's own, aligned to 64 bytes.
using BlockFunction = const char*(const void* arguments, int64_t block, char* scratch);

/// Spreads the blocks over the thread pool, and waits for them.
tilec_status launch(BlockFunction* function, const void* arguments, int64_t blocks,
                    size_t scratch_bytes);

}  // namespace tilec::cpu

#endif
