#pragma once

#include <deque>

#include "frontend/eval/signature.hpp"
#include "frontend/host/settings.hpp"

namespace tilec::host {

/// The kernels that the host functions of one library launch. Each is compiled once.
class Callees {
 public:
  Callees(eval::Program& program, Settings build) : settings(std::move(build)), program_(program) {}

  /// The kernel for a signature, or its error again. `caller` starts the name of a new one.
  const ir::Kernel& compile(const eval::Signature& signature, const std::string& caller);
  /// Copies of the kernels that these host functions launch, forward or backward.
  ir::Module launched_by(const ir::Module& functions) const;

  const Settings settings;

 private:
  struct Attempt {
    eval::Signature signature;
    const ir::Kernel* kernel;
    Diagnostic failure;
  };

  const ir::Kernel& keep(ir::Kernel kernel, const std::string& wanted_name);

  eval::Program& program_;
  std::vector<Attempt> attempts_;
  std::deque<ir::Kernel> kernels_;
  std::map<std::string, const ir::Kernel*> by_text_;
};

}  // namespace tilec::host
