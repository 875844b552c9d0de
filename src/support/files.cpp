#include "support/files.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "support/diagnostic.hpp"

namespace tilec {

std::string read_file(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  stream.peek();  // a folder opens, and fails only here
  if (stream.fail()) {
    throw CompileError(ErrorKind::File, {}, cat("cannot read ", path, ": ", std::strerror(errno)));
  }
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return bytes.str();
}

}  // namespace tilec
