#include "codegen/cpu/scratch.hpp"
#include "support/arithmetic.hpp"

namespace tilec::codegen::cpu {

void Scratch::advance(int now) {
  for (; !taken_.empty() && taken_.begin()->first < now; taken_.erase(taken_.begin())) {
    const int64_t offset = taken_.begin()->second;
    unused_.emplace(std::pair(buffers_.at(offset).dtype, buffers_.at(offset).count), offset);
  }
}

int64_t Scratch::allocate(ir::DType dtype, int64_t count, int until) {
  constexpr int64_t kLine = 64;
  int64_t offset = size_;
  const auto fit = unused_.lower_bound({dtype, count});
  if (fit != unused_.end() && fit->first.first == dtype && fit->first.second <= 2 * count) {
    offset = fit->second;
    unused_.erase(fit);
  } else {
    buffers_[offset] = {dtype, count, until};
    size_ += round_up(count * ir::byte_size(dtype), kLine);
  }
  buffers_.at(offset).until = until;
  taken_.emplace(until, offset);
  return offset;
}

void Scratch::keep(int64_t offset, int until) {
  int& before = buffers_.at(offset).until;
  if (until <= before) return;
  taken_.erase({before, offset});
  taken_.emplace(before = until, offset);
}

}  // namespace tilec::codegen::cpu
