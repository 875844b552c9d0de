#include "passes/autodiff/footprints.hpp"

#include <algorithm>

#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/aliases.hpp"

namespace tilec::passes::autodiff {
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

/// Two operations, the second in a later trip of `loop` or, with no loop, in the same trip.
struct Footprints::Moment {
  const Memory& memory;
  const Touch& first;
  const Touch& second;
  const Op* loop;
};

Footprints::Footprints(const ir::Kernel& kernel, const Activity& activity)
    : kernel_(kernel), activity_(activity), forms_(kernel) {
  const OpKind id = kernel.launch.grid == ir::GridKind::Blocks ? OpKind::BlockId : OpKind::ThreadId;
  for (int axis = 0; axis < kernel.launch.most_rank; ++axis) unread_axes_.insert(axis);
  ir::walk(*kernel.body, [&](const Op& op) {
    if (op.kind == id && unread_axes_.erase(op.attributes.axis) != 0)
      grid_ids_.push_back(op.result());
    if (op.kind == OpKind::LaneId) lane_ = op.result();
    if (op.kind >= OpKind::Div && op.kind <= OpKind::Mod && forms_.is_fixed(op.operands[1]))
      divisions_.push_back(&op);
    if (!ir::Access::matches(op)) return;
    const Touch& touch = touches_[&op] = locate(op, touches_.size());
    for (const Value* root : memory_roots(op.operands[0])) {
      memories_[root].touches.push_back(touch);
      if (op.is(ir::Writes)) memories_[root].writes.push_back(touch);
    }
  });
  for (auto& [root, memory] : memories_) {
    std::vector<const Touch*> all;
    for (const Touch& touch : memory.touches) all.push_back(&touch);
    memory.pinned = pin(all);
    memory.exclusive = owns_elements(root, memory);
  }
}

Footprints::Touch Footprints::locate(const Op& op, size_t order) const {
  const ir::Access access(op);
  Touch touch = {&op, {}, {}, is_in_forward(op), order};
  const auto insert = [&](int axis, const Affine& form, const Value* index) {
    touch.indices.insert(touch.indices.begin() + axis, form);
    touch.unwrapped.insert(touch.unwrapped.begin() + axis,
                           index != nullptr ? AffineForms::before_wrapping(index) : nullptr);
  };
  int axis = 0;
  for (const Value* index : access.indices()) {
    const bool spans = access.is_box() && access.tile().shape[axis] > 1;
    insert(axis, forms_.of(index).plus({{{Atom{nullptr, axis}, 1}}}, spans ? 1 : 0),
           spans ? nullptr : index);
    ++axis;
  }
  const Value* array = access.array();
  while (array->made_by(OpKind::Alloc) == nullptr && array->region != kernel_.body.get()) {
    const Op* view = array->op;
    axis = view != nullptr ? view->attributes.axis : 0;
    if (array->made_by(OpKind::Slice) != nullptr) {
      touch.indices[axis] = touch.indices[axis].plus(forms_.of(view->operands[1]));
      touch.unwrapped[axis] = nullptr;
    } else if (array->made_by(OpKind::SubArray) != nullptr) {
      insert(axis, forms_.of(view->operands[1]), view->operands[1]);
    } else if (array->made_by(OpKind::Field) != nullptr) {
      insert(array->rank(), {{}, view->attributes.offset}, nullptr);
    } else if (array->made_by(OpKind::GradientOf) == nullptr) {
      touch.indices.clear();
      break;
    }
    array = view->operands[0];
  }
  return touch;
}

/// An index `64 * block + i`, with i below 64, tells the block: what surrounds the atom, over all
/// the touches, spans less than one step of it.
bool Footprints::separates(Atom atom, size_t axis, const std::vector<const Touch*>& touches,
                           const std::set<Atom>& known) const {
  const int64_t step = touches[0]->indices[axis].coefficient(atom);
  std::optional<Affine> common;
  Interval span = {Interval::kEndless, -Interval::kEndless};
  for (const Touch* touch : touches) {
    Affine rest = touch->indices[axis];
    Affine settled;
    for (const auto& [other, count] : touch->indices[axis].terms) {
      if (other == atom || known.contains(other) ||
          (other.value != nullptr && forms_.is_fixed(other.value))) {
        settled.terms.insert(rest.terms.extract(other));
      }
    }
    if (common && common->terms != settled.terms) return false;
    common = settled;
    const Interval range = forms_.range(rest, ir::Access(*touch->op).tile().shape);
    span = {std::min(span.low, range.low), std::max(span.high, range.high)};
  }
  return span.high - span.low < static_cast<double>(std::abs(step));
}

std::set<Atom> Footprints::pin(const std::vector<const Touch*>& touches) const {
  std::set<Atom> pinned;
  if (std::ranges::any_of(touches, [](const Touch* touch) { return touch->indices.empty(); }))
    return pinned;
  for (size_t before = 1; before != pinned.size();) {
    before = pinned.size();
    for (size_t axis = 0; axis < touches[0]->indices.size(); ++axis) {
      for (const auto& [atom, count] : touches[0]->indices[axis].terms) {
        const bool is_own = atom.value == nullptr || atom.value->rank() > 0;
        if (pinned.contains(atom) || (is_own && touches.size() > 1)) continue;
        if (separates(atom, axis, touches, pinned)) pinned.insert(atom);
      }
    }
  }
  return pinned;
}

bool Footprints::is_determined(const Value* id, const std::set<Atom>& pinned) const {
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

bool Footprints::owns_elements(const Value* root, const Memory& memory) const {
  const Op* buffer = root->made_by(OpKind::Alloc);
  if (buffer != nullptr && buffer->attributes.per_lane) return true;
  const bool owns_id = std::ranges::all_of(
      grid_ids_, [&](const Value* id) { return is_determined(id, memory.pinned); });
  if (buffer == nullptr && (!owns_id || kernel_.launch.grid == ir::GridKind::Threads))
    return owns_id;
  const bool by_lanes = std::ranges::any_of(
      memory.touches, [&](const Touch& touch) { return activity_.is_by_lane(*touch.op); });
  return !by_lanes || (lane_ != nullptr && is_determined(lane_, memory.pinned));
}

bool Footprints::is_exclusive(const Op& op) const {
  const ir::Values roots = memory_roots(op.operands[0]);
  if (roots.size() != 1 || roots[0]->type.is_list() || !memories_.at(roots[0]).exclusive)
    return false;
  const ir::Shape& shape = ir::Access(op).tile().shape;
  const Touch& touch = touches_.at(&op);
  if (touch.indices.empty()) return false;
  const std::set<Atom> pinned = pin({&touch});
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1 && !pinned.contains({nullptr, axis})) return false;
  }
  return true;
}

/// What `second - first` may be.
Interval Footprints::distance(const Moment& moment, const Affine& first,
                              const Affine& second) const {
  const auto is_inside = [&](const Value* value) {
    return moment.loop != nullptr &&
           std::ranges::any_of(moment.loop->regions,
                               [&](const auto& region) { return region->encloses(value->home()); });
  };
  Affine before = first;
  Affine after = second;
  Interval steps = {0, 0};
  for (const auto& [atom, count] : first.terms) {
    const Value* value = atom.value;
    if (value == nullptr || value->rank() > 0 || second.coefficient(atom) != count) continue;
    const bool is_id =
        activity_.variation.varies(value) || std::ranges::count(grid_ids_, value) > 0;
    if (is_id && !moment.memory.exclusive && !moment.memory.pinned.contains(atom)) continue;
    if (is_inside(value) && !forms_.is_fixed(value)) {
      const Value* step = induction_step(value);
      if (step == nullptr || value->region->parent != moment.loop) continue;
      const Interval range = forms_.range(forms_.of(step), {});
      if (range.low < 0 && range.high > 0) continue;
      const bool is_index = ir::incoming_values(value).empty();  // whose step is not zero
      const double least = std::max({range.low, -range.high, is_index ? 1.0 : 0.0});
      steps = steps + Interval{least} * (range.high > 0 ? count : -count);
    }
    before.terms.erase(atom);
    after.terms.erase(atom);
  }
  return steps + forms_.range(after, ir::Access(*moment.second.op).tile().shape) +
         forms_.range(before, ir::Access(*moment.first.op).tile().shape) * -1;
}

bool Footprints::may_meet(const Moment& moment) const {
  const Touch& first = moment.first;
  const Touch& second = moment.second;
  for (size_t axis = 0; axis < std::min(first.indices.size(), second.indices.size()); ++axis) {
    const Interval gap = distance(moment, first.indices[axis], second.indices[axis]);
    if (gap.low > 0 || gap.high < 0) return false;
    if (first.unwrapped[axis] == nullptr || second.unwrapped[axis] == nullptr) continue;
    // Rows t and t + 1 are neighbours from whichever end they count.
    const Interval step =
        distance(moment, forms_.of(first.unwrapped[axis]), forms_.of(second.unwrapped[axis]));
    if (step.low == step.high && std::abs(step.low) == 1) return false;
  }
  return true;
}

bool Footprints::may_follow(const Memory& memory, const Touch& first, const Touch& second) const {
  const std::vector<const ir::Region*> a = regions_around(*first.op);
  const std::vector<const ir::Region*> b = regions_around(*second.op);
  for (size_t depth = 1; depth < std::min(a.size(), b.size()); ++depth) {
    const Op* owner = a[depth]->parent;
    if (owner != b[depth]->parent) break;
    if (owner->kind == OpKind::If && a[depth] != b[depth]) return false;
    if (ir::Loop::matches(*owner) && may_meet({memory, first, second, owner})) return true;
  }
  return first.order < second.order && may_meet({memory, first, second, nullptr});
}

const Op* Footprints::find(
    const Op& op, std::vector<Touch> Memory::*among,
    const std::function<bool(const Memory&, const Touch&, const Touch&)>& test) const {
  const Touch& own = touches_.at(&op);
  if (!own.in_forward) return nullptr;
  for (const Value* root : memory_roots(op.operands[0])) {
    const Memory& memory = memories_.at(root);
    for (const Touch& other : memory.*among) {
      if (other.in_forward && test(memory, own, other)) return other.op;
    }
  }
  return nullptr;
}

const Op* Footprints::overwriter(const Op& op) const {
  return find(op, &Memory::writes, [&](const Memory& memory, const Touch& own, const Touch& other) {
    return !commute(op, *other.op) && may_follow(memory, own, other);
  });
}

bool Footprints::follows_read(const Op& op) const {
  return find(op, &Memory::touches,
              [&](const Memory& memory, const Touch& own, const Touch& other) {
                return other.op->is(ir::Reads) && !commute(op, *other.op) &&
                       may_follow(memory, other, own);
              }) != nullptr;
}

bool Footprints::is_read_back(const Op& op) const {
  return find(op, &Memory::touches,
              [&](const Memory& memory, const Touch& own, const Touch& other) {
                return !other.op->is(ir::Writes) && may_follow(memory, own, other);
              }) != nullptr;
}

bool Footprints::follows_write(const Op& op) const {
  return find(op, &Memory::writes, [&](const Memory& memory, const Touch& own, const Touch& other) {
           return may_follow(memory, other, own);
         }) != nullptr;
}

}  // namespace tilec::passes::autodiff
