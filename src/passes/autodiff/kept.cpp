#include "passes/autodiff/kept.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;
using Stores = std::vector<const Op*>;

/// Every write but an atomic addition takes the gradient of its elements.
Stores stores_of(const ir::Kernel& kernel) {
  Stores stores;
  ir::walk(*kernel.body, [&](const Op& op) {
    const bool adds = op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add;
    if (ir::Access::matches(op) && op.is(ir::Writes) && !adds) stores.push_back(&op);
  });
  return stores;
}

bool is_view_of(ir::Value* array, const Value* root) {
  return std::ranges::count(analysis::memory_roots(array), root) > 0;
}

/// What remains in the gradient of an array that is updated in place belongs to its older values.
bool can_keep(const Op& store, const analysis::Dependences& dependences) {
  return !dependences.follows_read(store) &&
         (dependences.is_exclusive(store) || !dependences.is_read_back(store));
}

/// A store that may go to either of two arrays treats them alike.
void drop_consumed(std::unordered_set<const Value*>& kept, const Stores& stores,
                   const analysis::Dependences& dependences) {
  const auto is_kept = [&](const Value* root) { return kept.contains(root); };
  for (size_t before = 0; before != kept.size();) {
    before = kept.size();
    for (const Op* store : stores) {
      const ir::Values roots = analysis::memory_roots(store->operands[0]);
      if (std::ranges::none_of(roots, is_kept)) continue;
      if (std::ranges::all_of(roots, is_kept) && can_keep(*store, dependences)) continue;
      for (const Value* root : roots) kept.erase(root);
    }
  }
}

/// Marks are compact, and there is one array of them for a parameter.
void refuse_unmarkable(const ir::Kernel& kernel, const Value* array, const Op& store) {
  const auto is_its_own = [&](const Op* raw) { return is_view_of(raw->operands[0], array); };
  if (array->type.is_list() ||
      std::ranges::any_of(ir::find_ops(*kernel.body, OpKind::RawMemory), is_its_own)) {
    refuse(store, "the gradient of a list, or of an array used as raw memory, cannot be kept",
           "let the backward entry consume it");
  }
}

}  // namespace

KeptGradients keep_gradients(ir::Kernel& forward, const analysis::Dependences& dependences,
                             const ir::Values& wanted, const ir::ValueMap& gradient_of) {
  KeptGradients kept = {{wanted.begin(), wanted.end()}, {}};
  const Stores stores = stores_of(forward);
  drop_consumed(kept.arrays, stores, dependences);
  const auto may_repeat = [&](const Op* store) {
    return !dependences.is_exclusive(*store) || dependences.follows_write(*store);
  };
  for (const Value* array : wanted) {
    Stores own;
    std::ranges::copy_if(stores, std::back_inserter(own),
                         [&](const Op* store) { return is_view_of(store->operands[0], array); });
    if (!kept.arrays.contains(array) || own.empty()) continue;
    refuse_unmarkable(forward, array, *own[0]);
    if (std::ranges::any_of(own, [&](const Op* store) { return dependences.is_read_back(*store); }))
      kept.read_back = array;
    const int gradient = gradient_of.at(array)->index();
    kept.marks[array] =
        forward.add_parameter({.name = "taken_" + forward.parameters[array->index()].name,
                               .type = array->type,
                               .wide_indices = true,
                               .nullable = true,
                               .marks = ir::Marks{gradient, std::ranges::any_of(own, may_repeat)}});
  }
  if (!kept.marks.empty()) kept.marks = mirror_views(forward, std::move(kept.marks));
  return kept;
}

}  // namespace tilec::passes::autodiff
