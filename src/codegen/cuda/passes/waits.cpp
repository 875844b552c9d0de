#include <algorithm>
#include <ranges>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

class WaitScheduler {
 public:
  explicit WaitScheduler(ir::Kernel& kernel)
      : kernel_(kernel),
        specialised_(find_producer(*kernel.body) != nullptr),
        users_(find_users(*kernel.body)) {}

  void run() {
    const std::vector<Op*> products = find_products(*kernel_.body);
    for (Op* op : products) op->attributes.accumulates = accumulates_in_place(*op);
    for (Op* op : ir::find_ops(*kernel_.body, OpKind::WarpgroupMma)) wait_for(*op);
    if (!specialised_) return;
    for (Op* op : ir::find_ops(*kernel_.body, OpKind::TakeStage)) release(*op);
  }

 private:
  /// Whether a carried value becomes the product's addend and nothing else, and is then replaced by
  /// the product.
  bool accumulates_in_place(const Op& op) {
    const Value* carried = carried_accumulator(op);
    if (carried == nullptr || users_[op.result()].size() != 1) return false;
    for (const Value* value = carried; users_[value].size() == 1;
         value = users_[value][0]->result()) {
      if (value == op.operands[2]) return true;
      if (!users_[value][0]->is(ir::Elementwise) || users_[value][0]->parent != op.parent) break;
    }
    return false;
  }

  /// Whether nothing changes what a product reads, for as long as its trip lasts; or with
  /// `next_trip`, until it is waited for in that.
  bool keeps_factors(const Op& op, bool next_trip) const {
    const Op* loop = enclosing_loop(op);
    const auto is_safe = [&](const Value* operand) {
      if (!operand->type.is_shared()) return true;
      const Op& owner = owner_of(operand);
      if (loop != nullptr && !is_inside(owner, *loop)) return true;
      return specialised_ && owner.kind == OpKind::TakeStage &&
             (!next_trip || owner.operands[0]->op->attributes.count != 1);
    };
    return !needs_promotion(op) && is_safe(op.operands[0]) && is_safe(op.operands[1]);
  }

  /// An A in registers stays there for as long as its product runs.
  bool has_registers_for_a(const ir::Region& trip) const {
    constexpr int64_t kMostRegisters = 208;
    const std::vector<Op*> products = find_products(trip);
    int64_t registers = count_accumulators(trip);
    for (const Op* op : products)
      registers += in_registers(op->operands[0]) ? padded_count(op->operands[0]->shape()) / 2 : 0;
    return products.size() <= 2 || registers <= kMostRegisters * kernel_.gpu->threads;
  }

  bool may_outlast_trip(const Op& op) const {
    const auto is_alike = [&](const Op* other) {
      return other->parent == op.parent && other->kind == OpKind::WarpgroupMma;
    };
    // With half the arithmetic, a block waits for memory, and gains more from a free stage.
    return op.attributes.accumulates && !op.attributes.half_rows && keeps_factors(op, true) &&
           std::ranges::all_of(find_products(*op.parent), is_alike) &&
           (!in_registers(op.operands[0]) || has_registers_for_a(*op.parent));
  }

  /// The step after which to wait for a product: the last product that can start before it must
  /// have ended. `later` counts those. If there is none, but it overlaps an earlier one, it also
  /// runs during the work on that one's result.
  Op& last_to_overlap(Op& op, int& later) {
    if (!keeps_factors(op, false)) return op;
    Op* last = &op;
    auto next = std::next(op.position);
    for (; next != op.parent->ops.end(); ++next) {
      Op& other = **next;
      bool needs = ir::Loop::matches(other);
      ir::for_each_use(other, [&](Value*& use) { needs = needs || use == op.result(); });
      for (const auto& region : other.regions) needs = needs || !find_products(*region).empty();
      if (needs || (is_product(other) && (other.kind != op.kind || needs_promotion(other)))) break;
      if (other.kind != op.kind) continue;
      overlapping_.insert(last = &other);
      ++later;
    }
    return later == 0 && overlapping_.contains(&op) ? **std::prev(next) : *last;
  }

  /// After a step, and after the waits for earlier products that follow it.
  static Builder after_waits(Op& step) {
    auto last = step.position;
    while (
        std::next(last) != step.parent->ops.end() &&
        ((*std::next(last))->kind == OpKind::WaitMma || (*std::next(last))->kind == OpKind::PinMma))
      ++last;
    return Builder::after(**last);
  }

  void wait_for(Op& op) {
    Value* accumulator = carried_accumulator(op);
    if (may_outlast_trip(op)) {
      // Either the accumulator goes straight into the next trip's product, or a wait for another
      // product comes before it is touched.
      if (accumulator == op.operands[2] && op.operands[0]->type.is_shared()) {
        ended_[&op] = &after_waits(op).create(OpKind::WaitMma, {}, {}, {.count = 1});
      } else if (Op* wait = first_waits_[op.parent];
                 wait != nullptr && precedes(*wait, *users_[accumulator][0])) {
        ended_[&op] = &Builder::after(*wait).create(OpKind::PinMma, {accumulator});
      }
    }
    if (ended_.contains(&op)) {
      Op& loop = *op.parent->parent;
      Builder end = Builder::after(loop);
      ended_[&loop] = &end.create(OpKind::WaitMma, {});
      drained_[&op] = &end.create(OpKind::PinMma, {loop.result(accumulator->index() - 1)});
      return;
    }
    int later = 0;
    Builder build = after_waits(last_to_overlap(op, later));
    build.create(OpKind::WaitMma, {}, {}, {.count = later});
    Op* pin = ended_[&op] = &build.create(OpKind::PinMma, {op.result()});
    if (Op*& first = first_waits_[op.parent]; first == nullptr || precedes(*pin, *first))
      first = pin;
  }

  /// The views of a shared tile, and what reads it or them.
  void find_readers(const Value* tile, std::vector<Op*>& views, std::vector<Op*>& readers) {
    for (Op* user : users_[tile]) {
      (user->is(ir::Rearranges) ? views : readers).push_back(user);
      if (user->is(ir::Rearranges)) find_readers(user->result(), views, readers);
    }
  }

  /// Takes a stage just before its first use, and releases it once its last has ended.
  void release(Op& take) {
    ir::Region& region = *take.parent;
    std::vector<Op*> views = {&take};
    std::vector<Op*> readers;
    find_readers(take.result(), views, readers);
    const bool by_tma =
        std::ranges::count(users_[take.operands[0]], OpKind::TmaLoad, &Op::kind) > 0;
    const bool to_wgmma = std::ranges::count(readers, OpKind::WarpgroupMma, &Op::kind) > 0;
    const bool to_registers = std::ranges::count(readers, OpKind::FromShared, &Op::kind) > 0;
    for (Op*& reader : readers) reader = ancestor_in(region, reader);
    std::ranges::sort(readers, [](const Op* a, const Op* b) { return precedes(*a, *b); });
    for (Op* view : views) view->move_before(region, readers.front()->position);
    // TMA and wgmma work through the async proxy; cp.async and plain reads do not.
    if (!by_tma && to_wgmma) {
      if (fences_.contains(readers.front())) fences_.at(readers.front())->erase();
      fences_[readers.front()] = &Builder::before(*readers.front()).create(OpKind::ProxyFence, {});
    }

    const auto end_of = [&](Op* reader) {
      return ended_.contains(reader) ? ended_.at(reader) : reader;
    };
    Op* last = readers.back();
    for (Op* reader : std::views::reverse(readers)) {
      const bool is_later = drained_.contains(reader) ? last->kind != OpKind::WarpgroupMma
                                                      : precedes(*end_of(last), *end_of(reader));
      if (!drained_.contains(last) && is_later) last = reader;
    }
    Op* ended = end_of(last);
    const bool lags = drained_.contains(last) && precedes(take, *ended);
    // Small stages have plenty of time, so those of a trip share one fence at its end.
    const bool can_wait = by_tma && !to_wgmma && take.operands[0]->op->attributes.count != 1 &&
                          SharedTile::of(take.result()).bytes() <= kKibi &&
                          !find_products(region).empty();
    Builder build = can_wait ? Builder(region, take.location) : Builder::after(*ended);
    if (by_tma && to_registers && (!can_wait || fenced_.insert(&region).second))
      build.create(OpKind::ProxyFence, {});
    build.create(OpKind::ReleaseStage, take.operands, {}, {.count = lags ? 1 : 0});
    if (drained_.contains(last))
      Builder::after(*drained_.at(last)).create(OpKind::ReleaseStage, take.operands);
  }

  ir::Kernel& kernel_;
  bool specialised_;
  Users users_;
  std::unordered_map<const ir::Region*, Op*> first_waits_;  ///< for a product of the same trip
  std::unordered_map<const Op*, Op*> fences_;     ///< the ProxyFence in front of a product
  std::unordered_set<const Op*> overlapping_;     ///< products that start while an earlier one runs
  std::unordered_set<const ir::Region*> fenced_;  ///< that end with a ProxyFence, and then releases
  /// The step after which a product has ended; or, if it outlasts its trip, that of the trip
  /// before.
  std::unordered_map<const Op*, Op*> ended_;
  /// For a product that outlasts its trip, the step after which that of the last trip has ended.
  std::unordered_map<const Op*, Op*> drained_;
};

}  // namespace

void skip_empty_loops(ir::Kernel& kernel) {
  for (Op* op : ir::find_ops(*kernel.body, OpKind::For)) {
    const ir::Loop loop(*op);
    const auto count = std::ranges::count(loop.body().ops, OpKind::WarpgroupMma, &Op::kind);
    if (count < 2) continue;
    Builder build = Builder::before(*op);
    const auto less = [&](Value* a, Value* b) { return build.apply(OpKind::Lt, {a, b}); };
    Value* rises = less(build.integer(0, loop.step()->dtype()), loop.step());
    Value* runs = build.apply(
        OpKind::Select, {rises, less(loop.start(), loop.stop()), less(loop.stop(), loop.start())});
    make_conditional(*op, runs, {op->operands.begin() + 3, op->operands.end()});
  }
}

void schedule_waits(ir::Kernel& kernel) { WaitScheduler(kernel).run(); }

}  // namespace tilec::codegen::cuda
