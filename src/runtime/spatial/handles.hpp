// The ids of spatial structures. One names a slot that outlives its structure, so that a kernel can
// tell when it is stale. Warp's own ids are bare addresses, whose top 16 bits are zero.
//
//     bits 63-59: kMark    58-56: the kind    55-48: how often the slot was used    47-0: the slot
#ifndef TILEC_SPATIAL_HANDLES_HPP
#define TILEC_SPATIAL_HANDLES_HPP

#include <cstdint>
#include <memory_resource>
#include <mutex>
#include <new>
#include <stdexcept>

namespace tilec::spatial {

enum class Kind : uint8_t { Bvh = 1, Mesh, HashGrid, Volume };

class Id {
 public:
  Id(Kind kind, const void* structure, std::pmr::memory_resource* memory)
      : is_pooled_(memory == std::pmr::new_delete_resource()) {
    slot_ = is_pooled_ ? take_spare() : nullptr;
    if (slot_ == nullptr) slot_ = new (memory->allocate(sizeof(Slot), alignof(Slot))) Slot{};
    const auto address = reinterpret_cast<uint64_t>(slot_);
    if (address >> 48U != 0) throw std::invalid_argument("tilec: an address exceeds 48 bits");
    slot_->id = (kMark << 3U | static_cast<uint64_t>(kind)) << 56U | slot_->uses++ << 48U | address;
    slot_->structure = structure;
  }
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;

  /// The slot is never released. One on the ordinary heap is used again, until its count is full.
  ~Id() {
    slot_->id = 0;
    if (!is_pooled_) return;
    const std::lock_guard lock(pool().mutex);
    Slot*& list = slot_->uses < 256 ? pool().spare : pool().retired;
    slot_->next = list;
    list = slot_;
  }

  uint64_t value() const { return slot_->id; }

 private:
  static constexpr uint64_t kMark = 0x0B;

  /// Kernels read the first two.
  struct Slot {
    uint64_t id;
    const void* structure;
    uint64_t uses;
    Slot* next;
  };
  struct Pool {
    std::mutex mutex;
    Slot* spare = nullptr;
    Slot* retired = nullptr;  ///< kept only so that a leak checker can reach them
  };

  static Pool& pool() {
    static Pool* const one = new Pool;  // structures may be destroyed after any static object
    return *one;
  }

  static Slot* take_spare() {
    const std::lock_guard lock(pool().mutex);
    Slot* const slot = pool().spare;
    if (slot != nullptr) pool().spare = slot->next;
    return slot;
  }

  bool is_pooled_;
  Slot* slot_;
};

}  // namespace tilec::spatial

#endif
