#include "passes/gradient_schedules/kept_products.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/gradient_schedules/rewriting.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int64_t kMostKeptBytes = int64_t{8} << 20;
constexpr int64_t kLeastDepth = 16;  ///< a shallower product costs no more than a store and a load

int64_t depth_of(const Op& product) { return product.operands[0]->shape().back(); }

/// What a loop's index or counter starts from, and its step. Both are null for another argument.
std::pair<Value*, Value*> progress_of(const Value* argument) {
  const ir::Loop loop(*argument->region->parent);
  const bool is_index = argument == loop.index();
  Value* step = is_index ? loop.step() : analysis::induction_step(argument);
  if (step == nullptr || step->rank() > 0) return {};
  return {is_index ? loop.start() : loop.initial(argument->index() - 1), step};
}

/// Compares what a loop computes with what later code does.
struct Match {
  Op* loop;
  const std::vector<bool>* written;
  /// For each counter of the loop, the integer that the later code has in its place.
  std::vector<std::pair<Value*, Value*>> counters = {};
  std::set<std::pair<const Value*, const Value*>> pairs = {};

  /// Whether the two are equal in the trip that has those counters. If not, the Match is spent.
  bool equal(Value* first, Value* again) {
    if (first == again || pairs.contains({first, again})) return true;
    if (first->type != again->type) return false;
    if (first->op == nullptr) {
      if (first->region != &loop->region() || progress_of(first).second == nullptr) return false;
      counters.emplace_back(first, again);
    } else if (again->op == nullptr || first->index() != again->index() ||
               !equal(*first->op, *again->op)) {
      return false;
    }
    pairs.emplace(first, again);
    return true;
  }

  bool equal(const Op& first, const Op& again) {
    ir::Attributes attributes = again.attributes;
    attributes.in_bounds = first.attributes.in_bounds;
    const bool is_plain = first.regions.empty() || ir::simple_combiner(first);
    return first.kind == again.kind && first.attributes == attributes && is_plain &&
           (first.regions.empty() || ir::simple_combiner(first) == ir::simple_combiner(again)) &&
           (first.is(ir::Pure) || reads_an_input(first, *written)) &&
           std::ranges::equal(first.operands, again.operands,
                              [&](Value* a, Value* b) { return equal(a, b); });
  }

  /// Like `equal`, but a failure changes nothing.
  bool extend(Value* first, Value* again) {
    Match wider = *this;
    if (!wider.equal(first, again)) return false;
    *this = std::move(wider);
    return true;
  }

  /// Whether that trip runs `first` if the later code runs `again`.
  bool follows(const Op& first, const Op& again) {
    if (first.parent->parent == loop) return true;
    const Op& branch = *first.parent->parent;
    for (const Op* inner = &again; inner->parent->parent != nullptr;
         inner = inner->parent->parent) {
      const Op& outer = *inner->parent->parent;
      if (outer.kind == OpKind::If &&
          (inner->parent == &outer.region()) == (first.parent == &branch.region()) &&
          extend(branch.operands[0], outer.operands[0]))
        return follows(branch, again);
    }
    return false;
  }
};

struct Repeat {
  Value* first;
  Value* again;
  Match match;
};

class Repeats {
 public:
  explicit Repeats(ir::Kernel& kernel)
      : written_(analysis::written_parameters(kernel)), uses_(ir::count_uses(*kernel.body)) {
    constexpr size_t kMostProducts = 64;  // each is compared with each
    const std::vector<Op*> products = ir::find_ops(*kernel.body, OpKind::MatMul);
    if (products.size() > kMostProducts) return;
    ir::walk(*kernel.body, [&](Op& op) {
      for (const Value* operand : op.operands) users_[operand].push_back(&op);
    });
    for (auto again = products.begin(); again != products.end(); ++again) {
      for (auto first = products.begin(); first != again && !saved.contains(*again); ++first)
        compare(**first, **again);
    }
  }

  std::vector<Repeat> found;
  std::set<const Op*> saved;

 private:
  void compare(const Op& first, const Op& again) {
    Op* loop = first.parent->parent;
    while (loop != nullptr && loop->kind == OpKind::If) loop = loop->parent->parent;
    if (loop == nullptr || loop->kind != OpKind::For || depth_of(first) < kLeastDepth ||
        is_inside(again.result(), *loop) || !loop->parent->encloses(again.parent))
      return;
    Repeat repeat = {first.result(), again.result(), {loop, &written_}};
    if (!repeat.match.equal(repeat.first, repeat.again) || !repeat.match.follows(first, again) ||
        repeat.match.counters.empty())
      return;
    do saved.insert(repeat.again->op);
    while (advance(repeat));
    found.push_back(std::move(repeat));
  }

  /// Goes on to the one thing that is made of the tile, such as the masked scores.
  bool advance(Repeat& repeat) {
    if (uses_[repeat.again] != 1 || users_[repeat.again].empty()) return false;
    const Op& again = *users_[repeat.again][0];
    if (!(again.is(ir::Elementwise) || again.kind == OpKind::MatMul) ||
        again.parent != repeat.again->home() || again.result()->type != repeat.again->type)
      return false;
    for (const Op* first : users_[repeat.first]) {
      if (first->kind != again.kind || first->parent != repeat.first->home() ||
          !repeat.match.extend(first->result(), again.result()))
        continue;
      repeat.first = first->result();
      repeat.again = again.result();
      return true;
    }
    return false;
  }

  std::vector<bool> written_;
  ir::UseCounts uses_;
  std::unordered_map<const Value*, std::vector<const Op*>> users_;
};

/// Copies the operations that make a tile, as far back as the loop makes its twin.
void compute_again(Builder& build, const Value* tile, const Match& match, ir::ValueMap& copies) {
  const auto is_made_in_loop = [&](const auto& pair) {
    return pair.second == tile && is_inside(pair.first, *match.loop);
  };
  if (tile->rank() == 0 || copies.contains(tile) ||
      std::ranges::none_of(match.pairs, is_made_in_loop))
    return;
  for (const Value* operand : tile->op->operands) compute_again(build, operand, match, copies);
  build.copy(*tile->op, copies);
}

/// Gives the tile that takes the place of `again`. The slot after the last is for one that is
/// computed again, so that either is read where it lies.
Value* keep(const Repeat& repeat, size_t trip_counter, int64_t slots) {
  Op& loop = *repeat.match.loop;
  ir::Shape shape = repeat.first->shape();
  shape.insert(shape.begin(), slots + 1);
  Value* buffer = Builder::before(loop).alloc(repeat.first->dtype(), shape);
  buffer->name = "kept";
  shape[0] = 1;
  const auto place = [&](Builder& build, Value* slot) {
    ir::Values offsets = build.origin(buffer);
    offsets[0] = slot;
    return offsets;
  };
  const auto store = [&](Builder& build, Value* slot, Value* tile) {
    const ir::Values offsets = place(build, slot);
    build.store(buffer, offsets, build.reshape(tile, shape), {.in_bounds = true});
  };

  Builder early = Builder::after(*repeat.first->op);
  const Count trip = {&early, ir::Loop(loop).carried(trip_counter)};
  Builder fits = early.inside(early.branch((trip < slots).value).region());
  store(fits, trip.value, repeat.first);

  Builder late = Builder::before(*repeat.again->op);
  std::optional<Count> wanted;
  Count is_kept = {&late, late.boolean(true)};
  for (const auto& [counter, given] : repeat.match.counters) {
    const auto [start, step] = progress_of(counter);
    Value* by = step->constant() ? late.constant(*step->constant()) : step;
    const Count gone = Count{&late, given}.wide() - start;
    if (!wanted) wanted = (gone / by).named("trip");
    is_kept = is_kept.also((*wanted * by).apply(OpKind::Eq, gone));
  }
  const Count filled = Count{&late, loop.result(trip_counter)}.at_most(slots);
  is_kept = is_kept.also((wanted.value() + 1).is_positive());
  is_kept = is_kept.also(wanted.value() < filled).named("is_kept");
  Builder missing = late.inside(late.branch(is_kept.negated().value).region());
  ir::ValueMap copies;
  compute_again(missing, repeat.again, repeat.match, copies);
  Value* spare = late.integer(slots, ir::DType::I64);
  store(missing, missing.integer(slots, ir::DType::I64), copies.at(repeat.again));
  const ir::Values offsets =
      place(late, late.apply(OpKind::Select, {is_kept.value, wanted.value().value, spare}));
  Value* tile = late.load(buffer, offsets, shape, nullptr, {.in_bounds = true});
  tile->name = repeat.again->name;
  return late.reshape(tile, repeat.again->shape());
}

size_t count_trips(Op& op) {
  const ir::Loop loop(op);
  Builder body(loop.body(), op.location);
  const size_t slot = loop.add_carried(Builder::before(op).integer(0, ir::DType::I64));
  loop.next(slot) = (Count{&body, loop.carried(slot)} + 1).value;
  for (Value* alias : loop.aliases(slot)) alias->name = "trips";
  return slot;
}

}  // namespace

int64_t multiplications_once_kept(ir::Kernel& backward) {
  const Repeats repeats(backward);
  int64_t count = 0;
  for (const Op* product : ir::find_ops(*backward.body, OpKind::MatMul)) {
    if (!repeats.saved.contains(product))
      count += ir::element_count(product->result()->shape()) * depth_of(*product);
  }
  return count;
}

void keep_products(ir::Kernel& backward) {
  const Repeats repeats(backward);
  int64_t bytes = 0;
  for (const Repeat& repeat : repeats.found)
    bytes += ir::element_count(repeat.first->shape()) * ir::byte_size(repeat.first->dtype());
  if (bytes == 0 || 2 * bytes > kMostKeptBytes) return;
  std::map<const Op*, size_t> trip_counters;
  ir::ValueMap loaded;
  for (const Repeat& repeat : repeats.found) {
    Op& loop = *repeat.match.loop;
    if (!trip_counters.contains(&loop)) trip_counters[&loop] = count_trips(loop);
    loaded[repeat.again] = keep(repeat, trip_counters[&loop], kMostKeptBytes / bytes);
  }
  ir::replace_uses(*backward.body, loaded);
}

}  // namespace tilec::passes::schedules
