// One call of a host function: its checks, its temporaries, and what a backward entry must undo.
#ifndef TILEC_HOST_CALL_HPP
#define TILEC_HOST_CALL_HPP

#include <algorithm>
#include <array>
#include <functional>
#include <initializer_list>
#include <utility>
#include <vector>

#include "check.hpp"

/// Leaves the function with a status that is not TILEC_OK.
#define TILEC_TRY(...)                                   \
  do {                                                   \
    const tilec_status tilec_outcome = (__VA_ARGS__);    \
    if (tilec_outcome != TILEC_OK) return tilec_outcome; \
  } while (false)

namespace tilec {

using Extents = std::initializer_list<int64_t>;

constexpr int64_t kBufferAlignment = 256;
constexpr int64_t kTooManyBytes = int64_t{1} << 52;

/// Rounded up, so that the next buffer is aligned, and never zero, so that each has an address of
/// its own.
inline int64_t buffer_bytes(int64_t element_bytes, Extents extents) {
  auto bytes =
      static_cast<double>(element_bytes);  // extents from scalars could overflow an integer
  for (const int64_t extent : extents) bytes *= static_cast<double>(extent);
  const auto exact = static_cast<int64_t>(std::clamp<double>(bytes, 1, kTooManyBytes));
  return (exact + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

/// Whether an array is compact, and has as many elements as one of these extents.
template <class T, int Rank>
bool can_hold(const Array<T, Rank>& array, Extents extents) {
  double wanted = 1;
  for (const int64_t extent : extents) wanted *= static_cast<double>(extent);
  int64_t count = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    if (array.shape[axis] != 1 && array.stride[axis] != count) return false;
    count *= array.shape[axis];
  }
  return static_cast<double>(count) == wanted;
}

/// A list of arrays that lasts as long as this object.
template <class T, int Rank, size_t Length>
class ListOf {
 public:
  explicit ListOf(const std::array<Array<T, Rank>, Length>& arrays) : arrays_(arrays) {}

  List<T, Rank> list() const {
    for (size_t i = 0; i < Length; ++i) {
      auto& array = const_cast<Array<T, Rank>&>(arrays_[i]);
      items_[i] = {array.data, {}, Rank, kDType<T>, array.shape, array.stride, 0};
    }
    return {items_.data(), Length};
  }

 private:
  std::array<Array<T, Rank>, Length> arrays_;
  mutable std::array<tilec_tensor, Length> items_{};
};

/// The first and the last operation of a function that need a buffer.
struct Lifetime {
  int first;
  int last;
};

/// Where the buffers lie in one allocation. Those that are never needed together may share memory.
template <size_t Count>
struct Packing {
  /// Puts the largest first, each at the lowest offset that is free for all its life.
  void pack(const std::array<int64_t, Count>& sizes, const std::array<Lifetime, Count>& lifetimes) {
    bytes = sizes;
    total = 0;
    std::array<size_t, Count> order{};
    for (size_t i = 0; i != Count; ++i) order[i] = i;
    std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
      return bytes[a] != bytes[b] ? bytes[a] > bytes[b] : a < b;
    });
    for (size_t placed = 0; placed != Count;
         ++placed) {  // `order` holds those before by their offsets
      const size_t next = order[placed];
      int64_t offset = 0;
      for (size_t i = 0; i < placed; ++i) {
        const size_t other = order[i];
        if (lifetimes[other].last < lifetimes[next].first ||
            lifetimes[next].last < lifetimes[other].first)
          continue;
        if (offset + bytes[next] <= offsets[other]) break;
        offset = std::max(offset, offsets[other] + bytes[other]);
      }
      offsets[next] = offset;
      total = std::max(total, offset + bytes[next]);
      for (size_t i = placed; i > 0 && offsets[order[i - 1]] > offset; --i)
        std::swap(order[i - 1], order[i]);
    }
  }

  std::array<int64_t, Count> bytes{};
  std::array<int64_t, Count> offsets{};
  int64_t total = 0;
};

/// What a device holds for as long as a call lasts.
template <class Device>
struct CallScope {};

/// A call has two phases. Its plan makes the checks and reserves memory, and launches nothing. Then
/// `allocate` takes all that memory at once, and the function's body runs.
template <class Device, size_t Count>
class HostCall : CallScope<Device> {
 public:
  /// With `shapes`, a plan writes the shapes of the results there, instead of checking them.
  HostCall(const char* name, Device where, int64_t* const* shapes = nullptr)
      : device(where), name_(name), shapes_(shapes) {}
  HostCall(const HostCall&) = delete;
  HostCall& operator=(const HostCall&) = delete;
  ~HostCall() {
    for (void* memory : later_) release(memory);
    if (memory_ != nullptr) release(memory_);
  }

  // ---- The plan

  template <class... Numbers>
  tilec_status refuse(const char* format, Numbers... numbers) const {
    return fail(TILEC_BAD_ARGUMENT, format, name_, numbers...);
  }

  template <class T, int Rank>
  tilec_status result(int index, const char* name, const Array<T, Rank>& given,
                      Extents shape) const {
    for (int axis = 0; axis < Rank; ++axis) {
      const auto extent = static_cast<long long>(shape.begin()[axis]);
      if (shapes_ != nullptr) {
        shapes_[index][axis] = extent;
      } else if (given.shape[axis] != extent) {
        return refuse("%s: `%s` has extent %lld on axis %d, but the result has %lld", name,
                      static_cast<long long>(given.shape[axis]), axis, extent);
      }
    }
    return TILEC_OK;
  }

  /// With no buffers, the memory is kept until the call ends.
  template <class T>
  Array<T, 1> reserve(size_t first, size_t buffers, Extents extents) {
    const int64_t bytes = buffer_bytes(sizeof(T), extents);
    for (size_t i = first; i < first + buffers; ++i) bytes_[i] = std::max(bytes_[i], bytes);
    if (buffers == 0) kept_bytes_ = std::min(kept_bytes_ + bytes, kTooManyBytes);
    return {};
  }

  /// For buffers that each trip of a loop takes and clears. On a GPU a small clear costs as much as
  /// a launch, so each buffer gets several slots, which trips take in turn and clear all at once.
  template <class T>
  Array<T, 1> reserve_batches(size_t first, size_t buffers, Extents extents) {
    for (size_t i = first; i < first + buffers; ++i)
      batches_[i].is_wanted = Device::kType != TILEC_CPU;
    return reserve<T>(first, buffers, extents);
  }

  template <class T, int Rank>
  void reserve_save(const Array<T, Rank>& array) {
    reserve<char>(0, 0, {byte_span(array).length});
  }

  /// `packing` is that of this thread's last call, which serves again if the sizes are the same.
  tilec_status allocate(Packing<Count>& packing, const std::array<Lifetime, Count>& lifetimes) {
    for (size_t i = 0; i != Count; ++i) size_batch(batches_[i], bytes_[i]);
    if (packing.bytes != bytes_) packing.pack(bytes_, lifetimes);
    if (packing.total + kept_bytes_ == 0) return TILEC_OK;
    memory_ = acquire(packing.total + kept_bytes_);
    if (memory_ == nullptr) return status_;
    for (size_t i = 0; i != Count; ++i)
      data_[i] = bytes_[i] > 0 ? aligned(memory_) + packing.offsets[i] : nullptr;
    kept_ = aligned(memory_) + packing.total;
    for (size_t i = 0; i != Count; ++i) {
      if (batches_[i].slots > 0) data_[i] = kept<char>({batches_[i].bytes()}).data;
    }
    return TILEC_OK;
  }

  // ---- The body

  /// The first failure of a function below that gives no status itself.
  tilec_status status() const { return status_; }

  /// A buffer that the plan has sized: the first from `first` on that is not held.
  template <class T, class... Held>
  Array<T, 1> temporary(size_t first, const Held&... held) {
    const size_t index = free_buffer(first, held...);
    if (Batch& batch = batches_[index]; batch.slots > 0) {
      const int64_t slot = batch.turns++ % batch.slots;
      data_[index] += (slot - std::exchange(batch.slot, slot)) * batch.slot_bytes;
      batch.is_new = true;
    }
    return {reinterpret_cast<T*>(data_[index]), {}, {}};
  }

  /// The same for a size that the plan could not know. The buffer grows if it must.
  template <class T, class... Held>
  Array<T, 1> late_temporary(size_t first, Extents extents, const Held&... held) {
    const size_t index = free_buffer(first, held...);
    if (const int64_t bytes = buffer_bytes(sizeof(T), extents); bytes > bytes_[index]) {
      bytes_[index] = std::max(bytes, 2 * bytes_[index]);
      data_[index] = acquire_later(bytes_[index]);
      cleared_[index] = 0;
    }
    return temporary<T>(index);
  }

  template <class T>
  Array<T, 1> kept(Extents extents) {
    const int64_t bytes = buffer_bytes(sizeof(T), extents);
    if (bytes > kept_bytes_) return {reinterpret_cast<T*>(acquire_later(bytes)), {}, {}};
    kept_bytes_ -= bytes;
    kept_ += bytes;
    return {reinterpret_cast<T*>(kept_ - bytes), {}, {}};
  }

  template <class T, int Rank>
  tilec_status clear(const Array<T, Rank>& compact) {
    const int64_t bytes = bytes_to_clear(compact);
    return bytes > 0 ? device.clear(compact.data, bytes) : TILEC_OK;
  }

  /// For a gradient whose buffer earlier trips of a loop may have had. Nothing writes to it before
  /// the last of them is undone, so each only has to leave zeros for the one before.
  template <class T, int Rank>
  tilec_status clear_in_turn(const Array<T, Rank>& compact) {
    void* const memory = compact.data;
    const int64_t wanted = bytes_to_clear(compact);
    if (wanted == 0) return TILEC_OK;
    int64_t& cleared = cleared_[std::find(data_.begin(), data_.end(), memory) - data_.begin()];
    if (cleared > 0) defer([this, memory, bytes = cleared] { return device.clear(memory, bytes); });
    if (wanted <= cleared) return TILEC_OK;
    cleared = wanted;
    return device.clear(memory, wanted);
  }

  template <class T, int Rank>
  T read_back(const Array<T, Rank>& array) {
    T element{};
    status_ = device.read(&element, array.data, sizeof element);
    return element;
  }

  /// Copies an array's memory aside, for `unwind` to put back.
  template <class T, int Rank>
  tilec_status save(const Array<T, Rank>& array) {
    const ByteSpan span = byte_span(array);
    if (span.length == 0) return TILEC_OK;
    char* const place =
        reinterpret_cast<char*>(array.data) + (span.first - reinterpret_cast<intptr_t>(array.data));
    char* const copy = kept<char>({span.length}).data;
    TILEC_TRY(status_);
    defer([this, place, copy, span] { return device.copy(place, copy, span.length); });
    return device.copy(copy, place, span.length);
  }

  template <class Action>
  void defer(Action action) {
    deferred_.emplace_back(action);
  }

  /// Runs what was deferred, the last first.
  tilec_status unwind() {
    for (; !deferred_.empty(); deferred_.pop_back()) TILEC_TRY(deferred_.back()());
    return TILEC_OK;
  }

  Device device;

 private:
  struct Batch {
    int64_t bytes() const { return slots * slot_bytes; }

    bool is_wanted = false;
    int64_t slots = 0;
    int64_t slot_bytes = 0;
    int64_t turns = 0;
    int64_t slot = 0;
    bool is_new = false;  ///< that slot has been taken, and is about to be cleared
  };

  /// A batch lasts from trip to trip, so it is kept, and takes the place of the packed buffer.
  void size_batch(Batch& batch, int64_t& bytes) {
    constexpr int64_t kMostBytes = 1 << 20;
    constexpr int64_t kMostSlots = 16;
    if (!batch.is_wanted || bytes == 0 || 2 * bytes > kMostBytes) return;
    batch.slots = std::min(kMostBytes / bytes, kMostSlots);
    batch.slot_bytes = std::exchange(bytes, 0);
    kept_bytes_ += batch.bytes();
  }

  /// The first slot of a batch is cleared with all the others.
  template <class T, int Rank>
  int64_t bytes_to_clear(const Array<T, Rank>& compact) {
    for (size_t i = 0; i != Count; ++i) {
      if (data_[i] == static_cast<void*>(compact.data) && std::exchange(batches_[i].is_new, false))
        return batches_[i].slot == 0 ? batches_[i].bytes() : 0;
    }
    return byte_span(compact).length;
  }

  static char* aligned(void* memory) {
    return static_cast<char*>(memory) +
           (-reinterpret_cast<uintptr_t>(memory) & (kBufferAlignment - 1));
  }

  template <class... Held>
  size_t free_buffer(size_t index, const Held&... held) const {
    const size_t last = index + sizeof...(held);
    while (index < last && data_[index] != nullptr &&
           (... || (static_cast<void*>(held.data) == data_[index])))
      ++index;
    return index;
  }

  void* acquire(int64_t bytes) {
    const auto size = static_cast<size_t>(bytes + kBufferAlignment);
    void* memory = nullptr;
    if (bytes < kTooManyBytes) {
      memory = allocator_.allocate != nullptr
                   ? allocator_.allocate(allocator_.context, size, Device::kType, device.stream)
                   : device.allocate(size);
    }
    if (memory == nullptr)
      status_ =
          fail(TILEC_OUT_OF_MEMORY, "%s: cannot allocate %zu bytes for temporaries", name_, size);
    return memory;
  }

  char* acquire_later(int64_t bytes) {
    void* const memory = acquire(bytes);
    if (memory == nullptr) return nullptr;
    later_.push_back(memory);
    return aligned(memory);
  }

  void release(void* memory) {
    allocator_.allocate != nullptr
        ? allocator_.release(allocator_.context, memory, Device::kType, device.stream)
        : device.release(memory);
  }

  const char* name_;
  int64_t* const* shapes_;
  tilec_allocator allocator_ = current_allocator();
  tilec_status status_ = TILEC_OK;
  std::array<int64_t, Count> bytes_{};
  std::array<char*, Count> data_{};
  std::array<Batch, Count> batches_{};
  std::array<int64_t, Count> cleared_{};  ///< the bytes of each that `clear_in_turn` has cleared
  void* memory_ = nullptr;
  char* kept_ = nullptr;
  int64_t kept_bytes_ = 0;  ///< reserved by the plan, and not yet handed out
  std::vector<void*> later_;
  std::vector<std::function<tilec_status()>> deferred_;
};

}  // namespace tilec

#endif
