#include <algorithm>

#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/needs.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "support/arithmetic.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// What a block can have on every architecture.
constexpr int64_t kPortableBytes = 64 * kKibi;

struct Buffer {
  Op* op;
  int64_t alignment = kVectorBytes;
  int first = INT32_MAX;  ///< the steps of the program during which it is in use
  int last = -1;

  ir::Attributes& place() const { return op->attributes; }
};

class Allocator {
 public:
  Allocator(ir::Kernel& kernel, Remarks& remarks)
      : kernel_(kernel), remarks_(remarks), users_(find_users(*kernel.body)) {}

  /// Gives the bytes of shared memory that the buffers take.
  int64_t run() {
    number(*kernel_.body);
    ir::walk(*kernel_.body, [&](Op& op) { visit(op); });
    while (pack() > kPortableBytes && spill_largest()) {
    }
    int64_t workspace_bytes = 0;
    for (const Buffer& buffer : buffers_) {
      if (!buffer.place().in_workspace) continue;
      buffer.place().offset = workspace_bytes;
      workspace_bytes += round_up(buffer.place().bytes, kWorkspaceAlignment);
    }
    return shared_bytes_;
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

  void add(Op& op, int64_t bytes, int64_t alignment = kVectorBytes) {
    index_[&op] = buffers_.size();
    op.attributes.bytes = bytes;
    buffers_.push_back({&op, alignment});
  }

  int64_t scratch_bytes(const Op& op) {
    if (op.kind == OpKind::Reduce || op.kind == OpKind::Scan)
      return reduction_of(kernel_, op).bytes;
    const bool announces =
        op.kind == OpKind::Uniform ||
        (ir::Access::matches(op) && !op.results.empty() && elects_leader(kernel_, op) &&
         users_.contains(op.result()) && layout_of(kernel_, op.result()).duplicates() != 0);
    if (!announces && (op.kind != OpKind::ConvertLayout ||
                       trades(layout_of(kernel_, op.operands[0]), layout_of(kernel_, op.result()))))
      return 0;
    return int64_t{ir::byte_size(op.result()->dtype())} << exchange_of(kernel_, op).window_bits;
  }

  void visit(Op& op) {
    if (op.kind == OpKind::Alloc && !op.attributes.per_lane) {
      add(op, ir::element_count(op.attributes.extents) * ir::byte_size(op.result()->dtype()));
    } else if (is_staging(op)) {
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
      if (op.is(ir::Gpu) && operand->type.is_shared()) use(owner_of(operand), op);
      if (op.kind == OpKind::Routine) use(*operand->op, op);
    }
    if (!ir::Access::matches(op)) return;
    for (const Value* root : analysis::memory_roots(ir::Access(op).array())) {
      if (root->op != nullptr) use(*root->op, op);
    }
  }

  /// Gives each buffer the lowest place that is free for as long as it lives.
  int64_t pack() {
    std::vector<Buffer*> order;
    for (Buffer& buffer : buffers_) {
      if (!buffer.place().in_workspace) order.push_back(&buffer);
    }
    std::ranges::stable_sort(order, {}, &Buffer::first);
    std::vector<Buffer*> live;
    shared_bytes_ = 0;
    for (Buffer* buffer : order) {
      std::erase_if(live, [&](const Buffer* other) { return other->last < buffer->first; });
      int64_t offset = 0;
      auto next = live.begin();
      for (; next != live.end() && offset + buffer->place().bytes > (*next)->place().offset; ++next)
        offset = round_up((*next)->place().offset + (*next)->place().bytes, buffer->alignment);
      buffer->place().offset = offset;
      live.insert(next, buffer);
      shared_bytes_ = std::max(shared_bytes_, offset + buffer->place().bytes);
    }
    return shared_bytes_;
  }

  bool spill_largest() {
    const auto movable_bytes = [](const Buffer& buffer) {
      return buffer.op->kind == OpKind::Alloc && !buffer.place().in_workspace ? buffer.place().bytes
                                                                              : 0;
    };
    Buffer& largest = *std::ranges::max_element(buffers_, {}, movable_bytes);
    if (movable_bytes(largest) == 0) return false;
    remark(remarks_, *largest.op,
           cat("this buffer of ", largest.place().bytes, " bytes lies in global memory"),
           {cat("a block keeps ", kPortableBytes, " bytes of buffers in shared memory")});
    return largest.place().in_workspace = true;
  }

  const ir::Kernel& kernel_;
  Remarks& remarks_;
  Users users_;
  int steps_ = 0;
  std::unordered_map<const Op*, std::pair<int, int>> spans_;
  std::vector<Buffer> buffers_;
  std::unordered_map<const Op*, size_t> index_;
  const Op* last_small_ = nullptr;
  int64_t shared_bytes_ = 0;
};

/// Gives the pipelines as many stages as fit after the buffers.
class StageAllocator {
 public:
  StageAllocator(ir::Kernel& kernel, int64_t start)
      : kernel_(kernel),
        start_(start),
        pipelines_(ir::find_ops(*kernel.body, OpKind::Pipeline)),
        products_(find_products(*kernel.body)),
        producer_(find_producer(*kernel.body)),
        architecture_(architecture(cat(kernel.gpu->architecture))) {
    std::ranges::copy_if(pipelines_, std::back_inserter(deep_),
                         [](const Op* op) { return op->attributes.count == 0; });
  }

  /// A block that leaves room for a second one hides its prologue and its epilogue behind that
  /// one's work.
  void run() {
    const int64_t whole = architecture_.shared_bytes;
    const int64_t half = architecture_.shared_bytes_for(2);
    if (products_.empty()) {
      // Its variant runs only if all the blocks of a launch are resident.
      const int64_t room = architecture_.shared_bytes_for(kernel_.launch.occupancy);
      fit(std::min(architecture_.least_shared_bytes, room), stages_for(64 * kKibi, 2), 2);
    } else if (kernel_.gpu->tier != ir::Tier::Hopper) {
      fit(architecture_.least_shared_bytes, 4, 2);
    } else if (kernel_.gpu->threads == kWarpgroup &&
               fit(half, stages_for(64 * kKibi, 4), has_chained_products(kernel_) ? 2 : 3)) {
      kernel_.gpu->blocks_per_processor = 2;
      if (producer_ != nullptr && uses_cp_async(kernel_)) deepen_a_box(half);
    } else {
      fit(whole, stages_for(128 * kKibi, 6), 2);
    }
  }

 private:
  /// A loop that memory bounds needs some bytes in flight, however many stages that takes.
  int stages_for(int64_t in_flight, int usual) const {
    constexpr int kMost = 12;
    constexpr int kFewRows = 32;
    const bool streams = std::ranges::all_of(products_, [](const Op* op) {
      return std::min(Mma::of(*op).m, Mma::of(*op).n) <= kFewRows;
    });
    int64_t bytes = 1;
    for (const Op* op : deep_) bytes += SharedTile::of(op->result()).bytes();
    return streams ? static_cast<int>(std::clamp<int64_t>(in_flight / bytes + 2, usual, kMost))
                   : usual;
  }

  int64_t lay_out(int stages) {
    for (Op* op : deep_) op->attributes.count = stages;
    return lay_out();
  }

  /// The producer starts its TMA first, so one more stage of that is one more trip ahead.
  void deepen_a_box(int64_t room) {
    const auto box = std::ranges::find_if(
        deep_, [&](const Op* op) { return !uses_cp_async(kernel_, op->result()); });
    if (box == deep_.end()) return;
    ++(*box)->attributes.count;
    if (lay_out() > room) --(*box)->attributes.count;
    lay_out();
  }

  int64_t lay_out() {
    int64_t end = start_;
    for (Op* op : pipelines_) {
      ir::Attributes& place = op->attributes;
      place.offset = round_up(end, kKibi);
      place.bytes = SharedTile::of(op->result()).stage_bytes() * place.count;
      end = place.offset + place.bytes;
    }
    for (Op* op : producer_ != nullptr ? pipelines_ : std::vector<Op*>()) {
      op->attributes.barrier_offset = end;
      end += int64_t{kStageBarrierBytes} * op->attributes.count;
    }
    return end;
  }

  bool fit(int64_t room, int most, int least) {
    for (int stages = most; stages >= least; --stages) {
      if (lay_out(stages) <= room) return true;
    }
    return false;
  }

  ir::Kernel& kernel_;
  int64_t start_;
  std::vector<Op*> pipelines_;
  std::vector<Op*> deep_;
  std::vector<Op*> products_;
  Op* producer_;
  const Architecture& architecture_;
};

}  // namespace

void allocate_memory(ir::Kernel& kernel, Remarks& remarks) {
  const int64_t used = Allocator(kernel, remarks).run();
  if (!ir::find_ops(*kernel.body, OpKind::Pipeline).empty()) StageAllocator(kernel, used).run();
}

}  // namespace tilec::codegen::cuda
