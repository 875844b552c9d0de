#include <algorithm>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

bool precedes(const Op& a, const Op& b) {
  return std::any_of(std::next(a.position), a.parent->ops.end(),
                     [&](const auto& op) { return op.get() == &b; });
}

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

  /// Whether a product may still run when its trip ends: nothing changes what it reads.
  bool may_outlast_trip(const Op& op) const {
    const auto is_safe = [&](const Value* operand) {
      if (!operand->type.is_shared()) return true;
      const Op& owner = owner_of(operand);
      return owner.parent != op.parent || (specialised_ && owner.kind == OpKind::TakeStage &&
                                           owner.operands[0]->op->attributes.count != 1);
    };
    const auto is_alike = [&](const Op* other) {
      return other->parent == op.parent && other->kind == OpKind::WarpgroupMma;
    };
    return op.attributes.accumulates && !needs_promotion(op) && is_safe(op.operands[0]) &&
           is_safe(op.operands[1]) && std::ranges::all_of(find_products(*op.parent), is_alike);
  }

  void wait_for(Op& op) {
    Value* accumulator = carried_accumulator(op);
    Builder after = Builder::after(op);
    if (may_outlast_trip(op)) {
      // Either the accumulator goes straight into the next trip's product, or a wait for another
      // product comes before it is touched.
      if (accumulator == op.operands[2] && op.operands[0]->type.is_shared()) {
        ended_[&op] = &after.create(OpKind::WaitMma, {}, {}, {.count = 1});
      } else if (full_wait_ != nullptr && full_wait_->parent == op.parent &&
                 precedes(*full_wait_, *users_[accumulator][0])) {
        ended_[&op] = &Builder::after(*full_wait_).create(OpKind::PinMma, {accumulator});
      }
    }
    if (ended_.contains(&op)) {
      Op& loop = *op.parent->parent;
      Builder end = Builder::after(loop);
      ended_[&loop] = &end.create(OpKind::WaitMma, {});
      drained_[&op] = &end.create(OpKind::PinMma, {loop.result(accumulator->index() - 1)});
      return;
    }
    after.create(OpKind::WaitMma, {});
    full_wait_ = ended_[&op] = &after.create(OpKind::PinMma, {op.result()});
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

    Op* last = readers.back();
    Op* ended = ended_.contains(last) ? ended_.at(last) : last;
    const bool lags = drained_.contains(last) && precedes(take, *ended);
    Builder build = Builder::after(*ended);
    if (by_tma && to_registers) build.create(OpKind::ProxyFence, {});
    build.create(OpKind::ReleaseStage, take.operands, {}, {.count = lags ? 1 : 0});
    if (drained_.contains(last))
      Builder::after(*drained_.at(last)).create(OpKind::ReleaseStage, take.operands);
  }

  ir::Kernel& kernel_;
  bool specialised_;
  Users users_;
  Op* full_wait_ = nullptr;
  std::unordered_map<const Op*, Op*> fences_;  ///< the ProxyFence in front of a product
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
