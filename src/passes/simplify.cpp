#include <algorithm>

#include "ir/control.hpp"
#include "ir/fold.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

size_t hash_of(const Op& op) {
  size_t hash = static_cast<size_t>(op.kind) + std::hash<double>()(op.attributes.value.as_float());
  for (const Value* operand : op.operands) hash = hash * 31 + std::hash<const Value*>()(operand);
  return hash;
}

bool computes_the_same(const Op& a, const Op& b) {
  return a.kind == b.kind && a.operands == b.operands && a.attributes == b.attributes &&
         a.result()->type == b.result()->type;
}

/// Small enough that running both arms of an If costs less than the branch.
bool is_cheap(const ir::Region& arm) {
  constexpr size_t kMostOps = 6;
  return arm.ops.size() <= kMostOps && std::ranges::all_of(arm.ops, [](const auto& op) {
           return op->is(ir::Pure) && !op->is(ir::Costly) && op->regions.empty() &&
                  op->result()->type.is_scalar();
         });
}

bool makes_one_trip(Op& op) {
  if (op.kind != OpKind::For || op.attributes != ir::Attributes{}) return false;
  const ir::Loop loop(op);
  const auto start = loop.start()->constant();
  const auto stop = loop.stop()->constant();
  const auto step = loop.step()->constant();
  return start && stop && step && start->as_int() < stop->as_int() &&
         stop->as_int() - start->as_int() <= step->as_int();
}

/// One walk in program order. Replaced operations stay, unused, for remove_dead_code.
class Simplifier {
 public:
  explicit Simplifier(bool flattens) : flattens_(flattens) {}

  void simplify(ir::Region& region) {
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      Op& op = **next;
      for (Value*& operand : op.operands) operand = ir::mapped(replaced_, operand);
      next = std::next(op.position);
      if (op.kind == OpKind::If && op.operands[0]->constant()) {
        next = take_arm(op,
                        op.region(op.operands[0]->constant() == ir::Scalar::of_bool(true) ? 0 : 1));
      } else if (makes_one_trip(op)) {
        next = take_trip(op);
      } else if (!op.regions.empty()) {
        simplify_regions(op);
      } else if (op.kind == OpKind::Assert &&
                 op.operands[0]->constant() == ir::Scalar::of_bool(true)) {
        op.erase();
      } else if (op.is(ir::Pure)) {
        simplify_pure(op);
      }
    }
    for (Value*& yielded : region.yields) yielded = ir::mapped(replaced_, yielded);
  }

  /// What a loop never changes is known only once its body has been walked.
  void replace_earlier_uses(ir::Region& region) const { ir::replace_uses(region, replaced_); }

  bool changed_control = false;  ///< another walk may find more

 private:
  void replace(Value* old, Value* better) {
    if (better->name.empty() && !better->constant()) better->name = old->name;
    replaced_[old] = better;
  }

  void simplify_pure(Op& op) {
    ir::Builder build = ir::Builder::before(op);
    Value* better = ir::fold(build, op.kind, op.operands, op.result()->type, op.attributes);
    Op* current = better != nullptr ? better->op : &op;
    if (current != nullptr && current->is(ir::Pure) && current->regions.empty()) {
      std::vector<Op*>& alike = seen_[hash_of(*current)];
      std::erase_if(alike,
                    [&](const Op* earlier) { return !earlier->parent->encloses(op.parent); });
      const auto twin = std::ranges::find_if(
          alike, [&](const Op* earlier) { return computes_the_same(*earlier, *current); });
      if (twin == alike.end()) {
        alike.push_back(current);
      } else {
        better = (*twin)->result();
      }
    }
    if (better != nullptr && better != op.result()) replace(op.result(), better);
  }

  /// Moves a region in front of its operation, and gives where the walk goes on.
  ir::OpList::iterator take_arm(Op& branch, ir::Region& arm) {
    for (size_t i = 0; i < branch.results.size(); ++i) replace(branch.result(i), arm.yields[i]);
    const auto first = arm.ops.empty() ? std::next(branch.position) : arm.ops.begin();
    while (!arm.ops.empty()) arm.ops.front()->move_before(*branch.parent, branch.position);
    branch.move_before(discarded_, discarded_.ops.end());
    return first;
  }

  ir::OpList::iterator take_trip(Op& op) {
    const ir::Loop loop(op);
    replaced_[loop.index()] = loop.start();
    for (size_t i = 0; i < loop.carried_count(); ++i) replaced_[loop.carried(i)] = loop.initial(i);
    return take_arm(op, loop.body());
  }

  void simplify_regions(Op& op) {
    for (const auto& region : op.regions) simplify(*region);
    if (op.kind == OpKind::If) simplify_branch(op);
    if (!ir::Loop::matches(op)) return;
    const ir::Loop loop(op);
    for (size_t i = 0; i < loop.carried_count(); ++i) {
      if (loop.next(i) != loop.carried(i) && loop.next(i) != loop.initial(i)) continue;
      for (Value* alias : loop.aliases(i)) replace(alias, loop.initial(i));
      changed_control = true;
    }
  }

  void simplify_branch(Op& op) {
    const auto is_scalar = [](const auto& result) { return result->type.is_scalar(); };
    const bool flatten = flattens_ && is_cheap(op.region(0)) && is_cheap(op.region(1)) &&
                         std::ranges::all_of(op.results, is_scalar);
    for (const auto& arm : op.regions) {
      while (flatten && !arm->ops.empty()) arm->ops.front()->move_before(*op.parent, op.position);
    }
    for (size_t i = 0; i < op.results.size(); ++i) {
      Value* a = op.region(0).yields[i];
      Value* b = op.region(1).yields[i];
      if (a != b && !flatten) continue;
      replace(op.result(i),
              a == b ? a : ir::Builder::before(op).apply(OpKind::Select, {op.operands[0], a, b}));
      changed_control = true;
    }
  }

  bool flattens_;
  ir::ValueMap replaced_;
  std::unordered_map<size_t, std::vector<Op*>> seen_;
  ir::Region discarded_;
};

void simplify_repeatedly(ir::Kernel& kernel, bool flattens) {
  constexpr int kMostWalks = 4;
  remove_dead_code(kernel);
  bool again = true;
  for (int walk = 0; again && walk < kMostWalks; ++walk) {
    Simplifier simplifier(flattens);
    simplifier.simplify(*kernel.requirements);
    simplifier.simplify(*kernel.body);
    if (simplifier.changed_control) simplifier.replace_earlier_uses(*kernel.body);
    remove_dead_code(kernel);
    again = simplifier.changed_control;
  }
}

}  // namespace

void simplify(ir::Kernel& kernel) { simplify_repeatedly(kernel, true); }

void simplify_keeping_branches(ir::Kernel& kernel) { simplify_repeatedly(kernel, false); }

}  // namespace tilec::passes
