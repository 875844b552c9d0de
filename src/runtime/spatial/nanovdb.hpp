// Reads NanoVDB files, and checks that a kernel can follow every link in a grid.
#ifndef TILEC_SPATIAL_NANOVDB_HPP
#define TILEC_SPATIAL_NANOVDB_HPP

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tilec::nanovdb {

/// Its text completes "the file ...".
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The bytes of one grid of a file, uncompressed and checked. Throws Fault.
std::string read_grid(std::string_view file, int32_t index);

}  // namespace tilec::nanovdb

#endif
