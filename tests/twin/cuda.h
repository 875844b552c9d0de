// The little of the driver's interface that generated code uses, for the CPU twin.
#pragma once

#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
using cuuint32_t = uint32_t;
using cuuint64_t = uint64_t;
enum CUresult { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE };
enum CUtensorMapDataType {
  CU_TENSOR_MAP_DATA_TYPE_UINT8,
  CU_TENSOR_MAP_DATA_TYPE_UINT16,
  CU_TENSOR_MAP_DATA_TYPE_UINT32,
  CU_TENSOR_MAP_DATA_TYPE_UINT64,
  CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
};
enum CUtensorMapSwizzle : int {};
enum {
  CU_TENSOR_MAP_INTERLEAVE_NONE,
  CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
  CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
};

struct CUtensorMap {
  const char* data;
  int size;
  bool rounds;
  unsigned swizzle;  ///< the mask of the address bits that change
  int64_t shape[5];
  int64_t pitch[5];
  int box[5];
};

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* data, const cuuint64_t* shape, const cuuint64_t* pitch,
                                const cuuint32_t* box, const cuuint32_t* steps, int interleave,
                                CUtensorMapSwizzle swizzle, int promotion, int fill);
// NOLINTEND(readability-identifier-naming)
