// Writes the samples' pictures.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <vector>

namespace sample {

/// Writes a PPM file from the red, green and blue of each pixel, from 0 to 1, row by row.
inline bool write_picture(const char* path, size_t width, const std::vector<float>& colours) {
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << width << ' ' << colours.size() / (3 * width) << "\n255\n";
  for (const float colour : colours)
    file.put(static_cast<char>(std::lround(255 * std::clamp(colour, 0.0F, 1.0F))));
  const bool written = file.flush().good();
  std::printf("%s %s\n", written ? "wrote" : "could not write", path);
  return written;
}

}  // namespace sample
