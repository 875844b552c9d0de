// Calls an entry point from Python in under a microsecond. launcher.py says how it is used.
#include "launcher.hpp"

#include <array>
#include <cstddef>
#include <cstring>

// The part of Python's stable ABI that is used here, so that no Python headers are needed.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct PyObject;
struct Py_buffer {
  void* buf;
  PyObject* obj;
  ptrdiff_t len;
  ptrdiff_t itemsize;
  int readonly;
  int ndim;
  const char* format;
  std::array<void*, 4> rest;
};
struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject*, PyObject* const*, ptrdiff_t);
  int flags;
  const char* documentation;
};
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
void PyBuffer_Release(Py_buffer*);
PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
PyObject* PyDict_GetItem(PyObject*, PyObject*);
void PyErr_Clear();
PyObject* PyErr_Occurred();
void PyEval_RestoreThread(void*);
void* PyEval_SaveThread();
double PyFloat_AsDouble(PyObject*);
PyObject* PyList_GetItem(PyObject*, ptrdiff_t);
long long PyLong_AsLongLong(PyObject*);
void* PyLong_AsVoidPtr(PyObject*);
PyObject* PyLong_FromLong(long);
PyObject* PyObject_CallMethodObjArgs(PyObject*, PyObject*, ...);
PyObject* PyObject_GetAttr(PyObject*, PyObject*);
int PyObject_GetBuffer(PyObject*, Py_buffer*, int);
ptrdiff_t PyObject_Size(PyObject*);
PyObject* PyObject_Type(PyObject*);
PyObject* PyTuple_GetItem(PyObject*, ptrdiff_t);
}
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr int kFastCall = 0x80;           // METH_FASTCALL
constexpr int kCompactWithFormat = 0x3C;  // PyBUF_C_CONTIGUOUS | PyBUF_FORMAT
constexpr int kNumpyWriteable = 0x400;    // NPY_ARRAY_WRITEABLE
constexpr int32_t kCpu = 1;               // DLPack's devices
constexpr int32_t kCuda = 2;
constexpr int64_t kMostSlots = 512;
constexpr int64_t kMostRank = 8;

enum class Kind : int32_t { Array, List, Record, Integer, Bool, Float32, Float64 };  // NOLINT
enum class Reader : uint8_t { Numpy, Dlpack, Interface };

struct Parameter {
  Kind kind;
  int32_t dtype;  // DLPack's code, and above it the bits
  bool written;
  char format;    // of a buffer that has a record's layout
  int64_t least;  // of an integer
  int64_t most;   // of an integer, or a record's size
};

struct Plan {
  std::array<int (*)(void*, int64_t, const Grid*, const Slot*), 2> thunks;
  std::array<void*, 2> functions;
  int64_t default_target;
  int64_t count;
  const Parameter* parameters;
};

/// DLPack's `DLTensor`.
struct Tensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

/// DLPack's `DLPackExchangeAPI`.
struct Exchange {
  std::array<uint32_t, 2> version;
  std::array<void*, 4> unused;
  int (*describe)(PyObject*, Tensor*);
};

/// The public fields of a NumPy array, which follow the header of every object.
struct NumpyArray {
  void* data;
  int ndim;
  const ptrdiff_t* shape;
  const ptrdiff_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};

/// The objects that launcher.py passes, in its order.
struct Shared {
  PyObject *readers, *dtypes, *is_neg, *data, *shape, *strides, *typestr, *mask;
  PyObject *none, *yes, *no, *tuple, *list, *bytes, *dict, *cpu, *cuda;
} python;
size_t header_bytes;

/// A reference that has to be given back.
class Owned {
 public:
  explicit Owned(PyObject* object) : object_(object) {}
  Owned(const Owned&) = delete;
  ~Owned() { Py_DecRef(object_); }
  PyObject* get() const { return object_; }

 private:
  PyObject* object_;
};

PyObject* class_of(PyObject* object) { return Owned(PyObject_Type(object)).get(); }

bool read_integer(PyObject* object, int64_t& number) {
  number = PyLong_AsLongLong(object);
  return number != -1 || PyErr_Occurred() == nullptr;
}

/// Reads a tuple of at most `most` integers, and gives their count or -1.
int64_t read_integers(PyObject* tuple, int64_t* numbers, int64_t most) {
  const int64_t count =
      tuple != nullptr && class_of(tuple) == python.tuple ? PyObject_Size(tuple) : -1;
  for (int64_t i = 0; i < count; ++i) {
    if (i == most || !read_integer(PyTuple_GetItem(tuple, i), numbers[i])) return -1;
  }
  return count;
}

/// The arguments of one launch. Each function says whether it could read its argument.
class Arguments {
 public:
  bool add(const Parameter& parameter, PyObject* value) {
    if (slot_count_ + 2 > kMostSlots) return false;
    Slot& slot = slots[slot_count_++];
    switch (parameter.kind) {
      case Kind::Array:
        slot.pointer = value == python.none ? nullptr : tensors_.data() + tensor_count_;
        return value == python.none || add_array(parameter, value);
      case Kind::List:
        slot.pointer = tensors_.data() + tensor_count_;
        return add_list(parameter, value);
      case Kind::Record: return add_record(parameter, value, slot);
      case Kind::Integer:
        return read_integer(value, slot.integer) && slot.integer >= parameter.least &&
               slot.integer <= parameter.most;
      case Kind::Bool:
        slot.integer = value == python.yes ? 1 : 0;
        return value == python.yes || value == python.no;
      default: slot.real = PyFloat_AsDouble(value); return PyErr_Occurred() == nullptr;
    }
  }

  std::array<Slot, kMostSlots> slots;
  bool on_device = false;

 private:
  using Axes = std::array<int64_t, kMostRank>;

  bool add_list(const Parameter& parameter, PyObject* items) {
    const bool is_list = class_of(items) == python.list;
    if (!is_list && class_of(items) != python.tuple) return false;
    const int64_t count = slots[slot_count_++].integer = PyObject_Size(items);
    for (int64_t i = 0; i < count; ++i) {
      PyObject* item = is_list ? PyList_GetItem(items, i) : PyTuple_GetItem(items, i);
      if (item == nullptr || !add_array(parameter, item)) return false;
    }
    return true;
  }

  bool add_record(const Parameter& parameter, PyObject* value, Slot& slot) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(value, &buffer, kCompactWithFormat) != 0) return false;
    const char* format = buffer.format + (buffer.format[0] == '<' ? 1 : 0);
    const bool fits =
        buffer.len == parameter.most && record_bytes_ + buffer.len <= records_.size() &&
        (class_of(value) == python.bytes || (format[0] == parameter.format && format[1] == 0));
    if (fits) {
      slot.pointer = memcpy(records_.data() + record_bytes_, buffer.buf, buffer.len);
      record_bytes_ += (buffer.len + 15) / 16 * 16;
    }
    PyBuffer_Release(&buffer);
    return fits;
  }

  bool add_array(const Parameter& parameter, PyObject* array) {
    PyObject* reader = PyDict_GetItem(python.readers, class_of(array));
    if (reader == nullptr || tensor_count_ == kMostSlots) return false;
    Tensor& tensor = tensors_[tensor_count_];
    tensor = {
        nullptr, kCpu, 0, 0, 0, 0, 1, shapes_[tensor_count_].data(), strides_[tensor_count_].data(),
        0};
    ++tensor_count_;
    bool read = false;
    switch (static_cast<Reader>(PyLong_AsLongLong(PyTuple_GetItem(reader, 0)))) {
      case Reader::Numpy: read = read_numpy(parameter, array, tensor); break;
      case Reader::Dlpack: read = read_torch(parameter, reader, array, tensor); break;
      case Reader::Interface: read = read_interface(parameter, reader, array, tensor); break;
    }
    on_device = on_device || tensor.device_type == kCuda;
    return read;
  }

  /// Sets a tensor's dtype, if it is the parameter's, and turns its strides into elements.
  static bool finish(const Parameter& parameter, PyObject* dtype, Tensor& tensor) {
    PyObject* known = dtype != nullptr ? PyDict_GetItem(python.dtypes, dtype) : nullptr;
    if (known == nullptr || PyLong_AsLongLong(known) != parameter.dtype) return false;
    tensor.code = parameter.dtype & 0xFF;
    tensor.bits = parameter.dtype >> 8;
    const int shift = __builtin_ctz(tensor.bits / 8);
    for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
      if ((tensor.strides[axis] & ((1 << shift) - 1)) != 0) return false;
      tensor.strides[axis] >>= shift;
    }
    return true;
  }

  static bool read_numpy(const Parameter& parameter, PyObject* object, Tensor& tensor) {
    const auto& array =
        *reinterpret_cast<NumpyArray*>(reinterpret_cast<char*>(object) + header_bytes);
    if (array.ndim > kMostRank || (parameter.written && (array.flags & kNumpyWriteable) == 0))
      return false;
    tensor.data = array.data;
    tensor.ndim = array.ndim;
    for (int axis = 0; axis < array.ndim; ++axis) {
      tensor.shape[axis] = array.shape[axis];
      tensor.strides[axis] = array.strides[axis];
    }
    return finish(parameter, array.dtype, tensor);
  }

  static bool read_torch(const Parameter& parameter, PyObject* reader, PyObject* array,
                         Tensor& tensor) {
    const auto* exchange = static_cast<Exchange*>(PyLong_AsVoidPtr(PyTuple_GetItem(reader, 1)));
    return exchange->version[0] == 1 && exchange->describe != nullptr &&
           Owned(PyObject_CallMethodObjArgs(array, python.is_neg, nullptr)).get() == python.no &&
           exchange->describe(array, &tensor) == 0 &&
           (tensor.code | tensor.bits << 8) == parameter.dtype;
  }

  static bool read_interface(const Parameter& parameter, PyObject* reader, PyObject* array,
                             Tensor& tensor) {
    const Owned interface(PyObject_GetAttr(array, PyTuple_GetItem(reader, 1)));
    if (interface.get() == nullptr || class_of(interface.get()) != python.dict) return false;
    const auto item = [&](PyObject* key) {
      PyObject* found = PyDict_GetItem(interface.get(), key);
      return found == python.none ? nullptr : found;
    };
    std::array<int64_t, 2> data{};  // the address, and whether it is read-only
    if (item(python.mask) != nullptr || read_integers(item(python.data), data.data(), 2) != 2 ||
        (parameter.written && data[1] != 0))
      return false;
    memcpy(static_cast<void*>(&tensor.data), data.data(), sizeof tensor.data);
    tensor.device_type = static_cast<int32_t>(PyLong_AsLongLong(PyTuple_GetItem(reader, 2)));
    tensor.ndim = static_cast<int32_t>(read_integers(item(python.shape), tensor.shape, kMostRank));
    if (item(python.strides) == nullptr) {
      tensor.strides = nullptr;
    } else if (read_integers(item(python.strides), tensor.strides, kMostRank) != tensor.ndim) {
      return false;
    }
    return tensor.ndim >= 0 && finish(parameter, item(python.typestr), tensor);
  }

  std::array<Tensor, kMostSlots> tensors_;
  std::array<Axes, kMostSlots> shapes_;
  std::array<Axes, kMostSlots> strides_;
  alignas(16) std::array<char, 4096> records_;
  int64_t slot_count_ = 0;
  int64_t tensor_count_ = 0;
  size_t record_bytes_ = 0;
};

bool read_grid(PyObject* value, Grid& grid) {
  if (class_of(value) != python.tuple) return read_integer(value, grid.extent[0]);
  grid.rank = static_cast<int32_t>(read_integers(value, grid.extent, 4));
  return grid.rank > 0;
}

/// The entry's status, or -1 if nothing was called.
int launch(const Plan& plan, PyObject* extents, PyObject* values, PyObject* stream_object,
           PyObject* target_name) {
  Grid grid = {1, {}};
  Arguments arguments;
  int64_t stream = 0;
  if (PyObject_Size(values) != plan.count || !read_grid(extents, grid) ||
      !read_integer(stream_object, stream) || stream < 0)
    return -1;
  for (int64_t i = 0; i < plan.count; ++i) {
    if (!arguments.add(plan.parameters[i], PyTuple_GetItem(values, i))) return -1;
  }
  const int64_t target = arguments.on_device ? 1 : plan.default_target;
  if (plan.functions[target] == nullptr ||
      (target_name != python.none && target_name != (target == 1 ? python.cuda : python.cpu)))
    return -1;
  void* thread = PyEval_SaveThread();
  const int status =
      plan.thunks[target](plan.functions[target], stream, &grid, arguments.slots.data());
  PyEval_RestoreThread(thread);
  return status;
}

PyObject* call(PyObject* plan, PyObject* const* given, ptrdiff_t /*count*/) {
  const int status =
      launch(*static_cast<Plan*>(PyLong_AsVoidPtr(plan)), given[0], given[1], given[2], given[3]);
  if (status >= 0) return PyLong_FromLong(status);
  PyErr_Clear();
  Py_IncRef(python.none);
  return python.none;
}

}  // namespace

extern "C" void tilec_start_launcher(PyObject* objects, int object_bytes) {
  Py_IncRef(objects);
  std::array<PyObject*, sizeof python / sizeof(PyObject*)> items{};
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = PyTuple_GetItem(objects, static_cast<ptrdiff_t>(i));
  memcpy(&python, static_cast<void*>(items.data()), sizeof python);
  header_bytes = object_bytes;
}

/// The function `launch(grid, arguments, stream, target)`, for the address of a Plan.
extern "C" PyObject* tilec_bind_launcher(PyObject* plan) {
  static PyMethodDef method = {"launch", call, kFastCall, nullptr};
  return PyCFunction_NewEx(&method, plan, nullptr);
}
