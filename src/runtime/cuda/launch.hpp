// The host's side of a launch: choosing among a kernel's variants, and enqueueing one.
#ifndef TILEC_CUDA_LAUNCH_HPP
#define TILEC_CUDA_LAUNCH_HPP

#include <atomic>

#include "../check.hpp"
#include "../marks.hpp"
#include "../overlap.hpp"
#include "grid.hpp"
#include "temporaries.hpp"
#include "tensor_maps.hpp"

namespace tilec::gpu {

/// What a variant learns of further devices, it asks again at each launch.
constexpr int kMostDevices = 64;

/// One `__global__` function, with what it needs.
template <class... Parameters>
struct Variant {
  Variant(const char* title, void (*code)(Context, Parameters...), int thread_count, int shared,
          int64_t spilled = 0)
      : name(title),
        kernel(code),
        threads(thread_count),
        shared_bytes(shared),
        workspace_bytes(spilled) {}

  const char* name;
  void (*kernel)(Context, Parameters...);
  int threads;
  int shared_bytes;
  int64_t workspace_bytes;
  std::atomic<uint64_t> fits{0};  ///< a bit for each device that is known to run it
  std::atomic<uint64_t> unfit{0};
  std::atomic<int> resident_blocks[kMostDevices] =
      {};  ///< that each device holds at once, if known
};

/// Whether vectors of `count` elements can move the rows of an array.
template <class T, int Rank>
static bool has_aligned_rows(const Array<T, Rank>& array, int count) {
  if (array.data == nullptr) return true;
  int64_t multiples = array.shape[Rank - 1];
  for (int axis = 0; axis < Rank - 1; ++axis)
    multiples |= array.shape[axis] > 1 ? array.stride[axis] : 0;
  return array.stride[Rank - 1] == 1 && multiples % count == 0 &&
         reinterpret_cast<uintptr_t>(array.data) % (count * sizeof(T)) == 0;
}

template <class Item>
struct Parcel {
  static constexpr int kCapacity = 3968 / sizeof(Item);
  Item items[kCapacity];
};

template <class Item>
static __global__ void deliver(Item* to, const __grid_constant__ Parcel<Item> parcel) {
  to[threadIdx.x] = parcel.items[threadIdx.x];
}

/// One launch on a stream. It keeps the first failure, and then does nothing more.
class Launch {
 public:
  /// With `lanes`, the grid counts lanes, and that many make a block.
  Launch(const char* name, void* stream, const tilec_grid& grid, int lanes = 1)
      : name_(name), stream_(static_cast<cudaStream_t>(stream)) {
    context_.count = 1;
    bool too_large = false;
    for (const int64_t extent : grid.extent) {
      if (extent == 0) return;
      too_large |=
          extent > INT32_MAX || __builtin_mul_overflow(context_.count, extent, &context_.count);
    }
    if (too_large || (context_.count - 1) / lanes >= INT32_MAX) {
      status_ = fail(TILEC_BAD_GRID, "%s: the grid has more than 2^31 - 1 blocks", name);
      return;
    }
    for (int axis = 0; axis < 4; ++axis)
      context_.extent[axis] = Extent::of(static_cast<uint32_t>(grid.extent[axis]));
    blocks_ = (context_.count - 1) / lanes + 1;
    succeeds(cudaGetDevice(&device_));
  }

  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  ~Launch() {
    while (allocation_count_ > 0) cudaFreeAsync(allocations_[--allocation_count_], stream_);
  }

  /// Makes the launch wait for the kernel. A check that fails names one of these messages.
  void report(const char* const* messages) {
    messages_ = messages;
    context_.failure = static_cast<int*>(allocate_zeros(sizeof(int)));
  }

  template <class... Marks>
  void allocate_marks(Marks&... marks) {
    auto* next = static_cast<char*>(allocate_zeros((... + mark_bytes(marks))));
    if (is_live()) (place_marks(next, marks), ...);
  }

  /// Moves lists to the device. Their arrays travel as the parameters of a kernel, which unlike a
  /// copy from the host can be captured in a graph.
  template <class... Lists>
  void upload(Lists&... lists) {
    auto* next = static_cast<char*>(allocate((... + bytes_of(lists))));
    (upload_to(next, lists), ...);
  }

  int64_t blocks() const { return blocks_; }

  /// Runs `parts` blocks for each of the grid's, numbered along its last axis.
  Launch& split_blocks(int parts) {
    context_.extent[3] = Extent::of(parts);
    blocks_ *= parts;
    if (blocks_ > INT32_MAX && is_live())
      status_ = fail(TILEC_BAD_GRID, "%s: in %d parts each, the grid has more than 2^31 - 1 blocks",
                     name_, parts);
    return *this;
  }

  /// Runs only a few times as many blocks as the device holds, which share out the grid's.
  Launch& persist() {
    is_persistent_ = true;
    return *this;
  }

  /// Runs several blocks as one of CUDA's, unless the device holds them all at once anyway.
  Launch& pack_warps() {
    packs_warps_ = true;
    return *this;
  }

  /// Runs the blocks as clusters of two that multicast, if the rows of an operand straddle lines of
  /// the cache. That doubles the cache's work; otherwise clusters lose more than they gain.
  template <class... Arrays>
  Launch& multicast_for(const Arrays&... arrays) {
    const auto straddles = [](const auto& array) {
      return !has_aligned_rows(array, 128 / sizeof *array.data);
    };
    constexpr int kFullDevice = 128;
    context_.clustered =
        blocks_ >= kFullDevice && context_.extent[0].size % 2 == 0 && (... || straddles(arrays));
    return *this;
  }

  /// Whether the current device has the variant's code, and its shared memory.
  template <class... Parameters>
  bool can_run(Variant<Parameters...>& variant) {
    const uint64_t bit = device_ < kMostDevices ? uint64_t{1} << device_ : 0;
    if (!is_live() || (variant.unfit & bit) != 0) return false;
    if ((variant.fits & bit) != 0) return true;
    cudaFuncAttributes attributes{};
    int room = 0;
    if (!succeeds(cudaFuncGetAttributes(&attributes, variant.kernel)) ||
        !succeeds(cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerBlockOptin, device_)))
      return false;
    // Where an architecture lacks a variant's instructions, it is an empty kernel of one thread.
    const bool fits =
        attributes.maxThreadsPerBlock >= variant.threads && room >= variant.shared_bytes;
    if (fits &&
        !succeeds(cudaFuncSetAttribute(variant.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       variant.shared_bytes)))
      return false;
    (fits ? variant.fits : variant.unfit) |= bit;
    return fits;
  }

  /// The same, and whether it has room for all the blocks together.
  template <class... Parameters>
  bool can_run_at_once(Variant<Parameters...>& variant) {
    return can_run(variant) && blocks_ <= resident_blocks(variant);
  }

  /// The same; or, for a kernel that reads each row of an array twice, whether the rows are so long
  /// that only few blocks find them in the L2 cache again. A few must still fit a multiprocessor.
  template <class T, int Rank, class... Parameters>
  bool can_reread(Variant<Parameters...>& variant, const Array<T, Rank>& array) {
    constexpr int64_t kLongRow = (48 << 10) / sizeof(T);
    constexpr int kFewBlocks = 3;
    int room = 0;
    return can_run_at_once(variant) ||
           (array.shape[Rank - 1] >= kLongRow && can_run(variant) &&
            succeeds(
                cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerBlockOptin, device_)) &&
            kFewBlocks * (variant.shared_bytes + 1024) <= room);
  }

  template <class... Parameters>
  tilec_status run(Variant<Parameters...>& variant, const Parameters&... parameters) {
    if (!can_run(variant) && is_live()) {
      status_ = fail(TILEC_CUDA_ERROR, "%s: this device lacks %d bytes of shared memory a block",
                     name_, variant.shared_bytes);
    }
    if (is_live()) note_variant(name_, variant.name);
    context_.blocks = static_cast<uint32_t>(blocks_);
    int64_t together = blocks_;
    if (is_persistent_ && is_live())
      together = tilec::min(together, kPersistentWaves * resident_blocks(variant));
    if (variant.workspace_bytes > 0) {
      together = tilec::min(together, kMostWorkspace / variant.workspace_bytes + 1);
      context_.workspace = static_cast<char*>(allocate(together * variant.workspace_bytes));
    }
    const int packed =
        packs_warps_ && is_live() && blocks_ > resident_blocks(variant) ? kPackedWarps : 1;
    for (int64_t first = 0; first < blocks_ && is_live(); first += together) {
      context_.first_block = static_cast<uint32_t>(first);
      enqueue(variant.kernel, (tilec::min(together, blocks_ - first) - 1) / packed + 1,
              variant.threads * packed, variant.shared_bytes, context_, parameters...);
      if (is_persistent_) break;
    }
    if (messages_ != nullptr && is_live()) collect_failure();
    return status_;
  }

 private:
  static constexpr int64_t kMostWorkspace = int64_t{1} << 29;
  static constexpr int64_t kPersistentWaves = 8;  ///< enough to even out blocks of unequal work

  template <class... Parameters>
  int resident_blocks(Variant<Parameters...>& variant) {
    int room = device_ < kMostDevices ? variant.resident_blocks[device_].load() : 0;
    int processors = 0;
    if (room == 0 &&
        succeeds(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &room, variant.kernel, variant.threads, variant.shared_bytes)) &&
        succeeds(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device_))) {
      room *= processors;
      if (device_ < kMostDevices) variant.resident_blocks[device_] = room;
    }
    return room;
  }

  bool is_live() const { return status_ == TILEC_OK && blocks_ > 0; }

  bool succeeds(cudaError_t error) {
    if (error != cudaSuccess)
      status_ = fail(TILEC_CUDA_ERROR, "%s: %s", name_, cudaGetErrorString(error));
    return error == cudaSuccess;
  }

  void* allocate(int64_t bytes) {
    void* memory = nullptr;
    if (bytes > 0 && is_live() &&
        succeeds(cudaMallocFromPoolAsync(&memory, bytes, memory_pool(), stream_)))
      allocations_[allocation_count_++] = memory;
    return memory;
  }

  void* allocate_zeros(int64_t bytes) {
    void* memory = allocate(bytes);
    if (memory != nullptr) succeeds(cudaMemsetAsync(memory, 0, bytes, stream_));
    return memory;
  }

  template <class... Parameters>
  void enqueue(void (*kernel)(Parameters...), int64_t blocks, int threads, int shared_bytes,
               const Parameters&... parameters) {
    cudaLaunchConfig_t config{};
    config.gridDim.x = static_cast<unsigned>(blocks);
    config.blockDim.x = threads;
    config.dynamicSmemBytes = shared_bytes;
    config.stream = stream_;
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {2, 1, 1};
    config.attrs = &cluster;
    config.numAttrs = context_.clustered ? 1 : 0;
    succeeds(cudaLaunchKernelEx(&config, kernel, parameters...));
  }

  template <class T, int Rank>
  static int64_t bytes_of(const List<T, Rank>& list) {
    return list.length * sizeof(Array<T, Rank>);
  }

  template <class T, int Rank>
  void upload_to(char*& memory, List<T, Rank>& list) {
    using Item = Array<T, Rank>;
    for (int first = 0; first < list.length && is_live(); first += Parcel<Item>::kCapacity) {
      Parcel<Item> parcel{};
      const int count = tilec::min(list.length - first, Parcel<Item>::kCapacity);
      for (int i = 0; i < count; ++i) parcel.items[i] = to_array<T, Rank>(list.items + first + i);
      enqueue(deliver<Item>, 1, count, 0, reinterpret_cast<Item*>(memory) + first, parcel);
    }
    list.items = reinterpret_cast<const tilec_tensor*>(memory);
    memory += bytes_of(list);
  }

  void collect_failure() {
    int number = 0;
    if (succeeds(cudaMemcpyAsync(&number, context_.failure, sizeof number, cudaMemcpyDeviceToHost,
                                 stream_)) &&
        succeeds(cudaStreamSynchronize(stream_)) && number != 0)
      status_ = fail(TILEC_CHECK_FAILED, "%s", messages_[number - 1]);
  }

  const char* name_;
  cudaStream_t stream_;
  Context context_{};
  int64_t blocks_ = 0;
  bool is_persistent_ = false;
  bool packs_warps_ = false;
  int device_ = 0;
  tilec_status status_ = TILEC_OK;
  const char* const* messages_ = nullptr;
  void* allocations_[4] = {};  ///< for the failure, the lists, the marks and the workspace
  int allocation_count_ = 0;
};

}  // namespace tilec::gpu

#endif
