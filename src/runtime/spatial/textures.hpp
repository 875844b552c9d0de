// Makes a texture of either target for the C interface.
#ifndef TILEC_SPATIAL_TEXTURES_HPP
#define TILEC_SPATIAL_TEXTURES_HPP

#include "../spatial.h"
#include "../texture.hpp"
#include "registry.hpp"

namespace tilec::spatial {

template <class Target>
tilec_status create_texture(Target target, const tilec_texture_description* given, void* record) {
  return guarded([&] {
    using texture::Edge;
    constexpr Edge kEdges[] = {Edge::Clamp, Edge::Wrap, Edge::Mirror, Edge::Border};
    require(given != nullptr && record != nullptr, "an argument is null");
    require(given->rank >= 1 && given->rank <= 3, "a texture has 1 to 3 extents");
    require(static_cast<size_t>(given->edge) < std::size(kEdges), "`edge` is out of range");
    std::shared_ptr<Texture> made;
    const auto try_texels = [&](auto texel) {
      using T = decltype(texel);
      if (std::memcmp(&given->dtype, &kDType<T>, sizeof given->dtype) != 0) return;
      made =
          std::make_shared<Texture>(target, static_cast<const T*>(given->texels),
                                    std::vector(given->extents, given->extents + given->rank),
                                    TextureOptions{given->channels, given->is_nearest == 0,
                                                   given->counts_texels == 0, kEdges[given->edge]});
    };
    try_texels(float{});
    try_texels(uint8_t{});
    try_texels(uint16_t{});
    require(made != nullptr, "a texel holds float32, uint8 or uint16");
    const std::lock_guard lock(mutex());
    entries().emplace(made->id(), Entry{nullptr, made});
    made->write(record);
  });
}

}  // namespace tilec::spatial

#endif
