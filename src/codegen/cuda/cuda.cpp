#include "codegen/cuda/cuda.hpp"

#include "codegen/host/entry.hpp"

namespace tilec::codegen::cuda {

KernelCode compile(const Library& /*library*/, const ir::Kernel& kernel) {
  throw CompileError(ErrorKind::Unsupported, kernel.location,
                     "the CUDA target is not available; use --target cpu");
}

std::string source_file(const Library& library, const std::vector<std::string>& kernels) {
  return cat("// ", banner(library, "The CUDA kernels"), '\n', join(kernels, "\n"));
}

}  // namespace tilec::codegen::cuda
