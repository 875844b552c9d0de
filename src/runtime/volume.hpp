// Sparse volumes from NanoVDB files.
// A program that uses this links the target `<library>_tilec_spatial`.
#ifndef TILEC_VOLUME_HPP
#define TILEC_VOLUME_HPP

#include <string>
#include <string_view>
#include <vector>

#include "spatial/handles.hpp"
#include "tilec.hpp"

namespace tilec {

/// `wp.Volume`. The constructors throw Error, with TILEC_BAD_FILE if the file is the cause.
class Volume {
 public:
  /// One grid of a file, by its place there.
  explicit Volume(const std::string& path, int32_t grid = 0,
                  std::pmr::memory_resource* memory = std::pmr::get_default_resource());
  /// The same from a file's bytes.
  struct Bytes {
    const void* data;
    size_t size;
  };
  explicit Volume(Bytes file, int32_t grid = 0,
                  std::pmr::memory_resource* memory = std::pmr::get_default_resource());

  uint64_t id() const { return id_.value(); }
  /// How many values an array needs, for `wp.volume_lookup_index` and the samplers by index.
  int64_t index_count() const;

 private:
  Volume(std::string_view file, const char* name, int32_t grid, std::pmr::memory_resource* memory);

  std::pmr::vector<uint64_t> words_;
  spatial::Id id_;
};

}  // namespace tilec

#endif
