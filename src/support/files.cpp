#include "support/files.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "support/diagnostic.hpp"
#include "support/limits.hpp"

namespace tilec {

std::string read_file(const std::string& path, size_t most) {
  std::ifstream stream(path, std::ios::binary);
  stream.peek();  // a folder opens, and fails only here
  if (stream.fail()) {
    throw CompileError(ErrorKind::File, {}, cat("cannot read ", path, ": ", std::strerror(errno)));
  }
  std::string bytes(most, '\0');
  bytes.resize(stream.read(bytes.data(), static_cast<std::streamsize>(most)).gcount());
  return bytes;
}

std::string read_file(const std::string& path) {
  std::string bytes = read_file(path, limits::kFileBytes + 1);
  if (bytes.size() > limits::kFileBytes) {
    throw CompileError(
        ErrorKind::Limit, {},
        cat(path, " is larger than the limit of ", limits::kFileBytes >> 20U, " MiB"));
  }
  return bytes;
}

}  // namespace tilec
