#include <algorithm>
#include <ranges>

#include "codegen/cpu/elements.hpp"
#include "codegen/cpu/nibbles.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/terms.hpp"
#include "codegen/cpu/tiles.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

/// Copies a tile into another, at `offsets` if there are any.
void copy(Builder& build, const Op& owner, Value* to, Value* from, const Values& offsets = {}) {
  const int row = row_axis(from->shape());
  const bool is_contiguous = row >= 0 && ir::row_major_strides(to->shape())[row] == 1;
  add_loops(build, owner, from->shape(), is_contiguous ? owner.attributes.lane_bytes : 0,
            [&](Elements& elements, const Index& index) {
              Index place = {offsets.empty() ? index.at : offsets, index.across};
              for (size_t axis = 0; !offsets.empty() && axis < index.at.size(); ++axis)
                place.at[axis] = add_indices(elements.build, offsets[axis], index.at[axis]);
              elements.write(to, place, elements.of(from, index));
            });
}

/// Notes the tiles in memory that a large factor is computed from, with the axis of each that
/// counts its columns. Says whether all of them could lie one column after another.
bool find_dense_sources(Value* tile, const ProductSizes& sizes, Values& found,
                        std::vector<int>& axes) {
  if (!is_real_tile(tile)) return true;
  const ir::Shape extents = ir::squeezed(tile->shape());
  if (is_fused(tile)) {
    return std::ssize(extents) == 2 && extents[0] * extents[1] == sizes.n * sizes.k &&
           std::ranges::all_of(tile->op->operands, [&](Value* operand) {
             return find_dense_sources(operand, sizes, found, axes);
           });
  }
  // Either axis of a square might be its depth.
  if (extents != ir::Shape{sizes.n, sizes.k} || sizes.n == sizes.k) return false;
  if (std::ranges::count(found, tile) != 0) return true;
  found.push_back(tile);
  axes.push_back(
      static_cast<int>(std::ranges::find(tile->shape(), sizes.n) - tile->shape().begin()));
  return true;
}

class LoopMaker {
 public:
  explicit LoopMaker(ir::Kernel& kernel) : body_(*kernel.body), uses_(ir::count_uses(body_)) {}

  void run() {
    visit(body_);
    for (Op* op : replaced_) op->erase();
    for (Op* op : controls_) {
      for (size_t i = op->results.size(); i-- > 0;) {
        if (!is_real_tile(op->result(i))) continue;
        op->kind == OpKind::If ? ir::remove_branch_result(*op, i) : ir::Loop(*op).remove_carried(i);
      }
    }
    uses_ = ir::count_uses(body_);
    remove_unused(body_);
  }

 private:
  void visit(ir::Region& region) {
    std::vector<Op*> ops;
    for (const auto& op : region.ops) ops.push_back(op.get());
    for (Op* op : ops) {
      const bool from_zero = is_product(*op) && op->operands[2]->constant() ==
                                                    ir::Scalar::of_int(op->operands[2]->dtype(), 0);
      for (Value*& operand : op->operands) operand = ir::mapped(memory_, operand);
      Builder build = Builder::before(*op);
      if (op->is(ir::Control)) {
        lower_control(build, *op);
      } else if (is_product(*op)) {
        lower_product(build, *op, from_zero);
      } else if (!op->attributes.fused && lower(build, *op)) {
        replaced_.push_back(op);
      }
    }
    for (Value*& yielded : region.yields) yielded = ir::mapped(memory_, yielded);
  }

  /// The memory that allocate_scratch gave to a result.
  Value* buffer_for(Builder& build, const Value* tile) {
    const Op& op = *tile->op;
    const Values results = op.result_values();
    const int64_t offset = op.attributes.buffers.at(
        std::count_if(results.begin(), results.begin() + tile->index(), is_real_tile));
    if (!op.attributes.in_place) {
      buffers_[offset] =
          build.create(OpKind::Buffer, {}, {tile->type}, {.buffers = {offset}}).result();
      buffers_[offset]->name = tile->name;
    }
    return memory_[tile] = buffers_.at(offset);
  }

  /// A tile that flows through a branch or a loop lives in one buffer, which they write to.
  void lower_control(Builder& build, Op& op) {
    Values variables(op.results.size());
    for (size_t i = 0; i < variables.size(); ++i) {
      if (!is_real_tile(op.result(i))) continue;
      variables[i] = buffer_for(build, op.result(i));
      if (op.kind == OpKind::If) continue;
      const Op* last = ir::Loop(op).next(i)->op;
      if (last == nullptr || !last->attributes.accumulates || !last->attributes.from_zero)
        copy(build, op, variables[i], ir::Loop(op).initial(i));
      for (const Value* alias : ir::Loop(op).aliases(i)) memory_[alias] = variables[i];
    }
    for (const auto& region : op.regions) {
      visit(*region);
      if (op.kind == OpKind::While && region == op.regions[0]) continue;
      Builder end = build.inside(*region);
      for (size_t i = 0; i < variables.size(); ++i) {
        if (variables[i] != nullptr && region->yields[i] != variables[i])
          copy(end, op, variables[i], region->yields[i]);
      }
    }
    controls_.push_back(&op);
    op.attributes.buffers.clear();
    if (!op.attributes.per_lane) op.attributes.lane_bytes = 0;
  }

  void lower_product(Builder& build, Op& op, bool from_zero) {
    Value* total = buffer_for(build, op.result());
    if (!from_zero && op.operands[2] != total) copy(build, op, total, op.operands[2]);
    op.operands[2] = total;
    op.attributes.in_place = true;
    op.attributes.from_zero |= from_zero;
    if (op.kind == OpKind::FusedMma) lower_fused_product(build, op);
  }

  void lower_fused_product(Builder& build, Op& op) {
    const ProductSizes sizes(op);
    const std::vector<Factors> factors = factors_of(op);
    const int last = op.result()->rank() - 1;
    Values operands = {op.operands[2]};
    for (const Factors& pair : factors) operands.push_back(pair.a);
    Index index = {Values(last + 1, build.integer(0)), op.attributes.axis};
    Values dense;
    std::vector<int> axes;
    const auto can_be_dense = [&](const Factors& pair) {
      return find_dense_sources(pair.b, sizes, dense, axes);
    };
    if (op.operands[0]->dtype() == op.result()->dtype() ||
        !std::ranges::all_of(factors, can_be_dense)) {
      dense.clear();
      axes.clear();
    }
    std::ranges::copy(dense, std::back_inserter(operands));
    ir::Region& body = build
                           .create(OpKind::StreamFactor, operands, {},
                                   {.axis = op.attributes.axis,
                                    .axes = axes,
                                    .lane_bytes = op.attributes.lane_bytes,
                                    .from_zero = op.attributes.from_zero})
                           .add_region();
    Value* matrix = body.add_argument(ir::Type::scalar(DType::I32));
    if (last == 2 && op.result()->shape()[0] > 1) index.at[0] = matrix;
    index.at[index.across == last ? last - 1 : last] =
        body.add_argument(ir::Type::scalar(DType::I64));
    Elements elements(op, build.inside(body), body.add_argument(matrix->type));
    for (const Factors& pair : factors) body.yields.push_back(elements.of(pair.b, index));
    tabulate_nibbles(body);
    replaced_.push_back(&op);
  }

  /// Says whether the operation has loops, which now stand in for it.
  bool lower(Builder& build, Op& op) {
    const bool gives_tile = !op.results.empty() && is_real_tile(op.result());
    const int lane_bytes = op.attributes.lane_bytes;
    if (op.kind == OpKind::Store) {
      lower_store(build, op);
    } else if (op.kind == OpKind::Reduce || op.kind == OpKind::Scan) {
      lower_collective(build, op);
    } else if (op.kind == OpKind::Assert && is_real_tile(op.operands[0])) {
      add_loops(build, op, op.operands[0]->shape(), lane_bytes,
                [&](Elements& elements, const Index& index) {
                  elements.build.create(op.kind, {elements.of(op.operands[0], index)}, {},
                                        {.text = op.attributes.text});
                });
    } else if (ir::Access::matches(op)) {
      if (op.kind == OpKind::Load || !is_real_tile(op.operands[1])) return false;
      lower_indexed(build, op);
    } else if (gives_tile) {
      lower_tile(build, op);
    } else {
      return false;
    }
    return true;
  }

  void lower_tile(Builder& build, const Op& op) {
    Value* result = buffer_for(build, op.result());
    if (can_fuse(&op)) {
      return add_loops(build, op, result->shape(), op.attributes.lane_bytes,
                       [&](Elements& elements, const Index& index) {
                         elements.write(result, index, elements.compute(op, index));
                       });
    }
    if (op.operands[0] != result) copy(build, op, result, op.operands[0]);
    if (op.kind == OpKind::Insert)
      copy(build, op, result, op.operands[1], clamped_offsets(build, op));
    if (op.kind == OpKind::Concat) {
      Values second(result->rank(), build.integer(0));
      second[op.attributes.axis] = build.integer(op.operands[0]->shape()[op.attributes.axis]);
      copy(build, op, result, op.operands[1], second);
    }
  }

  static void lower_store(Builder& build, const Op& op) {
    Value* tile = op.operands[1];
    Values operands = op.operands;
    operands.erase(operands.begin() + 1);
    const Sources read = sources({}, op.attributes.streams ? Values{tile} : Values());
    for (const Value* source : read.others) {
      if (source->op != nullptr && source->op->attributes.borrows)
        operands.push_back(source->op->result());
    }
    ir::Region& body = build
                           .create(OpKind::WriteBox, operands, {},
                                   {.order = op.attributes.order,
                                    .buffers = op.attributes.buffers,
                                    .streams = op.attributes.streams})
                           .add_region();
    Builder inside = build.inside(body);
    copy(inside, op, body.add_argument(tile->type), tile);
  }

  void lower_indexed(Builder& build, const Op& op) {
    const bool is_used =
        !op.results.empty() && (op.kind == OpKind::Gather || uses_.contains(op.result()));
    Value* result = is_used ? buffer_for(build, op.result()) : nullptr;
    const ir::Attributes& form = op.attributes;
    Builder here = op.kind == OpKind::Atomic
                       ? build.inside(build.create(OpKind::ShareLock, {}).add_region())
                       : build;
    add_loops(here, op, op.operands[1]->shape(), form.lane_bytes,
              [&](Elements& elements, const Index& index) {
                Values operands;
                for (size_t i = 0; i < op.operands.size(); ++i) {
                  const size_t axis = i - kFirstIndex;
                  const bool counts =
                      index.across >= 0 && axis < form.steps.size() && form.steps[axis] == 1;
                  operands.push_back(counts ? elements.ramp(op.operands[i], index)
                                            : elements.of(op.operands[i], index));
                }
                Op& access = elements.build.create(op.kind, operands, {},
                                                   {.atomic = form.atomic,
                                                    .order = form.order,
                                                    .scope = form.scope,
                                                    .in_bounds = form.in_bounds,
                                                    .per_lane = op.is(ir::Writes)});
                if (!op.results.empty()) access.add_result(ir::Type::scalar(op.result()->dtype()));
                if (is_used) elements.write(result, index, access.result());
              });
  }

  void lower_collective(Builder& build, const Op& op) {
    const int axis = op.attributes.axis;
    Values buffers;
    for (const Value* result : op.result_values())
      buffers.push_back(is_real_tile(result) && uses_.contains(result) ? buffer_for(build, result)
                                                                       : nullptr);
    const auto finish = [&](Elements& elements, Index index, const Values& totals) {
      if (op.kind == OpKind::Reduce) {
        index.at.erase(index.at.begin() + axis);
        if (index.across > axis) --index.across;
      }
      for (size_t i = 0; i < totals.size(); ++i) {
        if (buffers[i] != nullptr) elements.write(buffers[i], index, totals[i]);
        if (is_real_tile(op.result(i))) continue;
        memory_[op.result(i)] = totals[i];
        if (!op.result(i)->name.empty()) totals[i]->name = op.result(i)->name;
      }
    };
    ir::Shape lines = op.operands[0]->shape();
    const bool along_rows = op.attributes.lane_bytes > 0 && axis == row_axis(lines);
    lines[axis] = 1;
    add_loops(build, op, lines, along_rows ? 0 : op.attributes.lane_bytes,
              [&](Elements& elements, const Index& line) {
                along_rows ? finish(elements, line, {reduce_row(elements.build, op, line)})
                           : combine_in_order(elements, op, line, finish);
              });
  }

  static Value* reduce_row(Builder& build, const Op& op, const Index& row) {
    Value* tile = op.operands[0];
    Op& loop = build.create(OpKind::ReduceRow, {}, {ir::Type::scalar(tile->dtype())},
                            {.value = identity_of(op).value(),
                             .count = static_cast<int>(tile->shape()[op.attributes.axis]),
                             .lane_bytes = op.attributes.lane_bytes});
    ir::Region& body = loop.add_region();
    Elements elements(op, build.inside(body), body.add_argument(ir::Type::scalar(DType::I32)));
    body.yields = {elements.of(tile, {row.at, op.attributes.axis})};
    ir::ValueMap copies;
    ir::copy_region(op.region(), loop.add_region(), copies);
    return loop.result();
  }

  /// Combines the elements of a line along the axis one by one, or those of a vector of such lines.
  void combine_in_order(Elements& outer, const Op& op, const Index& line,
                        const std::function<void(Elements&, const Index&, const Values&)>& finish) {
    const int64_t length = op.operands[0]->shape()[op.attributes.axis];
    Builder& build = outer.build;
    Values zeros;
    for (const Value* tile : op.operands)
      zeros.push_back(build.filled(ir::Type::scalar(tile->dtype()), 0));
    Op& counted = build.counted_loop({build.integer(0), build.integer(length), build.integer(1)});
    const ir::Loop loop(counted);
    loop.index()->name = "k";
    Elements elements = outer.inside(loop.body());
    Builder& inner = elements.build;
    Index index = line;
    index.at[op.attributes.axis] =
        op.attributes.reverse ? inner.apply(OpKind::Sub, {inner.integer(length - 1), loop.index()})
                              : loop.index();
    Values arguments;
    Values next;
    for (size_t i = 0; i < zeros.size(); ++i) {
      arguments.push_back(loop.carried(loop.add_carried(zeros[i])));
      counted.result(i)->name = "so_far";
      next.push_back(elements.of(op.operands[i], index));
    }
    std::ranges::copy(next, std::back_inserter(arguments));
    Op& branch = inner.branch(inner.apply(OpKind::Eq, {loop.index(), inner.integer(0)}));
    branch.region(0).yields = next;
    ir::ValueMap copies;
    ir::for_each_use(op.region(), [&](Value*& use) { use = ir::mapped(memory_, use); });
    branch.region(1).yields =
        inner.inside(branch.region(1)).inline_region(op.region(), arguments, copies);
    for (size_t i = 0; i < next.size(); ++i) loop.next(i) = branch.add_result(next[i]->type);
    op.kind == OpKind::Scan ? finish(elements, index, branch.result_values())
                            : finish(outer, line, counted.result_values());
  }

  /// Fused tiles go, but for the views that something still reads memory through.
  void remove_unused(ir::Region& region) {
    for (auto next = region.ops.end(); next != region.ops.begin();) {
      Op& op = **std::prev(next);
      const bool is_idle = op.is(ir::Pure) && !is_product(op);
      const auto is_used = [&](const auto& result) { return uses_[result.get()] > 0; };
      if (is_idle && std::ranges::none_of(op.results, is_used)) {
        ir::for_each_use(op, [&](Value*& use) { --uses_[use]; });
        op.erase();
        continue;
      }
      for (const auto& inner : std::views::reverse(op.regions)) remove_unused(*inner);
      --next;
    }
  }

  ir::Region& body_;
  ir::UseCounts uses_;
  ir::ValueMap memory_;  ///< what stands for each result that has been replaced
  std::unordered_map<int64_t, Value*> buffers_;  ///< the latest at each offset
  std::vector<Op*> replaced_;
  std::vector<Op*> controls_;
};

}  // namespace

void make_loops(ir::Kernel& kernel) { LoopMaker(kernel).run(); }

}  // namespace tilec::codegen::cpu
