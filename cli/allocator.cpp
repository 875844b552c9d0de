// Keeps small objects of one size side by side. A large kernel's passes spend their time walking
// operations and values, which malloc scatters: they take up to 1.8 times as long that way.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

/// What stands before each object. Sizes count these.
struct alignas(std::max_align_t) Header {
  size_t units;  ///< with the header
  Header* next;  ///< while the object is free
};

constexpr size_t kMostPooledUnits = 64;
constexpr size_t kSlabUnits = 1024;

thread_local std::array<Header*, kMostPooledUnits + 1> free_lists;

Header* allocate(size_t units) {
  void* memory = reallocarray(nullptr, units, sizeof(Header));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<Header*>(memory);
}

/// A list of free objects, in the order of their addresses.
Header* new_slab(size_t units) {
  Header* slab = allocate(kSlabUnits);
  for (size_t at = 0; at + units <= kSlabUnits; at += units)
    slab[at].next = at + 2 * units <= kSlabUnits ? slab + at + units : nullptr;
  return slab;
}

}  // namespace

void* operator new(size_t bytes) {
  const size_t units = (std::max<size_t>(bytes, 1) - 1) / sizeof(Header) + 2;
  Header* header = units > kMostPooledUnits ? allocate(units) : free_lists[units];
  if (units <= kMostPooledUnits) {
    if (header == nullptr) header = new_slab(units);
    free_lists[units] = header->next;
  }
  header->units = units;
  return header + 1;
}

void operator delete(void* object) noexcept {
  if (object == nullptr) return;
  Header* header = static_cast<Header*>(object) - 1;
  if (header->units > kMostPooledUnits) return std::free(header);
  header->next = free_lists[header->units];
  free_lists[header->units] = header;
}

void operator delete(void* object, size_t /*bytes*/) noexcept { operator delete(object); }
