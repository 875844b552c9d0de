// The twin's asynchronous units, each as late as the hardware may be.
#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "machine.hpp"

namespace twin {
namespace {

using Group = std::vector<std::function<void()>>;

struct Queue {
  Group open;
  std::deque<Group> committed;
};

Queue& queue_of(Unit unit) {
  static std::array<std::array<Queue, 2>, 1024> queues;
  return queues[thread_index.x][static_cast<size_t>(unit)];
}

struct Phases {
  int arrivals = 0;
  int missing = 0;
  int bytes = 0;
  unsigned parity = 0;
  Group copies = {};

  void advance() {
    if (missing != 0 || bytes != 0) return;
    missing = arrivals;
    parity ^= 1U;
  }
};

Phases& phases_of(const void* barrier) {
  static std::map<const void*, Phases> all;
  return all[barrier];
}

/// Gives the number of bytes.
int copy_box(char* to, const CUtensorMap& map, int rank, const std::array<int, 5>& corner) {
  int count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= map.box[axis];
  for (int i = 0; i < count; ++i) {
    int64_t offset = 0;
    bool inside = true;
    for (int axis = 0, rest = i; axis < rank; rest /= map.box[axis++]) {
      const int64_t place = int64_t{corner[axis]} + rest % map.box[axis];
      inside = inside && place >= 0 && place < map.shape[axis];
      offset += place * map.pitch[axis];
    }
    uint64_t bits = 0;
    if (inside) std::memcpy(&bits, map.data + offset, map.size);
    if (map.rounds) bits = (bits + 0xFFF + (bits >> 13U & 1U)) & ~uint64_t{0x1FFF};
    const auto plain = static_cast<unsigned>(to - shared_memory() + int64_t{i} * map.size);
    std::memcpy(shared_memory() + (plain ^ (plain >> 3U & map.swizzle)), &bits, map.size);
  }
  return count * map.size;
}

}  // namespace

void defer(Unit unit, void (*run)(const void*), const void* closure, size_t bytes) {
  const auto* first = static_cast<const char*>(closure);
  queue_of(unit).open.emplace_back(
      [run, copy = std::vector<char>(first, first + bytes)] { run(copy.data()); });
}

void commit(Unit unit) { queue_of(unit).committed.emplace_back().swap(queue_of(unit).open); }

void wait(Unit unit, int pending) {
  for (auto& groups = queue_of(unit).committed; groups.size() > static_cast<size_t>(pending);
       groups.pop_front()) {
    for (const auto& work : groups.front()) work();
  }
}

void init_phases(const void* barrier, int arrivals) { phases_of(barrier) = {arrivals, arrivals}; }

void arrive(const void* barrier, int expected_bytes) {
  Phases& phases = phases_of(barrier);
  phases.bytes += expected_bytes;
  if (--phases.missing < 0) trap("too many arrivals at a barrier");
  phases.advance();
}

void arrive_after_copies(const void* barrier) {
  phases_of(barrier).copies.emplace_back(
      [barrier, copies = std::exchange(queue_of(Unit::Copies).open, {})] {
        for (const auto& copy : copies) copy();
        arrive(barrier, 0);
      });
}

void wait_for_phase(const void* barrier, unsigned parity) {
  for (Phases& phases = phases_of(barrier); phases.parity == parity;) {
    Group copies;
    copies.swap(phases.copies);
    for (const auto& copy : copies) copy();
    if (copies.empty()) pause();
  }
}

void start_tma(char* to, const void* barrier, const CUtensorMap& map, int rank, const int* corner) {
  std::array<int, 5> at{};
  std::memcpy(at.data(), corner, sizeof at);
  if ((to - shared_memory()) % 128 != 0 || at[0] * map.size % 16 != 0)
    trap("an unaligned tensor copy");
  size_t bytes = map.size;
  for (int axis = 0; axis < rank; ++axis) bytes *= map.box[axis];
  std::memset(to, 0xFF, bytes);  // the old tile may be gone at once
  Phases& phases = phases_of(barrier);
  phases.copies.emplace_back([=, &phases] {
    phases.bytes -= copy_box(to, map, rank, at);
    phases.advance();
  });
}

}  // namespace twin

// NOLINTNEXTLINE(readability-identifier-naming)
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* data, const cuuint64_t* shape, const cuuint64_t* pitch,
                                const cuuint32_t* box, const cuuint32_t* /*steps*/,
                                int /*interleave*/, CUtensorMapSwizzle swizzle, int /*promotion*/,
                                int /*fill*/) {
  const bool rounds = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  *map = {static_cast<const char*>(data),
          rounds ? 4 : 1 << type,
          rounds,
          ((1U << swizzle) - 1) << 4U,
          {},
          {},
          {}};
  bool valid = data != nullptr && reinterpret_cast<uintptr_t>(data) % 16 == 0 &&
               box[0] * map->size == 16U << swizzle;
  for (cuuint32_t axis = 0; axis < rank; ++axis) {
    valid = valid && shape[axis] > 0 && box[axis] <= 256 &&
            (axis == 0 || (pitch[axis - 1] % 16 == 0 && pitch[axis - 1] >> 40U == 0));
    map->shape[axis] = static_cast<int64_t>(shape[axis]);
    map->pitch[axis] = axis == 0 ? map->size : static_cast<int64_t>(pitch[axis - 1]);
    map->box[axis] = static_cast<int>(box[axis]);
  }
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
