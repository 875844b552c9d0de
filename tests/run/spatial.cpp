// Builds each spatial structure for test_warp_spatial.py, moves its points by one along x, and
// refits; then reverses the boxes and rebuilds. Makes textures too.
#include "tilec_runtime/spatial.h"
#include "tilec_runtime/spatial.hpp"
#include "tilec_runtime/texture.hpp"
#include "warp_spatial.hpp"

using tilec::spatial::Point;

extern "C" int with_structures(Point* lowers, Point* uppers, int32_t count, Point* corners,
                               int32_t corner_count, const int32_t* indices, int32_t face_count,
                               void (*use)(uint64_t, uint64_t, uint64_t)) {
  try {
    tilec::Bvh tree(lowers, uppers, count);
    tilec::Mesh mesh(corners, corner_count, indices, face_count);
    tilec::HashGrid grid(4, 3, 5);
    grid.build(lowers, count, 0.5F);
    use(tree.id(), mesh.id(), grid.id());
    for (int32_t i = 0; i < count; ++i) {
      lowers[i][0] += 1;
      uppers[i][0] += 1;
    }
    for (int32_t i = 0; i < corner_count; ++i) corners[i][0] += 1;
    tree.refit(lowers, uppers);
    mesh.refit();
    grid.build(lowers, count, 0.5F);
    use(tree.id(), mesh.id(), grid.id());
    std::reverse(lowers, lowers + count);
    std::reverse(uppers, uppers + count);
    tree.rebuild(tilec::cpu, lowers, uppers);
    mesh.rebuild();
    grid.build(lowers, count, 0.5F);
    use(tree.id(), mesh.id(), grid.id());
    return 0;
  } catch (const std::invalid_argument&) {
    return 1;
  }
}

extern "C" int with_textures(const uint8_t* five, const float* pairs, int32_t channels,
                             void (*use)(const void*, const void*)) {
  try {
    const tilec::Texture line(tilec::cpu, five, {5}, {1, false, true, tilec::texture::Edge::Wrap});
    const tilec::Texture solid(tilec::cpu, pairs, {4, 3, 2}, {channels, true, false});
    const auto first = line.as<warp_spatial::Texture1D>();
    const auto second = solid.as<warp_spatial::Texture3D>();
    use(&first, &second);
    return 0;
  } catch (const tilec::Error& error) {
    return error.status();
  }
}

extern "C" int with_textures_of_c(const uint8_t* five, const float* pairs, int32_t channels,
                                  void (*use)(const void*, const void*)) {
  const tilec_texture_description descriptions[] = {
      {five, tilec::kDType<uint8_t>, 1, {5}, 1, 1, 0, TILEC_EDGE_WRAP},
      {pairs, tilec::kDType<float>, 3, {4, 3, 2}, channels, 0, 1, TILEC_EDGE_CLAMP}};
  warp_spatial::Texture1D line{};
  warp_spatial::Texture3D solid{};
  tilec_texture_create(descriptions, &line);
  const tilec_status status = tilec_texture_create(descriptions + 1, &solid);
  if (status == TILEC_OK) {
    use(&line, &solid);
    tilec_spatial_destroy(solid.tex);
  }
  return status != TILEC_OK ? status : tilec_spatial_destroy(line.tex);
}
