#include <algorithm>
#include <set>

#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/scratch.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/cpu/tile_uses.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "runtime/cpu/matmul.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int64_t kNoBuffer = -1;

/// A tile whose memory the operation's result can take over, element by element, or null.
const Value* find_donor(const Op& op, const TileUses& uses) {
  Sources found;
  if (op.is(ir::Elementwise)) found = sources(op.operands);
  if (is_product(op)) {
    ir::Values factors = op.operands;
    factors.erase(factors.begin() + 2);
    found = sources({op.operands[2]}, factors);
  }
  if (op.kind == OpKind::Insert) found = sources({op.operands[0]}, {op.operands[1]});
  if (op.kind == OpKind::If && op.results.size() == 1)
    found = sources({op.region(0).yields[0], op.region(1).yields[0]});
  const Op* owner = op.parent->parent;
  const bool in_test =
      owner != nullptr && owner->kind == OpKind::While && op.parent == &owner->region(0);
  const Value* best = nullptr;
  for (const Value* tile : found.aligned) {
    const bool is_carried = tile->op == nullptr;
    const bool is_free = tile->type == op.result()->type && tile->home() == op.parent &&
                         uses.of(tile).last_use == uses.end(op) &&
                         tile->made_by(OpKind::Load) == nullptr && !(is_carried && in_test) &&
                         std::ranges::count(found.others, tile) == 0;
    if (is_free && (best == nullptr || is_carried)) best = tile;
  }
  return best;
}

/// The result of the branch around, if the operation can make its tile in that one's memory.
const Value* find_destination(const Op& op) {
  const Op* branch = op.parent->parent;
  if (branch == nullptr || branch->kind != OpKind::If || branch->attributes.in_place ||
      op.results.size() != 1 || op.kind == OpKind::Load)
    return nullptr;
  const auto yield = std::ranges::find(op.parent->yields, op.result());
  return yield != op.parent->yields.end() ? branch->result(yield - op.parent->yields.begin())
                                          : nullptr;
}

/// The elements of scratch memory that a product needs for itself, in its result's dtype.
int64_t packed_count(const Op& product) {
  const ProductSizes sizes(product);
  if (product.kind == OpKind::MatMul) return tilec::cpu::packed_elements(sizes.m, sizes.n, sizes.k);
  if (product.kind == OpKind::NarrowMma) return tilec::cpu::queued_words(sizes.m, sizes.n);
  if (product.attributes.accumulates) return tilec::cpu::streamed_elements(sizes.m, sizes.k);
  if (product.kind == OpKind::FusedMma) return 0;
  return product.operands[0]->dtype() == product.result()->dtype() ? 0 : sizes.m * sizes.k;
}

class Allocator {
 public:
  explicit Allocator(ir::Kernel& kernel) : kernel_(kernel), uses_(kernel) {}

  int64_t run() {
    std::map<int, int64_t> thread_ids;  // for each axis, the table of the lanes' ids
    ir::walk(*kernel_.body, [&](Op& op) {
      ir::Attributes& attributes = op.attributes;
      if (op.kind == OpKind::Alloc) {
        attributes.buffers = {scratch_.allocate(
            op.result()->dtype(), ir::element_count(attributes.extents), Scratch::kForever)};
      } else if (op.kind == OpKind::ThreadId && row_rank(kernel_) == 0) {
        if (!thread_ids.contains(attributes.axis))
          thread_ids[attributes.axis] =
              scratch_.allocate(ir::DType::I32, kernel_.launch.block_dim + 3, Scratch::kForever);
        attributes.buffers = {thread_ids[attributes.axis]};
      }
    });
    visit(*kernel_.body);
    return scratch_.size();
  }

 private:
  int64_t allocate(const Value* like, int until) {
    return scratch_.allocate(like->dtype(), ir::element_count(like->shape()), until);
  }

  int64_t offset_of(const Value* tile) const {
    return offsets_.contains(tile) ? offsets_.at(tile) : kNoBuffer;
  }

  void visit(const ir::Region& region) {
    for (const auto& op : region.ops) {
      scratch_.advance(now_ = std::max(now_, uses_.start(*op)));
      if (renames(*op)) offsets_[op->result()] = offset_of(op->operands[0]);
      if (op->attributes.fused) continue;
      place_results(*op);
      if (op->kind == OpKind::Store) op->attributes.buffers = {allocate(op->operands[1], now_)};
      if (is_product(*op)) place_packed(*op);
      if (ir::Loop::matches(*op)) begin_loop(*op);
      for (const auto& inner : op->regions) visit(*inner);
      if (ir::Loop::matches(*op)) save_overwritten(ir::Loop(*op));
    }
  }

  void place_results(Op& op) {
    const bool may_skip =
        op.kind == OpKind::Reduce || op.kind == OpKind::Scan || op.kind == OpKind::Atomic;
    for (const Value* result : op.result_values()) {
      if (!is_real_tile(result)) continue;
      const TileUses::Summary& tile = uses_.of(result);
      int64_t offset = kNoBuffer;
      const Value* donor = find_donor(op, uses_);
      // A product or a branch that left its donor would have to copy that first.
      if (const Value* destination = find_destination(op);
          destination != nullptr && (donor == nullptr || op.is(ir::Elementwise)))
        donor = destination;
      if (donor != nullptr) {
        op.attributes.in_place = true;
        scratch_.keep(offset = offsets_.at(donor), tile.last_use);
      } else if (!may_skip || !tile.readers.empty()) {
        offset = allocate(result, tile.last_use);
      }
      op.attributes.buffers.push_back(offsets_[result] = offset);
    }
  }

  int64_t allocate_packed(const Op& product, int until) {
    return scratch_.allocate(product.result()->dtype(), packed_count(product), until);
  }

  void place_packed(Op& product) {
    if (product.attributes.accumulates) {
      ensure(offset_of(product.result()) == offset_of(product.operands[2]),
             "a product that accumulates left its variable");
      product.attributes.buffers.push_back(queues_.at(&product));
    } else if (packed_count(product) > 0) {
      product.attributes.buffers.push_back(allocate_packed(product, now_));
    }
  }

  void begin_loop(Op& op) {
    const ir::Loop loop(op);
    for (size_t i = 0; i < loop.carried_count(); ++i) {
      if (!is_real_tile(op.result(i))) continue;
      const int64_t offset = offset_of(op.result(i));
      for (const Value* alias : loop.aliases(i)) offsets_[alias] = offset;
    }
    for (const auto& inner : loop.body().ops) {
      if (is_product(*inner) && inner->attributes.accumulates)
        queues_[inner.get()] = allocate_packed(*inner, uses_.end(op));
    }
  }

  /// A loop assigns its variables one by one, at the end of a trip.
  void save_overwritten(const ir::Loop& loop) {
    const Op& op = *loop.body().parent;
    std::set<int64_t> overwritten;
    for (size_t i = 0; i < loop.carried_count(); ++i) {
      Value*& next = loop.next(i);
      if (!is_real_tile(next)) continue;
      if (overwritten.contains(offset_of(next))) {
        Op& copy = ir::Builder(loop.body(), op.location).create(OpKind::Copy, {next}, {next->type});
        copy.attributes.buffers = {allocate(next, uses_.end(op))};
        next = copy.result();
      }
      if (offset_of(next) != offset_of(op.result(i))) overwritten.insert(offset_of(op.result(i)));
    }
  }

  ir::Kernel& kernel_;
  const TileUses uses_;
  Scratch scratch_;
  std::unordered_map<const Value*, int64_t> offsets_;
  std::unordered_map<const Op*, int64_t> queues_;  ///< of the products that accumulate
  int now_ = 0;
};

}  // namespace

void allocate_scratch(ir::Kernel& kernel) {
  const int64_t bytes = Allocator(kernel).run();
  ir::Builder::at_start(*kernel.body).create(OpKind::ReserveScratch, {}, {}, {.bytes = bytes});
}

}  // namespace tilec::codegen::cpu
