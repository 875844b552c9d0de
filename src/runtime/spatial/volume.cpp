#include "../volume.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "../check.hpp"
#include "nanovdb.hpp"

namespace tilec {
namespace {

std::string read_file(const std::string& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  std::string bytes(error ? 0 : size, '\0');
  if (!error && !std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size()))
    error.assign(errno != 0 ? errno : EIO, std::generic_category());
  if (error)
    throw Error(fail(TILEC_BAD_FILE, "cannot read %s: %s", path.c_str(), error.message().c_str()));
  return bytes;
}

std::pmr::vector<uint64_t> grid_words(std::string_view file, const char* name, int32_t index,
                                      std::pmr::memory_resource* memory) {
  try {
    const std::string grid = nanovdb::read_grid(file, index);
    std::pmr::vector<uint64_t> words((grid.size() + 7) / 8, memory);
    std::memcpy(words.data(), grid.data(), grid.size());
    return words;
  } catch (const nanovdb::Fault& fault) {
    throw Error(fail(TILEC_BAD_FILE, "%s %s", name, fault.what()));
  }
}

}  // namespace

Volume::Volume(const std::string& path, int32_t grid, std::pmr::memory_resource* memory)
    : Volume(read_file(path), path.c_str(), grid, memory) {}

Volume::Volume(Bytes file, int32_t grid, std::pmr::memory_resource* memory)
    : Volume({static_cast<const char*>(file.data), file.size}, "the volume's file", grid, memory) {}

Volume::Volume(std::string_view file, const char* name, int32_t grid,
               std::pmr::memory_resource* memory)
    : words_(grid_words(file, name, grid, memory)),
      id_(spatial::Kind::Volume, words_.data(), memory) {}

int64_t Volume::index_count() const {
  const bool has_indices = words_[632 / 8] >> 32U >= 19;  // by its type
  const auto leaves = static_cast<uint32_t>(words_[704 / 8]);
  return has_indices ? std::max<int64_t>(static_cast<int64_t>(words_[656 / 8]) - 1, 0)
                     : int64_t{leaves} * 512;
}

}  // namespace tilec
