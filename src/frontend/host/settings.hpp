#pragma once

#include <functional>

#include "ir/kernel.hpp"

namespace tilec::host {

/// What host code must know of the build.
struct Settings {
  std::vector<int> capabilities = {90};  ///< of the architectures, rising: 90 for sm_90
  bool backward = false;
  bool keep_output_grads = false;
  /// Whether the targets can build a kernel, for choosing among the configurations of a search.
  std::function<bool(const ir::Kernel&)> fits = [](const ir::Kernel&) { return true; };
};

}  // namespace tilec::host
