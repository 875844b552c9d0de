// The descriptions of arrays that a launch makes for TMA.
#ifndef TILEC_CUDA_TENSOR_MAPS_HPP
#define TILEC_CUDA_TENSOR_MAPS_HPP

#include "../array.hpp"
#include "basics.hpp"

namespace tilec::gpu {

/// How a pipeline reads its array.
enum Reading : unsigned {
  kLimitedRows = 1,  ///< with a box as Pipeline::limit_rows wants it
  kReadsOn = 2,      ///< along the rows, so that each miss in the L2 cache fetches two lines
};

/// kReadsOn, if blocks that read so many rows in all will mostly miss the L2 cache. Where they
/// share their rows, the second line only crowds it.
template <class T, int Rank>
static unsigned reads_on(const Array<T, Rank>& array, int64_t rows_read) {
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < Rank; ++axis) rows *= array.shape[axis];
  return rows_read <= 2 * rows ? unsigned{kReadsOn} : 0;
}

/// Describes an array for Pipeline::tma_load, if TMA can read it. With `Rounds`, it rounds
/// float32 to tfloat32.
template <class Tile, int RowAxis, bool Rounds = false, class T, int Rank>
static bool make_tensor_map(CUtensorMap& map, const Array<T, Rank>& array, unsigned reading = 0) {
  static const auto encode = [] {
    void* entry = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &entry, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &entry, cudaEnableDefault);
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(entry);
  }();
  cuuint64_t shape[Rank];
  cuuint64_t pitch[Rank];
  cuuint32_t box[Rank];
  cuuint32_t steps[Rank];
  for (int axis = 0; axis < Rank; ++axis) {
    if (array.shape[axis] == 0 || array.shape[axis] >= 1 << 30 || array.stride[axis] < 0)
      return false;
    const int i = Rank - 1 - axis;
    shape[i] = array.shape[axis];
    pitch[i] = array.shape[axis] > 1 ? array.stride[axis] * sizeof(T) : 16;
    box[i] = i == 0 ? Tile::kPanelWidth : (axis == RowAxis ? kLeast<Tile::kHeight, 256> : 1);
    if (axis == RowAxis && (reading & kLimitedRows) != 0 && shape[i] < box[i]) box[i] = shape[i];
    steps[i] = 1;
  }
  constexpr CUtensorMapDataType kTypes[] = {
      CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
      Rounds ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT32,
      CU_TENSOR_MAP_DATA_TYPE_UINT64};
  const auto swizzle = static_cast<CUtensorMapSwizzle>(kBitCount<Tile::kRowBytes / 16 - 1>);
  const auto promotion = (reading & kReadsOn) != 0 ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B
                                                   : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  return encode != nullptr &&
         encode(&map, kTypes[kBitCount<sizeof(T) - 1>], Rank, array.data, shape, pitch + 1, box,
                steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

template <class Tile, int RowAxis, bool Rounds = false, class T>
static bool make_tensor_map(CUtensorMap& map, const Array<T, 1>& vector) {
  const Array<T, 2> row = {vector.data, {1, vector.shape[0]}, {0, 1}};
  return vector.stride[0] == 1 && reinterpret_cast<uintptr_t>(vector.data) % 16 == 0 &&
         make_tensor_map<Tile, 0, Rounds>(map, row);
}

}  // namespace tilec::gpu

#endif
