#pragma once

#include "support/diagnostic.hpp"

namespace tilec::cli {

/// Writes a diagnostic to standard error: as text, or as one line of JSON.
void report(const Diagnostic& diagnostic, bool as_json);

}  // namespace tilec::cli
