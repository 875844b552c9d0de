// Reverses loops in bounded memory.
//
// One trip is reversed first, to see which carried values its adjoint needs. A sum or a matrix
// product needs none, and counters are recomputed from the trip's number. Whatever else is needed
// is the state, and is replayed from checkpoints in the order of schedule.hpp. A small state would
// spend longer on that order than on its trips, so its checkpoints are 32 trips apart, and each
// such run, last first, is made once more to save every state.

#include <algorithm>
#include <array>
#include <utility>

#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/autodiff/schedule.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {

using ir::DType;
using ir::OpKind;

class Sweep::LoopReversal {
 public:
  LoopReversal(Sweep& sweep, const Site& site)
      : sweep_(sweep),
        site_(site),
        loop_(site.op),
        buffers_(sweep.buffers_of(site.op, static_cast<ir::Trait>(ir::Reads | ir::Writes))) {}

  void write(Builder& build) {
    check_test();
    Value* trips = count_trips(build);
    if (ir::is_zero(trips)) {
      for (size_t i = 0; i < loop_.carried_count(); ++i) pass_on(build, i);
      return;
    }
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      const Value* result = site_.op.result(i);
      const Activity& activity = sweep_.activity_;
      if (result->type.is_tile() &&
          (activity.is_active(result) || activity.is_active(loop_.carried(i))))
        slots_.push_back(i);
    }
    captured_ = sweep_.captured(site_.op);
    Values adjoints;
    for (const Value* value : owners()) adjoints.push_back(sweep_.adjoint(build, value));
    build_regions(trips->type, adjoints);
    sweep_.is_deep_nest(site_.op) ? assume_state() : find_state();
    build.location = sweep_.reversed(site_.op.location);
    restore_unchanged_buffers(build);
    Values state;
    for (const size_t slot : state_) state.push_back(sweep_.primal(loop_.initial(slot)));
    assign_adjoints(reverse_trips(build, trips, state, adjoints));
    for (const size_t slot : slots_) pass_on(build, slot);
  }

 private:
  void check_test() const {
    if (site_.op.kind != OpKind::While) return;
    ir::walk(loop_.test(), [&](const Op& op) {
      if (op.is(ir::Writes) &&
          (sweep_.activity_.is_active(op) || !sweep_.buffers_of(op, ir::Writes).empty()))
        refuse(op, "it writes to memory from the condition of a loop");
    });
  }

  Value* count_trips(Builder& build) const {
    const ir::Loop twin(site_.twin);
    if (site_.op.kind == OpKind::While) {
      const size_t slot = twin.add_carried(Builder::before(site_.twin).integer(0));
      Builder body = build.inside(twin.body());
      twin.next(slot) = body.apply(OpKind::Add, {twin.carried(slot), body.integer(1)});
      site_.twin.result(slot)->name = "trips";
      return site_.twin.result(slot);
    }
    const auto start = twin.start()->constant();
    const auto step = twin.step()->constant();
    if (twin.start()->dtype() == DType::I32 && start && start->as_int() >= 0 && step &&
        step->is(1)) {
      return build.apply(OpKind::Sub,
                         {build.apply(OpKind::Max, {twin.stop(), twin.start()}), twin.start()});
    }
    Value* first = build.cast(twin.start(), DType::I64);
    Value* span = build.apply(OpKind::Sub, {build.cast(twin.stop(), DType::I64), first});
    Value* count = build.apply(OpKind::CeilDiv, {span, build.cast(twin.step(), DType::I64)});
    return build.apply(OpKind::Max, {count, build.integer(0, DType::I64)});
  }

  /// The values whose adjoints go from trip to trip. A loop's result stands for its slot.
  Values owners() const {
    Values values;
    for (const size_t slot : slots_) values.push_back(site_.op.result(slot));
    values.insert(values.end(), captured_.begin(), captured_.end());
    return values;
  }

  void assign_adjoints(const Values& adjoints) const {
    const Values values = owners();
    for (size_t i = 0; i < values.size(); ++i) sweep_.adjoints_[values[i]] = adjoints[i];
  }

  void pass_on(Builder& build, size_t slot) const {
    const Value* result = site_.op.result(slot);
    if (!sweep_.adjoints_.contains(result)) return;
    sweep_.contribute(build, loop_.initial(slot), sweep_.adjoint(build, result),
                      sweep_.activity_.is_split(result));
  }

  /// Gives a region the arguments (trip, carried...), and makes those of the loop's body from them.
  Values open(Builder& build, const ir::Type& trip_type) const {
    Value* trip = build.region().add_argument(trip_type);
    const auto counted = [&](const Value* counter, const Value* first, const Value* step) {
      Value* by =
          step->constant() ? build.constant(*step->constant(), step->shape()) : sweep_.primal(step);
      Value* gone = build.apply(OpKind::Mul, {build.cast(trip, counter->dtype()), by});
      return build.apply(OpKind::Add, {sweep_.primal(first), gone});
    };
    Values arguments;
    if (site_.op.kind == OpKind::For)
      arguments.push_back(counted(loop_.index(), loop_.start(), loop_.step()));
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      const Value* carried = loop_.carried(i);
      Value* given = build.region().add_argument(carried->type, carried->name);
      const Value* step = analysis::induction_step(carried);
      arguments.push_back(step != nullptr ? counted(carried, loop_.initial(i), step) : given);
    }
    return arguments;
  }

  void build_regions(const ir::Type& trip_type, const Values& adjoints) {
    Builder back(backward_trip_, site_.op.location);
    const Values arguments = open(back, trip_type);
    Values given;
    for (const Value* like : adjoints) given.push_back(backward_trip_.add_argument(like->type));
    assign_adjoints(given);
    sweep_.reverse(back, loop_.body(), arguments, site_.op.result_values());
    for (const size_t slot : slots_) {
      backward_trip_.yields.push_back(sweep_.adjoint(back, loop_.carried(slot)));
      sweep_.adjoints_.erase(loop_.carried(slot));
    }
    for (const Value* value : captured_)
      backward_trip_.yields.push_back(sweep_.adjoint(back, value));

    Builder ahead(forward_trip_, site_.op.location);
    forward_trip_.yields = sweep_.replay(ahead, loop_.body(), open(ahead, trip_type));
  }

  /// The state is what the backward trip needs, and whatever that depends on in turn.
  void find_state() {
    const Values twins = sweep_.primals(buffers_);
    const bool carries_arrays = std::ranges::any_of(
        site_.op.results, [](const auto& result) { return !result->type.is_tile(); });
    if (carries_arrays && !buffers_.empty())
      refuse(site_.op, "the loop both rebinds an array and uses a tile that can change");
    Liveness back(backward_trip_, twins);
    back.need_outcome();
    back.sweep();
    Liveness ahead(forward_trip_, twins);
    for (const Value* twin : twins) {
      if (back.is_read(twin)) ahead.need(twin);
    }
    for (size_t before = 1; before != state_.size();) {
      before = state_.size();
      for (size_t i = 0; i < loop_.carried_count(); ++i) {
        const bool needed = back.is_needed(backward_trip_.argument(i + 1)) ||
                            ahead.is_needed(forward_trip_.argument(i + 1));
        if (!needed || std::ranges::count(state_, i) != 0) continue;
        state_.push_back(i);
        ahead.need(forward_trip_.yields[i]);
      }
    }
    Values next;
    for (const size_t slot : state_) next.push_back(forward_trip_.yields[slot]);
    forward_trip_.yields = next;
    ahead.sweep();
    std::erase_if(buffers_,
                  [&](const Value* buffer) { return !ahead.is_read(sweep_.primal(buffer)); });
  }

  /// A search at each level of a deep nest would go through all the levels inside it. Checkpoints
  /// that nothing reads are dead code.
  void assume_state() {
    Values next;
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      if (analysis::induction_step(loop_.carried(i)) != nullptr) continue;
      state_.push_back(i);
      next.push_back(forward_trip_.yields[i]);
    }
    forward_trip_.yields = next;
  }

  /// Leaves in `buffers_` only those that the loop changes.
  void restore_unchanged_buffers(Builder& build) {
    const Values written = sweep_.buffers_of(site_.op, ir::Writes);
    for (Value* buffer : std::exchange(buffers_, {})) {
      if (std::ranges::count(written, buffer) != 0) {
        if (!buffer->op->attributes.per_lane && sweep_.activity_.divergence.diverges(site_.op))
          refuse(site_.op, "lanes make different numbers of trips while they change a shared tile");
        buffers_.push_back(buffer);
        first_contents_.push_back(sweep_.snapshot(site_, buffer));
      } else if (site_.written_since.contains(buffer)) {
        copy_buffer(build, *buffer->op, sweep_.primal(buffer), sweep_.snapshot(site_, buffer));
      }
    }
  }

  /// The form of one checkpoint of each part of the state.
  std::vector<std::pair<ir::Type, bool>> checkpoint_forms() const {
    std::vector<std::pair<ir::Type, bool>> forms;
    for (const size_t slot : state_)
      forms.emplace_back(loop_.carried(slot)->type, is_per_lane(loop_.carried(slot)));
    for (const Value* buffer : buffers_) {
      const ir::Attributes& like = buffer->op->attributes;
      forms.emplace_back(ir::Type::tile(buffer->dtype(), like.extents), like.per_lane);
    }
    return forms;
  }

  bool is_per_lane(const Value* value) const {
    return value->rank() == 0 && sweep_.forward_.launch.block_dim > 0;
  }

  /// How many checkpoints of the state are cheap to keep.
  int64_t affordable_checkpoints() const {
    constexpr int64_t kBytesPerLane = 2048;
    constexpr int64_t kBytes = int64_t{128} * 1024;
    std::array<int64_t, 2> bytes = {0, 0};
    for (const auto& [type, per_lane] : checkpoint_forms())
      bytes[per_lane ? 1 : 0] += ir::element_count(type.shape) * ir::byte_size(type.dtype);
    return std::min(kBytes / std::max<int64_t>(bytes[0], 1),
                    kBytesPerLane / std::max<int64_t>(bytes[1], 1));
  }

  /// An array for each carried value of the state, and then for each buffer.
  Values make_storage(Builder& build, int64_t slots) const {
    Values storage;
    for (const auto& [type, per_lane] : checkpoint_forms()) {
      ir::Shape extents = type.shape;
      extents.insert(extents.begin(), slots);
      storage.push_back(build.alloc(type.dtype, extents, per_lane));
      storage.back()->name = kCheckpoints;
    }
    return storage;
  }

  void restore_first_contents(Builder& build) const {
    for (size_t i = 0; i < buffers_.size(); ++i)
      copy_buffer(build, *buffers_[i]->op, sweep_.primal(buffers_[i]), first_contents_[i]);
  }

  Place checkpoint(Builder& build, const Values& storage, size_t part, Value* at) const {
    const Value* carried = loop_.carried(state_[part]);
    Place place = {storage[part], {at}, nullptr, carried->shape(), {.in_bounds = true}};
    if (carried->rank() == 0) {
      place.mask = build.boolean(true);
      place.attributes.per_lane = is_per_lane(carried);
    } else {
      place.indices.resize(carried->rank() + 1, build.integer(0));
      place.shape.insert(place.shape.begin(), 1);
    }
    return place;
  }

  void save(Builder& build, const Values& storage, Value* at, const Values& state) const {
    for (size_t i = 0; i < state.size(); ++i) {
      const Place place = checkpoint(build, storage, i, at);
      place.write(build, build.reshape(state[i], place.shape));
    }
    for (size_t i = 0; i < buffers_.size(); ++i) {
      copy_buffer(build, *buffers_[i]->op, build.sub_array(storage[state.size() + i], 0, at),
                  sweep_.primal(buffers_[i]));
    }
  }

  Values load(Builder& build, const Values& storage, Value* at) const {
    Values state;
    for (size_t i = 0; i < state_.size(); ++i) {
      const Value* carried = loop_.carried(state_[i]);
      state.push_back(
          build.reshape(checkpoint(build, storage, i, at).read(build), carried->shape()));
      state.back()->name = carried->name;
    }
    for (size_t i = 0; i < buffers_.size(); ++i) {
      copy_buffer(build, *buffers_[i]->op, sweep_.primal(buffers_[i]),
                  build.sub_array(storage[state.size() + i], 0, at));
    }
    return state;
  }

  Values arguments_of(Value* trip, const Values& state) const {
    Values arguments(loop_.carried_count() + 1, trip);  // only the state's places are read
    for (size_t i = 0; i < state.size(); ++i) arguments[state_[i] + 1] = state[i];
    return arguments;
  }

  Values run_forward(Builder& build, Value* trip, const Values& state) const {
    ir::ValueMap map;
    return build.inline_region(forward_trip_, arguments_of(trip, state), map);
  }

  /// It runs in one place, so it moves there: a copy would be made again at each level of a nest.
  Values run_backward(Builder& build, Value* trip, const Values& state, const Values& adjoints) {
    Values arguments = arguments_of(trip, state);
    arguments.insert(arguments.end(), adjoints.begin(), adjoints.end());
    ir::for_each_use(backward_trip_, [&](Value*& use) {
      if (use->region == &backward_trip_) use = arguments[use->index()];
    });
    ir::Region& home = build.region();
    while (!backward_trip_.ops.empty())
      backward_trip_.ops.front()->move_before(home, home.ops.end());
    return backward_trip_.yields;
  }

  /// A loop that carries the state, under the names that it has in the source.
  Values carry_state(Builder& build, Value* count, const Values& state, const Trip& trip) const {
    Values results = repeat(build, count, state, trip);
    for (size_t i = 0; i < results.size(); ++i) {
      for (Value* alias : ir::Loop(*results[i]->op).aliases(i))
        alias->name = loop_.carried(state_[i])->name;
    }
    return results;
  }

  /// The state `count` trips after trip `first`.
  Values advance(Builder& build, Value* first, Value* count, const Values& state) const {
    return carry_state(
        build, count, state, [&](Builder& inner, Value* index, const Values& carried) {
          return run_forward(inner, inner.apply(OpKind::Add, {first, index}), carried);
        });
  }

  /// Reverses `count` trips from trip `first` on, with room in `storage` for the state of each.
  Values reverse_run(Builder& build, const Values& storage, Value* first, Value* count,
                     const Values& state, const Values& adjoints) {
    Value* last = last_of(build, count);
    const auto save_one = [&](Builder& inner, Value* at, const Values& carried) {
      save(inner, storage, at, carried);
      return run_forward(inner, inner.apply(OpKind::Add, {first, at}), carried);
    };
    save(build, storage, last, carry_state(build, last, state, save_one));
    return repeat(build, count, adjoints, [&](Builder& inner, Value* index, const Values& carried) {
      Value* at = inner.apply(OpKind::Sub, {last, index});
      return run_backward(inner, inner.apply(OpKind::Add, {first, at}), load(inner, storage, at),
                          carried);
    });
  }

  /// With no state there is nothing to replay. One with an array in it cannot be saved, and so is
  /// replayed from the start for each trip.
  Values reverse_unsaved(Builder& build, Value* trips, const Values& state,
                         const Values& adjoints) {
    Value* last = last_of(build, trips);
    return repeat(build, trips, adjoints, [&](Builder& inner, Value* index, const Values& carried) {
      Value* at = inner.apply(OpKind::Sub, {last, index});
      return run_backward(inner, at, advance(inner, inner.integer(0, at->dtype()), at, state),
                          carried);
    });
  }

  static Value* last_of(Builder& build, Value* trips) {
    Value* last = build.apply(OpKind::Sub, {trips, build.integer(1, trips->dtype())});
    if (last->name.empty()) last->name = "last_trip";
    return last;
  }

  Values reverse_trips(Builder& build, Value* trips, const Values& state, const Values& adjoints) {
    constexpr int64_t kRun = 32;
    const auto forms = checkpoint_forms();
    if (forms.empty() ||
        !std::ranges::all_of(forms, [](const auto& form) { return form.first.is_tile(); }))
      return reverse_unsaved(build, trips, state, adjoints);
    restore_first_contents(build);
    const bool is_small = affordable_checkpoints() >= kRun;
    const int64_t slots = 2 + std::clamp<int64_t>(4 * affordable_checkpoints(), 16, 2 * kRun);
    if (const auto known = trips->constant(); known && known->as_int() <= slots) {
      return reverse_run(build, make_storage(build, static_cast<int64_t>(known->as_int())),
                         build.integer(0, trips->dtype()), trips, state, adjoints);
    }
    const Values stack = make_storage(build, slots);
    const Values of_run = is_small ? make_storage(build, kRun) : Values();
    Value* length = build.integer(is_small ? kRun : 1, trips->dtype());
    const Checkpoints checkpoints = {
        slots,
        [&](Builder& inner, Value* slot, const Values& now) { save(inner, stack, slot, now); },
        [&](Builder& inner, Value* slot) { return load(inner, stack, slot); },
        [&](Builder& inner, Value* from, Value* count, const Values& now) {
          Value* first = inner.apply(OpKind::Mul, {from, length});
          return advance(inner, first, inner.apply(OpKind::Mul, {count, length}), now);
        }};
    const Visit visit = [&](Builder& inner, Value* at, const Values& now, const Values& carried) {
      if (!is_small) return run_backward(inner, at, now, carried);
      Value* first = inner.apply(OpKind::Mul, {at, length});
      Value* count = inner.apply(OpKind::Min, {length, inner.apply(OpKind::Sub, {trips, first})});
      return reverse_run(inner, of_run, first, count, now, carried);
    };
    return visit_backwards(build, checkpoints, build.apply(OpKind::CeilDiv, {trips, length}), state,
                           adjoints, visit);
  }

  Sweep& sweep_;
  const Site& site_;
  const ir::Loop loop_;
  Values buffers_;
  Values first_contents_;      ///< of each buffer
  std::vector<size_t> slots_;  ///< the carried values that have adjoints
  std::vector<size_t> state_;
  Values captured_;
  ir::Region backward_trip_;  ///< (trip, carried..., adjoints...) -> adjoints before the trip
  ir::Region forward_trip_;   ///< (trip, carried...) -> the next state
};

void Sweep::reverse_loop(Builder& build, const Site& site) {
  LoopReversal(*this, site).write(build);
}

}  // namespace tilec::passes::autodiff
