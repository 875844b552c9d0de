#include "codegen/cuda/passes/run_ahead.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/structure.hpp"
#include "ir/control.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

ir::Values mapped(const ir::ValueMap& map, ir::Values values) {
  for (Value*& value : values) value = ir::mapped(map, value);
  return values;
}

void start_copy(Builder build, const Feed& feed, const ir::ValueMap& map) {
  const Op& load = *feed.copy.load;
  const bool gathers = load.kind == OpKind::Gather;
  build.location = load.location;
  ir::Values operands = mapped(map, load.operands);
  if (const auto padding = operands[1]->constant(); padding && gathers)
    operands[1] = build.constant(*padding);
  operands.insert(operands.begin(), feed.pipeline);
  build.create(
      feed.copy.method, operands, {},
      {.axis = gathers ? 0 : row_axis(load.result()->shape()), .aligned = feed.copy.aligned});
}

/// Repeats an operation without its effects, but with the copies of the feeds.
void repeat(Builder& build, const Op& op, const std::vector<Feed>& feeds, ir::ValueMap& map) {
  for (const Feed& feed : feeds) {
    if (feed.copy.load == &op) start_copy(build, feed, map);
  }
  if (!op.is(ir::Control) && !ir::has_effects(op)) {
    build.copy(op, map);
    return;
  }
  if (!op.is(ir::Control)) {
    for (const auto& result : op.results) map[result.get()] = build.placeholder(result->type);
    return;
  }
  Op& twin = build.create(op.kind, mapped(map, op.operands), {}, op.attributes);
  twin.location = op.location;
  for (const auto& region : op.regions) {
    ir::Region& inner = twin.add_region();
    for (const auto& argument : region->arguments)
      map[argument.get()] = inner.add_argument(argument->type, argument->name);
    Builder inside(inner, op.location);
    for (const auto& step : region->ops) repeat(inside, *step, feeds, map);
    inner.yields = mapped(map, region->yields);
  }
  for (const auto& result : op.results) {
    map[result.get()] = twin.add_result(result->type);
    twin.results.back()->name = result->name;
  }
}

/// Pipelines one loop. What it carries is carried a second time, some trips ahead.
class Prefetcher {
 public:
  Prefetcher(Op& op, const std::vector<Feed>& feeds) : op_(op), loop_(op), feeds_(feeds) {
    for (const auto& step : loop_.body().ops) steps_.push_back(step.get());
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      const auto is_needed = [&](const Value* alias) {
        return std::ranges::any_of(
            feeds, [&](const Feed& feed) { return feed.copy.slice.contains(alias); });
      };
      if (std::ranges::any_of(loop_.aliases(i), is_needed)) slots_.push_back(i);
    }
  }

  void run(bool feeds_wgmma) {
    Builder build = Builder::before(op_);
    Value* pipeline = feeds_.front().pipeline;
    Value* stages =
        build.create(OpKind::StageCount, {pipeline}, {ir::Type::scalar(DType::I32)}).result();
    Value* ahead = build.apply(OpKind::Sub, {stages, build.integer(1)});
    ahead->name = "ahead";
    Op& first = build.counted_loop({build.integer(0), ahead, build.integer(1)});
    const ir::Loop prologue(first);
    // The loop's own carried values do not exist yet, and those that no slice needs are not read.
    ir::ValueMap outside;
    for (size_t i = 0; i < loop_.carried_count(); ++i) {
      for (const Value* alias : loop_.aliases(i)) outside[alias] = loop_.initial(i);
    }
    for (const size_t slot : slots_) prologue.add_carried(loop_.initial(slot));
    prefetch(build.inside(prologue.body()), prologue, outside, true, prologue.index());

    Builder top = Builder::before(*steps_.front());
    top.location = op_.location;
    top.create(OpKind::WaitCopies, {pipeline});
    if (feeds_wgmma) top.create(OpKind::ProxyFence, {});
    top.create(OpKind::Barrier, {});
    for (const auto& result : first.results) loop_.add_carried(result.get());
    prefetch(top, loop_, outside, false, ahead);
  }

 private:
  /// Starts the copies of a later trip, if there is one. `host` carries its state, in its last
  /// slots.
  void prefetch(Builder build, const ir::Loop& host, ir::ValueMap map, bool from_start,
                Value* trips) const {
    const size_t first = host.carried_count() - slots_.size();
    for (size_t i = 0; i < slots_.size(); ++i) {
      const std::string& name = loop_.carried(slots_[i])->name;
      for (Value* alias : host.aliases(first + i))
        alias->name = name.empty() ? "" : name + "_ahead";
      for (const Value* alias : loop_.aliases(slots_[i])) map[alias] = host.carried(first + i);
    }
    Value* later = nullptr;
    Value* runs = nullptr;
    if (op_.kind == OpKind::For) {
      const auto wide = [&](Value* number) { return build.cast(number, DType::I64); };
      later =
          build.apply(OpKind::Add, {wide(from_start ? loop_.start() : loop_.index()),
                                    build.apply(OpKind::Mul, {wide(trips), wide(loop_.step())})});
      runs = in_range(build, later, wide(loop_.stop()), wide(loop_.step()));
    } else {
      for (const auto& step : loop_.test().ops) repeat(build, *step, feeds_, map);
      runs = ir::mapped(map, loop_.test().yields[0]);
    }
    Op& branch = build.branch(runs);
    Builder inside = build.inside(branch.region());
    if (later != nullptr) map[loop_.index()] = inside.cast(later, loop_.index()->dtype());
    for (const Op* step : steps_) repeat(inside, *step, feeds_, map);
    for (size_t i = 0; i < slots_.size(); ++i) {
      branch.region(0).yields.push_back(ir::mapped(map, loop_.next(slots_[i])));
      branch.region(1).yields.push_back(host.carried(first + i));
      host.next(first + i) = branch.add_result(host.carried(first + i)->type);
    }
    build.create(OpKind::CommitCopies, {});
  }

  static Value* in_range(Builder& build, Value* index, Value* stop, Value* step) {
    const auto less = [&](Value* a, Value* b) { return build.apply(OpKind::Lt, {a, b}); };
    Value* zero = build.integer(0, DType::I64);
    return build.apply(OpKind::Select,
                       {less(zero, step), less(index, stop),
                        build.apply(OpKind::And, {less(step, zero), less(stop, index)})});
  }

  Op& op_;
  ir::Loop loop_;
  const std::vector<Feed>& feeds_;
  std::vector<Op*> steps_;
  std::vector<size_t> slots_;  ///< the carried values that the slices need
};

}  // namespace

void build_producer(Builder& build, const Op& first, const std::vector<Feed>& feeds) {
  Builder inside(build.create(OpKind::Producer, {}).add_region());
  ir::ValueMap map;
  for (auto op = first.position; op != first.parent->ops.end(); ++op)
    repeat(inside, **op, feeds, map);
}

void build_prefetches(const ir::Kernel& kernel, const std::vector<Feed>& feeds) {
  std::vector<Op*> loops;
  for (const Feed& feed : feeds) {
    Op* loop = enclosing_loop(*feed.copy.load);
    if (std::ranges::count(loops, loop) == 0) loops.push_back(loop);
  }
  for (Op* loop : loops) {
    Prefetcher(*loop, feeds).run(kernel.gpu->tier == ir::Tier::Hopper);
    if (loops.size() > 1 || enclosing_loop(*loop) != nullptr)
      Builder::after(*loop).create(OpKind::Barrier, {});
  }
}

}  // namespace tilec::codegen::cuda
