#pragma once

#include <string>

namespace tilec {

/// The first `most` bytes of a file. Throws CompileError if it cannot be read.
std::string read_file(const std::string& path, size_t most);
/// All of an input file, which must be within limits::kFileBytes.
std::string read_file(const std::string& path);

}  // namespace tilec
