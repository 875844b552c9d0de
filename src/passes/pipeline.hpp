#pragma once

#include "passes/runner.hpp"

namespace tilec::passes {

struct Options {
  bool backward = false;  ///< for every kernel, not only those whose signature asks
  bool keep_output_grads = false;
  bool checked = false;
  bool deterministic = false;
};

/// The passes that serve every target, in order.
PassList shared_passes(const Options& options);

/// Takes a kernel from the front end, or from IR text at some stage of the shared passes, or a host
/// function with the kernels that it launches. Gives what the targets compile.
ir::Module prepare(ir::Module module, const Options& options, const Runner& runner = {});

}  // namespace tilec::passes
