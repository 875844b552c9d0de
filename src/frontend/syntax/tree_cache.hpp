#pragma once

#include "frontend/syntax/ast.hpp"

namespace tilec::syntax {

/// As `parse`, but the tree is kept in a folder, and is read from there while the text is the same.
/// That is several times quicker. The folder must serve one build of the compiler alone. Whatever
/// goes wrong with it only costs time.
Module parse_cached(const SourceFile& file, const std::string& folder);

}  // namespace tilec::syntax
