#include <algorithm>

#include "codegen/cuda/steps.hpp"
#include "codegen/cuda/units.hpp"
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
  explicit WaitScheduler(Plan& plan) : plan_(plan), users_(find_users(*plan.kernel.body)) {}

  void run() {
    const std::vector<Op*> products = ir::find_ops(*plan_.kernel.body, OpKind::MatMul);
    for (Op* op : products) plan_.products.at(op).target = find_target(*op);
    if (plan_.tier != Tier::Hopper) return;
    for (Op* op : products) {
      if (is_asynchronous(*op)) wait_for(*op);
    }
    for (Op* op : ir::find_ops(*plan_.kernel.body, OpKind::Intrinsic)) {
      if (plan_.producer && plan_.takes.contains(op)) release(*op);
    }
  }

 private:
  bool is_asynchronous(const Op& op) const {
    return plan_.products.at(&op).unit == Product::Unit::Warpgroup;
  }

  /// The carried value that becomes the product's addend and nothing else, and is then replaced by
  /// the product.
  const Value* find_target(const Op& op) {
    Op* outer = op.parent->parent;
    if (outer == nullptr || outer->kind != OpKind::For || users_[op.result()] != std::vector{outer})
      return nullptr;
    const ir::Values& yields = op.parent->yields;
    const auto slot = static_cast<size_t>(std::ranges::find(yields, op.result()) - yields.begin());
    if (slot == yields.size()) return nullptr;
    const Value* carried = ir::Loop(*outer).carried(slot);
    for (const Value* value = carried; users_[value].size() == 1;
         value = users_[value][0]->result()) {
      if (value == op.operands[2]) return carried;
      if (!users_[value][0]->is(ir::Elementwise) || users_[value][0]->parent != op.parent) break;
    }
    return nullptr;
  }

  /// Whether a product may still run when its trip ends: nothing changes what it reads.
  bool may_outlast_trip(const Op& op) const {
    const auto is_safe = [&](const Value* operand) {
      const Value* tile = shared_source(operand);
      return !plan_.shared.contains(operand) || tile->home() != op.parent ||
             (plan_.producer && plan_.takes.contains(tile->op) &&
              plan_.queues[plan_.takes.at(tile->op)].deep);
    };
    const auto is_alike = [&](const Op* other) {
      return other->parent == op.parent && is_asynchronous(*other);
    };
    return plan_.products.at(&op).target != nullptr && !needs_two_sums(op) &&
           is_safe(op.operands[0]) && is_safe(op.operands[1]) &&
           std::ranges::all_of(ir::find_ops(*op.parent, OpKind::MatMul), is_alike);
  }

  void wait_for(Op& op) {
    const Value* target = plan_.products.at(&op).target;
    Builder after = Builder::after(op);
    if (may_outlast_trip(op)) {
      // Either the sums go straight into the next trip's product, or a wait for another product
      // comes before they are touched.
      if (target == op.operands[2] && plan_.shared.contains(op.operands[0])) {
        ended_[&op] = &intrinsic(after, "gpu::wait_for_products<1>()");
      } else if (full_wait_ != nullptr && full_wait_->parent == op.parent &&
                 precedes(*full_wait_, *users_[target][0])) {
        Builder next = Builder::after(*full_wait_);
        ended_[&op] = &intrinsic(next, "gpu::settle($0)", {op.parent->argument(target->index())});
      }
    }
    if (ended_.contains(&op)) {
      Op& loop = *op.parent->parent;
      Builder end = Builder::after(loop);
      ended_[&loop] = &intrinsic(end, "gpu::wait_for_products<0>()");
      drained_[&op] = &intrinsic(end, "gpu::settle($0)", {loop.result(target->index() - 1)});
      return;
    }
    intrinsic(after, "gpu::wait_for_products<0>()");
    full_wait_ = ended_[&op] = &intrinsic(after, "gpu::settle($0)", {op.result()});
  }

  /// Takes a tile just before its first use, and gives it back once its last has ended.
  void release(Op& take) {
    ir::Region& region = *take.parent;
    std::vector<Op*> readers;
    for (Op* user : users_[take.result()]) {
      for (Op* product : user->kind == OpKind::Permute ? users_[user->result()] : std::vector{user})
        readers.push_back(ancestor_in(region, product));
    }
    std::ranges::sort(readers, [](const Op* a, const Op* b) { return precedes(*a, *b); });
    take.move_before(region, readers.front()->position);
    for (Op* user : users_[take.result()]) {
      if (user->kind == OpKind::Permute) user->move_before(region, readers.front()->position);
    }

    const std::string& name = plan_.queues[plan_.takes.at(&take)].name;
    Op* last = readers.back();
    Op* ended = ended_.contains(last) ? ended_.at(last) : last;
    Builder build = Builder::after(*ended);
    intrinsic(build, name + (drained_.contains(last) && precedes(take, *ended) ? ".release<1>()"
                                                                               : ".release()"));
    if (!drained_.contains(last)) return;
    Builder end = Builder::after(*drained_.at(last));
    intrinsic(end, name + ".release()");
  }

  Plan& plan_;
  Users users_;
  Op* full_wait_ = nullptr;
  /// The step after which a product has ended; or, if it outlasts its trip, that of the trip
  /// before.
  std::unordered_map<const Op*, Op*> ended_;
  /// For a product that outlasts its trip, the step after which that of the last trip has ended.
  std::unordered_map<const Op*, Op*> drained_;
};

}  // namespace

void skip_empty_loops(Plan& plan) {
  for (Op* op : ir::find_ops(*plan.kernel.body, OpKind::For)) {
    const ir::Loop loop(*op);
    const auto count = std::ranges::count_if(plan.products, [&](const auto& entry) {
      return entry.first->parent == &loop.body() && entry.second.unit == Product::Unit::Warpgroup;
    });
    if (count < 2) continue;
    Builder build = Builder::before(*op);
    const auto less = [&](Value* a, Value* b) { return build.apply(OpKind::Lt, {a, b}); };
    Value* rises = less(build.integer(0, loop.step()->dtype()), loop.step());
    Value* runs = build.apply(
        OpKind::Select, {rises, less(loop.start(), loop.stop()), less(loop.stop(), loop.start())});
    make_conditional(*op, runs, {op->operands.begin() + 3, op->operands.end()});
  }
}

void schedule_waits(Plan& plan) { WaitScheduler(plan).run(); }

}  // namespace tilec::codegen::cuda
