#pragma once

#include "ir/kernel.hpp"

namespace tilec::ir {

/// The kernel as `--emit ir` shows it.
std::string to_string(const Kernel& kernel);

std::string to_string(Tier tier);
std::string to_string(Rounding rounding);
std::string to_string(AtomicKind kind);
std::string to_string(MemoryOrder order);
std::string to_string(MemoryScope scope);

}  // namespace tilec::ir
