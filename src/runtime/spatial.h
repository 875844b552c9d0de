/* Meshes, trees, hash grids, volumes and textures for C; spatial.hpp, volume.hpp and texture.hpp
   say what each does. A program that uses this links the target `<library>_tilec_spatial`.

   A point is three floats. `memory` may be null, for the ordinary heap. For CUDA it must give
   managed memory; it is called with TILEC_CUDA_MANAGED and no stream. An id that is stale, or of
   another kind, gives TILEC_BAD_ARGUMENT. */
#ifndef TILEC_SPATIAL_H
#define TILEC_SPATIAL_H

#include "tilec.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The mesh refers to both arrays, which must outlive it. */
tilec_status tilec_mesh_create(const float* points, int32_t point_count, const int32_t* indices,
                               int32_t face_count, const tilec_allocator* memory, uint64_t* id);
tilec_status tilec_mesh_refit(uint64_t id);
tilec_status tilec_mesh_rebuild(uint64_t id);

tilec_status tilec_bvh_create(const float* lowers, const float* uppers, int32_t count,
                              const tilec_allocator* memory, uint64_t* id);
tilec_status tilec_bvh_refit(uint64_t id, const float* lowers, const float* uppers);
tilec_status tilec_bvh_rebuild(uint64_t id, const float* lowers, const float* uppers);

tilec_status tilec_hash_grid_create(int32_t x, int32_t y, int32_t z, const tilec_allocator* memory,
                                    uint64_t* id);
tilec_status tilec_hash_grid_build(uint64_t id, const float* points, int32_t count, float width);

/* These work on the GPU, and only enqueue. They are in the target `<library>_tilec_spatial_cuda`.
 */
tilec_status tilec_mesh_create_cuda(void* stream, const float* points, int32_t point_count,
                                    const int32_t* indices, int32_t face_count,
                                    const tilec_allocator* memory, uint64_t* id);
tilec_status tilec_mesh_refit_cuda(void* stream, uint64_t id);
tilec_status tilec_mesh_rebuild_cuda(void* stream, uint64_t id);
tilec_status tilec_bvh_create_cuda(void* stream, const float* lowers, const float* uppers,
                                   int32_t count, const tilec_allocator* memory, uint64_t* id);
tilec_status tilec_bvh_refit_cuda(void* stream, uint64_t id, const float* lowers,
                                  const float* uppers);
tilec_status tilec_bvh_rebuild_cuda(void* stream, uint64_t id, const float* lowers,
                                    const float* uppers);
tilec_status tilec_hash_grid_build_cuda(void* stream, uint64_t id, const float* points,
                                        int32_t count, float width);

/* One grid of a NanoVDB file, or of such a file's bytes. */
tilec_status tilec_volume_load(const char* path, int32_t grid, const tilec_allocator* memory,
                               uint64_t* id);
tilec_status tilec_volume_create(const void* file, size_t bytes, int32_t grid,
                                 const tilec_allocator* memory, uint64_t* id);
tilec_status tilec_volume_index_count(uint64_t id, int64_t* count);

typedef enum { TILEC_EDGE_CLAMP, TILEC_EDGE_WRAP, TILEC_EDGE_MIRROR, TILEC_EDGE_BORDER } tilec_edge;

/* The last three members give Warp's defaults if they are zero. */
typedef struct {
  const void* texels; /* on the host; they are copied */
  tilec_dtype dtype;  /* float32, uint8 or uint16 */
  int32_t rank;
  int32_t extents[3]; /* the width first, which changes fastest */
  int32_t channels;
  int32_t is_nearest;    /* instead of linear */
  int32_t counts_texels; /* instead of coordinates from 0 to 1 */
  tilec_edge edge;
} tilec_texture_description;

/* `texture` is the library's own Texture1D, Texture2D or Texture3D, as `rank` says. Its member
   `tex` is the id. The second is for CUDA launches, and is in `<library>_tilec_spatial_cuda`. */
tilec_status tilec_texture_create(const tilec_texture_description* description, void* texture);
tilec_status tilec_texture_create_cuda(void* stream, const tilec_texture_description* description,
                                       void* texture);

/* For all five kinds. No launch or other call may be using it. */
tilec_status tilec_spatial_destroy(uint64_t id);

#ifdef __cplusplus
}
#endif

#endif
