#include "analysis/dependences.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

namespace tilec::analysis {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The regions around an operation, outermost first.
std::vector<const ir::Region*> regions_around(const Op& op) {
  std::vector<const ir::Region*> regions;
  for (const Op* inner = &op; inner != nullptr; inner = inner->parent->parent)
    regions.push_back(inner->parent);
  std::ranges::reverse(regions);
  return regions;
}

bool is_in_forward(const Op& op) {
  return std::ranges::none_of(regions_around(op), [](const ir::Region* region) {
    const Op* owner = region->parent;
    return owner != nullptr && owner->kind == OpKind::Custom && region != &owner->region();
  });
}

bool commute(const Op& a, const Op& b) {
  return a.kind == OpKind::Atomic && b.kind == a.kind && a.attributes.atomic == b.attributes.atomic;
}

/// The index of `for i in range(id, n, grid_extent)`, which only that block or thread takes.
bool strides_over_grid(const Value* index, const Value* id) {
  const Value* step = index != nullptr ? induction_step(index) : nullptr;
  return step != nullptr && ir::incoming_values(index).empty() &&
         ir::Loop(*index->region->parent).start() == id &&
         step->made_by(OpKind::GridExtent) != nullptr &&
         step->op->attributes.axis == id->op->attributes.axis;
}

}  // namespace

Sources::Sources(const Op& access) {
  ir::Values place = ir::Access(access).indices();
  place.push_back(access.operands[0]);
  add(place);
}

void Sources::add(ir::Values pending) {
  for (std::set<const Value*> seen; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    std::ranges::copy(ir::incoming_values(value), std::back_inserter(pending));
    const Op* op = value->op != nullptr ? value->op : value->region->parent;
    if (op == nullptr) continue;
    if (op->kind == OpKind::BlockId || op->kind == OpKind::ThreadId)
      grid_axes.insert(op->attributes.axis);
    memory = memory || op->is(ir::Reads);
    std::ranges::copy(op->operands, std::back_inserter(pending));
  }
}

/// Two operations, the second in a later trip of `loop` or, with no loop, in the same trip.
struct Dependences::Moment {
  const Memory& memory;
  const Footprint& first;
  const Footprint& second;
  const Op* loop;
};

Dependences::Dependences(const ir::Kernel& kernel, const Divergence& divergence)
    : kernel_(kernel), divergence_(divergence), integers_(kernel) {
  const OpKind id = kernel.launch.grid == ir::GridKind::Blocks ? OpKind::BlockId : OpKind::ThreadId;
  for (int axis = 0; axis < kernel.launch.most_rank; ++axis) unread_axes_.insert(axis);
  ir::walk(*kernel.body, [&](const Op& op) {
    if (op.kind == id && unread_axes_.erase(op.attributes.axis) != 0)
      grid_ids_.push_back(op.result());
    if (op.kind == OpKind::LaneId) lane_ = op.result();
    if (op.kind >= OpKind::Div && op.kind <= OpKind::Mod && integers_.is_fixed(op.operands[1]))
      divisions_.push_back(&op);
    if (!ir::Access::matches(op)) return;
    const Footprint& footprint = footprints_[&op] = locate(op, footprints_.size());
    for (const Value* root : memory_roots(op.operands[0])) {
      memories_[root].footprints.push_back(footprint);
      if (op.is(ir::Writes)) memories_[root].writes.push_back(footprint);
    }
  });
  for (auto& [root, memory] : memories_) {
    std::vector<const Footprint*> all;
    for (const Footprint& footprint : memory.footprints) all.push_back(&footprint);
    memory.pinned = pin(all);
    memory.exclusive = owns_elements(root, memory);
  }
}

Dependences::Footprint Dependences::locate(const Op& op, size_t order) const {
  const ir::Access access(op);
  Footprint footprint = {&op, {}, {}, regions_around(op), is_in_forward(op), order};
  const auto insert = [&](int axis, const Affine& form, const Value* index) {
    footprint.indices.insert(footprint.indices.begin() + axis, form);
    footprint.unwrapped.insert(footprint.unwrapped.begin() + axis,
                               index != nullptr ? before_wrapping(index) : nullptr);
  };
  int axis = 0;
  for (const Value* index : access.indices()) {
    const bool spans = access.is_box() && access.tile().shape[axis] > 1;
    insert(axis, integers_.form(index).plus({{{Atom{nullptr, axis}, 1}}}, spans ? 1 : 0),
           spans ? nullptr : index);
    ++axis;
  }
  const Value* array = access.array();
  while (array->made_by(OpKind::Alloc) == nullptr && array->region != kernel_.body.get()) {
    const Op* view = array->op;
    axis = view != nullptr ? view->attributes.axis : 0;
    if (array->made_by(OpKind::Slice) != nullptr) {
      footprint.indices[axis] = footprint.indices[axis].plus(integers_.form(view->operands[1]));
      footprint.unwrapped[axis] = nullptr;
    } else if (array->made_by(OpKind::SubArray) != nullptr) {
      insert(axis, integers_.form(view->operands[1]), view->operands[1]);
    } else if (array->made_by(OpKind::Field) != nullptr) {
      insert(array->rank(), {{}, view->attributes.offset}, nullptr);
    } else if (array->made_by(OpKind::GradientOf) == nullptr) {
      footprint.indices.clear();
      break;
    }
    array = view->operands[0];
  }
  return footprint;
}

/// An index `64 * block + i`, with i below 64, tells the block: what surrounds the atom, over all
/// the footprints, spans less than one step of it.
bool Dependences::separates(Atom atom, size_t axis, const std::vector<const Footprint*>& footprints,
                            const std::set<Atom>& known) const {
  const int64_t step = footprints[0]->indices[axis].coefficient(atom);
  std::optional<Affine> common;
  Interval span = {Interval::kEndless, -Interval::kEndless};
  for (const Footprint* footprint : footprints) {
    Affine rest = footprint->indices[axis];
    Affine settled;
    for (const auto& [other, count] : footprint->indices[axis].terms) {
      if (other == atom || known.contains(other) ||
          (other.value != nullptr && integers_.is_fixed(other.value))) {
        settled.terms.insert(rest.terms.extract(other));
      }
    }
    if (common && common->terms != settled.terms) return false;
    common = settled;
    const Interval range = integers_.range(rest, ir::Access(*footprint->op).tile().shape);
    span = {std::min(span.low, range.low), std::max(span.high, range.high)};
  }
  return span.high - span.low < static_cast<double>(std::abs(step));
}

std::set<Atom> Dependences::pin(const std::vector<const Footprint*>& footprints) const {
  std::set<Atom> pinned;
  if (std::ranges::any_of(footprints,
                          [](const Footprint* footprint) { return footprint->indices.empty(); }))
    return pinned;
  for (size_t before = 1; before != pinned.size();) {
    before = pinned.size();
    for (size_t axis = 0; axis < footprints[0]->indices.size(); ++axis) {
      for (const auto& [atom, count] : footprints[0]->indices[axis].terms) {
        const bool is_own = atom.value == nullptr || atom.value->rank() > 0;
        if (pinned.contains(atom) || (is_own && footprints.size() > 1)) continue;
        if (separates(atom, axis, footprints, pinned)) pinned.insert(atom);
      }
    }
  }
  return pinned;
}

bool Dependences::is_determined(const Value* id, const std::set<Atom>& pinned) const {
  if (pinned.contains({id}) ||
      std::ranges::any_of(pinned, [&](Atom atom) { return strides_over_grid(atom.value, id); })) {
    return true;
  }
  std::map<const Value*, std::set<bool>> parts;  // by divisor: the quotient, the remainder
  for (const Op* division : divisions_) {
    if (division->operands[0] != id || division->kind == OpKind::CeilDiv) continue;
    if (!is_determined(division->result(), pinned)) continue;
    std::set<bool>& found = parts[division->operands[1]];
    found.insert(division->kind == OpKind::Rem || division->kind == OpKind::Mod);
    if (found.size() == 2) return true;
  }
  return false;
}

bool Dependences::owns_elements(const Value* root, const Memory& memory) const {
  const Op* buffer = root->made_by(OpKind::Alloc);
  if (buffer != nullptr && buffer->attributes.per_lane) return true;
  const bool owns_id = std::ranges::all_of(
      grid_ids_, [&](const Value* id) { return is_determined(id, memory.pinned); });
  if (buffer == nullptr && (!owns_id || kernel_.launch.grid == ir::GridKind::Threads))
    return owns_id;
  const bool by_lanes = std::ranges::any_of(memory.footprints, [&](const Footprint& footprint) {
    return divergence_.is_by_lane(*footprint.op);
  });
  return !by_lanes || (lane_ != nullptr && is_determined(lane_, memory.pinned));
}

bool Dependences::is_exclusive(const Op& op) const {
  const ir::Values roots = memory_roots(op.operands[0]);
  if (roots.size() != 1 || roots[0]->type.is_list() || !memories_.at(roots[0]).exclusive)
    return false;
  const ir::Shape& shape = ir::Access(op).tile().shape;
  const Footprint& footprint = footprints_.at(&op);
  if (footprint.indices.empty()) return false;
  const std::set<Atom> pinned = pin({&footprint});
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1 && !pinned.contains({nullptr, axis})) return false;
  }
  return true;
}

/// What `second - first` may be.
Interval Dependences::distance(const Moment& moment, const Affine& first,
                               const Affine& second) const {
  const auto is_inside = [&](const Value* value) {
    return moment.loop != nullptr &&
           std::ranges::any_of(moment.loop->regions,
                               [&](const auto& region) { return region->encloses(value->home()); });
  };
  // What an atom that both have adds between the two, if that is known better than by its range.
  const auto change = [&](Atom atom, int64_t count) -> std::optional<Interval> {
    const Value* value = atom.value;
    if (value == nullptr || value->rank() > 0 ||
        first.coefficient(atom) != second.coefficient(atom))
      return std::nullopt;
    const bool is_id = divergence_.varies(value) || std::ranges::count(grid_ids_, value) > 0;
    if (is_id && !moment.memory.exclusive && !moment.memory.pinned.contains(atom))
      return std::nullopt;
    if (!is_inside(value) || integers_.is_fixed(value)) return Interval{0, 0};
    const Value* step = induction_step(value);
    if (step == nullptr || value->region->parent != moment.loop) return std::nullopt;
    const Interval range = integers_.range(step);
    if (range.low < 0 && range.high > 0) return std::nullopt;
    const bool is_index = ir::incoming_values(value).empty();  // whose step is not zero
    const double least = std::max({range.low, -range.high, is_index ? 1.0 : 0.0});
    return Interval{least} * (range.high > 0 ? count : -count);
  };
  const auto range = [&](Atom atom, const Footprint& of) {
    return integers_.range(atom, ir::Access(*of.op).tile().shape);
  };
  Interval sum = Interval{1, 1} * (second.constant - first.constant);
  for (const auto& [atom, count] : first.terms)
    sum = sum + change(atom, count).value_or(range(atom, moment.first) * -count);
  for (const auto& [atom, count] : second.terms) {
    if (!change(atom, count)) sum = sum + range(atom, moment.second) * count;
  }
  return sum;
}

bool Dependences::may_meet(const Moment& moment) const {
  const Footprint& first = moment.first;
  const Footprint& second = moment.second;
  for (size_t axis = 0; axis < std::min(first.indices.size(), second.indices.size()); ++axis) {
    const Interval gap = distance(moment, first.indices[axis], second.indices[axis]);
    if (gap.low > 0 || gap.high < 0) return false;
    if (first.unwrapped[axis] == nullptr || second.unwrapped[axis] == nullptr) continue;
    // Rows t and t + 1 are neighbours from whichever end they count.
    const Interval step = distance(moment, integers_.form(first.unwrapped[axis]),
                                   integers_.form(second.unwrapped[axis]));
    if (step.low == step.high && std::abs(step.low) == 1) return false;
  }
  return true;
}

bool Dependences::may_follow(const Memory& memory, const Footprint& first,
                             const Footprint& second) const {
  const std::vector<const ir::Region*>& a = first.regions;
  const std::vector<const ir::Region*>& b = second.regions;
  for (size_t depth = 1; depth < std::min(a.size(), b.size()); ++depth) {
    const Op* owner = a[depth]->parent;
    if (owner != b[depth]->parent) break;
    if (owner->kind == OpKind::If && a[depth] != b[depth]) return false;
    if (ir::Loop::matches(*owner) && may_meet({memory, first, second, owner})) return true;
  }
  return first.order < second.order && may_meet({memory, first, second, nullptr});
}

const Op* Dependences::find(
    const Op& op, std::vector<Footprint> Memory::*among,
    const std::function<bool(const Memory&, const Footprint&, const Footprint&)>& test) const {
  const Footprint& own = footprints_.at(&op);
  if (!own.in_forward) return nullptr;
  for (const Value* root : memory_roots(op.operands[0])) {
    const Memory& memory = memories_.at(root);
    for (const Footprint& other : memory.*among) {
      if (other.in_forward && test(memory, own, other)) return other.op;
    }
  }
  return nullptr;
}

const Op* Dependences::overwriter(const Op& op) const {
  return find(op, &Memory::writes,
              [&](const Memory& memory, const Footprint& own, const Footprint& other) {
                return !commute(op, *other.op) && may_follow(memory, own, other);
              });
}

bool Dependences::follows_read(const Op& op) const {
  return find(op, &Memory::footprints,
              [&](const Memory& memory, const Footprint& own, const Footprint& other) {
                return other.op->is(ir::Reads) && !commute(op, *other.op) &&
                       may_follow(memory, other, own);
              }) != nullptr;
}

bool Dependences::is_read_back(const Op& op) const {
  return find(op, &Memory::footprints,
              [&](const Memory& memory, const Footprint& own, const Footprint& other) {
                return !other.op->is(ir::Writes) && may_follow(memory, own, other);
              }) != nullptr;
}

bool Dependences::follows_write(const Op& op) const {
  return find(op, &Memory::writes,
              [&](const Memory& memory, const Footprint& own, const Footprint& other) {
                return may_follow(memory, other, own);
              }) != nullptr;
}

}  // namespace tilec::analysis
