#include "passes/host/undoing.hpp"

#include <algorithm>
#include <set>

#include "analysis/memory.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/host/passes.hpp"

namespace tilec::passes::host {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

void number(const ir::Region& region, Places& places) {
  for (const auto& op : region.ops) {
    const auto first = static_cast<int>(places.size());
    places[op.get()].first = first;
    for (const auto& inner : op->regions) number(*inner, places);
    places[op.get()].second = static_cast<int>(places.size()) - 1;
  }
}

bool is_deferred(const Op& op) {
  const Op* outer = op.parent->parent;
  return outer != nullptr && (outer->kind == OpKind::Defer || is_deferred(*outer));
}

/// The outermost loop around an operation that lies within `scope`, or within anything for null.
const Op* outermost_loop(const Op& op, const ir::Region* scope = nullptr) {
  const Op* found = nullptr;
  for (const ir::Region* region = op.parent; region != scope && region->parent != nullptr;
       region = region->parent->parent) {
    if (ir::Loop::matches(*region->parent)) found = region->parent;
  }
  return found;
}

/// The parameters whose elements a kernel may read or write.
std::set<size_t> touched_parameters(const ir::Kernel& kernel) {
  std::set<size_t> touched;
  const auto touch = [&](const Value* root) {
    if (root->op == nullptr) touched.insert(root->index());
  };
  ir::walk(*kernel.body, [&](const Op& op) {
    for (const analysis::Effect effect : analysis::effects_of(op)) touch(effect.root);
    for (Value* operand : op.kind == OpKind::Call ? op.operands : ir::Values()) {
      if (!operand->type.is_tile()) std::ranges::for_each(analysis::memory_roots(operand), touch);
    }
  });
  return touched;
}

const Value* base_of(const Value* array) {
  return array->made_by(OpKind::View) != nullptr ? array->op->operands[0] : array;
}

}  // namespace

void for_each_access(const ir::Kernel& function, const std::function<void(Op&, Value*)>& visit) {
  ir::walk(*function.body, [&](Op& op) {
    if (op.kind != OpKind::Launch && op.kind != OpKind::Clear && op.kind != OpKind::Save &&
        op.kind != OpKind::ReadBack && op.kind != OpKind::Address)
      return;
    for (Value* operand : op.operands) {
      if (!operand->type.is_tile()) visit(op, operand);
    }
  });
}

Places places_in(const ir::Region& body) {
  Places places;
  number(body, places);
  return places;
}

Undoing::Undoing(const ir::Kernel& function, const ir::Module& module)
    : places_(places_in(*function.body)) {
  std::map<std::string, std::set<size_t>> touched;
  const auto is_touched = [&](const Op& launch, const Value* array) {
    const auto kernel = std::ranges::find(module, launch.attributes.text, &ir::Kernel::name);
    if (kernel == module.end() || kernel->host) return true;
    if (!touched.contains(kernel->name)) touched[kernel->name] = touched_parameters(*kernel);
    return std::ranges::any_of(touched[kernel->name], [&](size_t parameter) {
      const size_t place = launch.attributes.axis + parameter;
      return place < launch.operands.size() && launch.operands[place] == array;
    });
  };
  for_each_access(function, [&](Op& op, Value* array) {
    const bool deferred = is_deferred(op);
    if (deferred && op.kind == OpKind::Launch && !is_touched(op, array)) return;
    // Any kernel may reach what has given its address away.
    for (const Value* memory : memories_of(array))
      accesses_[memory].push_back({&op, array, deferred || op.kind == OpKind::Address});
  });
}

const std::vector<Undoing::Access>& Undoing::accesses_of(const Value* memory) const {
  static const std::vector<Access> kNone;
  const auto found = accesses_.find(memory);
  return found != accesses_.end() ? found->second : kNone;
}

bool Undoing::is_needless(const Op& save) const {
  const auto is_unseen = [&](const Value* memory) {
    if (memory->op == nullptr) return false;
    const Op* loop = outermost_loop(save, memory->home());
    const int end = loop != nullptr ? places_.at(loop).second : places_.at(&save).first;
    const auto sees = [&](const Access& access) {
      if (!access.is_deferred || base_of(save.operands[0]) != memory) return access.is_deferred;
      // What was there before the Allocate ran is the memory of an earlier trip.
      const Value* base = base_of(access.array);
      const Op* source = base->op != nullptr ? base->op : base->region->parent;
      return places_.at(access.op).first <= end && source != nullptr &&
             places_.at(source).first >= places_.at(memory->op).first;
    };
    return std::ranges::none_of(accesses_of(memory), sees);
  };
  return std::ranges::all_of(memories_of(save.operands[0]), is_unseen);
}

bool Undoing::ends_before(const Op& allocate) const {
  return !is_deferred(allocate) &&
         std::ranges::none_of(accesses_of(allocate.result()), [](const Access& access) {
           return access.is_deferred || access.op->kind == OpKind::Save;
         });
}

Op* Undoing::clear_of_gradient(const Op& allocate) const {
  const Op* loop = outermost_loop(allocate);
  if (loop == nullptr || is_deferred(allocate)) return nullptr;
  Op* clear = nullptr;
  for (const auto& [op, array, deferred] : accesses_of(allocate.result())) {
    if (op->kind == OpKind::Address) return nullptr;
    if (deferred || places_.at(op).first > places_.at(loop).second) continue;
    if (clear != nullptr || op->kind != OpKind::Clear || op->parent != allocate.parent ||
        base_of(array) != allocate.result())
      return nullptr;
    clear = op;
  }
  return clear;
}

bool Undoing::starts_cleared(const Op& allocate) const {
  const std::vector<Access>& accesses = accesses_of(allocate.result());
  const auto first = std::ranges::find_if(accesses, [&](const Access& access) {
    return places_.at(access.op).first > places_.at(&allocate).first;
  });
  if (outermost_loop(allocate) == nullptr || is_deferred(allocate) || first == accesses.end())
    return false;
  const Op* view = first->array->made_by(OpKind::View);
  return first->op->kind == OpKind::Clear && first->op->parent == allocate.parent &&
         view != nullptr && view->operands[0] == allocate.result() &&
         ir::is_zero(view->operands[1]);
}

}  // namespace tilec::passes::host
