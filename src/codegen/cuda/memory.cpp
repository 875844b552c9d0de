#include <algorithm>
#include <bit>

#include "codegen/cuda/steps.hpp"
#include "codegen/cuda/units.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/aliases.hpp"
#include "support/arithmetic.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// What a block can have on every architecture.
constexpr int64_t kPortableBytes = 64 * kKibi;
constexpr int64_t kScratchBytes = 16 * kKibi;
constexpr int kBarrierBytes = 16;

struct Buffer {
  const Op* op;
  Place place;
  int64_t alignment = kVectorBytes;
  int first = INT32_MAX;  ///< the steps of the program during which it is in use
  int last = -1;
};

class Allocator {
 public:
  explicit Allocator(Plan& plan) : plan_(plan), users_(find_users(*plan.kernel.body)) {}

  void run() {
    number(*plan_.kernel.body);
    ir::walk(*plan_.kernel.body, [&](const Op& op) { visit(op); });
    while (pack() > kPortableBytes && spill_largest()) {
    }
    for (Buffer& buffer : buffers_) {
      if (buffer.place.in_workspace) {
        buffer.place.offset = plan_.workspace_bytes;
        plan_.workspace_bytes += round_up(buffer.place.bytes, 128);
      }
      plan_.places[buffer.op] = buffer.place;
    }
    if (!plan_.queues.empty()) place_queues();
  }

 private:
  void number(const ir::Region& region) {
    for (const auto& op : region.ops) {
      const int first = steps_++;
      for (const auto& inner : op->regions) number(*inner);
      spans_[op.get()] = {first, steps_ - 1};
    }
  }

  /// A use in a loop keeps a buffer from outside it for the whole loop.
  void use(const Op& owner, const Op& user) {
    if (!index_.contains(&owner)) return;
    const Op* span = &user;
    for (const Op* loop = enclosing_loop(user); loop != nullptr; loop = enclosing_loop(*loop)) {
      const auto [first, last] = spans_.at(loop);
      if (spans_.at(&owner).first < first || spans_.at(&owner).first > last) span = loop;
    }
    Buffer& buffer = buffers_[index_.at(&owner)];
    buffer.first = std::min(buffer.first, spans_.at(span).first);
    buffer.last = std::max(buffer.last, spans_.at(span).second);
  }

  void add(const Op& op, int64_t bytes, int64_t alignment = kVectorBytes) {
    index_[&op] = buffers_.size();
    buffers_.push_back({&op, {.bytes = bytes}, alignment});
  }

  int64_t scratch_bytes(const Op& op) {
    if (op.kind == OpKind::Reduce || op.kind == OpKind::Scan) return meeting_of(plan_, op).bytes;
    const bool announces =
        op.kind == OpKind::Uniform ||
        (ir::Access::matches(op) && !op.results.empty() && is_led(plan_, op) &&
         users_.contains(op.result()) && plan_.layout(op.result()).duplicates() != 0);
    if (!announces &&
        (!plan_.converts(op) || trades(plan_.layout(op.operands[0]), plan_.layout(op.result()))))
      return 0;
    return int64_t{ir::byte_size(op.result()->dtype())} << exchange_of(plan_, op).window_bits;
  }

  void visit(const Op& op) {
    if (op.kind == OpKind::Alloc && !op.attributes.per_lane) {
      add(op, ir::element_count(op.attributes.extents) * ir::byte_size(op.result()->dtype()));
    } else if (plan_.stagings.contains(&op)) {
      add(op, SharedTile::of(op.result()).bytes(), kKibi);
      use(op, op);
    } else if (const int64_t bytes = scratch_bytes(op); bytes > 0) {
      add(op, bytes);
      use(op, op);
      // If small ones alternate, the barrier inside each also protects the one before.
      if (last_small_ != nullptr && last_small_->parent == op.parent) use(*last_small_, op);
      last_small_ = bytes <= kKibi ? &op : nullptr;
    }
    for (Value* operand : op.operands) {
      if (op.kind == OpKind::MatMul && plan_.shared.contains(operand))
        use(*shared_source(operand)->op, op);
    }
    const Op* access = plan_.stagings.contains(&op) ? direct_load(plan_, op) : &op;
    if (access == nullptr || !ir::Access::matches(*access)) return;
    for (const Value* root : passes::memory_roots(ir::Access(*access).array())) {
      if (root->op != nullptr) use(*root->op, op);
    }
  }

  /// Gives each buffer the lowest place that is free for as long as it lives.
  int64_t pack() {
    std::vector<Buffer*> order;
    for (Buffer& buffer : buffers_) {
      if (!buffer.place.in_workspace) order.push_back(&buffer);
    }
    std::ranges::stable_sort(order, {}, &Buffer::first);
    std::vector<Buffer*> live;
    plan_.shared_bytes = 0;
    for (Buffer* buffer : order) {
      std::erase_if(live, [&](const Buffer* other) { return other->last < buffer->first; });
      int64_t offset = 0;
      auto next = live.begin();
      for (; next != live.end() && offset + buffer->place.bytes > (*next)->place.offset; ++next)
        offset = round_up((*next)->place.offset + (*next)->place.bytes, buffer->alignment);
      buffer->place.offset = offset;
      live.insert(next, buffer);
      plan_.shared_bytes = std::max(plan_.shared_bytes, offset + buffer->place.bytes);
    }
    return plan_.shared_bytes;
  }

  bool spill_largest() {
    const auto movable_bytes = [](const Buffer& buffer) {
      return buffer.op->kind == OpKind::Alloc && !buffer.place.in_workspace ? buffer.place.bytes
                                                                            : 0;
    };
    Buffer& largest = *std::ranges::max_element(buffers_, {}, movable_bytes);
    if (movable_bytes(largest) < kKibi) return false;
    plan_.remark(*largest.op,
                 cat("this buffer of ", largest.place.bytes, " bytes lies in global memory"),
                 {cat("a block keeps ", kPortableBytes, " bytes of buffers in shared memory")});
    return largest.place.in_workspace = true;
  }

  int64_t lay_out_queues(int stages) {
    plan_.stages = stages;
    int64_t end = scratch_end_;
    for (Queue& queue : plan_.queues) {
      queue.offset = round_up(end, kKibi);
      end = queue.offset + queue.tile.bytes() * (queue.deep ? stages : 1);
    }
    for (Queue& queue : plan_.queues) {
      queue.barriers = end;
      if (plan_.producer) end += int64_t{kBarrierBytes} * (queue.deep ? stages : 1);
    }
    return plan_.shared_bytes = end;
  }

  bool fit_queues(int64_t room, int most, int least) {
    for (int stages = most; stages >= least; --stages) {
      if (lay_out_queues(stages) <= room) return true;
    }
    return false;
  }

  /// A block that leaves room for a second one hides its start and its end behind that one's work.
  void place_queues() {
    scratch_end_ = plan_.shared_bytes;
    const int64_t whole = plan_.architecture.shared_bytes;
    const int64_t half = (whole - kKibi) / 2;  // the driver keeps that much for each block
    if (plan_.tier != Tier::Hopper) {
      fit_queues(plan_.architecture.least_shared_bytes, 4, 2);
    } else if (plan_.threads == kWarpgroup &&
               fit_queues(half, 4, has_chained_products(plan_.kernel) ? 2 : 3)) {
      plan_.blocks_per_processor = 2;
    } else {
      fit_queues(whole, 6, 2);
    }
  }

  Plan& plan_;
  Users users_;
  int steps_ = 0;
  std::unordered_map<const Op*, std::pair<int, int>> spans_;
  std::vector<Buffer> buffers_;
  std::unordered_map<const Op*, size_t> index_;
  const Op* last_small_ = nullptr;
  int64_t scratch_end_ = 0;
};

}  // namespace

void allocate_memory(Plan& plan) { Allocator(plan).run(); }

Exchange exchange_of(const Plan& plan, const Op& op) {
  const Layout to = plan.layout(op.result());
  return plan_exchange(op.kind == OpKind::Reshape ? plan.layout(op.operands[0]) : to, to,
                       ir::byte_size(op.result()->dtype()), kScratchBytes);
}

Meeting meeting_of(const Plan& plan, const Op& collective) {
  const Value* tile = collective.operands[0];
  const Layout layout = plan.layout(tile);
  Meeting meeting;
  for (const int bit : axis_bits(tile->shape(), collective.attributes.axis)) {
    const int thread = position_of(layout.threads, bit);
    (thread == kNoBit ? meeting.registers : meeting.threads) |=
        1U << (thread == kNoBit ? position_of(layout.registers(), bit) : thread);
  }
  if (meeting.threads < kWarpSize) return meeting;
  int widest = 0;
  for (const Value* operand : collective.operands)
    widest = std::max(widest, ir::byte_size(operand->dtype()));
  meeting.bytes = widest * std::ssize(collective.operands) * plan.threads;
  if (collective.kind == OpKind::Scan) return meeting;
  meeting.bytes >>= std::popcount(meeting.threads % kWarpSize);
  const int64_t results = layout.register_count() >> std::popcount(meeting.registers);
  while (meeting.batch < results && 2 * meeting.bytes <= kScratchBytes) {
    meeting.batch *= 2;
    meeting.bytes *= 2;
  }
  return meeting;
}

bool is_led(const Plan& plan, const Op& access) {
  if (access.is(ir::Writes)) return !access.attributes.per_lane;
  // Threads that read for themselves what another block is writing could disagree.
  return access.attributes.order != ir::MemoryOrder::Weak &&
         (plan.kernel.launch.block_dim == 0 || access.result()->rank() > 0);
}

}  // namespace tilec::codegen::cuda
