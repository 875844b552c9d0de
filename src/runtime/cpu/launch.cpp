#include "launch.hpp"

#include <cstdlib>

#include "../check.hpp"

namespace tilec::cpu {

tilec_status launch(BlockFunction function, const void* arguments, int64_t blocks,
                    size_t scratch_bytes) {
  char* scratch = static_cast<char*>(std::aligned_alloc(64, scratch_bytes + 64));
  if (scratch == nullptr)
    return fail(TILEC_OUT_OF_MEMORY, "cannot allocate %zu bytes for tiles", scratch_bytes);
  const char* failure = nullptr;
  for (int64_t block = 0; block < blocks && failure == nullptr; ++block)
    failure = function(arguments, block, scratch);
  std::free(scratch);
  return failure == nullptr ? TILEC_OK : fail(TILEC_CHECK_FAILED, "%s", failure);
}

}  // namespace tilec::cpu
