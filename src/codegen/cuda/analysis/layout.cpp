#include "codegen/cuda/analysis/layout.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tilec::codegen::cuda {
namespace {

Bits counting(int first, int count) {
  Bits bits(count);
  std::iota(bits.begin(), bits.end(), first);
  return bits;
}

}  // namespace

int bits_for(int64_t extent) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(extent - 1)));
}

int64_t padded(int64_t extent) { return int64_t{1} << bits_for(extent); }

int bit_count(const ir::Shape& shape) {
  int count = 0;
  for (const int64_t extent : shape) count += bits_for(extent);
  return count;
}

int64_t padded_count(const ir::Shape& shape) { return int64_t{1} << bit_count(shape); }

Bits axis_bits(const ir::Shape& shape, int axis) {
  return counting(bit_count({shape.begin() + axis + 1, shape.end()}), bits_for(shape[axis]));
}

int position_of(const Bits& bits, int bit) {
  const auto found = std::ranges::find(bits, bit);
  return bit == kNoBit || found == bits.end() ? kNoBit : static_cast<int>(found - bits.begin());
}

Bits Layout::registers() const {
  Bits all = counting(0, bits);
  std::erase_if(all, [&](int bit) { return position_of(threads, bit) != kNoBit; });
  return all;
}

int64_t Layout::register_count() const { return int64_t{1} << registers().size(); }

int Layout::run(int most) const {
  int count = 0;
  while (count < std::min(most, bits) && position_of(threads, count) == kNoBit) ++count;
  return count;
}

unsigned Layout::duplicates() const {
  unsigned mask = 0;
  for (size_t i = 0; i < threads.size(); ++i) mask |= threads[i] == kNoBit ? 1U << i : 0;
  return mask;
}

Layout layout_of(const ir::Kernel& kernel, const ir::Value* value) {
  if (value->rank() == 0) return coalesced_layout(0, 0, kernel.gpu->threads);
  return {bit_count(value->shape()), value->type.layout};
}

Layout reducing_layout(const ir::Shape& shape, int axis, int threads) {
  Bits inner = axis_bits(shape, axis);
  Layout layout{bit_count(shape)};
  for (int bit = 0; bit < layout.bits && std::ssize(layout.threads) < bits_for(threads); ++bit) {
    if (position_of(inner, bit) == kNoBit) layout.threads.push_back(bit);
  }
  for (; std::ssize(layout.threads) < bits_for(threads); inner.pop_back())
    layout.threads.insert(layout.threads.begin(), inner.back());
  return layout;
}

Layout coalesced_layout(int bits, int run, int threads) {
  const int thread_bits = bits_for(threads);
  const int spread = std::min(bits, thread_bits);
  const int lanes = std::min(spread, kLaneBits);
  Layout layout{bits, counting(std::min(run, bits - spread), lanes)};
  for (int bit = bits - (spread - lanes); bit < bits; ++bit) layout.threads.push_back(bit);
  layout.threads.resize(thread_bits, kNoBit);
  return layout;
}

Bits source_bits(const ir::Op& op) {
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape& to = op.result()->shape();
  if (op.kind == ir::OpKind::Reshape) return counting(0, bit_count(to));
  Bits map;
  for (int axis = op.result()->rank() - 1; axis >= 0; --axis) {
    int source = op.kind == ir::OpKind::Permute ? op.attributes.axes[axis] : axis;
    if (op.kind == ir::OpKind::Reduce && axis >= op.attributes.axis) ++source;
    Bits bits = from.empty() ? Bits() : axis_bits(from, source);
    bits.resize(bits_for(to[axis]), kNoBit);
    map.insert(map.end(), bits.begin(), bits.end());
  }
  return map;
}

int64_t first_register(const ir::Op& extract, const Layout& whole) {
  const ir::Value* tile = extract.operands[0];
  int64_t index = 0;
  for (int axis = 0; axis < tile->rank(); ++axis) {
    index = index * tile->shape()[axis] +
            static_cast<int64_t>(extract.operands[1 + axis]->constant()->as_int());
  }
  const Bits registers = whole.registers();
  int64_t number = 0;
  for (size_t i = 0; i < registers.size(); ++i) number |= (index >> registers[i] & 1) << i;
  return number;
}

Bits inverse(const Bits& map, int bits) {
  Bits back = counting(0, bits);
  for (int& bit : back) bit = position_of(map, bit);
  return back;
}

Bits mapped(Bits bits, const Bits& map) {
  for (int& bit : bits) bit = bit == kNoBit ? kNoBit : map[bit];
  return bits;
}

Layout mapped(const Layout& layout, const Bits& map, int bits) {
  return {bits, mapped(layout.threads, map)};
}

std::optional<Bits> trades(const Layout& from, const Layout& to) {
  constexpr size_t kMostTrades = 3;  // beyond that, shared memory is cheaper
  Bits lanes;
  for (int i = 0; i < std::ssize(from.threads); ++i) {
    if (from.threads[i] == to.threads[i]) continue;
    if (i >= kLaneBits || position_of(to.registers(), from.threads[i]) == kNoBit ||
        position_of(from.registers(), to.threads[i]) == kNoBit)
      return std::nullopt;
    lanes.push_back(i);
  }
  return lanes.size() <= kMostTrades ? std::optional(lanes) : std::nullopt;
}

Exchange plan_exchange(const Layout& from, const Layout& to, int element_bytes,
                       int64_t most_bytes) {
  constexpr int kBankBytes = 128;
  const Bits ours = from.registers();
  const Bits theirs = to.registers();
  Bits order(theirs.begin(), ours.empty() ? theirs.end() : std::ranges::mismatch(ours, theirs).in2);
  order.resize(std::min<size_t>(order.size(), bits_for(kVectorBytes / element_bytes)));
  Exchange exchange{std::vector<unsigned>(from.bits), static_cast<int>(order.size()),
                    std::min(from.bits, bits_for(most_bytes / element_bytes))};

  // Memory serves the lowest lanes together, so those that write get the banks.
  const int served = std::min(kLaneBits, bits_for(kBankBytes / element_bytes) - exchange.run);
  const auto add = [&](const Bits& bits) {
    for (const int bit : bits) {
      if (bit != kNoBit && position_of(order, bit) == kNoBit) order.push_back(bit);
    }
  };
  const Bits readers(to.threads.begin(), to.threads.begin() + served);
  add({from.threads.begin(), from.threads.begin() + served});
  add(readers);
  add(from.threads);
  add(to.threads);
  add(ours);
  for (int place = 0; place < from.bits; ++place) exchange.addresses[order[place]] = 1U << place;

  // A reading lane that has no bank of its own is XORed onto one that the readers leave free.
  int bank = exchange.run;
  for (const int bit : readers) {
    if (position_of(order, bit) < exchange.run + served) continue;
    while (position_of(readers, order[bank]) != kNoBit) ++bank;
    exchange.addresses[bit] |= 1U << bank++;
  }
  return exchange;
}

}  // namespace tilec::codegen::cuda
