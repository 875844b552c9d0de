#include "check.hpp"

#include <array>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tilec {
namespace {

using Message = std::array<char, 512>;
thread_local Message last_error;
tilec_allocator allocator;
thread_local const char* last_variant = "";

std::array<char, 32> name_of(tilec_dtype dtype) {
  constexpr std::array kKinds = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  std::array<char, 32> text{};
  if (dtype.code < kKinds.size() && dtype.lanes == 1) {
    snprintf(text.data(), text.size(), dtype.code == TILEC_BOOL ? "%s" : "%s%d", kKinds[dtype.code],
             dtype.bits);
  } else {
    snprintf(text.data(), text.size(), "code %d, %d x %d bits", dtype.code, dtype.lanes,
             dtype.bits);
  }
  return text;
}

bool is_empty(const tilec_tensor& tensor) {
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] == 0) return true;
  }
  return false;
}

int64_t stride_of(const tilec_tensor& tensor, int axis) {
  if (tensor.strides != nullptr) return tensor.strides[axis];
  uint64_t compact = 1;
  for (int inner = axis + 1; inner < tensor.ndim; ++inner) compact *= tensor.shape[inner];
  return static_cast<int64_t>(compact);
}

}  // namespace

tilec_status fail(tilec_status status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(last_error.data(), last_error.size(), format, values);
  va_end(values);
  return status;
}

void note_variant(const char* kernel, const char* variant) {
  static const bool logs = [] {
    const char* setting = getenv("TILEC_LOG");
    return setting != nullptr && strcmp(setting, "1") == 0;
  }();
  if (logs) fprintf(stderr, "tilec: %s runs as %s\n", kernel, variant);
  last_variant = variant;
}

const tilec_allocator& current_allocator() { return allocator; }

bool Checker::refuse(const char* name, const char* format, ...) {
  if (status_ != TILEC_OK) return false;
  Message problem;
  va_list values;
  va_start(values, format);
  vsnprintf(problem.data(), problem.size(), format, values);
  va_end(values);
  status_ = fail(TILEC_BAD_ARGUMENT, "%s: `%s` %s", kernel_, name, problem.data());
  return false;
}

void Checker::require(bool holds, const char* subject, const char* predicate) {
  if (!holds) refuse(subject, "%s", predicate);
}

tilec_grid Checker::grid(tilec_grid grid, int least_rank, int most_rank) {
  if (grid.rank < least_rank || grid.rank > most_rank) {
    status_ = fail(TILEC_BAD_GRID, "%s: the grid has %d extents, but must have %d to %d", kernel_,
                   grid.rank, least_rank, most_rank);
    return grid;
  }
  int64_t size = 1;
  for (int axis = 0; axis < 4; ++axis) {
    int64_t& extent = grid.extent[axis];
    if (axis >= grid.rank) extent = 1;
    if (extent < 0 || extent > INT32_MAX || __builtin_mul_overflow(size, extent, &size)) {
      status_ = fail(TILEC_BAD_GRID, "%s: extent %d of the grid cannot be %" PRId64, kernel_, axis,
                     extent);
    }
  }
  return grid;
}

bool Checker::accepts(const char* name, const tilec_tensor* tensor, tilec_dtype dtype, int rank,
                      unsigned allow) {
  if (tensor == nullptr) return (allow & kNull) == 0 && refuse(name, "is null");
  if (memcmp(&tensor->dtype, &dtype, sizeof dtype) != 0) {
    return refuse(name, "has dtype %s, but must have %s", name_of(tensor->dtype).data(),
                  name_of(dtype).data());
  }
  if (tensor->ndim != rank)
    return refuse(name, "has rank %d, but must have rank %d", tensor->ndim, rank);
  if (rank > 0 && tensor->shape == nullptr) return refuse(name, "has no shape");
  const int32_t device = tensor->device.device_type;
  if (device_type_ != 0 && device != device_type_ && device != TILEC_CUDA_HOST &&
      device != TILEC_CUDA_MANAGED) {
    return refuse(name, "is on a device of type %d, but must be %s", device,
                  device_type_ == TILEC_CPU ? "on the CPU" : "on a CUDA device");
  }
  const int64_t most = (allow & kWide) != 0 ? INT64_MAX : INT32_MAX;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t extent = tensor->shape[axis];
    if (extent < 0 || extent > most)
      return refuse(name, "has extent %" PRId64 " on axis %d, outside the range of its indices",
                    extent, axis);
    const int64_t stride = stride_of(*tensor, axis);
    if (extent > 1 && (stride < -most || stride > most)) {
      return refuse(name, "has stride %" PRId64 " on axis %d, outside the range of its indices",
                    stride, axis);
    }
  }
  if (device_type_ != 0 && tensor->data == nullptr && !is_empty(*tensor))
    return refuse(name, "has no data");
  const uintptr_t address = reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset;
  return (address & (dtype.bits / 8U - 1)) == 0 || refuse(name, "is not aligned to its elements");
}

void* Checker::unpack(const char* name, const tilec_tensor* tensor, tilec_dtype dtype, int rank,
                      unsigned allow, int64_t* shape, int64_t* strides) {
  if (!accepts(name, tensor, dtype, rank, allow)) return nullptr;
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = tensor->shape[axis];
    strides[axis] = stride_of(*tensor, axis);
  }
  return static_cast<char*>(tensor->data) + tensor->byte_offset;
}

void Checker::extent(const char* name, const tilec_tensor* tensors, int64_t count, int axis,
                     int64_t promised) {
  for (int64_t i = 0; tensors != nullptr && i < count && status_ == TILEC_OK; ++i) {
    const int64_t found = tensors[i].shape[axis];
    if (found != promised)
      refuse(name, "has extent %" PRId64 " on axis %d, but its signature says %" PRId64, found,
             axis, promised);
  }
}

void Checker::stride(const char* name, const tilec_tensor* tensors, int64_t count, int axis,
                     int64_t promised) {
  for (int64_t i = 0; tensors != nullptr && i < count && status_ == TILEC_OK; ++i) {
    const int64_t found = stride_of(tensors[i], axis);
    if (found == promised || tensors[i].shape[axis] == 1 || is_empty(tensors[i]))
      continue;  // it is never used
    refuse(name, "has stride %" PRId64 " on axis %d, but its signature says %" PRId64, found, axis,
           promised);
  }
}

}  // namespace tilec

const char* tilec_last_error() { return tilec::last_error.data(); }
const char* tilec_last_variant() { return tilec::last_variant; }

void tilec_set_allocator(const tilec_allocator* allocator) {
  tilec::allocator = allocator != nullptr ? *allocator : tilec_allocator{};
}
