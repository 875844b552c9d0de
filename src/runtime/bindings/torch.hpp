// Registers entry points as PyTorch operators, through the C functions of its stable ABI as of
// PyTorch 2.10. They are looked up when the library is loaded, so building it needs no PyTorch, and
// one build serves later releases, with or without CUDA.
#ifndef TILEC_BINDINGS_TORCH_HPP
#define TILEC_BINDINGS_TORCH_HPP

#include <dlfcn.h>

#include <memory>
#include <stdexcept>
#include <utility>

#include "call.hpp"

namespace tilec::bindings::torch {

/// An argument or a result on PyTorch's stack: a number's bits, or a handle that the reader owns.
using Boxed = uint64_t;
using Handle = void*;

/// A function of the stable ABI that gives a status.
template <class... Parameters>
class Function {
 public:
  explicit Function(const char* name, const char* library = "libtorch_cpu.so") : name_(name) {
    void* handle = dlopen(library, RTLD_NOW);
    if (handle != nullptr) function_ = reinterpret_cast<decltype(function_)>(dlsym(handle, name));
  }
  explicit operator bool() const { return function_ != nullptr; }
  int32_t result(Parameters... arguments) const {
    if (!*this) throw std::runtime_error(std::string("needs PyTorch 2.10 or later, for ") + name_);
    return function_(arguments...);
  }
  void operator()(Parameters... arguments) const {
    if (result(arguments...) != 0) throw std::runtime_error(std::string(name_) + " failed");
  }

 private:
  const char* name_;
  int32_t (*function_)(Parameters...) = nullptr;
};

struct Abi {
  static constexpr uint64_t kVersion = 2ULL << 56 | 10ULL << 48;
  using Kernel = void (*)(Boxed* stack, uint64_t arguments, uint64_t results);

  Abi() {
    for (const auto& [name, dtype] : std::initializer_list<std::pair<const char*, tilec_dtype>>{
             {"float32", kDType<float>},
             {"bfloat16", kDType<bfloat16>},
             {"float16", kDType<half>},
             {"int32", kDType<int32_t>},
             {"int64", kDType<int64_t>},
             {"float64", kDType<double>},
             {"bool", kDType<bool>},
             {"int8", kDType<int8_t>},
             {"int16", kDType<int16_t>},
             {"uint8", kDType<uint8_t>},
             {"uint16", kDType<uint16_t>},
             {"uint32", kDType<uint32_t>},
             {"uint64", kDType<uint64_t>},
             {"float8_e4m3fn", kDType<float8_e4m3fn>},
             {"float8_e5m2", kDType<float8_e5m2>},
             {"float8_e8m0fnu", kDType<float8_e8m0fnu>}}) {
      if (const Function<> code((std::string("aoti_torch_dtype_") + name).c_str()); code)
        dtypes.emplace_back(code.result(), dtype);
    }
  }

  const Function<const char*, const char*, uint32_t, Handle*> open_definitions{
      "aoti_torch_library_init_fragment"};
  const Function<const char*, const char*, const char*, uint32_t, Handle*> open_kernels{
      "aoti_torch_library_init_impl"};
  const Function<Handle, const char*> define{"aoti_torch_library_def"};
  const Function<Handle, const char*, Kernel, uint64_t> implement{"torch_library_impl"};
  const Function<Handle, void**> data{"aoti_torch_get_data_ptr"};
  const Function<Handle, int64_t*> rank{"aoti_torch_get_dim"};
  const Function<Handle, int64_t**> shape{"aoti_torch_get_sizes"};
  const Function<Handle, int64_t**> strides{"aoti_torch_get_strides"};
  const Function<Handle, int32_t*> dtype{"aoti_torch_get_dtype"};
  const Function<Handle, int32_t*> device_type{"aoti_torch_get_device_type"};
  const Function<Handle, int32_t*> device_index{"aoti_torch_get_device_index"};
  const Function<int64_t, const int64_t*, const int64_t*, int32_t, int32_t, int32_t, Handle*> empty{
      "aoti_torch_empty_strided"};
  const Function<Handle> delete_tensor{"aoti_torch_delete_tensor_object"};
  const Function<Handle, size_t*> list_size{"torch_list_size"};
  const Function<Handle, size_t, Boxed*> list_item{"torch_list_get_item"};
  const Function<Handle> delete_list{"torch_delete_list"};
  const int32_t cpu = Function<>("aoti_torch_device_type_cpu").result();
  const int32_t cuda = Function<>("aoti_torch_device_type_cuda").result();
  std::vector<std::pair<int32_t, tilec_dtype>> dtypes;
};

inline const Abi& abi() {
  static const Abi kAbi;
  return kAbi;
}

template <class T>
T unboxed(Boxed boxed) {
  T value;
  memcpy(static_cast<void*>(&value), &boxed, sizeof value);
  return value;
}

struct TensorDeleter {
  void operator()(Handle tensor) const { abi().delete_tensor.result(tensor); }
};
using Tensor = std::unique_ptr<void, TensorDeleter>;

class Call : public BasicCall<Call> {
 public:
  Call(const char* entry, Boxed* stack) : BasicCall(entry), stack_(stack), next_(stack) {}

  Array<Tensor> array(const char* name) { return described(name, *next_++); }

  Array<Tensor> optional_array(const char* name) {
    const std::unique_ptr<Boxed> given(unboxed<Boxed*>(*next_++));
    return given ? described(name, *given) : Array<Tensor>();
  }

  List<Tensor> list(const char* name) {
    List<Tensor> list;
    each_item([&](Boxed item) {
      Array<Tensor> array = described(name, item);
      list.tensors.push_back(array.tensor);
      list.owners.push_back(std::move(array.owner));
    });
    return list;
  }

  template <class T>
  T number(const char* /*name*/) {
    return unboxed<T>(*next_++);
  }

  template <class T, class Take>
  void numbers(const char* /*name*/, const Take& take) {
    each_item([&](Boxed item) { take(unboxed<T>(item)); });
  }

  template <class T, int Rank>
  static Result<Tensor, T, Rank> result(const char* /*name*/) {
    return {};
  }

  template <class T, int Rank>
  void allocate(Result<Tensor, T, Rank>& result) {
    static_cast<Array<Tensor>&>(result) =
        described("", empty(kDType<T>, result.shape, Rank, device));
  }

  /// Leaves the results on the stack. A number becomes a tensor on the CPU, which graphs can hold.
  template <class... Results>
  void give(Results&... results) {
    Boxed* next = stack_;
    ((*next++ = boxed(results)), ...);
  }

  void* stream() const {
    static const Function<int32_t, void**> kCurrent("aoti_torch_get_current_cuda_stream",
                                                    "libtorch_cuda.so");
    void* stream = nullptr;
    kCurrent(device.device_id, &stream);
    return stream;
  }

  [[noreturn]] static void raise(const std::string& message) { throw std::runtime_error(message); }

 private:
  Boxed empty(tilec_dtype dtype, const int64_t* shape, int rank, tilec_device where) const {
    std::vector<int64_t> strides(rank + 1, 1);
    for (int axis = rank - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * (shape[axis] > 0 ? shape[axis] : 1);
    const bool on_cpu = where.device_type == TILEC_CPU;
    for (const auto& [code, known] : abi_.dtypes) {
      if (known.code != dtype.code || known.bits != dtype.bits) continue;
      Handle made = nullptr;
      if (abi_.empty.result(rank, shape, strides.data(), code, on_cpu ? abi_.cpu : abi_.cuda,
                            on_cpu ? -1 : where.device_id, &made) == 0)
        return reinterpret_cast<Boxed>(made);
    }
    raise("PyTorch cannot allocate a result: it is out of memory, or lacks the dtype");
  }

  template <class T>
  Boxed boxed(T& result) const {
    if constexpr (std::is_class_v<T>) {
      return reinterpret_cast<Boxed>(result.owner.release());
    } else {
      const int64_t no_shape = 0;
      const Boxed made = empty(kDType<T>, &no_shape, 0, {TILEC_CPU, 0});
      void* data = nullptr;
      abi_.data(unboxed<Handle>(made), &data);
      *static_cast<T*>(data) = result;
      return made;
    }
  }

  template <class Take>
  void each_item(const Take& take) {
    Handle list = unboxed<Handle>(*next_++);
    size_t size = 0;
    abi_.list_size(list, &size);
    for (size_t i = 0; i < size; ++i) {
      Boxed item = 0;
      abi_.list_item(list, i, &item);
      take(item);
    }
    abi_.delete_list(list);
  }

  Array<Tensor> described(const char* name, Boxed boxed) {
    Array<Tensor> array{Tensor(unboxed<Handle>(boxed)), {}, true};
    tilec_tensor& tensor = array.tensor;
    Handle handle = array.owner.get();
    int64_t rank = 0;
    int32_t dtype = 0;
    int32_t device_type = 0;
    if (abi_.data.result(handle, &tensor.data) != 0) {
      refuse(name, "is not a dense tensor with memory of its own");
      return array;
    }
    abi_.rank(handle, &rank);
    abi_.shape(handle, &tensor.shape);
    abi_.strides(handle, &tensor.strides);
    abi_.dtype(handle, &dtype);
    abi_.device_type(handle, &device_type);
    tensor.ndim = static_cast<int32_t>(rank);
    tensor.device.device_type = device_type == abi_.cpu ? TILEC_CPU : TILEC_CUDA;
    if (device_type == abi_.cuda) {
      abi_.device_index(handle, &tensor.device.device_id);
    } else if (device_type != abi_.cpu) {
      refuse(name, "is neither on the CPU nor on a CUDA device");
    }
    place(name, tensor);
    for (const auto& [code, known] : abi_.dtypes) {
      if (code != dtype) continue;
      tensor.dtype = known;
      return array;
    }
    refuse(name, "has a dtype that kernels lack");
    return array;
  }

  const Abi& abi_ = abi();
  Boxed* stack_;
  Boxed* next_;
};

struct Operator {
  const char* name;
  const char* parameters;  ///< the rest of its schema
  Abi::Kernel kernel;
};

/// Registers operators for the life of the process.
inline bool register_operators(const char* space, std::initializer_list<Operator> operators) {
  Handle library = nullptr;
  abi().open_definitions(space, __FILE__, __LINE__, &library);
  for (const Operator& op : operators)
    abi().define(library, (std::string(op.name) + op.parameters).c_str());
  // An operator that is given no tensor has no device, and comes to the last of these.
  for (const char* key : {"CPU", "CUDA", "CompositeExplicitAutograd"}) {
    abi().open_kernels(space, key, __FILE__, __LINE__, &library);
    for (const Operator& op : operators)
      abi().implement(library, op.name, op.kernel, Abi::kVersion);
  }
  return true;
}

}  // namespace tilec::bindings::torch

#endif
