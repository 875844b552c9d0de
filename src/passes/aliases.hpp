#pragma once

#include "analysis/memory.hpp"

namespace tilec::passes {
using analysis::may_alias;
using analysis::memory_roots;
using analysis::written_parameters;
}  // namespace tilec::passes
