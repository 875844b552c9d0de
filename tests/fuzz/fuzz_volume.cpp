// A libFuzzer target over the reader of NanoVDB files; scripts/fuzz runs it. A grid with one node
// of each level is far larger than a fuzzer's input, so an input is also a list of edits to one.
#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "runtime/spatial/nanovdb.hpp"

namespace {

constexpr uint64_t kTree = 672;
constexpr uint64_t kRoot = kTree + 64;
constexpr uint64_t kUpperBytes = 8256 + 32768 * 8;
constexpr uint64_t kLowerBytes = 1088 + 4096 * 8;

template <class T = uint64_t>
void put(std::string& bytes, uint64_t offset, std::common_type_t<T> value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
}

template <class T = uint64_t>
T get(const std::string& bytes, uint64_t offset) {
  if (offset > bytes.size() - sizeof(T)) std::abort();
  T value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

/// Of floats or of indices. `places` gets the offsets at which an edit is likely to matter.
std::string sound_grid(bool has_indices, std::vector<uint64_t>& places) {
  const uint64_t tile = kRoot + (has_indices ? 96 : 64);
  const uint64_t upper = tile + 32;
  const uint64_t lower = upper + kUpperBytes;
  const uint64_t leaf = lower + kLowerBytes;
  std::string grid = "NanoVDB1";
  grid.resize(leaf + (has_indices ? 96 : 2144));
  put<uint32_t>(grid, 16, 32U << 21U);
  put(grid, 32, grid.size());
  put<uint32_t>(grid, 636, has_indices ? 19 : 1);
  put(grid, 656, 513);
  uint64_t depth = 0;
  for (const uint64_t first : {leaf, lower, upper, kRoot})
    put(grid, kTree + 8 * depth++, first - kTree);
  for (const uint64_t count :
       {kTree + 32, kTree + 36, kTree + 40, kRoot + 24, upper + 4128, lower + 544, leaf + 80})
    put<uint32_t>(grid, count, 1);
  put(grid, tile + 8, upper - kRoot);
  put(grid, upper + 8256, lower - upper);
  put(grid, lower + 1088, leaf - lower);
  places = {0, 636, kTree, tile, upper + 4128, upper + 8256, lower + 544, lower + 1088, leaf};
  return grid;
}

/// Follows every link as the samplers do, in the two types that have these sizes.
void walk(const std::string& grid) {
  const auto type = get<uint32_t>(grid, 636);
  if (type != 1 && type != 19) return;
  const auto children = [&](uint64_t node, uint64_t mask, uint64_t table, uint64_t slots) {
    std::vector<uint64_t> found;
    get(grid, node + table + 8 * (slots - 1));
    for (uint64_t slot = 0; slot < slots; slot += 64) {
      for (uint64_t bits = get(grid, node + mask + slot / 8); bits != 0; bits &= bits - 1)
        found.push_back(node + get(grid, node + table + 8 * (slot + __builtin_ctzll(bits))));
    }
    return found;
  };
  const uint64_t root = kTree + get(grid, kTree + 24);
  for (uint64_t i = 0; i < get<uint32_t>(grid, root + 24); ++i) {
    const uint64_t upper = root + get(grid, root + (type == 1 ? 64 : 96) + 32 * i + 8);
    if (upper == root) continue;
    for (const uint64_t lower : children(upper, 4128, 8256, 32768)) {
      for (const uint64_t leaf : children(lower, 544, 1088, 4096))
        get(grid, leaf + (type == 1 ? 2144 : 96) - 8);
    }
  }
}

bool is_accepted(const std::string& file, int32_t index) {
  try {
    walk(tilec::nanovdb::read_grid(file, index));
    return true;
  } catch (const tilec::nanovdb::Fault&) {
    return false;
  }
}

std::string zipped_file(const std::string& grid) {
  constexpr uint64_t kStart = 16 + 176 + 8;
  std::string file = "NanoVDB2";
  uLongf length = compressBound(grid.size());
  file.resize(kStart + length);
  compress(reinterpret_cast<Bytef*>(&file[kStart]), &length,
           reinterpret_cast<const Bytef*>(grid.data()), grid.size());
  file.resize(kStart + length);
  put<uint32_t>(file, 8, 32U << 21U);
  put<uint32_t>(file, 12, 0x10001);
  put(file, 16, grid.size());
  put(file, kStart - 8, length);
  return file;
}

struct Seed {
  std::string file;
  std::vector<uint64_t> places;
};

std::vector<Seed> make_seeds() {
  std::vector<Seed> seeds(2);
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i].file = sound_grid(i == 1, seeds[i].places);
  seeds.push_back({zipped_file(seeds[0].file), {0, 128}});
  for (const Seed& seed : seeds) {
    if (!is_accepted(seed.file, 0)) std::abort();
  }
  return seeds;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<Seed> kSeeds = make_seeds();
  if (size == 0) return 0;
  const int32_t index = data[0] >> 7U;
  is_accepted("NanoVDB" + std::string(data + 1, data + size), index);
  const Seed& seed = kSeeds[data[0] % kSeeds.size()];
  std::string file = seed.file;
  for (size_t i = 1; i + 3 <= size; i += 3) {
    const uint64_t place = seed.places[data[i] % seed.places.size()] + data[i + 1] % 128;
    if (place < file.size()) file[place] = static_cast<char>(data[i + 2]);
  }
  is_accepted(file, index);
  return 0;
}
