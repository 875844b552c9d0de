#pragma once

#include "ir/kernel.hpp"

namespace tilec::ir {

/// The kernel as `--emit ir` shows it. `parse` reads back all of it but the source locations.
std::string to_string(const Kernel& kernel);

}  // namespace tilec::ir
