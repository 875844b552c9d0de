// Exports entry points in the calling convention of TVM FFI.
#ifndef TILEC_BINDINGS_TVM_FFI_HPP
#define TILEC_BINDINGS_TVM_FFI_HPP

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include "call.hpp"

namespace tilec::bindings::tvm_ffi {

namespace ffi = tvm::ffi;

/// The caller keeps its arguments alive.
struct Borrowed {};

/// For results, where the caller's library has lent no allocator.
struct HostMemory {
  static void AllocData(DLTensor* tensor) {
    tensor->data = operator new(ffi::GetDataSize(*tensor), kAlignment);
  }
  static void FreeData(DLTensor* tensor) { operator delete(tensor->data, kAlignment); }

  static constexpr std::align_val_t kAlignment{64};
};

class Call : public BasicCall<Call> {
 public:
  Call(const char* entry, ffi::PackedArgs arguments, ffi::Any& returned)
      : BasicCall(entry), arguments_(arguments), returned_(returned) {}

  Array<Borrowed> array(const char* name) { return described(name, next()); }

  Array<Borrowed> optional_array(const char* name) {
    const ffi::AnyView given = next();
    return given == nullptr ? Array<Borrowed>() : described(name, given);
  }

  List<Borrowed> list(const char* name) {
    List<Borrowed> list;
    for (const ffi::Any& item : converted<ffi::Array<ffi::Any>>(name, next(), "a list"))
      list.tensors.push_back(described(name, item).tensor);
    return list;
  }

  template <class T>
  T number(const char* name) {
    return converted<T>(name, next(), kWanted<T>);
  }

  /// Takes a sequence, a Shape, or one number alone.
  template <class T, class Take>
  void numbers(const char* name, const Take& take) {
    const ffi::AnyView given = next();
    if (const auto* items = given.as<ffi::ArrayObj>()) {
      for (const ffi::Any& item : *items) take(converted<T>(name, item, kWanted<T>));
    } else if (const auto shape = given.as<ffi::Shape>()) {
      for (const int64_t extent : *shape) take(static_cast<T>(extent));
    } else {
      take(converted<T>(name, given, kWanted<T>));
    }
  }

  /// The caller may pass arrays for the results, after the arguments.
  template <class T, int Rank>
  Result<ffi::Any, T, Rank> result(const char* name) {
    if (position_ == arguments_.size()) return {};
    return {{{}, array(name).tensor, true}};
  }

  template <class T, int Rank>
  void allocate(Result<ffi::Any, T, Rank>& result) {
    const ffi::ShapeView shape(result.shape, Rank);
    const DLDataType dtype = {kDType<T>.code, kDType<T>.bits, 1};
    const DLDevice where = {static_cast<DLDeviceType>(device.device_type), device.device_id};
    const bool has_allocator = TVMFFIEnvGetDLPackManagedTensorAllocator() != nullptr;
    if (!has_allocator && where.device_type != kDLCPU)
      raise("these arrays' library lends no allocator; pass arrays for the results");
    result.owner = has_allocator
                       ? ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, shape, dtype, where)
                       : ffi::Tensor::FromNDAlloc(HostMemory(), shape, dtype, where);
    result.tensor = described("", result.owner).tensor;
    result.is_given = true;
  }

  /// One result alone, or an array of them. One that the caller passed is None.
  template <class... Results>
  void give(const Results&... results) {
    if constexpr (sizeof...(results) == 1) {
      returned_ = (boxed(results), ...);
    } else {
      returned_ = ffi::Array<ffi::Any>{boxed(results)...};
    }
  }

  void* stream() const { return TVMFFIEnvGetStream(kDLCUDA, device.device_id); }

  [[noreturn]] void raise(const std::string& message) const {
    throw ffi::Error(has_wrong_type_ ? "TypeError" : "ValueError", message, "");
  }

 private:
  template <class T>
  static constexpr const char* kWanted = std::is_same_v<T, double> ? "a number" : "an integer";

  template <class T>
  static ffi::Any boxed(const T& result) {
    if constexpr (std::is_class_v<T>) {
      return result.owner;
    } else {
      return static_cast<Wide<T>>(result);
    }
  }

  ffi::AnyView next() { return arguments_[position_++]; }

  template <class T>
  T converted(const char* name, ffi::AnyView given, const char* wanted) {
    if (auto value = given.try_cast<T>()) return *std::move(value);
    refuse(name, std::string("must be ") + wanted + ", not " + given.GetTypeKey());
    has_wrong_type_ = true;
    return {};
  }

  Array<Borrowed> described(const char* name, ffi::AnyView given) {
    Array<Borrowed> array;
    if (const auto* tensor = converted<DLTensor*>(name, given, "an array")) {
      static_assert(sizeof *tensor == sizeof array.tensor);
      memcpy(&array.tensor, tensor, sizeof *tensor);
      array.is_given = true;
      place(name, array.tensor);
    }
    return array;
  }

  ffi::PackedArgs arguments_;
  ffi::Any& returned_;
  int position_ = 0;
  bool has_wrong_type_ = false;
};

struct Function {
  const char* name;
  const char* parameters;  ///< their names, for an error
  int count;
  int array_results;
  void (*body)(Call&);

  int operator()(const TVMFFIAny* arguments, int32_t given, TVMFFIAny* result) const {
    TVM_FFI_SAFE_CALL_BEGIN();
    if (given != count && given != count + array_results)
      throw ffi::Error("TypeError", std::string(name) + " takes (" + parameters + ')', "");
    Call call(name, {reinterpret_cast<const ffi::AnyView*>(arguments), given},
              *reinterpret_cast<ffi::Any*>(result));
    body(call);
    TVM_FFI_SAFE_CALL_END();
  }
};

}  // namespace tilec::bindings::tvm_ffi

/// Exports a Function under the symbol that `tvm_ffi.load_module` looks for.
#define TILEC_TVM_FFI_EXPORT(name, ...)                                                      \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_##name(void*, const TVMFFIAny* arguments,      \
                                                     int32_t count, TVMFFIAny* result) {     \
    return tilec::bindings::tvm_ffi::Function{#name, __VA_ARGS__}(arguments, count, result); \
  }

#endif
