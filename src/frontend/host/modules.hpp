#pragma once

#include "frontend/eval/program.hpp"

namespace tilec::host {

/// Gives host code its models of PyTorch, CuPy, NumPy and the host sides of the dialects. They are
/// Python, in `library/`, over the few functions of the module `_tilec`.
void add_modules(eval::Program& program);

}  // namespace tilec::host
