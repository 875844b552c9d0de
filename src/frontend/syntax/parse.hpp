#pragma once

#include "frontend/syntax/ast.hpp"

namespace tilec::syntax {

/// Parses a Python file. Throws CompileError for what Python would refuse. Valid constructs that
/// no kernel may use become Unsupported nodes, to be refused only when reached.
Module parse(const SourceFile& file);

}  // namespace tilec::syntax
