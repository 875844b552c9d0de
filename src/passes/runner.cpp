#include "passes/runner.hpp"

#include <algorithm>

#include "ir/verify.hpp"

namespace tilec::passes {

void Runner::run(const PassList& passes, ir::Module& module) const {
  for (const Pass& pass : passes) {
    const auto* on_kernel = std::get_if<Pass::OnKernel>(&pass.run);
    if (on_kernel == nullptr) std::get<Pass::OnModule>(pass.run)(module);
    for (ir::Kernel& kernel : module) {
      if (on_kernel != nullptr && !kernel.host) (*on_kernel)(kernel);
      finish(pass, kernel);
    }
  }
}

void Runner::run(const PassList& passes, ir::Kernel& kernel) const {
  for (const Pass& pass : passes) {
    std::get<Pass::OnKernel>(pass.run)(kernel);
    finish(pass, kernel);
  }
}

void Runner::finish(const Pass& pass, ir::Kernel& kernel) const {
  kernel.stage = std::max(kernel.stage, pass.leaves);
  if (observer) observer(pass.name, kernel);
  ir::verify(kernel, pass.name);
}

}  // namespace tilec::passes
