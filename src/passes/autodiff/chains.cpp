#include "passes/autodiff/chains.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_replaced_in_replay(const Op& op) {
  const Op* outer = op.parent->parent;
  return outer != nullptr && (has_own_replay(*outer) || is_replaced_in_replay(*outer));
}

/// Whether a thread may read what it wrote before, by indices that the source does not settle.
bool is_link(const ir::Kernel& forward, const analysis::Dependences& dependences, const Op& read) {
  const ir::Values roots = analysis::memory_roots(read.operands[0]);
  const Op* write = dependences.overwriter(read);
  if (write == nullptr || read.result()->rank() > 0 || roots.size() != 1 ||
      roots[0]->op != nullptr || roots[0]->type.is_list() || !dependences.follows_write(read))
    return false;
  bool is_hidden = false;  // whether a replay could miss a write, or not tell its element
  ir::walk(*forward.body, [&](const Op& op) {
    const bool writes = ir::Access::matches(op) && op.is(ir::Writes);
    if (op.kind == OpKind::RawMemory || (writes && is_replaced_in_replay(op)))
      is_hidden |= std::ranges::count(analysis::memory_roots(op.operands[0]), roots[0]) > 0;
  });
  return !is_hidden && (analysis::Sources(read).memory || analysis::Sources(*write).memory);
}

}  // namespace

Chains find_chains(ir::Kernel& forward, const analysis::Dependences& dependences,
                   const std::vector<const Op*>& lost) {
  Chains chains;
  for (const Op* read : ir::find_ops(*forward.body, OpKind::Gather)) {
    const auto is_its_replay = [&](const Op* other) {
      const Span& span = other->location.span;
      return span.file == read->location.span.file && span.begin == read->location.span.begin;
    };
    if (std::ranges::none_of(lost, is_its_replay) || !is_link(forward, dependences, *read))
      continue;
    chains.reads.insert(read);
    const Value* array = analysis::memory_roots(read->operands[0])[0];
    if (chains.marks.contains(array)) continue;
    chains.marks[array] =
        forward.add_parameter({.name = "was_read_" + forward.parameters[array->index()].name,
                               .type = array->type,
                               .wide_indices = true,
                               .nullable = true,
                               .marks = ir::Marks{array->index(), true}});
  }
  if (!chains.marks.empty()) chains.marks = mirror_views(forward, std::move(chains.marks));
  return chains;
}

/// Its values are dead, unless an index depends on one of the reads. That read is then still lost.
void Sweep::check_chains(Builder& build, const Values& arguments) {
  is_checking_ = true;
  replay(build, *forward_.body, arguments);
  is_checking_ = false;
}

void Sweep::check_link(Builder& build, const Op& op) {
  const bool writes = op.is(ir::Writes) && chains_.marks.contains(op.operands[0]);
  if (!writes && !chains_.reads.contains(&op)) return;
  Place marks = Place::of(op, primal_);
  marks.array = primal(chains_.marks.at(op.operands[0]));
  marks.attributes.per_lane = activity_.divergence.is_by_lane(op);
  const ir::Type type = ir::Type::tile(marks.array->dtype(), marks.shape);
  if (!writes) return marks.write(build, build.filled(type, 1));
  Value* mark = marks.read(build);
  build.create(OpKind::Assert, {build.apply(OpKind::Eq, {mark, build.filled(type, 0)})}, {},
               {.text = cat("the gradient needs an element of `",
                            analysis::memory_roots(op.operands[0])[0]->name,
                            "` that was read, and then overwritten here"),
                .per_lane = marks.attributes.per_lane});
}

}  // namespace tilec::passes::autodiff
