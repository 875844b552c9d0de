/* The types and functions that every library made by tilec shares. */
#ifndef TILEC_H
#define TILEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t tilec_status;
enum {
  TILEC_OK = 0,
  TILEC_BAD_ARGUMENT = 1, /* nothing was launched */
  TILEC_BAD_GRID = 2,     /* nothing was launched */
  TILEC_CHECK_FAILED = 3, /* an assertion in the kernel, or a check of --checked */
  TILEC_CUDA_ERROR = 4,
  TILEC_OUT_OF_MEMORY = 5,
  TILEC_BAD_FILE = 6 /* it cannot be read or written, or is cut off or corrupt */
};

/* This thread's last failure, in words. */
const char* tilec_last_error(void);

/* The variant that this thread's last CUDA launch took, such as "hopper"; "" before the first. */
const char* tilec_last_variant(void);

typedef struct {
  int32_t rank;
  int64_t extent[4];
} tilec_grid;

static inline tilec_grid tilec_grid4(int64_t a, int64_t b, int64_t c, int64_t d) {
  const tilec_grid grid = {4, {a, b, c, d}};
  return grid;
}
static inline tilec_grid tilec_grid3(int64_t a, int64_t b, int64_t c) {
  const tilec_grid grid = {3, {a, b, c, 1}};
  return grid;
}
static inline tilec_grid tilec_grid2(int64_t a, int64_t b) {
  const tilec_grid grid = {2, {a, b, 1, 1}};
  return grid;
}
static inline tilec_grid tilec_grid1(int64_t a) {
  const tilec_grid grid = {1, {a, 1, 1, 1}};
  return grid;
}

/* The codes and the layout below are those of DLPack, so a DLTensor can be passed as it is. */
enum { TILEC_CPU = 1, TILEC_CUDA = 2, TILEC_CUDA_HOST = 3, TILEC_CUDA_MANAGED = 13 };
enum {
  TILEC_INT = 0,
  TILEC_UINT = 1,
  TILEC_FLOAT = 2,
  TILEC_BFLOAT = 4,
  TILEC_BOOL = 6,
  TILEC_FLOAT8_E4M3FN = 10,
  TILEC_FLOAT8_E5M2 = 12,
  TILEC_FLOAT8_E8M0FNU = 14,
  TILEC_FLOAT4_E2M1FN = 17
};

typedef struct {
  int32_t device_type;
  int32_t device_id;
} tilec_device;

typedef struct {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes; /* 1 */
} tilec_dtype;

typedef struct {
  void* data;
  tilec_device device;
  int32_t ndim;
  tilec_dtype dtype;
  int64_t* shape;
  int64_t* strides; /* in elements; null for a compact row-major array */
  uint64_t byte_offset;
} tilec_tensor;

/* Replaces the thread pool. An executor calls work(job) from as many threads as it likes, at most
   `most` and at least one, and returns when every call has. Null restores the built-in pool. */
typedef void (*tilec_executor)(void* context, void (*work)(void* job), void* job, int64_t most);
void tilec_set_executor(tilec_executor executor, void* context);

/* Replaces the allocator of host functions' temporaries; null restores the built-in one. `allocate`
   gives null if it fails. On CUDA, both calls must take effect in the order of `stream`. Set it
   while no host function runs. */
typedef struct {
  void* (*allocate)(void* context, size_t bytes, int32_t device_type, void* stream);
  void (*release)(void* context, void* memory, int32_t device_type, void* stream);
  void* context;
} tilec_allocator;
void tilec_set_allocator(const tilec_allocator* allocator);

#ifdef __cplusplus
}
#endif

#endif
