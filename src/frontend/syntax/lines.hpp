#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/source.hpp"

namespace tilec::syntax {

/// What a pass over the tokens learns, which tree-sitter's grammar gets wrong or does not check.
struct Lines {
  /// The source at the same offsets, with spaces for comments and for newlines inside a logical
  /// line. Every newline outside a string therefore ends a statement or a header.
  std::string text;
  /// `text` with `_` and spaces for each annotation, which the grammar reads by rules of its own.
  std::string without_annotations;
  std::map<uint32_t, uint32_t> annotations;  ///< begin to end
  std::vector<uint32_t> ends;                ///< of the logical lines, ascending
  std::vector<Span> comments;
};

/// Throws CompileError for bad encoding or indentation, unbalanced brackets and open strings.
Lines split_lines(const SourceFile& file);

}  // namespace tilec::syntax
