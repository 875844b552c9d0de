#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes {

struct Options {
  bool backward = false;  ///< for every kernel, not only those whose signature asks
  bool keep_output_grads = false;
  bool checked = false;
};

/// Takes a kernel from the front end, and gives the entry points that the targets compile.
std::vector<ir::Kernel> prepare(ir::Kernel kernel, const Options& options);

}  // namespace tilec::passes
