#pragma once

#include <span>
#include <string_view>

namespace tilec {

struct EmbeddedFile {
  std::string_view path;  ///< relative to src/, such as "runtime/tilec.h"
  std::string_view text;
};

/// The runtime's sources, the preludes and the reserved names, which the build copies into the
/// compiler.
std::span<const EmbeddedFile> embedded_files();
std::string_view embedded_text(std::string_view path);

/// The code that the build generates from cli/builders.py. Only the command links it.
std::span<const EmbeddedFile> spatial_builders();

}  // namespace tilec
