#include <algorithm>

#include "codegen/common/names.hpp"
#include "codegen/cuda/copies.hpp"
#include "codegen/cuda/steps.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/aliases.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

class QueueBuilder {
 public:
  QueueBuilder(Plan& plan, Copies copies)
      : plan_(plan),
        body_(*plan.kernel.body),
        by_producer_(copies.by_producer),
        copies_(std::move(copies.all)) {}

  void run() {
    if (copies_.empty()) return;
    for (Copy& copy : copies_) assign_queue(copy);
    order_blocks();
    by_producer_ ? build_producer() : build_prefetches();
    ir::ValueMap replaced;
    for (const Copy& copy : copies_) {
      Value* staged = copy.staging->result();
      Builder build = Builder::before(*copy.staging);
      Op& take = intrinsic(build, plan_.queues[copy.queue].name + ".take()", {}, {staged->type});
      take.result()->name = staged->name;
      replaced[staged] = take.result();
      plan_.takes[&take] = copy.queue;
      plan_.shared.erase(staged);
      plan_.stagings.erase(copy.staging);
      plan_.shared.insert(take.result());
    }
    ir::replace_uses(body_, replaced);
    passes::remove_dead_code(plan_.kernel);
  }

 private:
  /// Loops that follow one another share the queue of an array.
  void assign_queue(Copy& copy) {
    Value* array = ir::Access(*copy.load).array();
    const Op* loop = enclosing_loop(*copy.load);
    const bool rounds = array->dtype() != copy.staging->result()->dtype();
    Queue wanted{"",
                 SharedTile::of(copy.staging->result()),
                 passes::memory_roots(array)[0]->index(),
                 row_axis(*copy.load),
                 rounds,
                 loop != nullptr && is_innermost(*loop)};
    if (rounds && !by_producer_)
      wanted.tile.dtype = array->dtype();  // the product rounds it instead

    for (const int read : copy.origins.arrays) keep_apart(read);
    if (copy.provable)
      plan_.aligned[wanted.parameter] = kVectorBytes / ir::byte_size(array->dtype());
    for (copy.queue = 0; copy.queue < plan_.queues.size(); ++copy.queue) {
      const Queue& queue = plan_.queues[copy.queue];
      const auto shares_loop = [&](const Copy& other) {
        return &other < &copy && other.queue == copy.queue && enclosing_loop(*other.load) == loop;
      };
      if (wanted.deep && queue.deep && queue.parameter == wanted.parameter &&
          queue.tile == wanted.tile && queue.row_axis == wanted.row_axis &&
          std::ranges::none_of(copies_, shares_loop))
        return;
    }
    wanted.name = names_.fresh(plan_.kernel.parameters[wanted.parameter].name + "_tiles");
    plan_.queues.push_back(wanted);
  }

  void keep_apart(int read) {
    for (int other = 0; plan_.kernel.arrays_may_alias && other < std::ssize(plan_.written);
         ++other) {
      if (plan_.written[other]) plan_.apart.emplace(read, other);
    }
  }

  /// Blocks that meet through atomics may count on starting in order; others cannot tell.
  void order_blocks() {
    constexpr int kAxes = 4;
    constexpr int kGroupHeight = 16;
    if (!ir::find_ops(body_, OpKind::Atomic).empty()) return;
    const auto own_axis = [&](const Copy& copy, const Copy& other) {
      int axis = 0;
      while (axis < kAxes &&
             (!copy.origins.uses_block_id(axis) || other.origins.uses_block_id(axis)))
        ++axis;
      return axis;
    };
    const Copy& first = copies_.front();
    const Copy& last = copies_.back();
    if (own_axis(first, last) < kAxes && own_axis(last, first) < kAxes) {
      // Grouping along axis 0 keeps neighbours on it together, so they can share the other copy.
      plan_.queues[last.queue].pairs =
          by_producer_ && own_axis(first, last) == 0 && copies_.size() == 2;
      return plan_.block_order.push_back(cat("group<", own_axis(first, last), ", ",
                                             own_axis(last, first), ", ", kGroupHeight, '>'));
    }
    const Op* loop = enclosing_loop(*last.load);
    if (loop == nullptr || loop->kind != OpKind::For) return;
    Origins start(plan_);
    Origins stop(plan_);
    start.add({loop->operands[0]});
    stop.add({loop->operands[1]});
    if (stop.uses_block_id(0) && !start.uses_block_id(0))
      plan_.block_order.emplace_back("reverse<0>");
  }

  void fetch(Builder& build, const Copy& copy, const ir::ValueMap& map) const {
    const Queue& queue = plan_.queues[copy.queue];
    const ir::Access access(*copy.load);
    ir::Values operands = access.indices();
    std::vector<std::string> offsets;
    for (Value*& offset : operands) {
      offset = ir::mapped(map, offset);
      offsets.push_back(cat('$', offsets.size()));
    }
    if (!by_producer_) operands.push_back(ir::mapped(map, access.array()));
    build.location = copy.load->location;
    intrinsic(build,
              cat(queue.name, ".fetch<", queue.row_axis, copy.provable ? "" : ", gpu::Rows::Any",
                  ">(", by_producer_ ? queue.name + "_map" : cat('$', offsets.size()), ", {",
                  join(offsets), "})"),
              operands);
  }

  /// The kernel again, with the copies as its only effects.
  void build_producer() {
    ir::Kernel producer;
    producer.launch = plan_.kernel.launch;
    producer.parameters = plan_.kernel.parameters;
    ir::ValueMap map;
    ir::copy_region(body_, *producer.body, map);
    std::vector<Op*> effects;
    ir::walk(*producer.body, [&](Op& op) {
      if (op.regions.empty() && ir::has_effects(op)) effects.push_back(&op);
    });
    for (const Copy& copy : copies_) {
      Builder build = Builder::before(*map.at(copy.load->result())->op);
      fetch(build, copy, map);
    }
    ir::ValueMap unused;
    for (Op* op : effects) {
      for (const auto& result : op->results)
        unused[result.get()] = Builder::before(*op).placeholder(result->type);
    }
    ir::replace_uses(*producer.body, unused);
    for (Op* op : effects) op->erase();
    passes::remove_dead_code(producer);
    plan_.producer = std::move(producer);
  }

  void build_prefetches() {
    std::vector<Op*> loops;
    for (const Copy& copy : copies_) {
      if (std::ranges::count(loops, copy.load->parent->parent) == 0)
        loops.push_back(copy.load->parent->parent);
    }
    for (Op* op : loops) {
      const ir::Loop loop(*op);
      std::vector<Op*> steps;
      for (const auto& inner : loop.body().ops) steps.push_back(inner.get());
      Builder build = Builder::before(*op);
      Value* ahead = intrinsic(build, "kStages - 1", {}, {ir::Type::scalar(DType::I32)}).result();
      ahead->name = "ahead";
      Op& prologue = build.counted_loop(build.integer(0), ahead, build.integer(1));
      prefetch(build.inside(prologue.region()), loop, steps, loop.start(),
               prologue.region().argument(0));

      Builder top = Builder::before(*steps.front());
      top.location = op->location;
      intrinsic(top, "gpu::wait_for_copies<kStages - 2>()");
      if (plan_.tier == Tier::Hopper) intrinsic(top, "gpu::fence_for_async()");
      intrinsic(top, std::string(kBarrier));
      prefetch(top, loop, steps, loop.index(), ahead);
      Builder end = Builder::after(*op);
      if (loops.size() > 1 || enclosing_loop(*op) != nullptr) intrinsic(end, std::string(kBarrier));
    }
  }

  /// Starts the copies of the trip that comes `trips` after the one with this index, if one does.
  void prefetch(Builder build, const ir::Loop& loop, const std::vector<Op*>& steps, Value* index,
                Value* trips) const {
    const auto wide = [&](Value* number) { return build.cast(number, DType::I64); };
    Value* later = build.apply(
        OpKind::Add, {wide(index), build.apply(OpKind::Mul, {wide(trips), wide(loop.step())})});
    const bool rises = loop.step()->constant().value_or(ir::Scalar()).as_float() > 0;
    Op& branch =
        build.branch(build.apply(OpKind::Lt, rises ? ir::Values{later, wide(loop.stop())}
                                                   : ir::Values{wide(loop.stop()), later}));
    Builder inside = build.inside(branch.region());
    ir::ValueMap map = {{loop.index(), inside.cast(later, index->dtype())}};
    for (const Op* step : steps) {
      const auto is_needed = [&](const Copy& copy) {
        return std::ranges::any_of(step->result_values(), [&](const Value* result) {
          return copy.origins.found.contains(result);
        });
      };
      if (std::ranges::any_of(copies_, is_needed)) inside.copy(*step, map);
      const auto copy = std::ranges::find(copies_, step, &Copy::load);
      if (copy != copies_.end()) fetch(inside, *copy, map);
    }
    intrinsic(build, "gpu::commit_copies()");
  }

  Plan& plan_;
  ir::Region& body_;
  bool by_producer_;
  std::vector<Copy> copies_;
  Names names_;
};

}  // namespace

void queue_operands(Plan& plan) {
  if (plan.tier < Tier::Pipelined) return;
  Copies copies = find_copies(plan, false);
  if (plan.tier == Tier::Hopper) {
    Copies by_producer = find_copies(plan, true);
    if (by_producer.missed.size() <= copies.missed.size()) {
      copies = std::move(by_producer);
    } else {
      plan.remark(*by_producer.missed[0].first,
                  "this operand is copied by cp.async, not by tensor copies",
                  {by_producer.missed[0].second});
    }
  }
  for (const auto& [load, obstacle] : copies.missed)
    plan.remark(*load, "this operand is not copied ahead of its product", {obstacle});
  QueueBuilder(plan, std::move(copies)).run();
}

}  // namespace tilec::codegen::cuda
