#include "passes/gradient_schedules/partial_sums.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/buffers.hpp"

namespace tilec::passes::schedules {
namespace {

using autodiff::Place;
using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

constexpr int64_t kMostCopiedElements = int64_t{1} << 23;  ///< in all the copies of one gradient
constexpr int64_t kMostHeldElements = int64_t{1} << 14;    ///< in a block's registers

void add_plainly(Builder& build, const Place& place, Value* addend) {
  place.write(build, build.apply(OpKind::Add, {place.read(build), addend}));
}

/// Adds one slice after another along each of these axes, since their elements may be the same.
void add_in_order(Builder& build, const Place& place, Value* addend, std::vector<int> axes) {
  if (axes.empty()) return add_plainly(build, place, addend);
  const int axis = axes.back();
  axes.pop_back();
  autodiff::repeat(build, build.integer(place.shape[axis]), {},
                   [&](Builder& inner, Value* at, const Values&) {
                     Place slice = place;
                     slice.shape[axis] = 1;
                     if (ir::element_count(slice.shape) == 1) slice.shape = {};
                     Values offsets(place.shape.size(), inner.integer(0));
                     offsets[axis] = at;
                     for (Value*& index : slice.indices)
                       index = inner.extract(index, offsets, slice.shape);
                     slice.mask = inner.extract(place.mask, offsets, slice.shape);
                     add_in_order(inner, slice, inner.extract(addend, offsets, slice.shape), axes);
                     return Values();
                   });
}

/// The axes of a gather's tile that no one index counts along.
std::vector<int> repeating_axes(const Place& place, const analysis::Integers& integers) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(place.shape); ++axis) {
    const auto counts = [&](const Value* index) {
      const auto form = integers.progression(index);
      return form && form->steps[axis] != 0 &&
             std::abs(form->steps[axis]) <= INT32_MAX / place.shape[axis] &&
             std::ranges::count(form->steps, 0) + 1 == std::ssize(place.shape);
    };
    if (place.shape[axis] > 1 && std::ranges::none_of(place.indices, counts)) axes.push_back(axis);
  }
  return axes;
}

class PartialSums {
 public:
  PartialSums(Plan& plan, const std::vector<Sum>& sums)
      : plan_(plan), kernel_(plan.first.kernel), sums_(sums), integers_(kernel_) {
    for (const Sum& sum : sums) {
      if (std::ranges::count(gradients_, sum.gradient) == 0) gradients_.push_back(sum.gradient);
    }
  }

  void write() {
    const Count run = plan_.blocks.ceil_div(most_blocks()).at_least(1).named("run");
    const Count blocks = plan_.blocks.ceil_div(run).named("persistent");
    int64_t held = 0;
    for (const Sum& sum : sums_) {
      const auto is_fixed = [&](const Value* offset) { return integers_.is_fixed(offset); };
      const int64_t size = ir::element_count(sum.addend->shape());
      if (sum.box == nullptr || !std::ranges::all_of(sum.offsets, is_fixed) ||
          held + size > kMostHeldElements)
        continue;
      held += size;
      held_.insert(sum.atomic);
    }
    for (const Value* gradient : gradients_) make_copies(gradient, blocks, run);
    for (Values left = gradients_; !left.empty();) {
      const int rank = left[0]->rank();
      const auto others =
          std::ranges::stable_partition(left, [&](const Value* x) { return x->rank() == rank; });
      add_reduction({left.begin(), others.begin()});
      left.erase(left.begin(), others.begin());
    }
    Op& loop = loop_over_blocks(run);
    hoist_shared_loads(loop);
    for (const Sum& sum : sums_) {
      if (held_.contains(sum.atomic)) {
        hold_in_registers(sum, loop);
      } else {
        Builder build = Builder::before(*sum.atomic);
        add_to_copy(build, sum, sum.box != nullptr ? sum.box : sum.addend);
      }
    }
    plan_.first.grid = {blocks.value};
    kernel_.launch.least_rank = kernel_.launch.most_rank = 1;
  }

 private:
  Count size_of(const Value* gradient) {
    Count size = number(plan_.host, 1, DType::I64);
    for (int axis = 0; axis < gradient->rank(); ++axis) size = size * plan_.extent(gradient, axis);
    return size;
  }

  /// A GPU should hold them all at once, and a block with larger sums takes more of its registers.
  int64_t blocks_per_processor() const {
    constexpr int64_t kProcessorElements = 8192;
    if (plan_.for_cpu) return 4;
    int64_t largest = 1;
    for (const Sum& sum : sums_)
      largest = std::max(largest, ir::element_count(sum.addend->shape()));
    return std::clamp<int64_t>(kProcessorElements / largest, 1, 8);
  }

  /// A deterministic order must not depend on the device.
  Count most_blocks() {
    constexpr int64_t kDeterministicBlocks = 256;
    if (!plan_.deterministic) return plan_.processors() * blocks_per_processor();
    Count most = number(plan_.host, kDeterministicBlocks, DType::I64);
    const Count room = number(plan_.host, kMostCopiedElements, DType::I64);
    for (const Value* gradient : gradients_)
      most = most.at_most(room / size_of(gradient).at_least(1));
    return most.at_least(1);
  }

  /// The sum, if it is the gradient's only one and is held in registers. It is then stored once.
  const Sum* only_held_sum(const Value* gradient) const {
    const Sum& first = *std::ranges::find(sums_, gradient, &Sum::gradient);
    return held_.contains(first.atomic) && std::ranges::count(sums_, gradient, &Sum::gradient) == 1
               ? &first
               : nullptr;
  }

  void make_copies(const Value* gradient, Count count, Count run) {
    if (!plan_.deterministic)
      count = count.only_if(
          (run - 1).is_positive().also(count * size_of(gradient) <= kMostCopiedElements));
    Values extents = {count.value};
    for (int axis = 0; axis < gradient->rank(); ++axis)
      extents.push_back(plan_.extent(gradient, axis).value);
    Value* copies = plan_.temporary(gradient->name + "_copies",
                                    autodiff::adjoint_dtype(gradient->dtype()), extents);
    const Sum* sum = only_held_sum(gradient);
    Count is_filled = {&plan_.host, plan_.host.boolean(sum != nullptr)};
    for (int axis = 0; sum != nullptr && axis < gradient->rank(); ++axis)
      is_filled = is_filled.also(spans(plan_, *sum, axis, integers_));
    plan_.host.inside(plan_.host.branch(is_filled.value).region(1)).create(OpKind::Clear, {copies});
    copies_of_host_[gradient] = copies;
    copies_[gradient] = plan_.first.receive(copies);
  }

  /// A block adds up some neighbours along the last axis of each of these gradients of one rank.
  void add_reduction(const Values& gradients) {
    const int64_t width = plan_.for_cpu ? 64 : 32;
    Launch launch = plan_.start("total_of_" + plan_.name_of(gradients[0]));
    Count columns = number(plan_.host, 0, DType::I64);
    Count rows = columns;
    const Count is_alone = plan_.lie_apart(gradients).named("is_alone");
    for (const Value* gradient : gradients) {
      const int last = gradient->rank() - 1;
      const Count copies = {&plan_.host, plan_.host.extent(copies_of_host_.at(gradient), 0)};
      Count own = copies.at_most(1);
      for (int axis = 0; axis < last; ++axis) own = own * plan_.extent(gradient, axis);
      rows = rows.at_least(own);
      columns = columns.at_least(plan_.extent(gradient, last).ceil_div(width));

      Builder build(*launch.kernel.body,
                    std::ranges::find(sums_, gradient, &Sum::gradient)->atomic->location);
      Values offsets;
      Value* total = add_up(build, launch.receive(copies_of_host_.at(gradient)), width, offsets);
      if (std::ranges::count(plan_.fresh, gradient) != 0 &&
          std::ssize(accesses_of(kernel_, gradient)) ==
              std::ranges::count(sums_, gradient, &Sum::gradient))
        build = plan_.set_if(copies.is_positive().also(is_alone), launch, build, gradient, offsets,
                             total);
      plan_.add_owned(launch, build, gradient, offsets, total, is_alone, "");
    }
    launch.grid = {columns.value, rows.value};
    plan_.later.push_back(std::move(launch));
  }

  /// Sums the block's part of all the copies, several at a time, and tells where that part starts.
  Value* add_up(Builder& build, Value* copies, int64_t width, Values& offsets) const {
    const int64_t at_once = plan_.for_cpu ? 16 : 128;
    Values outer;
    for (int axis = 1; axis < copies->rank() - 1; ++axis)
      outer.push_back(build.extent(copies, axis));
    offsets = digits(grid_value(build, OpKind::BlockId, 1).wide(), outer);
    offsets.push_back((grid_value(build, OpKind::BlockId, 0).wide() * width).value);
    ir::Shape shape(copies->rank(), 1);
    shape.front() = at_once;
    shape.back() = width;
    const Count trips = Count{&build, build.extent(copies, 0)}.ceil_div(at_once);
    Value* total = autodiff::repeat(
        build, trips.value, {build.filled(ir::Type::tile(copies->dtype(), shape), 0)},
        [&](Builder& inner, Value* trip, const Values& so_far) {
          Values at = offsets;
          at.insert(at.begin(), (Count{&inner, trip} * at_once).value);
          return Values{inner.apply(OpKind::Add, {so_far[0], inner.load(copies, at, shape)})};
        })[0];
    return build.combine(OpKind::Reduce, total, 0, OpKind::Add);
  }

  /// Wraps the body in a loop over the caller's blocks.
  Op& loop_over_blocks(Count run) {
    Values extents;
    for (Value* extent : plan_.grid) extents.push_back(plan_.first.receive(extent));
    const std::vector<Op*> ids = ir::find_ops(*kernel_.body, OpKind::BlockId);
    Builder build = Builder::at_start(*kernel_.body, kernel_.location);
    own_ = grid_value(build, OpKind::BlockId, 0).value;
    Value* length = plan_.first.receive(run.value);
    const Count start = Count{&build, own_} * length;
    const Count left = Count{&build, plan_.first.receive(plan_.blocks.value)} - start;
    Op& loop =
        build.counted_loop({start.value, (start + left.at_most(length)).value, build.integer(1)});
    ir::Loop(loop).index()->name = "block";
    Builder inner = build.inside(loop.region());
    const Values block = digits({&inner, ir::Loop(loop).index()}, extents);
    while (kernel_.body->ops.back().get() != &loop)
      (*std::next(loop.position))->move_before(loop.region(), loop.region().ops.end());
    for (ir::Region* root : {kernel_.body.get(), kernel_.requirements.get()}) {
      ir::ValueMap replaced;
      for (const Op* id : ids) replaced[id->result()] = block.at(id->attributes.axis);
      for (const Op* extent : ir::find_ops(*root, OpKind::GridExtent))
        replaced[extent->result()] = root->argument(extents.at(extent->attributes.axis)->index());
      ir::replace_uses(*root, replaced);
      for (Sum& sum : sums_) {
        for (Value*& offset :
             root == kernel_.body.get() ? std::span(sum.offsets) : std::span<Value*>())
          offset = ir::mapped(replaced, offset);
      }
    }
    return loop;
  }

  /// What all the caller's blocks read alike, such as a norm's weights, is read once.
  void hoist_shared_loads(Op& loop) const {
    const std::vector<bool> written = analysis::written_parameters(kernel_);
    const auto is_fixed = [&](const Value* value) { return integers_.is_fixed(value); };
    for (const Op* load : ir::find_ops(loop.region(), OpKind::Load)) {
      const Value* array = load->operands[0];
      if (load->parent == &loop.region() && array->op == nullptr && !written[array->index()] &&
          !kernel_.arrays_may_alias && load->operands[1]->constant() &&
          std::ranges::all_of(ir::Access(*load).indices(), is_fixed))
        hoist_before(loop, load->result());
    }
  }

  void hold_in_registers(const Sum& sum, Op& loop) {
    for (const Value* offset : sum.offsets) hoist_before(loop, offset);
    Builder build = Builder::before(*sum.atomic);
    Value* total = carry_into(*sum.atomic->parent, *kernel_.body,
                              Builder::before(loop).filled(sum.box->type, 0), [&](Value* so_far) {
                                return build.apply(OpKind::Add, {so_far, sum.box});
                              });
    Builder end = build.inside(*kernel_.body);
    add_to_copy(end, sum, total);
  }

  /// The same view of this block's copy.
  Value* view_of_copy(Builder& build, const Value* array) {
    if (array->op == nullptr) return build.sub_array(copies_.at(array), 0, own_);
    Values operands = array->op->operands;
    operands[0] = view_of_copy(build, operands[0]);
    return build.value(array->op->kind, operands, array->type.with(operands[0]->dtype()),
                       array->op->attributes);
  }

  void add_to_copy(Builder& build, const Sum& sum, Value* addend) {
    const Place shared = sum.box != nullptr
                             ? Place{sum.gradient, sum.offsets, nullptr, addend->shape()}
                             : Place::of(*sum.atomic);
    const auto plain = [&](Builder& inner) {
      Place own = shared;
      own.array = view_of_copy(inner, shared.array);
      if (only_held_sum(sum.gradient) != nullptr) {
        own.write(inner, addend);
        return Values();
      }
      add_in_order(inner, own, addend,
                   sum.box != nullptr ? std::vector<int>() : repeating_axes(shared, integers_));
      return Values();
    };
    if (plan_.deterministic) {
      plain(build);
      return;
    }
    const Count has_copy = Count{&build, build.extent(copies_.at(sum.gradient), 0)}.is_positive();
    autodiff::choose(build, has_copy.named("has_copy").value, plain, [&](Builder& inner) {
      shared.update(inner, ir::AtomicKind::Add, addend)->op->attributes.text =
          "is summed by persistent blocks, and then reduced once\n"
          "it takes atomics only if the grid is small, or if a copy for each block would be large";
      return Values();
    });
  }

  Plan& plan_;
  ir::Kernel& kernel_;
  std::vector<Sum> sums_;
  analysis::Integers integers_;
  Values gradients_;
  std::set<const Op*> held_;  ///< the atomics whose sums stay in registers
  ir::ValueMap copies_of_host_;
  ir::ValueMap copies_;
  Value* own_ = nullptr;  ///< the persistent block's id
};

}  // namespace

void add_partial_sums(Plan& plan, const std::vector<Sum>& sums) { PartialSums(plan, sums).write(); }

}  // namespace tilec::passes::schedules
