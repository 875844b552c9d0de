#pragma once

#include "analysis/divergence.hpp"

namespace tilec::passes {
using analysis::is_collective;
using Variation = analysis::Divergence;
}  // namespace tilec::passes
