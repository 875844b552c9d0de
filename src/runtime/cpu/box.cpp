#include "box.hpp"

#include "../scalar.hpp"
#include "isa.hpp"

namespace tilec::cpu {
namespace {

#ifdef __x86_64__
/// Moves the start of a row whose elements lie a little apart, as one component of short vectors
/// does, and says how many. Masks leave what is between them alone. Both sizes count 4-byte words.
template <bool Reads, int Size, int Stride>
__attribute__((target("avx512f"))) int64_t move_by_vectors(float* array, float* buffer,
                                                           int64_t count) {
  using Words = float __attribute__((vector_size(64)));
  using Places = int __attribute__((vector_size(64)));
  constexpr int kEach = (16 - Size) / Stride + 1;
  constexpr unsigned kDense = (1U << kEach * Size) - 1;
  unsigned spread = 0;
  Places sources = {};
#pragma GCC unroll 8
  for (int dense = 0; dense < kEach * Size; ++dense) {
    const int apart = dense / Size * Stride + dense % Size;
    spread |= 1U << apart;
    sources[Reads ? dense : apart] = Reads ? apart : dense;
  }
  int64_t done = 0;
  for (; done + kEach <= count; done += kEach, array += kEach * Stride, buffer += kEach * Size) {
    __builtin_prefetch(array + count * Stride, Reads ? 0 : 1, 2);  // the next block's row, probably
    Words words =
        __builtin_ia32_loadups512_mask(Reads ? array : buffer, Words{}, Reads ? spread : kDense);
    asm("vpermps %0, %1, %0" : "+v"(words) : "v"(sources));
    __builtin_ia32_storeups512_mask(Reads ? buffer : array, words, Reads ? kDense : spread);
  }
  return done;
}
#endif

/// Moves elements of one size between an array and a buffer, an axis at a time.
template <class Bits, bool Reads>
class Copier {
 public:
  Copier(const BoxCopy& box, const void* padding) : box_(box) {
    if (Reads) memcpy(&padding_, padding, sizeof padding_);
  }

  /// `from` counts elements from the array's start to the box's row, before this axis is added.
  void copy(int axis, int64_t from, char* buffer) const {
    int64_t inner = 1;
    for (int later = axis + 1; later < box_.rank; ++later) inner *= box_.extents[later];
    const int64_t extent = box_.extents[axis];
    const int64_t offset = min(max(box_.offsets[axis], -extent), box_.shape[axis]);
    const int64_t begin = max(-offset, int64_t{0});
    const int64_t end = max(begin, min(box_.shape[axis] - offset, extent));
    const int64_t stride = box_.stride[axis];
    pad(buffer, begin * inner);
    if (axis + 1 < box_.rank) {
      for (int64_t i = begin; i < end; ++i)
        copy(axis + 1, from + (offset + i) * stride, buffer + i * inner * kSize);
    } else if (begin < end) {
      copy_row(box_.array + (from + (offset + begin) * stride) * kSize, stride,
               buffer + begin * kSize, end - begin);
    }
    pad(buffer + end * inner * kSize, (extent - end) * inner);
  }

 private:
  static constexpr int64_t kSize = sizeof(Bits);

  static void move(char* array, char* buffer, int64_t bytes) {
    memcpy(Reads ? buffer : array, Reads ? array : buffer, bytes);
  }

  static void copy_row(char* array, int64_t stride, char* buffer, int64_t count) {
    if (stride == 1) return move(array, buffer, count * kSize);
    int64_t i = 0;
#ifdef __x86_64__
    if constexpr (kSize >= 4) {
      constexpr int kWords = kSize / 4;
      constexpr decltype(&move_by_vectors<Reads, 1, 2>) kMovers[] = {
          move_by_vectors<Reads, kWords, 2 * kWords>, move_by_vectors<Reads, kWords, 3 * kWords>,
          move_by_vectors<Reads, kWords, 4 * kWords>};
      if (stride >= 2 && stride <= 4 && can_use(Isa::avx512))
        i = kMovers[stride - 2](reinterpret_cast<float*>(array), reinterpret_cast<float*>(buffer),
                                count);
    }
#endif
    for (; i < count; ++i) move(array + i * stride * kSize, buffer + i * kSize, kSize);
  }

  void pad(char* buffer, int64_t count) const {
    if (!Reads || count == 0) return;
    constexpr int64_t kRun = 64 / kSize;
    Bits run[kRun];
    for (Bits& one : run) one = padding_;
    int64_t done = 0;
    for (; done + kRun <= count; done += kRun) memcpy(buffer + done * kSize, run, sizeof run);
    memcpy(buffer + done * kSize, run, (count - done) * kSize);
  }

  const BoxCopy& box_;
  Bits padding_ = 0;
};

template <bool Reads>
void copy_box(const BoxCopy& box, char* buffer, const void* padding) {
  switch (box.element_bytes) {
    case 1: return Copier<uint8_t, Reads>(box, padding).copy(0, 0, buffer);
    case 2: return Copier<uint16_t, Reads>(box, padding).copy(0, 0, buffer);
    case 4: return Copier<uint32_t, Reads>(box, padding).copy(0, 0, buffer);
    default: return Copier<uint64_t, Reads>(box, padding).copy(0, 0, buffer);
  }
}

}  // namespace

void read_box(const BoxCopy& box, void* buffer, const void* padding) {
  copy_box<true>(box, static_cast<char*>(buffer), padding);
}

void write_box(const BoxCopy& box, const void* buffer) {
  copy_box<false>(box, static_cast<char*>(const_cast<void*>(buffer)), nullptr);
}

}  // namespace tilec::cpu
