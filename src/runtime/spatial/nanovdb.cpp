#include "nanovdb.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bitset>

namespace tilec::nanovdb {
namespace {

constexpr uint64_t kGridBytes = 672;
constexpr uint64_t kTreeBytes = 64;
constexpr uint64_t kFileHeaderBytes = 16;
constexpr uint64_t kMetadataBytes = 176;
constexpr uint32_t kMajorVersion = 32;
constexpr uint32_t kIndex = 19;
constexpr uint32_t kOnIndex = 20;
constexpr uint32_t kOnIndexMask = 22;
enum Codec : uint8_t { kPlain, kZip, kBlosc };

/// In bytes, for one type of grid. The samplers have the same table.
struct Layout {
  uint32_t type;
  uint64_t root, tile, upper_table, lower_table, stride, leaf;
};
constexpr std::array<Layout, 13> kLayouts = {{
    {1, 64, 32, 8256, 1088, 8, 2144},      // float
    {2, 96, 32, 8256, 1088, 8, 4224},      // double
    {4, 64, 32, 8256, 1088, 8, 2144},      // int32
    {5, 96, 32, 8256, 1088, 8, 4224},      // int64
    {6, 96, 32, 8256, 1088, 16, 6272},     // vec3f
    {7, 128, 64, 8288, 1120, 24, 12448},   // vec3d
    {10, 64, 32, 8256, 1088, 8, 2144},     // uint32
    {17, 96, 64, 8288, 1120, 16, 8320},    // vec4f
    {18, 160, 64, 8320, 1152, 32, 16544},  // vec4d
    {19, 96, 32, 8256, 1088, 8, 96},       // indices of all voxels in leaves
    {20, 96, 32, 8256, 1088, 8, 96},       // of the active ones
    {21, 96, 32, 8256, 1088, 8, 160},      // and both with a mask
    {22, 96, 32, 8256, 1088, 8, 160},
}};

void require(bool holds, const char* fault = "is corrupt") {
  if (!holds) throw Fault(fault);
}

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t length) {
  require(offset <= bytes.size() && length <= bytes.size() - offset, "is cut off");
  return bytes.substr(offset, length);
}

template <class T = uint64_t>
T at(std::string_view bytes, uint64_t offset) {
  T value;
  part(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// The nodes of one level, which lie together.
struct Level {
  uint64_t first;
  uint64_t count;
  uint64_t size;

  bool holds(uint64_t node) const {
    return (node - first) % size == 0 && (node - first) / size < count;
  }
};

/// `mask` and `table` are offsets in a node.
void check_children(std::string_view grid, const Level& nodes, uint64_t mask, uint64_t table,
                    uint64_t stride, const Level& children) {
  for (uint64_t i = 0; i < nodes.count; ++i) {
    const uint64_t node = nodes.first + i * nodes.size;
    for (uint64_t slot = 0; slot < (nodes.size - table) / stride; slot += 64) {
      for (uint64_t bits = at(grid, node + mask + slot / 8); bits != 0; bits &= bits - 1) {
        const uint64_t entry = node + table + (slot + __builtin_ctzll(bits)) * stride;
        require(children.holds(node + at(grid, entry)));
      }
    }
  }
}

/// Each index must lie below the number of values that the grid declares.
void check_indices(std::string_view grid, const Level& leaves, bool only_active) {
  const uint64_t values = at(grid, 656);
  require(values <= INT32_MAX);
  for (uint64_t i = 0; i < leaves.count; ++i) {
    const uint64_t leaf = leaves.first + i * leaves.size;
    uint64_t count = only_active ? 0 : 512;
    for (uint64_t word = 0; only_active && word < 8; ++word) {
      require(word == 0 || (at(grid, leaf + 88) >> 9 * (word - 1) & 511U) == count);
      count += std::bitset<64>(at(grid, leaf + 16 + 8 * word)).count();
    }
    const uint64_t first = at(grid, leaf + 80);
    require(count == 0 || (first > 0 && first <= values && count <= values - first));
  }
}

void check(std::string_view grid) {
  require(grid.size() >= kGridBytes + kTreeBytes && at(grid, 32) == grid.size());
  require(grid.substr(0, 8) == "NanoVDB0" || grid.substr(0, 8) == "NanoVDB1");
  require(at<uint32_t>(grid, 16) >> 21U == kMajorVersion, "is not of NanoVDB's version 32");
  const auto type = at<uint32_t>(grid, 636);
  const auto* layout = std::find_if(kLayouts.begin(), kLayouts.end(),
                                    [&](const Layout& known) { return known.type == type; });
  require(layout != kLayouts.end(), "holds a type of value that kernels cannot sample");

  // A kernel may write to the leaves, so no two parts can overlap. They come from the root down.
  uint64_t end = kGridBytes + kTreeBytes;
  const auto claim = [&](const Level& level) {
    if (level.count == 0) return level;
    require(level.first >= end && level.first % 8 == 0 && level.first <= grid.size() &&
            level.count <= (grid.size() - level.first) / level.size);
    end = level.first + level.count * level.size;
    return level;
  };
  const auto nodes = [&](uint64_t depth, uint64_t size) {
    return claim({kGridBytes + at(grid, kGridBytes + 8 * depth),
                  at<uint32_t>(grid, kGridBytes + 32 + 4 * depth), size});
  };
  const uint64_t root = claim({kGridBytes + at(grid, kGridBytes + 24), 1, layout->root}).first;
  const Level tiles = claim({end, at<uint32_t>(grid, root + 24), layout->tile});
  require(tiles.count <= INT32_MAX);
  const Level uppers = nodes(2, layout->upper_table + 32768 * layout->stride);
  const Level lowers = nodes(1, layout->lower_table + 4096 * layout->stride);
  const Level leaves = nodes(0, layout->leaf);

  for (uint64_t i = 0; i < tiles.count; ++i) {
    const uint64_t child = at(grid, tiles.first + i * tiles.size + 8);
    require(child == 0 || uppers.holds(root + child));
  }
  check_children(grid, uppers, 4128, layout->upper_table, layout->stride, lowers);
  check_children(grid, lowers, 544, layout->lower_table, layout->stride, leaves);
  if (type >= kIndex) check_indices(grid, leaves, type == kOnIndex || type == kOnIndexMask);
}

std::string inflated(std::string_view packed, uint64_t size) {
  constexpr uint64_t kBestRatio = 1032;  // of the deflate format
  require(size / kBestRatio <= packed.size());
  std::string grid(size, '\0');
  uLongf length = size;
  const int outcome = uncompress(reinterpret_cast<Bytef*>(grid.data()), &length,
                                 reinterpret_cast<const Bytef*>(packed.data()), packed.size());
  require(outcome == Z_OK && length == size);
  return grid;
}

/// A file is a run of segments. Each has a header, a description of each grid, and then the grids.
/// Some are just grids, one after another.
std::string find_grid(std::string_view file, int32_t index) {
  require(file.substr(0, 7) == std::string_view("NanoVDB").substr(0, file.size()),
          "is no NanoVDB file");
  while (true) {
    const std::string_view magic = part(file, 0, 8);
    const bool is_bare = magic == "NanoVDB1" ||
                         (magic == "NanoVDB0" && at<uint32_t>(file, 8) >> 21U != kMajorVersion);
    uint64_t end = 0;
    if (is_bare) {
      end = at(file, 32);
      require(end >= kGridBytes);
      const std::string_view grid = part(file, 0, end);
      if (index-- == 0) return std::string(grid);
    } else {
      require(magic == "NanoVDB0" || magic == "NanoVDB2");
      require(at<uint32_t>(file, 8) >> 21U == kMajorVersion, "is not of NanoVDB's version 32");
      const auto count = at<uint16_t>(file, 12);
      const auto codec = at<uint16_t>(file, 14);
      require(codec != kBlosc, "is compressed with Blosc; save it with the codec zip or none");
      require(codec == kPlain || codec == kZip);
      const auto after = [&](uint64_t metadata) {
        return metadata + kMetadataBytes + at<uint32_t>(file, metadata + 136);
      };
      uint64_t metadata = end = kFileHeaderBytes;
      for (int i = 0; i < count; ++i) end = after(end);
      for (int i = 0; i < count; ++i, metadata = after(metadata)) {
        const uint64_t size = at(file, metadata);
        const std::string_view stored =
            codec == kZip ? part(file, end + 8, at(file, end)) : part(file, end, size);
        if (index-- == 0) return codec == kZip ? inflated(stored, size) : std::string(stored);
        end += stored.size() + (codec == kZip ? 8 : 0);
      }
    }
    file.remove_prefix(part(file, 0, end).size());
    require(!file.empty(), "has too few grids");
  }
}

}  // namespace

std::string read_grid(std::string_view file, int32_t index) {
  require(index >= 0, "has too few grids");
  std::string grid = find_grid(file, index);
  check(grid);
  return grid;
}

}  // namespace tilec::nanovdb
