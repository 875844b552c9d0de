// Running the blocks of a kernel on the CPU.
#ifndef TILEC_CPU_LAUNCH_HPP
#define TILEC_CPU_LAUNCH_HPP

#include <stddef.h>
#include <stdlib.h>

#include "../check.hpp"
#include "../marks.hpp"

namespace tilec::cpu {

/// Runs one block, numbered from 0 with the grid's first axis fastest. Gives null, or the message
/// of a failed assertion. `scratch` is the thread's own, aligned to 64 bytes.
using BlockFunction = const char*(const void* arguments, int64_t block, char* scratch);

/// Spreads the blocks over the thread pool, and waits for them. Up to `few_blocks` are done sooner
/// than the pool could be asked, and so run on the calling thread.
tilec_status launch(BlockFunction* function, const void* arguments, int64_t blocks,
                    size_t scratch_bytes, int64_t few_blocks = 1);

/// Memory for the temporaries of one call, which the same thread releases.
void* allocate_temporaries(size_t bytes);
void release_temporaries(void* memory);

/// Aligned to 64 bytes, or null if memory is short.
struct LaunchMemory {
  void* shared;  ///< by all blocks, until the launch ends
  void* own;     ///< the calling thread's
};

/// For a block, with the same sizes in every call. The shared memory starts with `zeroed_bytes`.
LaunchMemory launch_memory(size_t shared_bytes, size_t zeroed_bytes, size_t own_bytes);

/// `launch`, with zeros for these members of the arguments.
template <class... Marks>
static tilec_status launch_with_marks(BlockFunction* function, const void* arguments,
                                      int64_t blocks, size_t scratch_bytes, Marks&... marks) {
  const int64_t bytes = (... + mark_bytes(marks));
  char* const memory = bytes > 0 ? static_cast<char*>(calloc(bytes, 1)) : nullptr;
  if (bytes > 0 && memory == nullptr)
    return fail(TILEC_OUT_OF_MEMORY, "there is no memory to mark a kept gradient");
  char* next = memory;
  (place_marks(next, marks), ...);
  const tilec_status status = launch(function, arguments, blocks, scratch_bytes);
  free(memory);
  return status;
}

}  // namespace tilec::cpu

#endif
