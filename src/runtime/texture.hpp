// Textures that C++ makes for Warp's `texture_sample`.
#ifndef TILEC_TEXTURE_HPP
#define TILEC_TEXTURE_HPP

#include <algorithm>
#include <cstring>
#include <memory>

#include "check.hpp"
#include "tilec.hpp"
#include "warp/sampling.hpp"

#if defined(TILEC_HAS_CUDA) || defined(__CUDACC__)
#include <cuda_runtime_api.h>
#endif

namespace tilec {

/// The defaults are Warp's.
struct TextureOptions {
  int32_t channels = 1;  ///< 1, 2 or 4, side by side in each texel
  bool is_linear = true;
  bool is_normalised = true;  ///< whether coordinates run from 0 to 1, or count texels
  texture::Edge edge = texture::Edge::Clamp;
};

/// `wp.Texture1D`, `2D` or `3D`, with one level, for the launches of one target.
class Texture {
 public:
  /// Copies texels of float, uint8_t or uint16_t from the host. The `extents` are the width, and
  /// then any height and depth; the first changes fastest. Throws Error.
  template <class Target, class T>
  Texture(Target target, const T* texels, const std::vector<int32_t>& extents,
          const TextureOptions& options = {})
      : rank_(extents.size()) {
    constexpr bool kIsFloat = std::is_same_v<T, float>;
    static_assert(kIsFloat || std::is_same_v<T, uint8_t> || std::is_same_v<T, uint16_t>,
                  "a texel holds float, uint8_t or uint16_t");
    const auto is_positive = [](int32_t extent) { return extent > 0; };
    require(texels != nullptr && rank_ >= 1 && rank_ <= 3 &&
                std::all_of(extents.begin(), extents.end(), is_positive),
            "it needs texels, and 1 to 3 positive extents");
    require(options.channels == 1 || options.channels == 2 || options.channels == 4,
            "it has 1, 2 or 4 channels");
    std::copy(extents.begin(), extents.end(), handle_.size);
    const auto texel = kIsFloat ? texture::Texel::Float32
                                : (sizeof(T) == 1 ? texture::Texel::Uint8 : texture::Texel::Uint16);
    constexpr int kEachAxis = 0b010101;
    handle_.format =
        texture::ChannelBits::holding(options.channels) | texture::TexelBits::holding(texel) |
        texture::LinearBit::holding(options.is_linear) | texture::LevelBits::holding(1) |
        texture::NormalisedBit::holding(options.is_normalised) |
        texture::EdgeBits::holding(static_cast<int>(options.edge) * kEachAxis);
    create(target, texels, texel, options);
  }

  /// As the library's own `Texture1D`, `Texture2D` or `Texture3D`, which a kernel takes.
  template <class Record>
  Record as() const {
    Record record{};
    const char* after_size = reinterpret_cast<char*>(&record.width) + rank_ * sizeof(int32_t);
    require(after_size == reinterpret_cast<char*>(&record.metadata), "it has another rank");
    write(&record);
    return record;
  }

  uint64_t id() const { return handle_.id; }

  /// Fills such a record, which must have the texture's rank.
  void write(void* record) const {
    const size_t front = sizeof handle_.id + rank_ * sizeof(int32_t);
    std::memcpy(record, &handle_, front);
    std::memcpy(static_cast<char*>(record) + front, &handle_.format, sizeof handle_.format);
  }

 private:
  static void require(bool holds, const char* fault) {
    if (!holds) throw Error(fail(TILEC_BAD_ARGUMENT, "tilec::Texture: %s", fault));
  }

  template <class T>
  void create(Cpu /*target*/, const T* texels, texture::Texel texel,
              const TextureOptions& options) {
    const auto owned = std::make_shared<std::pair<texture::Image, std::vector<T>>>();
    auto& [image, copy] = *owned;
    size_t count = options.channels;
    for (int axis = 0; axis < 3; ++axis) {
      count *= image.size[axis] = image.extents[axis][0] = handle_.size[axis];
      image.edge[axis] = options.edge;
    }
    copy.assign(texels, texels + count);
    image.first_level = image.data[0] = copy.data();
    image.channels = options.channels;
    image.texel = texel;
    image.is_linear = options.is_linear ? 1 : 0;
    image.levels = 1;
    image.is_normalised = options.is_normalised;
    handle_.id = reinterpret_cast<uint64_t>(&image);
    owned_ = owned;
  }

#if defined(TILEC_HAS_CUDA) || defined(__CUDACC__)
  struct OnDevice {
    cudaArray_t array = nullptr;
    cudaTextureObject_t object = 0;

    ~OnDevice() {
      if (object != 0) cudaDestroyTextureObject(object);
      cudaFreeArray(array);
    }
  };

  template <class T>
  void create(Cuda target, const T* texels, texture::Texel texel, const TextureOptions& options) {
    const auto check = [](cudaError_t error) {
      if (error != cudaSuccess)
        throw Error(fail(TILEC_CUDA_ERROR, "tilec::Texture: %s", cudaGetErrorString(error)));
    };
    const bool is_float = texel == texture::Texel::Float32;
    const auto bits = [&](int channel) {
      return channel < options.channels ? 8 * int{sizeof(T)} : 0;
    };
    const cudaChannelFormatDesc format = {
        bits(0), bits(1), bits(2), bits(3),
        is_float ? cudaChannelFormatKindFloat : cudaChannelFormatKindUnsigned};
    const auto extent = [&](size_t axis) { return static_cast<size_t>(handle_.size[axis]); };
    const auto owned = std::make_shared<OnDevice>();
    check(cudaMalloc3DArray(&owned->array, &format,
                            {extent(0), rank_ > 1 ? extent(1) : 0, rank_ > 2 ? extent(2) : 0}, 0));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {const_cast<T*>(texels), extent(0) * options.channels * sizeof(T), extent(0),
                   extent(1)};
    copy.dstArray = owned->array;
    copy.extent = {extent(0), extent(1), extent(2)};
    copy.kind = cudaMemcpyHostToDevice;
    check(cudaMemcpy3DAsync(&copy, static_cast<cudaStream_t>(target.stream)));
    check(cudaStreamSynchronize(static_cast<cudaStream_t>(target.stream)));
    cudaResourceDesc source = {};
    source.resType = cudaResourceTypeArray;
    source.res.array.array = owned->array;
    cudaTextureDesc sampling = {};
    std::fill_n(sampling.addressMode, 3, static_cast<cudaTextureAddressMode>(options.edge));
    sampling.filterMode = options.is_linear ? cudaFilterModeLinear : cudaFilterModePoint;
    sampling.readMode = is_float ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
    sampling.normalizedCoords = options.is_normalised ? 1 : 0;
    check(cudaCreateTextureObject(&owned->object, &source, &sampling, nullptr));
    handle_.id = owned->object;
    owned_ = owned;
  }
#endif

  size_t rank_;
  texture::Handle handle_ = {0, {1, 1, 1}, 0};
  std::shared_ptr<void> owned_;  ///< which copies of this object share
};

}  // namespace tilec

#endif
