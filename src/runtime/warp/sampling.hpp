// Samples Warp's textures: by a GPU's texture units, or from the layout that they have on the CPU.
#ifndef TILEC_WARP_SAMPLING_HPP
#define TILEC_WARP_SAMPLING_HPP

#include "../scalar.hpp"

namespace tilec::texture {

/// Some of the bits of a Handle's `format`.
template <int First, int Count>
struct Bits {
  TILEC_INLINE uint32_t of(uint32_t format) { return format >> First & ((1U << Count) - 1); }
  template <class Value>
  static uint32_t holding(Value value) {
    return static_cast<uint32_t>(value) << First;
  }
};
using ChannelBits = Bits<0, 3>;
using TexelBits = Bits<3, 3>;
using LinearBit = Bits<6, 1>;
using LinearBetweenLevelsBit = Bits<7, 1>;
using LevelBits = Bits<8, 5>;
using NormalisedBit = Bits<13, 1>;
using EdgeBits = Bits<14, 6>;     ///< two for each axis
using InMemoryBit = Bits<31, 1>;  ///< `id` leads to an Image even on a GPU, as in a recording

/// What a kernel holds of a texture. Warp 1.17 has only the channels in `format`, and no gradient.
struct Handle {
  uint64_t id;  ///< a `cudaTextureObject_t`, or the address of an Image
  int32_t size[3];
  uint32_t format;
};

#if defined(__CUDA_ARCH__) && defined(__CUDACC__)
#define TILEC_TEXTURE_UNITS
using Coordinate = float;
#else
using Coordinate = double;  // so that a texel's centre can be named exactly
#endif

struct Place {
  Coordinate along[3];
};

struct Colour {
  float channel[4];
};

enum class Texel : int32_t {
  Uint8,
  Uint16,
  Float32,
  Int8,
  Int16,
  Float16,
  Uint32,
  Int32
};  // NOLINT

enum class Edge : int32_t { Wrap, Clamp, Mirror, Border };  // NOLINT(performance-enum-size)

/// A texture in plain memory.
struct Image {
  static constexpr int kMostLevels = 16;

  const void* first_level;
  int32_t size[3];
  int32_t channels;
  Texel texel;
  int32_t is_linear, is_linear_between_levels, levels;
  Edge edge[3];
  bool is_normalised;
  const void* data[kMostLevels];
  size_t offsets[kMostLevels];
  int32_t extents[3][kMostLevels];
};

TILEC_INLINE Colour blend(Colour a, const Colour& b, float share) {
  for (int i = 0; i < 4; ++i) a.channel[i] = a.channel[i] * (1 - share) + b.channel[i] * share;
  return a;
}

/// Integers of 8 and 16 bits stand for fractions.
template <class T>
TILEC_INLINE Colour colour_at(const void* data, int64_t texel, int channels) {
  Colour colour = {};
  for (int i = 0; i < channels && i < 4; ++i) {
    float& own = colour.channel[i];
    own = cast<float>(static_cast<const T*>(data)[texel * channels + i]);
    if constexpr (std::is_integral_v<T> && sizeof(T) < 4)
      own = max(own / static_cast<float>((1 << (8 * sizeof(T) - std::is_signed_v<T>)) - 1), -1.0F);
  }
  return colour;
}

TILEC_INLINE Colour fetch(const Image& image, int level, int64_t texel) {
  const void* data = image.data[level];
  switch (image.texel) {
    case Texel::Uint8: return colour_at<uint8_t>(data, texel, image.channels);
    case Texel::Uint16: return colour_at<uint16_t>(data, texel, image.channels);
    case Texel::Uint32: return colour_at<uint32_t>(data, texel, image.channels);
    case Texel::Int8: return colour_at<int8_t>(data, texel, image.channels);
    case Texel::Int16: return colour_at<int16_t>(data, texel, image.channels);
    case Texel::Int32: return colour_at<int32_t>(data, texel, image.channels);
    case Texel::Float16: return colour_at<half>(data, texel, image.channels);
    default: return colour_at<float>(data, texel, image.channels);
  }
}

/// The two texels around a coordinate, with -1 for the border, and the share of the second.
struct Neighbours {
  int64_t index[2];
  float share;
};

TILEC_INLINE Neighbours neighbours(const Image& image, int level, int axis, Coordinate coordinate) {
  const Edge edge = image.edge[axis];
  const int64_t extent = image.extents[axis][level];
  const int64_t period = edge == Edge::Mirror ? 2 * extent : extent;
  const bool repeats = edge == Edge::Wrap || edge == Edge::Mirror;
  const auto whole = static_cast<Coordinate>(image.is_normalised ? 1 : image.size[axis]);
  if (repeats) coordinate = tilec::fmod(coordinate, edge == Edge::Mirror ? 2 * whole : whole);
  Coordinate place =
      coordinate * static_cast<Coordinate>(extent) / whole - (image.is_linear != 0 ? 0.5F : 0);
  const auto far = static_cast<Coordinate>(period + 2);
  place = min(max(place, -far), far);
  const Coordinate below = tilec::floor(place);
  Neighbours found = {{}, image.is_linear != 0 ? static_cast<float>(place - below) : 0};
  for (int side = 0; side < 2; ++side) {
    int64_t index = static_cast<int64_t>(below) + side;
    if (repeats) index = mod(index, period);
    if (edge == Edge::Mirror) index = min(index, period - 1 - index);
    if (edge == Edge::Clamp) index = min(max(index, int64_t{0}), extent - 1);
    found.index[side] = index < extent ? max(index, int64_t{-1}) : -1;
  }
  if (found.index[0] == found.index[1]) found.share = 0;
  return found;
}

/// Blends along the first `Rank` axes, within the row or the plane `outer`.
template <int Rank>
TILEC_INLINE Colour filter(const Image& image, int level, const Neighbours* around, int64_t outer) {
  if constexpr (Rank == 0) {
    return fetch(image, level, outer);
  } else {
    const Neighbours& own = around[Rank - 1];
    const auto side = [&](int64_t index) {
      const int64_t inner = outer * image.extents[Rank - 1][level] + index;
      return index < 0 ? Colour{} : filter<Rank - 1>(image, level, around, inner);
    };
    const Colour first = side(own.index[0]);
    return own.share == 0 ? first : blend(first, side(own.index[1]), own.share);
  }
}

template <int Rank>
TILEC_INLINE Colour sample_level(const Image& image, const Place& place, int level) {
  Neighbours around[Rank];
  for (int axis = 0; axis < Rank; ++axis)
    around[axis] = neighbours(image, level, axis, place.along[axis]);
  return filter<Rank>(image, level, around, 0);
}

template <int Rank>
TILEC_INLINE Colour sample_image(uint64_t address, const Place& place, float level) {
  if (address == 0) return {};
  const auto& image =
      *reinterpret_cast<const Image*>(address);  // NOLINT(performance-no-int-to-ptr)
  level = min(max(level, 0.0F), static_cast<float>(image.levels - 1));
  if (image.is_linear_between_levels == 0) level = tilec::floor(level + 0.5F);
  const int below = static_cast<int>(level);
  const float share = level - static_cast<float>(below);
  const Colour first = sample_level<Rank>(image, place, below);
  return share == 0 ? first : blend(first, sample_level<Rank>(image, place, below + 1), share);
}

#ifdef TILEC_TEXTURE_UNITS

constexpr bool kRepeatsAnyCoordinates = false;  // only normalised ones

template <int Rank>
__device__ __noinline__ Colour sample_without_unit(uint64_t address, Place place, float level) {
  return sample_image<Rank>(address, place, level);
}

/// A negative `level` asks for the first.
template <int Rank>
TILEC_INLINE Colour sample(const Handle& texture, const Place& place, float level) {
#ifdef TILEC_TEXTURES_IN_MEMORY  // only where there may be some, since the call costs registers
  if (InMemoryBit::of(texture.format) != 0)
    return sample_without_unit<Rank>(texture.id, place, level);
#endif
  const float x = place.along[0], y = place.along[1], z = place.along[2];
  const cudaTextureObject_t id = texture.id;
  float4 bits;
  if constexpr (Rank == 1) bits = level < 0 ? tex1D<float4>(id, x) : tex1DLod<float4>(id, x, level);
  if constexpr (Rank == 2)
    bits = level < 0 ? tex2D<float4>(id, x, y) : tex2DLod<float4>(id, x, y, level);
  if constexpr (Rank == 3)
    bits = level < 0 ? tex3D<float4>(id, x, y, z) : tex3DLod<float4>(id, x, y, z, level);
  Colour colour = {{bits.x, bits.y, bits.z, bits.w}};
  const auto texel = static_cast<Texel>(TexelBits::of(texture.format));
  for (float& own : colour.channel) {  // the unit leaves wide integers as they are
    if (texel == Texel::Int32) own = static_cast<float>(__float_as_int(own));
    if (texel == Texel::Uint32) own = static_cast<float>(__float_as_uint(own));
  }
  return colour;
}

#else

constexpr bool kRepeatsAnyCoordinates = true;

template <int Rank>
TILEC_INLINE Colour sample(const Handle& texture, const Place& place, float level) {
  return sample_image<Rank>(texture.id, place, level);
}

#endif

// ---- Gradients. They come from differences between texels, so that a large offset cancels
// exactly.

/// The weighted sum of the channels' changes.
TILEC_INLINE float rise(const Colour& from, const Colour& to, const Colour& weights) {
  float sum = 0;
  for (int i = 0; i < 4; ++i) {
    if (weights.channel[i] != 0) sum += weights.channel[i] * (to.channel[i] - from.channel[i]);
  }
  return sum;
}

/// The texels that one level blends for a place. Bit `axis` of a corner says on which side it is.
template <int Rank>
struct Cell {
  Colour corners[1 << Rank];
  float shares[Rank];  ///< of the far side
  float scales[Rank];  ///< texels for each unit of a coordinate
};

template <int Rank>
TILEC_INLINE Cell<Rank> cell_around(const Handle& texture, const Place& place, float level) {
  const bool is_linear = LinearBit::of(texture.format) != 0;
  const bool is_normalised = NormalisedBit::of(texture.format) != 0;
  Cell<Rank> cell = {};
  Place sides[2] = {place, place};
  for (int axis = 0; axis < Rank && is_linear; ++axis) {
    const auto edge = static_cast<Edge>(EdgeBits::of(texture.format) >> 2 * axis & 3);
    const auto whole = static_cast<Coordinate>(is_normalised ? 1 : texture.size[axis]);
    const Coordinate scale = max(texture.size[axis] >> max(static_cast<int>(level), 0), 1) / whole;
    Coordinate own = place.along[axis];
    if ((edge == Edge::Wrap || edge == Edge::Mirror) && (is_normalised || kRepeatsAnyCoordinates))
      own = tilec::fmod(own, 2 * whole);
    own = min<Coordinate>(max<Coordinate>(own, -4 * whole), 4 * whole) * scale - 0.5F;
    const Coordinate below = tilec::floor(own);
    for (int side = 0; side < 2; ++side) sides[side].along[axis] = (below + side + 0.5F) / scale;
    cell.shares[axis] = static_cast<float>(own - below);
    cell.scales[axis] = static_cast<float>(scale);
  }
  for (int corner = 0; corner < 1 << Rank; ++corner) {
    Place at = {};
    for (int axis = 0; axis < Rank; ++axis) at.along[axis] = sides[corner >> axis & 1].along[axis];
    cell.corners[corner] = sample<Rank>(texture, at, level);
  }
  return cell;
}

/// Blends `of(corner)` over the corners, or with `skipped` over those on the near side of that
/// axis.
template <int Rank, class Function>
TILEC_INLINE float blended(const Cell<Rank>& cell, int skipped, Function of) {
  float sum = 0;
  for (int corner = 0; corner < 1 << Rank; ++corner) {
    float weight = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      const float share = axis == skipped ? 0 : cell.shares[axis];
      weight *= (corner >> axis & 1) != 0 ? share : 1 - share;
    }
    if (weight != 0) sum += weight * of(corner);
  }
  return sum;
}

/// Adds the slopes of the channels, under `weights`, along each axis and across the levels.
template <int Rank>
TILEC_INLINE void add_slopes(const Handle& texture, const Place& place, float level,
                             const Colour& weights, float* of_place, float& of_level) {
  const float last = static_cast<float>(LevelBits::of(texture.format)) - 1;
  if (last < 0) return;
  const bool blends_levels =
      LinearBetweenLevelsBit::of(texture.format) != 0 && level >= 0 && level < last;
  const float below =
      level < 0 ? level : tilec::floor(min(level, last) + (blends_levels ? 0 : 0.5F));
  Colour origin = {};
  for (int side = 0; side < (blends_levels ? 2 : 1); ++side) {
    const Cell<Rank> cell = cell_around<Rank>(texture, place, below + static_cast<float>(side));
    const float share = !blends_levels ? 1 : (side == 0 ? below + 1 - level : level - below);
    for (int axis = 0; axis < Rank && share != 0; ++axis) {
      of_place[axis] +=
          share * cell.scales[axis] * blended(cell, axis, [&](int corner) {
            return rise(cell.corners[corner], cell.corners[corner | 1 << axis], weights);
          });
    }
    if (!blends_levels) return;
    if (side == 0) origin = cell.corners[0];
    const float height =
        blended(cell, -1, [&](int corner) { return rise(origin, cell.corners[corner], weights); });
    of_level += side == 0 ? -height : height;
  }
}

}  // namespace tilec::texture

#undef TILEC_TEXTURE_UNITS

#endif
