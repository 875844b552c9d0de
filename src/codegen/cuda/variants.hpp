#pragma once

#include "codegen/common/library.hpp"
#include "codegen/cuda/analysis/needs.hpp"

namespace tilec::codegen::cuda {

/// One `__global__` function, after every pass.
struct Variant {
  ir::Kernel kernel;
  Needs needs;
  std::vector<Diagnostic> remarks;
  std::vector<std::string> too_large_for = {};  ///< the architectures that lack its shared memory
  bool is_split = false;                        ///< its largest products go by parts
  bool is_compact =
      false;  ///< it is only for the architectures that the one before is too large for

  /// Such as "hopper". One that needs nothing of a launch is "general".
  std::string name() const;
};

/// The variants that are worth having, from the fastest to one that has no conditions.
std::vector<Variant> make_variants(const Library& library, const ir::Kernel& kernel);

}  // namespace tilec::codegen::cuda
