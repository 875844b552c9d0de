// Python's `elif`s and early returns are flat, but each is a branch inside the one before. This
// pass lifts the rest of such a nest out, every few levels, and guards it with a flag:
//
//     r = if a { A } else { P; if b { B } else { REST } }
//
//     s, goes_on = if a { A; false } else { P; if b { B; false } else { true } }
//     r = if goes_on { REST } else { s }
//
// Operations move first. One walk then brings each value out to the uses that have left its region.

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ir/builder.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Region;
using ir::Value;

constexpr int kDeepestKept = 32;
constexpr int kLevelsBetweenCuts = 8;

Region& other_arm(const Region& arm) {
  return arm.parent->region(&arm == &arm.parent->region(0) ? 1 : 0);
}

/// A new result of the If whose arm makes `value`. After the other arm it is zero.
Value* yield_out(Value* value) {
  Region& arm = *value->home();
  Region& other = other_arm(arm);
  arm.yields.push_back(value);
  other.yields.push_back(Builder(other, arm.parent->location).placeholder(value->type));
  Value* result = arm.parent->add_result(value->type);
  result->name = value->name;
  return result;
}

/// Gives result `i` of `from`, and so its uses, to `to`. `from` gets a new one in its place.
Value* hand_over(Op& from, size_t i, Op& to) {
  to.add_result(from.result(i)->type)->name = from.result(i)->name;
  std::swap(from.results[i], to.results.back());
  to.results.back()->op = &to;
  from.result(i)->op = &from;
  return from.result(i);
}

/// Puts `if (true)` around all that an arm holds.
Op& guard(Region& arm) {
  ir::OpList inside = std::exchange(arm.ops, {});
  Builder build(arm, arm.parent->location);
  Op& branch = build.branch(build.boolean(true));
  branch.operands[0]->name = "goes_on";
  for (const auto& op : inside) op->parent = &branch.region(0);
  branch.region(0).ops.splice(branch.region(0).ops.end(), inside);
  branch.region(0).yields = arm.yields;
  for (Value*& yielded : arm.yields) {
    branch.region(1).yields.push_back(Builder::before(branch).placeholder(yielded->type));
    yielded = branch.add_result(yielded->type);
  }
  return branch;
}

/// Where `rest` ends its arm, it takes over the results that it gave the branch around it.
void take_results(Op& rest) {
  Region& arm = *rest.parent;
  const auto results = std::exchange(rest.results, {});
  const ir::Values taken = std::exchange(rest.region(0).yields, {});
  const ir::Values skipped = std::exchange(rest.region(1).yields, {});
  std::unordered_map<const Value*, size_t> places;
  for (const auto& result : results) places.emplace(result.get(), places.size());
  for (size_t i = 0; i < arm.yields.size(); ++i) {
    const auto place = places.find(arm.yields[i]);
    if (place == places.end()) continue;
    arm.yields[i] = skipped[place->second];
    rest.region(0).yields.push_back(taken[place->second]);
    rest.region(1).yields.push_back(hand_over(*arm.parent, i, rest));
  }
}

/// Otherwise a second branch, on the same condition, takes what follows `rest` and the results.
void split_after(Op& rest) {
  Op& outer = *rest.parent->parent;
  Op& second = Builder::after(outer).branch(outer.operands[0]);
  Region& arm = second.region(rest.parent == &outer.region(0) ? 0 : 1);
  while (rest.parent->ops.back().get() != &rest)
    rest.parent->ops.back()->move_before(arm, arm.ops.begin());
  for (size_t i = 0; i < 2; ++i) std::swap(outer.region(i).yields, second.region(i).yields);
  std::swap(outer.results, second.results);
  for (const auto& result : second.results) result->op = &second;
}

/// Moves a guard out of the branch around it.
void lift(Op& rest) {
  Op& outer = *rest.parent->parent;
  rest.parent->ops.back().get() == &rest ? take_results(rest) : split_after(rest);
  rest.operands[0] = yield_out(rest.operands[0]);
  rest.move_before(*outer.parent, std::next(outer.position));
}

class Cutter {
 public:
  explicit Cutter(const Region& root) { measure(root); }

  /// Says whether it changed anything.
  bool cut_nests(Region& region) {
    bool changed = false;
    for (const auto& op : region.ops) {
      if (nests_[op.get()].depth > kDeepestKept) {
        cut_nest(*op);
        changed = true;
      }
      for (const auto& inner : op->regions) changed = cut_nests(*inner) || changed;
    }
    return changed;
  }

 private:
  struct Nest {
    int depth = 0;
    Op* next = nullptr;  ///< the If inside that leads deepest
  };

  /// Gives the region's deepest If.
  Nest measure(const Region& region) {
    Nest deepest;
    for (const auto& op : region.ops) {
      Nest inside;
      for (const auto& inner : op->regions)
        inside = std::ranges::max(inside, measure(*inner), {}, &Nest::depth);
      if (op->kind != OpKind::If) continue;
      nests_[op.get()] = {inside.depth + 1, inside.next};
      deepest = std::ranges::max(deepest, {inside.depth + 1, op.get()}, {}, &Nest::depth);
    }
    return deepest;
  }

  void cut_nest(Op& outermost) {
    int level = 0;
    for (Op* op = &outermost; op != nullptr; op = std::exchange(nests_[op], {}).next) {
      if (level++ < kLevelsBetweenCuts) continue;
      Op& rest = guard(*op->parent);
      while (rest.parent != outermost.parent) lift(rest);
      level = 1;
    }
  }

  std::unordered_map<const Op*, Nest> nests_;
};

/// Makes each value visible at its uses again.
class Exporter {
 public:
  void repair(Region& region) {
    open_.insert(&region);
    for (const auto& op : region.ops) {
      for (Value*& operand : op->operands) operand = visible(operand, region, op.get());
      for (const auto& inner : op->regions) repair(*inner);
    }
    for (Value*& yielded : region.yields) yielded = visible(yielded, region, nullptr);
    open_.erase(&region);
  }

 private:
  /// The value as `user`, or else the end of `region`, can have it.
  Value* visible(Value* value, Region& region, Op* user) {
    constexpr int kDeepestHoisted = 8;
    while (!open_.contains(value->home())) {
      if (value->type.is_tile() || !value->op->is(ir::Pure)) {
        if (!hoist(*value->op, kDeepestHoisted)) value = exported(value);
        continue;
      }
      // A view is made again, so that it still shows whose memory it is.
      ir::ValueMap operands;
      for (Value* operand : value->op->operands) operands[operand] = visible(operand, region, user);
      Builder build = user != nullptr ? Builder::before(*user) : Builder(region);
      return build.copy(*value->op, operands).result();
    }
    return value;
  }

  Value* exported(Value* value) {
    Value*& result = exported_[value];
    return result = result != nullptr ? result : yield_out(value);
  }

  /// Moves a buffer, a constant or an index in front of its branch, where analyses see through it.
  static bool hoist(Op& op, int depth) {
    Region& arm = *op.parent;
    const auto is_index = [&] {
      const ir::Type& type = op.result()->type;
      return op.regions.empty() && type.is_tile() && ir::is_integer(type.dtype);
    };
    const auto can_leave = [&](const Value* operand) {
      return operand->home() != &arm || (depth > 0 && hoist(*operand->op, depth - 1));
    };
    const bool moves =
        op.kind == OpKind::Alloc || (op.is(ir::Pure) && (op.operands.empty() || is_index()) &&
                                     std::ranges::all_of(op.operands, can_leave));
    if (moves) op.move_before(*arm.parent->parent, arm.parent->position);
    return moves;
  }

  std::unordered_set<const Region*> open_;
  ir::ValueMap exported_;
};

}  // namespace

void flatten_branches(ir::Kernel& kernel) {
  if (Cutter(*kernel.body).cut_nests(*kernel.body)) Exporter().repair(*kernel.body);
}

}  // namespace tilec::passes
