#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tilec::codegen::cuda {

constexpr int64_t kKibi = 1024;

/// The instructions that only some architectures have, in the order in which they came.
enum class Instructions : uint8_t {
  Turing,  ///< ldmatrix
  Ampere,  ///< those, cp.async, and mma.sync of every dtype
  Hopper,  ///< those, TMA, clusters and wgmma
};

/// One row of the table of CUDA architectures.
struct Architecture {
  int number;                  ///< 86 for sm_86
  std::string_view suffixes;   ///< the letters that may follow the number
  int64_t shared_bytes;        ///< that one block may have
  int64_t least_shared_bytes;  ///< the same, on the smallest card that runs code built for it
  int registers;               ///< of a processor
  Instructions instructions;

  /// What each of so many blocks on a multiprocessor can have. The driver keeps a little for each.
  int64_t shared_bytes_for(int blocks) const { return (shared_bytes + kKibi) / blocks - kKibi; }
};

/// Whether `--arch` accepts a name: one of the table's, or one from 100 up that is newer than it.
bool is_architecture(const std::string& name);
/// The row of such a name. A newer one has the nearest row below it.
const Architecture& architecture(const std::string& name);
/// The name under which an architecture is built: "90a" for "90", as wgmma needs the suffix.
std::string built_name(const std::string& name);

}  // namespace tilec::codegen::cuda
