/* What the structs of Warp kernels need. */
#ifndef TILEC_RECORDS_H
#define TILEC_RECORDS_H

#include "tilec.h"

/* An array as a field of a struct, with Warp's layout. Its memory is where the kernel runs. */
typedef struct {
  void* data;
  void* grad; /* ignored */
  int32_t shape[4];
  int32_t strides[4]; /* in bytes */
  uint16_t ndim;
  uint16_t flags; /* ignored */
} tilec_array_field;

#ifdef __cplusplus
namespace tilec {

template <class T>
static inline T field_at(const void* record, int64_t offset) {
  T value;
  __builtin_memcpy(&value, static_cast<const char*>(record) + offset, sizeof value);
  return value;
}

/// An array field as a tensor, whose last axes are those of its elements.
class FieldTensor {
 public:
  template <class... Extents>
  FieldTensor(const tilec_array_field& field, int32_t device_type, tilec_dtype dtype, int rank,
              Extents... element)
      : tensor_{field.data, {device_type, 0}, 0, dtype, shape_, strides_, 0} {
    const int64_t bytes = dtype.bits / 8;
    bool fits = field.data == nullptr || field.ndim == rank;
    for (int axis = 0; axis < rank; ++axis) {
      shape_[axis] = field.shape[axis];
      strides_[axis] = field.strides[axis] / bytes;
      fits = fits && field.strides[axis] % bytes == 0;
    }
    int end = rank;
    ((shape_[end++] = element), ...);
    for (int axis = end - 1; axis >= rank; --axis)
      strides_[axis] = axis == end - 1 ? 1 : strides_[axis + 1] * shape_[axis + 1];
    tensor_.ndim = fits ? end : 0;
  }
  FieldTensor(const FieldTensor&) = delete;
  operator const tilec_tensor*() const { return &tensor_; }

 private:
  int64_t shape_[6] = {};
  int64_t strides_[6] = {};
  tilec_tensor tensor_;
};

}  // namespace tilec
#endif

#endif
