#include <algorithm>

#include "codegen/cuda/analysis/copies.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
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

class PipelineBuilder {
 public:
  PipelineBuilder(ir::Kernel& kernel, Copies copies)
      : kernel_(kernel),
        body_(*kernel.body),
        first_(*body_.ops.front()),
        prelude_(Builder::at_start(body_)),
        written_(passes::written_parameters(kernel)),
        by_producer_(copies.by_producer),
        copies_(std::move(copies.all)) {}

  void run() {
    for (Copy& copy : copies_) assign_pipeline(copy);
    order_blocks();
    keep_apart();
    by_producer_ ? build_producer() : build_prefetches();
    ir::ValueMap replaced;
    for (const Copy& copy : copies_) {
      Value* staged = copy.staging->result();
      Op& take =
          Builder::before(*copy.staging).create(OpKind::TakeStage, {copy.pipeline}, {staged->type});
      take.result()->name = staged->name;
      replaced[staged] = take.result();
    }
    ir::replace_uses(body_, replaced);
    passes::remove_dead_code(kernel_);
  }

 private:
  static const Value* parameter_of(const Copy& copy) {
    return passes::memory_roots(ir::Access(*copy.load).array())[0];
  }

  /// Loops that follow one another share the pipeline of an array.
  void assign_pipeline(Copy& copy) {
    const Op* loop = enclosing_loop(*copy.load);
    const bool deep = loop != nullptr && is_innermost(*loop);
    SharedTile tile = SharedTile::of(copy.staging->result());
    if (!by_producer_) tile.dtype = copy.load->result()->dtype();  // the product rounds it instead
    for (const Copy& other : copies_) {
      const auto shares_loop = [&](const Copy& third) {
        return third.pipeline == other.pipeline && enclosing_loop(*third.load) == loop;
      };
      if (deep && other.pipeline != nullptr && other.pipeline->op->attributes.count == 0 &&
          parameter_of(other) == parameter_of(copy) && SharedTile::of(other.pipeline) == tile &&
          row_axis(other.load->result()->shape()) == row_axis(copy.load->result()->shape()) &&
          std::ranges::none_of(copies_, shares_loop)) {
        copy.pipeline = other.pipeline;
        return;
      }
    }
    const ir::Type type{ir::Type::Kind::Pipeline, tile.dtype, {tile.height, tile.width}};
    copy.pipeline = prelude_.create(OpKind::Pipeline, {}, {type}, {.count = deep ? 0 : 1}).result();
    copy.pipeline->name = kernel_.parameters[parameter_of(copy)->index()].name + "_tiles";
  }

  void keep_apart() {
    std::set<int> arrays;
    for (const Copy& copy : copies_)
      arrays.insert(copy.origins.arrays.begin(), copy.origins.arrays.end());
    for (const int read : arrays) {
      for (size_t other = 0; kernel_.arrays_may_alias && other < written_.size(); ++other) {
        if (written_[other])
          prelude_.create(OpKind::AssumeApart, {body_.argument(read), body_.argument(other)});
      }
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
      // Grouping along axis 0 keeps neighbours on it together, so TMA can multicast the other copy.
      last.pipeline->op->attributes.multicast =
          by_producer_ && own_axis(first, last) == 0 && copies_.size() == 2;
      Builder::at_start(body_).create(
          OpKind::GroupBlocks, {}, {},
          {.axes = {own_axis(first, last), own_axis(last, first)}, .count = kGroupHeight});
      return;
    }
    const Op* loop = enclosing_loop(*last.load);
    if (loop == nullptr || loop->kind != OpKind::For) return;
    Origins start(written_);
    Origins stop(written_);
    start.add({loop->operands[0]});
    stop.add({loop->operands[1]});
    if (stop.uses_block_id(0) && !start.uses_block_id(0))
      Builder::at_start(body_).create(OpKind::ReverseBlocks, {}, {}, {.axis = 0});
  }

  void fetch(Builder& build, const Copy& copy, const ir::ValueMap& map) const {
    ir::Values operands = {copy.pipeline};
    for (Value* operand : copy.load->operands) operands.push_back(ir::mapped(map, operand));
    build.location = copy.load->location;
    build.create(by_producer_ ? OpKind::TmaLoad : OpKind::AsyncLoad, operands, {},
                 {.axis = row_axis(copy.load->result()->shape()), .aligned = copy.provable});
  }

  /// The kernel again, with the copies as its only effects.
  void build_producer() {
    ir::Region& region = prelude_.create(OpKind::Producer, {}).add_region();
    ir::ValueMap map;
    for (auto op = first_.position; op != body_.ops.end(); ++op) Builder(region).copy(**op, map);
    std::vector<Op*> effects;
    ir::walk(region, [&](Op& op) {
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
    ir::replace_uses(region, unused);
    for (Op* op : effects) op->erase();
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
      Value* pipeline = copies_.front().pipeline;
      Value* stages =
          build.create(OpKind::StageCount, {pipeline}, {ir::Type::scalar(DType::I32)}).result();
      Value* ahead = build.apply(OpKind::Sub, {stages, build.integer(1)});
      ahead->name = "ahead";
      Op& prologue = build.counted_loop(build.integer(0), ahead, build.integer(1));
      prefetch(build.inside(prologue.region()), loop, steps, loop.start(),
               prologue.region().argument(0));

      Builder top = Builder::before(*steps.front());
      top.location = op->location;
      top.create(OpKind::WaitCopies, {pipeline});
      if (kernel_.gpu->tier == ir::Tier::Hopper) top.create(OpKind::ProxyFence, {});
      top.create(OpKind::Barrier, {});
      prefetch(top, loop, steps, loop.index(), ahead);
      Builder end = Builder::after(*op);
      if (loops.size() > 1 || enclosing_loop(*op) != nullptr) end.create(OpKind::Barrier, {});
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
    build.create(OpKind::CommitCopies, {});
  }

  ir::Kernel& kernel_;
  ir::Region& body_;
  Op& first_;
  Builder prelude_;  ///< in front of that first operation
  std::vector<bool> written_;
  bool by_producer_;
  std::vector<Copy> copies_;
};

}  // namespace

void pipeline_loads(ir::Kernel& kernel, Remarks& remarks) {
  if (kernel.gpu->tier < ir::Tier::Pipelined) return;
  Copies copies = find_copies(kernel, false);
  if (kernel.gpu->tier == ir::Tier::Hopper) {
    Copies by_producer = find_copies(kernel, true);
    if (by_producer.missed.size() <= copies.missed.size()) {
      copies = std::move(by_producer);
    } else {
      remark(remarks, *by_producer.missed[0].first,
             "this operand is copied by cp.async, not by TMA", {by_producer.missed[0].second});
    }
  }
  for (const auto& [load, obstacle] : copies.missed)
    remark(remarks, *load, "this operand is not copied ahead of its product", {obstacle});
  if (!copies.all.empty()) PipelineBuilder(kernel, std::move(copies)).run();
}

}  // namespace tilec::codegen::cuda
