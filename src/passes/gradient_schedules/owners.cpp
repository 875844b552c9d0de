#include "passes/gradient_schedules/owners.hpp"

#include <algorithm>
#include <ranges>

#include "ir/access.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/gradient_schedules/kept_gradients.hpp"
#include "passes/gradient_schedules/retile.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

/// An owner takes the tiles of `trips` trips as one, and `parts` steps for each unit's depth.
struct Tiling {
  int64_t trips = 1;
  int64_t parts = 1;
};

/// Gives what a tile rearranges, and the operations that do so, the first first.
Value* peel(Value* tile, std::vector<const Op*>& views) {
  while (tile->made_by(OpKind::Reshape) != nullptr || tile->made_by(OpKind::Permute) != nullptr) {
    views.insert(views.begin(), tile->op);
    tile = tile->op->operands[0];
  }
  return tile;
}

/// The elements of the products that a tile is computed from within `anchor`.
int64_t product_elements(const Value* tile, const Op& anchor, std::set<const Value*>& seen) {
  if (tile->op == nullptr || !is_inside(tile, anchor) || !seen.insert(tile).second) return 0;
  int64_t count = tile->op->kind == OpKind::MatMul ? ir::element_count(tile->shape()) : 0;
  for (const Value* operand : tile->op->operands) count += product_elements(operand, anchor, seen);
  return count;
}

/// Where a step computes other products first, their results and the sums share a GPU's registers.
Tiling fit_registers(const Ownership& ownership) {
  constexpr int64_t kMostInARow = 352;  // of the owner's tile, which two threads hold
  constexpr int64_t kLeastDepth = 64;
  int64_t held = 0;
  int64_t passing = 0;
  int64_t depth = INT64_MAX;
  int64_t rows = 0;
  std::set<const Value*> seen;
  for (const Sum& sum : ownership.sums) {
    std::vector<const Op*> views;
    const Op* product = peel(sum.box, views)->made_by(OpKind::MatMul);
    if (product == nullptr) return {};
    held += ir::element_count(sum.box->shape());
    depth = std::min(depth, product->operands[0]->shape().back());
    for (const Key& key : ownership.keys) rows = std::max(rows, key.extent);
    for (const Value* factor : product->operands) {
      passing += product_elements(factor, *ownership.anchor, seen);
    }
  }
  int64_t parts = 1;
  while (held + passing / parts > kMostInARow * rows && depth / parts > kLeastDepth) parts *= 2;
  return {1, parts};
}

/// A forward product of M x N x K has a gradient of M x K x N, with a thin result and a long depth.
/// Taking N / K trips at once gives it the author's shape again. The CPU is fastest with the depth
/// left whole, and a GPU needs room for several stages.
Tiling choose_tiling(const Ownership& ownership, bool for_cpu) {
  constexpr int64_t kMostAccumulators = int64_t{128} * 256;
  if (ownership.repeats_products && !for_cpu) return fit_registers(ownership);
  const auto key = std::ranges::find(ownership.keys, Key::Kind::Trip, &Key::kind);
  std::vector<const Op*> views;
  const Op* product = peel(ownership.sums[0].box, views)->made_by(OpKind::MatMul);
  if (product == nullptr || key == ownership.keys.end() || ownership.nest.size() != 1 ||
      ownership.sums.size() != 1)
    return {};
  const int64_t depth = product->operands[0]->shape().back();
  int64_t trips = 1;
  while (depth % (2 * trips * key->extent) == 0 &&
         2 * trips * ir::element_count(product->result()->shape()) <= kMostAccumulators)
    trips *= 2;
  return {trips, for_cpu ? 1 : trips};
}

/// Writes the kernel. One loop takes all the steps; what is the same in each is computed before it.
class Owners {
 public:
  Owners(Plan& plan, const Ownership& ownership, const Handover& handover,
         const analysis::Integers& integers, Tiling tiling)
      : plan_(plan),
        ownership_(ownership),
        handover_(handover),
        integers_(integers),
        tiling_(tiling),
        launch_(plan.start("owners_of_" + plan.name_of(ownership.sums[0].gradient))),
        end_(*launch_.kernel.body, ownership.sums[0].atomic->location),
        loop_(end_.counted_loop({end_.integer(0), end_.integer(0), end_.integer(1)})),
        top_(Builder::before(loop_)),
        here_(end_.inside(loop_.region())),
        is_reached_{&top_, top_.boolean(true)} {}

  /// Fails only if the factors do not allow the tiling.
  bool write() {
    find_tile();
    const Count units = handover_.order != nullptr ? walk_list() : walk_grid();
    for (const ir::Region* region : ownership_.nest) enter(*region);
    if (tiling_.trips > 1 && &here_.region() != &loop_.region()) return false;
    if (tiling_.parts > 1) parts_.emplace(here_, tiling_.parts, (step() % tiling_.parts).value);
    Values totals;
    Values gradients;
    for (const Sum& sum : ownership_.sums) {
      if (totals.emplace_back(accumulate(sum)) == nullptr) return false;
      gradients.push_back(sum.gradient);
    }
    Value* makes_a_step = take_share(units).value;
    const Count is_alone =
        plan_.lie_apart(gradients).also(Count{&plan_.host, shares_} <= 1).named("is_alone");
    for (size_t i = 0; i < totals.size(); ++i)
      write_gradient(ownership_.sums[i], totals[i], is_alone, makes_a_step);
    plan_.later.push_back(std::move(launch_));
    return true;
  }

 private:
  int64_t trips_of(const Key& key) const { return key.kind == Key::Kind::Trip ? tiling_.trips : 1; }

  /// The last two keys have axes of the grid. The others share its third with the shares.
  void find_tile() {
    Count owners = number(plan_.host, 1, DType::I64);
    Count third = owners;
    Values extents;
    launch_.grid = {owners.value, owners.value};
    for (const Key& key : ownership_.keys)
      tiles_.push_back(count_tiles(plan_, ownership_, key.axis, key.extent * trips_of(key)).value);
    ids_.resize(tiles_.size());
    for (int axis = 0; axis < std::ssize(tiles_); ++axis) {
      const size_t key = tiles_.size() - 1 - axis;
      owners = owners * tiles_[key];
      if (axis < 2) {
        launch_.grid[axis] = tiles_[key];
        ids_[key] = grid_value(top_, OpKind::BlockId, axis).value;
      } else {
        third = third * tiles_[key];
        extents.push_back(launch_.receive(tiles_[key]));
      }
    }
    shares_ = count_shares(owners.at_least(1));
    launch_.grid.push_back((third * shares_).value);
    extents.push_back(nullptr);
    const Values rest = digits(grid_value(top_, OpKind::BlockId, 2), extents);
    std::reverse_copy(rest.begin(), rest.end() - 1, ids_.begin());
    share_ = rest.back();
    for (size_t i = 0; i < ids_.size(); ++i) {
      const Key& key = ownership_.keys[i];
      keys_.push_back(
          (Count{&top_, ids_[i]}.wide() * trips_of(key)).named(cat("tile", key.axis)).value);
    }
  }

  /// Each share should still have a few units.
  Value* count_shares(Count owners) {
    constexpr int64_t kLeastUnits = 4;
    if (plan_.deterministic) return plan_.host.integer(1, DType::I64);
    Count units = {&plan_.host, handover_.units};
    for (size_t i = 0; i < tiles_.size(); ++i) {
      if (ownership_.keys[i].kind != Key::Kind::Trip) units = units / tiles_[i];
    }
    return (plan_.processors() / owners)
        .at_most(units / kLeastUnits)
        .at_least(1)
        .named("shares")
        .value;
  }

  Value* grid_extent(size_t axis) { return launch_.receive(plan_.grid[axis]); }
  Count step() { return {&here_, ir::Loop(loop_).index()}; }

  /// Finds the block of each step, where the keys are ids of blocks. Gives the number of units.
  Count walk_grid() {
    blocks_.resize(plan_.grid.size());
    for (size_t i = 0; i < ids_.size(); ++i) {
      const Key& key = ownership_.keys[i];
      if (key.kind != Key::Kind::Block) continue;
      const int axis = key.pivot.value->op->attributes.axis;
      blocks_[axis] = ids_[i];
      is_reached_ = is_reached_.also(Count{&top_, ids_[i]} < grid_extent(axis));
    }
    Count units = number(top_, 1);
    Values extents;
    for (size_t axis = 0; axis < blocks_.size(); ++axis) {
      if (blocks_[axis] == nullptr) units = units * extents.emplace_back(grid_extent(axis));
    }
    Values others = plan_.for_cpu || extents.size() < 2 ? digits(step() / tiling_.parts, extents)
                                                        : count_along(extents);
    Count unit = number(here_, 0);
    for (size_t axis = blocks_.size(); axis-- > 0;) {
      if (blocks_[axis] == nullptr) {
        blocks_[axis] = others.back();
        others.pop_back();
      }
      unit = unit * grid_extent(axis) + blocks_[axis];
    }
    unit_ = unit.named("unit").value;
    return units;
  }

  /// Carries the digits of the step's unit from step to step: a GPU would wait for each division.
  Values count_along(const Values& extents) {
    radix_ = extents;
    const ir::Loop loop(loop_);
    Count carry = (step() % tiling_.parts).apply(OpKind::Eq, tiling_.parts - 1);
    Values all;
    for (Value* extent : radix_) {
      const size_t slot = loop.add_carried(top_.integer(0));
      const Count next = Count{&here_, all.emplace_back(loop.carried(slot))} + carry;
      const Count stays = next < extent;
      loop.next(slot) = next.only_if(stays).value;
      carry = stays.negated();
    }
    return all;
  }

  /// The same, where the units have been sorted into lists.
  Count walk_list() {
    Count list = number(top_, 0);
    for (size_t i = 0; i < ids_.size(); ++i) {
      if (ownership_.keys[i].kind == Key::Kind::Listed)
        list = list * launch_.receive(tiles_[i]) + ids_[i];
    }
    const auto bound = [&](int which) {
      return Count{&top_, top_.gather(launch_.receive(handover_.bounds),
                                      {list.value, top_.integer(which)}, {})};
    };
    const Count start = bound(0).named("start");
    Count block = {&here_, here_.gather(launch_.receive(handover_.order),
                                        {(step() / tiling_.parts + start).value}, {})};
    unit_ = block.named("unit").value;
    if (ownership_.unit_loop != nullptr) {
      const Value* index = ir::Loop(*ownership_.unit_loop).index();
      Value* most = launch_.receive(handover_.most_trips);
      copies_[index] = (block % most).as(index->dtype()).value;
      block = block / most;
    }
    Values extents;
    for (size_t axis = 0; axis < plan_.grid.size(); ++axis) extents.push_back(grid_extent(axis));
    blocks_ = digits(block, extents);
    return bound(1) - start;
  }

  /// Gives the loop its bounds, and says whether it makes a step.
  Count take_share(Count units) {
    Count start = number(top_, 0);
    Count stop = (units * tiling_.parts).only_if(is_reached_).named("steps");
    if (!shares_->constant()) {
      Value* shares = launch_.receive(shares_);
      const Count each = stop.ceil_div(shares);
      start = each * share_;
      stop = stop.at_most(start + each);
    }
    const Values first = digits(start / tiling_.parts, radix_);
    for (size_t i = 0; i < first.size(); ++i) ir::Loop(loop_).initial(i) = first[i];
    loop_.operands[0] = start.value;
    loop_.operands[1] = stop.value;
    return start < stop;
  }

  bool are_steady(const Values& values) const {
    return std::ranges::all_of(values,
                               [&](const Value* value) { return value->home() == &top_.region(); });
  }

  Count compute(OpKind kind, Value* a, Count::Operand b) {
    const bool steady = are_steady({a, b.value != nullptr ? b.value : a});
    return Count{steady ? &top_ : &here_, a}.apply(kind, b);
  }

  void go_on_if(Value* condition) {
    if (are_steady({condition})) {
      is_reached_ = is_reached_.also(condition);
    } else {
      here_ = here_.inside(here_.branch(condition).region());
    }
  }

  void enter(const ir::Region& region) {
    const Op& op = *region.parent;
    if (op.kind == OpKind::If)
      return go_on_if(
          compute(OpKind::Xor, copy_of(op.operands[0]), &region == &op.region() ? 0 : 1).value);
    const Value* index = region.argument(0);
    Value* trips = copy_of(op.operands[1]);
    const auto key = std::ranges::find(ownership_.keys, analysis::Atom{index}, &Key::pivot);
    if (key != ownership_.keys.end()) return pick_trip(*key, trips);
    Op& loop = here_.counted_loop(
        {here_.integer(0, trips->dtype()), trips, here_.integer(1, trips->dtype())});
    copies_[index] = ir::Loop(loop).index();
    here_ = here_.inside(loop.region());
  }

  /// Solves the key's form for the loop's index.
  void pick_trip(const Key& key, Value* trips) {
    Value* first =
        (number(top_, key.lowest.constant, DType::I64) - keys_[&key - ownership_.keys.data()])
            .value;
    for (const auto& [atom, count] : key.lowest.terms) {
      Value* term = copy_of(atom.value);
      term = (are_steady({term}) ? top_ : here_).cast(term, DType::I64);
      first = compute(OpKind::Add, first, compute(OpKind::Mul, term, count)).value;
    }
    first_trip_ = first;
    const Count end = compute(OpKind::Add, first, trips);
    end_trip_ = end.value;
    const Count index =
        key.form.coefficient(key.pivot) > 0 ? compute(OpKind::Mul, first, -1) : end - 1;
    copies_[key.pivot.value] = index.as(key.pivot.value->dtype()).value;
    go_on_if(end.is_positive().also(compute(OpKind::Lt, first, tiling_.trips)).value);
  }

  /// An integer that a key determines is then seen to be the same in every step.
  Value* from_keys(const Value* value) {
    if (!value->type.is_scalar() || value->made_by(OpKind::BlockId) != nullptr) return nullptr;
    const analysis::Affine& form = integers_.form(value);
    for (size_t i = 0; i < keys_.size(); ++i) {
      const Key& key = ownership_.keys[i];
      const int64_t factor = form.coefficient(key.pivot) / key.form.coefficient(key.pivot);
      const analysis::Affine rest = form.plus(key.form, -factor);
      if (factor != 0 && rest.terms.empty())
        return (Count{&top_, keys_[i]} * factor + rest.constant).as(value->dtype()).value;
    }
    return nullptr;
  }

  /// What a value of the first launch is in the present step.
  Value* copy_of(const Value* value) {
    if (copies_.contains(value)) return copies_.at(value);
    Value* copy = make_copy(value);
    if (copy->name.empty() && !copy->constant()) copy->name = value->name;
    return copies_[value] = copy;
  }

  Value* read_handed(const Value* value) {
    Value* rows = launch_.receive(handover_.rows.at(value));
    if (value == ownership_.turned) {
      const ir::Shape matrix = ir::squeezed(value->shape());
      Value* turned =
          read_row(here_, rows, unit_, ir::Type::tile(value->dtype(), {matrix[1], matrix[0]}));
      return here_.reshape(here_.transpose(turned), value->shape());
    }
    const Op* load = kept_load(plan_.first.kernel, value);
    if (load == nullptr) return read_row(here_, rows, unit_, value->type);
    Values extents;
    for (size_t axis = 0; axis < blocks_.size(); ++axis) extents.push_back(grid_extent(axis));
    Values offsets = {place_of_copy(here_, *load, blocks_, extents).value};
    for (const Value* offset : ir::Access(*load).indices()) offsets.push_back(copy_of(offset));
    ir::Shape shape = value->shape();
    shape.insert(shape.begin(), 1);
    return here_.reshape(here_.load(rows, offsets, shape), value->shape());
  }

  Value* make_copy(const Value* value) {
    if (Value* known = from_keys(value)) return known;
    if (handover_.rows.contains(value)) return read_handed(value);
    if (value->op == nullptr) return plan_.share(launch_, value);
    Op& op = *value->op;
    if (op.kind == OpKind::BlockId) return blocks_[op.attributes.axis];
    if (op.kind == OpKind::GridExtent) return grid_extent(op.attributes.axis);
    Values inputs = inputs_of(op);
    for (Value*& input : inputs) input = copy_of(input);
    // A load from a parameter stays within it, so it is safe even if no step follows.
    const bool is_safe = op.kind == OpKind::Load && op.operands[0]->op == nullptr;
    const bool is_small = op.is(ir::Pure) && (value->rank() == 0 || value->type.is_array());
    Op& copy = ((is_safe || is_small) && are_steady(inputs) ? top_ : here_).copy(op, copies_);
    if (is_safe) copy.attributes.in_bounds = false;
    return copy.result(value->index());
  }

  Value* add_into(Value* total, Value* addend) {
    if (const auto constant = addend->constant(); constant && constant->is(0)) return total;
    const Op* product = addend->made_by(OpKind::MatMul);
    if (product == nullptr) return here_.apply(OpKind::Add, {total, addend});
    return here_.matmul(product->operands[0], product->operands[1],
                        add_into(total, product->operands[2]));
  }

  /// Gives the whole sum, after the loop.
  Value* accumulate(const Sum& sum) {
    Value* addend = copy_of(sum.box);
    const auto key = std::ranges::find(ownership_.keys, Key::Kind::Trip, &Key::kind);
    if (tiling_.trips > 1)
      addend = widen(launch_.kernel, here_, addend, key->axis, tiling_.trips,
                     ids_[key - ownership_.keys.begin()]);
    if (addend == nullptr) return nullptr;
    std::vector<const Op*> views;
    addend = peel(addend, views);
    if (ownership_.flips && addend->made_by(OpKind::MatMul) != nullptr)
      addend = peel(here_.transpose(transposed_product(here_, *addend->op)), views);
    if (parts_) addend = parts_->of(addend);
    if (addend == nullptr) return nullptr;
    Value* total = carry_into(here_.region(), top_.region(), top_.filled(addend->type, 0),
                              [&](Value* so_far) { return add_into(so_far, addend); });
    for (const Op* view : views)
      total = end_.value(view->kind, {total}, view->result()->type, view->attributes);
    if (tiling_.trips == 1) return total;
    const auto edge = [&](Value* trip) {
      return (Count{&end_, trip}.at_least(0).at_most(tiling_.trips) * key->extent).as(DType::I32);
    };
    const Count along = {&end_, end_.coordinate(total->shape(), key->axis)};
    return Count{&end_, total}
        .only_if((edge(first_trip_) <= along).also(along < edge(end_trip_)))
        .value;
  }

  /// Where the sum's tile starts in its gradient, once the loop is over.
  Values offsets_of(const Sum& sum) {
    Values offsets(sum.offsets.size());
    for (size_t i = 0; i < keys_.size(); ++i)
      offsets[ownership_.keys[i].axis] = (Count{&end_, keys_[i]} * ownership_.keys[i].extent).value;
    for (size_t axis = 0; axis < offsets.size(); ++axis) {
      if (offsets[axis] == nullptr) offsets[axis] = copy_of(sum.offsets[axis]);
    }
    return offsets;
  }

  /// On the host, whether the owners' tiles are all of a gradient that gets nothing else.
  Count reach_all(const Sum& sum) {
    const bool is_all = accesses_of(plan_.first.kernel, sum.gradient).size() == 1;
    Count all = {&plan_.host, plan_.host.boolean(is_all)};
    for (int axis = 0; axis < sum.gradient->rank(); ++axis) {
      if (std::ranges::count(ownership_.keys, axis, &Key::axis) == 0)
        all = all.also(spans(plan_, sum, axis, integers_));
    }
    return all;
  }

  void write_gradient(const Sum& sum, Value* total, Count is_alone, Value* makes_a_step) {
    end_.location = sum.atomic->location;
    const Values offsets = offsets_of(sum);
    Builder build = end_;
    if (std::ranges::count(plan_.fresh, sum.gradient) != 0)
      build =
          plan_.set_if(reach_all(sum).also(is_alone), launch_, end_, sum.gradient, offsets, total);
    build = build.inside(build.branch(makes_a_step).region());
    plan_.add_owned(launch_, build, sum.gradient, offsets, total, is_alone,
                    "is summed by the blocks that own its tiles\n"
                    "they end with atomics only if they are too few to fill the device, or if its "
                    "elements share memory");
  }

  Plan& plan_;
  const Ownership& ownership_;
  const Handover& handover_;
  const analysis::Integers& integers_;  ///< of the first launch
  Tiling tiling_;
  Launch launch_;
  Builder end_;  ///< after the loop
  Op& loop_;
  Builder top_;   ///< before it
  Builder here_;  ///< in the innermost region so far
  Count is_reached_;
  std::optional<DepthParts> parts_;
  Values tiles_;             ///< on the host, for each key
  Value* shares_ = nullptr;  ///< on the host
  Values ids_;               ///< for each key, which of those tiles this block has
  Values keys_;              ///< the same, in the first launch's tiles
  Value* share_ = nullptr;
  Values blocks_;  ///< the ids of the step's block
  Values radix_;   ///< of the digits that the loop carries, if it does
  Value* unit_ = nullptr;
  Value* first_trip_ = nullptr;  ///< of this block's tiles, those that the loop reaches
  Value* end_trip_ = nullptr;
  ir::ValueMap copies_;
};

}  // namespace

void avoid_transposed_factors(Ownership& ownership) {
  std::vector<const Op*> views;
  const Op* product = peel(ownership.sums[0].box, views)->made_by(OpKind::MatMul);
  if (product == nullptr || ownership.sums.size() != 1 || product->result()->rank() != 2 ||
      !ir::is_zero(product->operands[2]) || ir::is_narrow_float(product->operands[0]->dtype()))
    return;
  const auto is_turned = [&](size_t i) {
    std::vector<const Op*> own;
    peel(product->operands[i], own);
    return std::ranges::count(own, OpKind::Permute, &Op::kind) % 2 == 1;
  };
  for (size_t i = 0; i < 2; ++i) {
    const Value* factor = peel(product->operands[i], views);
    if (std::ranges::count(ownership.handed, factor) == 0 ||
        ir::squeezed(factor->shape()).size() != 2)
      continue;
    ownership.flips = is_turned(1 - i);
    ownership.turned = is_turned(i) != ownership.flips ? factor : nullptr;
  }
}

void add_owners(Plan& plan, const Ownership& ownership, const Handover& handover,
                const analysis::Integers& integers) {
  for (const Tiling tiling : {choose_tiling(ownership, plan.for_cpu), Tiling()}) {
    if (Owners(plan, ownership, handover, integers, tiling).write()) return;
  }
}

}  // namespace tilec::passes::schedules
