#include "passes/autodiff/guards.hpp"
#include "ir/queries.hpp"

#include <algorithm>

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool tests_parameter(const Op& op) {
  const ir::Value* array = ir::guarded_array(op);
  return array != nullptr && array->op == nullptr && array->region->parent == nullptr;
}

bool is_guard(const Op& op) {
  return tests_parameter(op) ||
         (op.kind == OpKind::If && op.operands[0]->made_by(OpKind::LaunchFact) != nullptr);
}

/// Moves the arms and results of `first` into `second`.
void merge(Op& first, Op& second) {
  for (size_t arm = 0; arm < 2; ++arm) {
    ir::Region& from = first.region(arm);
    ir::Region& to = second.region(arm);
    for (const auto& op : from.ops) op->parent = &to;
    to.ops.splice(to.ops.begin(), from.ops);
    to.yields.insert(to.yields.end(), from.yields.begin(), from.yields.end());
  }
  for (auto& result : first.results) {
    result->op = &second;
    second.results.push_back(std::move(result));
  }
  first.erase();
}

void merge_neighbours(ir::Region& region) {
  constexpr size_t kMostWaiting = 32;
  Op* open = nullptr;
  std::vector<Op*> waiting;  // scalar arithmetic on its results, which can follow the next instead
  for (auto next = region.ops.begin(); next != region.ops.end();) {
    Op& op = **next++;
    bool depends = false;
    if (open != nullptr) {
      ir::for_each_use(op, [&](Value*& use) {
        depends = depends || use->op == open || std::ranges::count(waiting, use->op) > 0;
      });
    }
    const bool joins = open != nullptr && op.kind == OpKind::If && op.operands == open->operands;
    if (joins && !depends) {
      merge(*open, op);
      for (Op* later : waiting) later->move_before(region, next);
      open = &op;
    } else if (depends && op.is(ir::Elementwise) && op.result()->type.is_scalar() &&
               waiting.size() < kMostWaiting) {
      waiting.push_back(&op);
    } else if (depends || !op.is(ir::Pure)) {
      open = is_guard(op) ? &op : nullptr;
      waiting.clear();
    }
  }
  for (const auto& op : region.ops) {
    for (const auto& inner : op->regions) merge_neighbours(*inner);
  }
}

bool can_sink(const Op& op) {
  return op.is(ir::Pure) && op.results.size() == 1 && op.result()->type.is_tile() &&
         op.result()->rank() > 0;
}

void sink_own_tiles(ir::Region& region) {
  std::unordered_map<const Value*, ir::Region*> only_user;  // null where there are several
  for (const Value* yielded : region.yields) only_user[yielded] = nullptr;
  for (auto next = region.ops.end(); next != region.ops.begin();) {
    Op& op = **std::prev(next);
    ir::Region* user = can_sink(op) ? only_user[op.result()] : nullptr;
    if (user != nullptr) {
      op.move_before(*user, user->ops.begin());
    } else {
      --next;
    }
    const auto record = [&](Value*& use) {
      const auto [entry, is_first] = only_user.try_emplace(use, user);
      if (!is_first && entry->second != user) entry->second = nullptr;
    };
    if (!tests_parameter(op)) {
      ir::for_each_use(op, record);
      continue;
    }
    for (const auto& arm : op.regions) {
      user = arm.get();
      ir::for_each_use(*arm, record);
    }
  }
}

void sink_tiles(ir::Region& region) {
  if (std::ranges::any_of(region.ops, [](const auto& op) { return can_sink(*op); }))
    sink_own_tiles(region);
  for (const auto& op : region.ops) {
    for (const auto& inner : op->regions) sink_tiles(*inner);
  }
}

}  // namespace

void gather_guards(ir::Kernel& kernel) {
  merge_neighbours(*kernel.body);
  sink_tiles(*kernel.body);
}

}  // namespace tilec::passes::autodiff
