// Refits and rebuilds spatial structures on a GPU, for C++ and for C. A tree's shape depends only
// on how many items it has, so a rebuild sorts those along a Morton curve, and refits.
#include <cub/device/device_radix_sort.cuh>

#include "../cuda/temporaries.hpp"
#include "../spatial.h"
#include "registry.hpp"
#include "textures.hpp"

namespace tilec {
namespace spatial {
namespace {

constexpr int kThreads = 256;
constexpr int kMortonBits = 10;  // for each axis

/// A Point and a Corner, as device code can read them.
struct Triple {
  float along[3];
};
struct Half {
  Triple point;
  uint32_t link;
};

template <class T, class From>
__host__ __device__ T* as(const From* pointer) {
  return reinterpret_cast<T*>(const_cast<From*>(pointer));
}

__device__ int64_t thread_number() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

struct Bounds {
  Triple low = {{INFINITY, INFINITY, INFINITY}};
  Triple high = {{-INFINITY, -INFINITY, -INFINITY}};

  __device__ void add(const volatile Triple& lower, const volatile Triple& upper) {
    for (int axis = 0; axis < 3; ++axis) {
      low.along[axis] = fminf(low.along[axis], lower.along[axis]);
      high.along[axis] = fmaxf(high.along[axis], upper.along[axis]);
    }
  }
};

__global__ void measure_faces(const MeshLayout* mesh) {
  const int64_t face = thread_number();
  if (face >= mesh->num_faces) return;
  Bounds box;
  for (int k = 0; k < 3; ++k) {
    const int32_t index = as<int32_t>(mesh->indices.data)[3 * face + k];
    const Triple& corner = as<Triple>(mesh->points.data)[index];
    box.add(corner, corner);
  }
  as<Triple>(mesh->face_lowers)[face] = box.low;
  as<Triple>(mesh->face_uppers)[face] = box.high;
}

/// A thread starts at each leaf. The second to reach a node goes on, and leaves its count at zero.
__global__ void fit_nodes(const TreeLayout* tree) {
  int64_t node = thread_number();
  if (node >= tree->num_leaves) return;
  Half* const lowers = as<Half>(tree->node_lowers);
  Half* const uppers = as<Half>(tree->node_uppers);
  Bounds box;
  for (uint32_t i = lowers[node].link & INT32_MAX; i < uppers[node].link; ++i)
    box.add(as<Triple>(tree->item_lowers)[tree->order[i]],
            as<Triple>(tree->item_uppers)[tree->order[i]]);
  while (true) {
    lowers[node].point = box.low;
    uppers[node].point = box.high;
    __threadfence();
    node = tree->node_parents[node];
    if (node < 0 || atomicInc(as<unsigned>(tree->node_counts) + node, 1) == 0) return;
    __threadfence();
    box.add(lowers[lowers[node].link].point, uppers[lowers[node].link].point);
    box.add(lowers[uppers[node].link].point, uppers[uppers[node].link].point);
  }
}

/// By each item's centre, within the cube around the root's box.
__global__ void find_morton_codes(const TreeLayout* tree, uint32_t* codes, int32_t* items) {
  const int64_t item = thread_number();
  if (item >= tree->num_items) return;
  const float* low = as<Half>(tree->node_lowers)[*tree->root].point.along;
  const float* high = as<Half>(tree->node_uppers)[*tree->root].point.along;
  const float side = fmaxf(fmaxf(high[0] - low[0], high[1] - low[1]), high[2] - low[2]);
  uint32_t code = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const float centre = (as<Triple>(tree->item_lowers)[item].along[axis] +
                          as<Triple>(tree->item_uppers)[item].along[axis]) /
                         2;
    const auto step =
        static_cast<uint32_t>(__saturatef((centre - low[axis]) / side) * ((1 << kMortonBits) - 1));
    for (int bit = 0; bit < kMortonBits; ++bit) code |= (step >> bit & 1) << (3 * bit + axis);
  }
  codes[item] = code;
  items[item] = static_cast<int32_t>(item);
}

/// The layout is written here, behind the launches that still read the old one.
__global__ void find_cells(GridLayout* place, GridLayout grid, const Triple* points,
                           uint32_t* cells, int32_t* ids) {
  const int64_t i = thread_number();
  if (i == 0) *place = grid;
  if (i >= grid.num_points) return;
  cells[i] = cell_of(points[i].along, as<int32_t>(&grid.cells), grid.inverse_width);
  ids[i] = static_cast<int32_t>(i);
}

__global__ void find_starts(const int32_t* sorted, int32_t count, int32_t* starts, int64_t cells) {
  const int64_t cell = thread_number();
  if (cell >= cells) return;
  int32_t first = 0;
  for (int32_t last = count; first < last;) {
    const int32_t middle = first + (last - first) / 2;
    if (sorted[middle] < cell)
      first = middle + 1;
    else
      last = middle;
  }
  starts[cell] = first;
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw Error(fail(TILEC_CUDA_ERROR, "%s", cudaGetErrorString(error)));
}

/// Memory that lasts for the work that is enqueued while this object does.
template <class T>
class Temporary {
 public:
  Temporary(size_t count, cudaStream_t stream) : stream_(stream) {
    check(cudaMallocFromPoolAsync(&data_, std::max<size_t>(count, 1) * sizeof(T),
                                  gpu::memory_pool(), stream));
  }
  Temporary(const Temporary&) = delete;
  ~Temporary() { cudaFreeAsync(data_, stream_); }
  operator T*() const { return data_; }

 private:
  T* data_ = nullptr;
  cudaStream_t stream_;
};

/// Enqueues work on one structure.
class Work {
 public:
  Work(Cuda target, const void* layout) : stream(static_cast<cudaStream_t>(target.stream)) {
    cudaPointerAttributes memory;
    check(cudaPointerGetAttributes(&memory, layout));
    require(memory.type == cudaMemoryTypeManaged, "the structure does not lie in managed memory");
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), size_t threads, const Arguments&... arguments) const {
    kernel<<<static_cast<unsigned>(threads / kThreads + 1), kThreads, 0, stream>>>(arguments...);
    check(cudaGetLastError());
  }

  /// Stably, by keys that are not negative.
  void sort(const uint32_t* keys, const int32_t* values, size_t count, uint32_t* sorted_keys,
            int32_t* sorted_values) const {
    const auto run = [&](void* spare, size_t& bytes) {
      check(cub::DeviceRadixSort::SortPairs(spare, bytes, keys, sorted_keys, values, sorted_values,
                                            static_cast<int>(count), 0, 31, stream));
    };
    size_t bytes = 0;
    run(nullptr, bytes);
    run(Temporary<char>(bytes, stream), bytes);
  }

  /// Needs the items' boxes.
  void fit(Tree& tree, const TreeLayout* layout, Fit how) const {
    const size_t count = tree.order.size();
    launch(fit_nodes, count, layout);
    if (how == Fit::KeepOrder || count == 0) return;
    const Temporary<uint32_t> codes(2 * count, stream);
    const Temporary<int32_t> items(count, stream);
    launch(find_morton_codes, count, layout, codes + 0, items + 0);
    sort(codes, items, count, codes + count, tree.order.data());
    launch(fit_nodes, count, layout);
  }

  const cudaStream_t stream;
};

}  // namespace
}  // namespace spatial

void Bvh::fit(Cuda target, const void* lowers, const void* uppers, spatial::Fit how) {
  const spatial::Work work(target, &layout());
  const size_t bytes = tree_.lowers.size() * sizeof(spatial::Point);
  spatial::check(
      cudaMemcpyAsync(tree_.lowers.data(), lowers, bytes, cudaMemcpyDefault, work.stream));
  spatial::check(
      cudaMemcpyAsync(tree_.uppers.data(), uppers, bytes, cudaMemcpyDefault, work.stream));
  work.fit(tree_, &layout(), how);
}

void Mesh::fit(Cuda target, spatial::Fit how) {
  const spatial::Work work(target, &layout());
  work.launch(spatial::measure_faces, tree_.order.size(), &layout());
  work.fit(tree_, &layout().tree, how);
}

void HashGrid::build(Cuda target, const void* points, int32_t count, float width) {
  const spatial::Work work(target, &layout());
  if (static_cast<size_t>(count) > ids_.size())  // the old memory may be in use
    spatial::check(cudaStreamSynchronize(work.stream));
  const spatial::GridLayout grid = make_room(count, width);
  const spatial::Temporary<uint32_t> cells(count, work.stream);
  const spatial::Temporary<int32_t> ids(count, work.stream);
  work.launch(spatial::find_cells, count, &layout(), grid,
              static_cast<const spatial::Triple*>(points), cells + 0, ids + 0);
  work.sort(cells, ids, count, spatial::as<uint32_t>(cells_.data()), ids_.data());
  work.launch(spatial::find_starts, starts_.size(), cells_.data(), count, starts_.data(),
              starts_.size());
}

}  // namespace tilec

using namespace tilec::spatial;

tilec_status tilec_mesh_refit_cuda(void* stream, uint64_t id) {
  return guarded([&] { find<tilec::Mesh>(id).refit(tilec::cuda(stream)); });
}

tilec_status tilec_mesh_rebuild_cuda(void* stream, uint64_t id) {
  return guarded([&] { find<tilec::Mesh>(id).rebuild(tilec::cuda(stream)); });
}

tilec_status tilec_bvh_refit_cuda(void* stream, uint64_t id, const float* lowers,
                                  const float* uppers) {
  return guarded([&] { find<tilec::Bvh>(id).refit(tilec::cuda(stream), lowers, uppers); });
}

tilec_status tilec_bvh_rebuild_cuda(void* stream, uint64_t id, const float* lowers,
                                    const float* uppers) {
  return guarded([&] { find<tilec::Bvh>(id).rebuild(tilec::cuda(stream), lowers, uppers); });
}

tilec_status tilec_hash_grid_build_cuda(void* stream, uint64_t id, const float* points,
                                        int32_t count, float width) {
  return guarded([&] {
    require(count == 0 || points != nullptr, "`points` is null");
    find<tilec::HashGrid>(id).build(tilec::cuda(stream), points, count, width);
  });
}

tilec_status tilec_texture_create_cuda(void* stream, const tilec_texture_description* description,
                                       void* texture) {
  return create_texture(tilec::cuda(stream), description, texture);
}
