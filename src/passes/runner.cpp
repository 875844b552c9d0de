#include "passes/runner.hpp"

#include <algorithm>

#include "ir/verify.hpp"

namespace tilec::passes {
namespace {

/// Verifying after every pass takes a quarter of the compiler's time, which a release build saves.
bool verifies([[maybe_unused]] const Pass& pass, [[maybe_unused]] const PassList& passes) {
#ifdef NDEBUG
  return &pass == &passes.back();
#else
  return true;
#endif
}

}  // namespace

void Runner::run(const PassList& passes, ir::Module& module) const {
  for (const Pass& pass : passes) {
    const auto* on_kernel = std::get_if<Pass::OnKernel>(&pass.run);
    if (on_kernel == nullptr) std::get<Pass::OnModule>(pass.run)(module);
    for (ir::Kernel& kernel : module) {
      if (on_kernel != nullptr && !kernel.host) (*on_kernel)(kernel);
      finish(pass, kernel);
      if (verifies(pass, passes)) ir::verify(kernel, pass.name);
    }
  }
}

void Runner::run(const PassList& passes, ir::Kernel& kernel) const {
  for (const Pass& pass : passes) {
    std::get<Pass::OnKernel>(pass.run)(kernel);
    finish(pass, kernel);
    if (verifies(pass, passes)) ir::verify(kernel, pass.name);
  }
}

void Runner::finish(const Pass& pass, ir::Kernel& kernel) const {
  kernel.stage = std::max(kernel.stage, pass.leaves);
  if (observer) observer(pass.name, kernel);
}

}  // namespace tilec::passes
