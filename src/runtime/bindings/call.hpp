// What the bindings for PyTorch and TVM FFI share: one call of an entry point, whose arguments are
// read in order. The first bad one is reported only once all are read, since reading frees them.
#ifndef TILEC_BINDINGS_CALL_HPP
#define TILEC_BINDINGS_CALL_HPP

#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include "../dtypes.hpp"
#include "../records.h"
#include "../scalar.hpp"

#ifdef TILEC_HAS_CUDA
#include <cuda_runtime_api.h>
#define TILEC_IF_CUDA(entry) entry
#else
#define TILEC_IF_CUDA(entry) nullptr
#endif

namespace tilec::bindings {

/// An array argument, which may be absent. `Owner` keeps its memory.
template <class Owner>
struct Array {
  operator const tilec_tensor*() const { return is_given ? &tensor : nullptr; }

  Owner owner = {};
  tilec_tensor tensor = {};
  bool is_given = false;
};

template <class Owner>
struct List {
  const tilec_tensor* data() const { return tensors.data(); }
  int64_t size() const { return static_cast<int64_t>(tensors.size()); }

  std::vector<Owner> owners;
  std::vector<tilec_tensor> tensors;
};

/// An array that a host function gives, whose extents it first writes to `shape`.
template <class Owner, class T, int Rank>
struct Result : Array<Owner> {
  int64_t shape[Rank + 1] = {};
};

#ifdef TILEC_HAS_CUDA
/// Makes a device the current one for a while.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) {
    if (cudaGetDevice(&before_) != cudaSuccess || before_ == device) {
      before_ = -1;
    } else {
      cudaSetDevice(device);
    }
  }
  DeviceGuard(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (before_ >= 0) cudaSetDevice(before_);
  }

 private:
  int before_ = -1;
};
#endif

/// `Framework` derives from this, and has the functions `array`, `list`, `number`, `numbers`,
/// `result`, `allocate`, `give`, `stream` and `raise`.
template <class Framework>
class BasicCall {
 public:
  explicit BasicCall(const char* entry) : entry_(entry) {}

  tilec_grid grid() {
    tilec_grid grid = {0, {1, 1, 1, 1}};
    self().template numbers<int64_t>("grid", [&](int64_t extent) {
      if (grid.rank < 4) grid.extent[grid.rank] = extent;
      ++grid.rank;
    });
    return grid;
  }

  template <class T>
  T scalar(const char* name) {
    return narrowed<T>(name, self().template number<Wide<T>>(name));
  }

  /// Reads a list whose length the signature fixes.
  auto items(const char* name, size_t count) {
    auto list = self().list(name);
    if (list.tensors.size() != count)
      refuse(name, "must have " + std::to_string(count) + " arrays");
    list.tensors.resize(count);
    return list;
  }

  /// Makes the results that the caller did not pass, in the shapes that `tell` gives them.
  template <class Tell, class... Results>
  void make(const Tell& tell, Results&... results) {
    check(TILEC_OK);
    if ((... && results.is_given)) return;
    check(tell());
    if (device.device_type == 0) device.device_type = TILEC_CPU;
    (self().allocate(results), ...);
  }

  /// Reads the components of a vector or a matrix.
  template <class T, class Record>
  void components(const char* name, Record& record) {
    constexpr size_t kCount = sizeof(Record) / sizeof(T);
    size_t count = 0;
    self().template numbers<Wide<T>>(name, [&](Wide<T> number) {
      if (count < kCount) put(&record, count * sizeof(T), narrowed<T>(name, number));
      ++count;
    });
    if (count != kCount) refuse(name, "must have " + std::to_string(kCount) + " components");
  }

  /// Reads a number that is a field of a struct.
  template <class T>
  void field(const char* name, void* record, size_t offset) {
    put(record, offset, scalar<T>(name));
  }

  /// Reads an array that is a field of a struct. Its last axes are those of its `element`.
  template <class T>
  auto array_field(const char* name, void* record, size_t offset, int rank,
                   std::initializer_list<int64_t> element = {}) {
    auto array = self().array(name);
    const tilec_tensor& tensor = array.tensor;
    const int outer = rank - static_cast<int>(element.size());
    bool fits = tensor.ndim == rank && memcmp(&tensor.dtype, &kDType<T>, sizeof kDType<T>) == 0;
    tilec_array_field field = {};
    int64_t compact = 1;
    for (int axis = rank - 1; fits && axis >= 0; --axis) {
      const int64_t extent = tensor.shape[axis];
      const int64_t stride = tensor.strides && extent > 1 ? tensor.strides[axis] : compact;
      const int64_t bytes = stride * static_cast<int64_t>(sizeof(T));
      if (axis >= outer) {
        fits = extent == element.begin()[axis - outer] && stride == compact;
      } else {
        field.shape[axis] = static_cast<int32_t>(extent);
        field.strides[axis] = static_cast<int32_t>(bytes);
        fits = field.shape[axis] == extent && field.strides[axis] == bytes;
      }
      compact *= extent;
    }
    if (!fits) refuse(name, "does not have the dtype, rank and element of its field");
    field.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
    field.ndim = outer;
    put(record, offset, field);
    return array;
  }

  /// Calls the entry point for the arrays' device. One that is not built is `nullptr`.
  template <class Cpu, class Cuda, class... Arguments>
  void launch([[maybe_unused]] Cpu cpu, [[maybe_unused]] Cuda cuda, const Arguments&... arguments) {
    check(TILEC_OK);
    if constexpr (!std::is_null_pointer_v<Cpu>) {
      if (device.device_type != TILEC_CUDA) return check(cpu(arguments...));
    }
#ifdef TILEC_HAS_CUDA
    if constexpr (!std::is_null_pointer_v<Cuda>) {
      if (device.device_type == 0) cudaGetDevice(&device.device_id);
      const DeviceGuard guard(device.device_id);
      return check(cuda(self().stream(), arguments...));
    }
#endif
    self().raise(std::string(entry_) + " was not built for CUDA");
  }

  /// Raises the error of the first bad argument, or else that of a status.
  void check(tilec_status status) {
    if (!error_.empty()) self().raise(error_);
    if (status != TILEC_OK) self().raise(tilec_last_error());
  }

 protected:
  /// The type in which a framework passes a number of type T.
  template <class T>
  using Wide = std::conditional_t<std::is_same_v<T, bool>, bool,
                                  std::conditional_t<std::is_integral_v<T>, int64_t, double>>;

  void refuse(const char* name, const std::string& problem) {
    if (error_.empty()) error_ = std::string(entry_) + ": `" + name + "` " + problem;
  }

  /// Notes where an array is.
  void place(const char* name, const tilec_tensor& tensor) {
    tilec_device own = tensor.device;
    if (own.device_type == TILEC_CUDA_HOST) return;  // both targets can reach it
    if (own.device_type == TILEC_CUDA_MANAGED) own.device_type = TILEC_CUDA;
    if (device.device_type == 0) device = own;
    if (own.device_type != device.device_type ||
        (own.device_type == TILEC_CUDA && own.device_id != device.device_id))
      refuse(name, "is not on the device of the arrays before it");
  }

  tilec_device device = {};  ///< of the first array; zeros until there is one

 private:
  Framework& self() { return static_cast<Framework&>(*this); }

  template <class T>
  static void put(void* record, size_t offset, const T& value) {
    memcpy(static_cast<char*>(record) + offset, &value, sizeof value);
  }

  template <class T>
  T narrowed([[maybe_unused]] const char* name, Wide<T> number) {
    if constexpr (std::is_same_v<Wide<T>, int64_t>) {
      if (static_cast<int64_t>(static_cast<T>(number)) != number ||
          (std::is_unsigned_v<T> && number < 0))
        refuse(name, "is " + std::to_string(number) + ", which does not fit in its type");
    }
    return cast<T>(number);
  }

  const char* entry_;
  std::string error_;
};

}  // namespace tilec::bindings

#endif
