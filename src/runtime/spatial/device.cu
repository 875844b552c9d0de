// The spatial structures on a GPU, and their C interface.
#include "../spatial.h"
#include "registry.hpp"
#include "textures.hpp"
#include "updates.hpp"

namespace tilec::spatial {
namespace {

void check(cudaError_t error) {
  if (error != cudaSuccess) throw Error(fail(TILEC_CUDA_ERROR, "%s", cudaGetErrorString(error)));
}

}  // namespace

void require_reach(Cuda /*target*/, const void* layout) {
  cudaPointerAttributes memory;
  check(cudaPointerGetAttributes(&memory, layout));
  require(memory.type == cudaMemoryTypeManaged, "the structure does not lie in managed memory");
}

void copy_points(Cuda target, const void* from, int32_t count, Point* to) {
  check(cudaMemcpyAsync(to, from, count * sizeof(Point), cudaMemcpyDefault,
                        static_cast<cudaStream_t>(target.stream)));
}

void wait_for(Cuda target) {
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(target.stream)));
}

template struct Updates<Cuda>;

}  // namespace tilec::spatial

using namespace tilec;
using namespace tilec::spatial;

tilec_status tilec_mesh_create_cuda(void* stream, const float* points, int32_t point_count,
                                    const int32_t* indices, int32_t face_count,
                                    const tilec_allocator* memory, uint64_t* id) {
  return create_mesh(tilec::cuda(stream), points, point_count, indices, face_count, memory, id);
}

tilec_status tilec_mesh_refit_cuda(void* stream, uint64_t id) {
  return guarded([&] { find<Mesh>(id).refit(tilec::cuda(stream)); });
}

tilec_status tilec_mesh_rebuild_cuda(void* stream, uint64_t id) {
  return guarded([&] { find<Mesh>(id).rebuild(tilec::cuda(stream)); });
}

tilec_status tilec_bvh_create_cuda(void* stream, const float* lowers, const float* uppers,
                                   int32_t count, const tilec_allocator* memory, uint64_t* id) {
  return create_bvh(tilec::cuda(stream), lowers, uppers, count, memory, id);
}

tilec_status tilec_bvh_refit_cuda(void* stream, uint64_t id, const float* lowers,
                                  const float* uppers) {
  return fit_bvh(tilec::cuda(stream), id, lowers, uppers, Fit::KeepOrder);
}

tilec_status tilec_bvh_rebuild_cuda(void* stream, uint64_t id, const float* lowers,
                                    const float* uppers) {
  return fit_bvh(tilec::cuda(stream), id, lowers, uppers, Fit::Sort);
}

tilec_status tilec_hash_grid_build_cuda(void* stream, uint64_t id, const float* points,
                                        int32_t count, float width) {
  return build_grid(tilec::cuda(stream), id, points, count, width);
}

tilec_status tilec_texture_create_cuda(void* stream, const tilec_texture_description* description,
                                       void* texture) {
  return create_texture(tilec::cuda(stream), description, texture);
}
