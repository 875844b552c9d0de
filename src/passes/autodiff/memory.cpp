// The replay and the adjoints of memory operations. A read adds to the gradient of the elements
// that it read. A write takes the gradient of the elements that it replaced, and leaves zero.

#include <algorithm>

#include "analysis/memory.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {

using ir::AtomicKind;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

namespace {

bool is_buffer(const Value* root) { return root->op != nullptr; }

bool touches_buffer(const Op& op) {
  const Values roots = analysis::memory_roots(op.operands[0]);
  const auto buffers = std::ranges::count_if(roots, is_buffer);
  if (buffers > 0 && buffers < std::ssize(roots))
    refuse(op, "the memory here is a local on some paths, and a parameter on others");
  return buffers > 0;
}

Value* zeros_like(ir::Builder& build, const Place& place) {
  return build.filled(ir::Type::tile(place.array->dtype(), place.shape), 0);
}

}  // namespace

std::string Sweep::overwritten_reason(const Op& op) const {
  if (state_ == MemoryState::BeforeLaunch) {
    const bool is_lost = op.is(ir::Writes) || dependences_.follows_write(op);
    return is_lost ? "the gradient needs values that this launch wrote\nwrite them to another array"
                   : "";
  }
  const Op* write = dependences_.overwriter(op);
  if (write == nullptr) return "";
  return cat("the gradient needs the values of `", analysis::memory_roots(op.operands[0])[0]->name,
             "` from here, and ", short_position(write->location.span), " may overwrite them\n",
             "write the new values to another array");
}

void Sweep::replay_access(Builder& build, const Op& op) {
  const bool local = touches_buffer(op);
  if (is_checking_) check_link(build, op);
  if (local || !op.is(ir::Writes)) {
    Op& twin = build.copy(op, primal_);
    if (op.kind != OpKind::Atomic) twin.attributes.order = ir::MemoryOrder::Weak;
    if (!local && (is_checking_ || !chains_.reads.contains(&op)))
      twin.attributes.text = overwritten_reason(op);
  }
  if (op.kind == OpKind::Atomic && !(local && dependences_.is_exclusive(op))) {
    Value* old = primal_[op.result()] = Place::of(op, primal_).read(build);
    old->op->attributes.text =
        "the gradient needs what this atomic operation returned, which cannot be had again\n"
        "save it in an array, and read it back in a `func_replay`";
  }
}

Place Sweep::gradient_place(const Op& op) const {
  Place place = Place::of(op, primal_);
  place.array = primal(gradients_.of.at(op.operands[0]));
  // A launch checks the shape of every gradient but those in a list.
  if (std::ranges::any_of(analysis::memory_roots(op.operands[0]),
                          [](const Value* root) { return root->type.is_list(); })) {
    place.attributes.in_bounds = false;
  }
  return place;
}

/// Runs `use` unless the gradient is null, where any result of it is zero. The place's view is
/// taken anew inside the test.
Values Sweep::if_present(Builder& build, Place& place, const Arm& use) {
  Value* whole = place.array;
  std::vector<const Op*> views;
  while (whole->op != nullptr && whole->op->is(ir::Pure) && !whole->op->operands.empty() &&
         whole->op->operands[0]->type.is_array()) {
    views.insert(views.begin(), whole->op);
    whole = whole->op->operands[0];
  }
  if (whole->made_by(OpKind::Alloc) != nullptr) return use(build);
  Value* absent = build.value(OpKind::IsNull, {whole}, ir::Type::scalar(ir::DType::Bool));
  Value* present = build.apply(OpKind::Not, {absent});
  present->name = "has_" + (whole->name.empty() ? "gradient" : whole->name);
  size_t count = 0;
  return choose(
      build, present,
      [&](Builder& inner) {
        ir::ValueMap map;
        for (const Op* view : views) place.array = inner.copy(*view, map).result();
        const Values results = use(inner);
        count = results.size();
        return results;
      },
      [&](Builder& inner) { return Values(count, zeros_like(inner, place)); });
}

Values Sweep::if_exclusive(Builder& build, const Op& op, const Arm& plain, const Arm& atomic) {
  if (!dependences_.is_exclusive(op)) return atomic(build);
  const Value* root = analysis::memory_roots(op.operands[0])[0];
  if (is_buffer(root)) return plain(build);
  plainly_updated.insert(gradients_.of.at(root)->index());
  return choose(build, lie_apart_, plain, atomic);
}

void Sweep::reverse_read(Builder& build, const Op& op) {
  const Value* padding = ir::Access(op).padding();
  if (activity_.is_active(padding)) {
    Value* g = adjoint(build, op.result());
    Value* rest = build.apply(OpKind::Select,
                              {Place::of(op, primal_).reached(build), build.filled(g->type, 0), g});
    while (rest->rank() > padding->rank())
      rest = build.combine(OpKind::Reduce, rest, 0, OpKind::Add);
    contribute(build, padding, rest, activity_.is_split(op.result()));
  }
  if (!gradients_.of.contains(op.operands[0])) return;
  Place place = gradient_place(op);
  place.attributes.per_lane = activity_.divergence.is_by_lane(op);
  Value* g =
      place.attributes.per_lane ? adjoint(build, op.result()) : block_adjoint(build, op.result());
  const auto plain = [&](Builder& inner) {
    place.write(inner, inner.apply(OpKind::Add, {inner.cast(place.read(inner), g->dtype()), g}));
    return Values();
  };
  const auto atomic = [&](Builder& inner) {
    place.update(inner, AtomicKind::Add, g);
    return Values();
  };
  if_present(build, place, [&](Builder& inner) { return if_exclusive(inner, op, plain, atomic); });
}

void Sweep::reverse_write(Builder& build, const Op& op) {
  const AtomicKind kind = op.kind == OpKind::Atomic ? op.attributes.atomic : AtomicKind::Exchange;
  if (op.kind == OpKind::Atomic && adjoints_.contains(op.result()))
    refuse(op, "an output depends on what this atomic operation returned, and so on timing");
  if (kind == AtomicKind::CompareExchange)
    refuse(op, "nothing tells afterwards whether this compare-and-swap took place");
  const bool local = touches_buffer(op);
  const Value* values = ir::Access(op).values();
  Place place = gradient_place(op);
  if (kind == AtomicKind::Min || kind == AtomicKind::Max) {
    if (local) refuse(op, "an atomic minimum or maximum has a gradient only in an array parameter");
    Value* final = Place::of(op, primal_).read(build);
    final->op->attributes.text = overwritten_reason(op);
    place.mask =
        build.apply(OpKind::And, {place.mask, build.apply(OpKind::Eq, {final, primal(values)})});
  }
  const auto plain = [&](Builder& inner) {
    Value* taken = place.read(inner);
    place.write(inner, zeros_like(inner, place));
    return Values{taken};
  };
  // Of the threads that store to one element, only one gets its gradient.
  const auto atomic = [&](Builder& inner) {
    return Values{place.update(inner, AtomicKind::Exchange, zeros_like(inner, place))};
  };
  Value* g = if_present(build, place, [&](Builder& inner) {
    if (kind == AtomicKind::Add) return Values{place.read(inner)};
    if (marks_.contains(op.operands[0])) return Values{take_kept(inner, op, place)};
    return if_exclusive(inner, op, plain, atomic);
  })[0];
  contribute(build, values, g, op.attributes.per_lane);
}

/// The gradient at `place`, where no other store has marked it as taken.
Value* Sweep::take_kept(Builder& build, const Op& op, const Place& place) const {
  Place marks = place;
  marks.array = primal(marks_.at(op.operands[0]));
  Value* zeros = zeros_like(build, place);
  Value* taken = if_present(build, marks, [&](Builder& inner) {
    return Values{marks.update(inner, AtomicKind::Exchange, inner.filled(zeros->type, 1))};
  })[0];
  return build.apply(OpKind::Select,
                     {build.apply(OpKind::Eq, {taken, zeros}), place.read(build), zeros});
}

void Sweep::write_scalar_gradient(Builder& build, const Value* parameter) {
  Value* g = block_adjoint(build, parameter);
  Place place = {primal(gradients_.of.at(parameter)), {build.integer(0)}, build.boolean(true), {}};
  if_present(build, place, [&](Builder& inner) {
    place.update(inner, AtomicKind::Add, g);
    return Values();
  });
}

}  // namespace tilec::passes::autodiff
