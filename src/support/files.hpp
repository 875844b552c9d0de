#pragma once

#include <string>

namespace tilec {

/// The bytes of a file. Throws CompileError if it cannot be read.
std::string read_file(const std::string& path);

}  // namespace tilec
