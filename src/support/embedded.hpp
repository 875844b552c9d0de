#pragma once

#include <span>
#include <string_view>

namespace tilec {

struct EmbeddedFile {
  std::string_view path;  ///< relative to src/, such as "runtime/tilec.h"
  std::string_view text;
};

/// The runtime's sources and the preludes, which the build copies into the compiler.
std::span<const EmbeddedFile> embedded_files();

}  // namespace tilec
