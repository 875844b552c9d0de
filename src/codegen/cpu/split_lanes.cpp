#include "codegen/cpu/split_lanes.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "analysis/divergence.hpp"
#include "analysis/memory.hpp"
#include "codegen/cpu/columns.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Type;
using ir::Value;
using ValueSet = std::unordered_set<const Value*>;

Value* lane_id(Builder& build) { return build.value(OpKind::LaneId, {}, Type::scalar(DType::I32)); }

void write_slot(Builder build, Value* slot, Value* value) {
  build.scatter(slot, {lane_id(build)}, value, nullptr, {.in_bounds = true, .per_lane = true});
}

Value* read_slot(Builder build, Value* slot, const Value* like) {
  Value* value = build.gather(slot, {lane_id(build)}, {}, nullptr, nullptr, {.in_bounds = true});
  value->name = like->name;
  return value;
}

/// The effects of some operations.
struct Summary {
  bool reads = false;
  bool writes = false;
  bool spins = false;
  std::set<analysis::Effect> shared;  ///< on the Allocs that all lanes see

  bool needs_barrier_before(const ir::Kernel& kernel, const Summary& next) const {
    const auto clashes = [&](analysis::Effect a, analysis::Effect b) {
      return analysis::conflict(kernel, a, b);
    };
    // A lane that holds a lock must reach its release before the next lane starts.
    return !spins && std::ranges::find_first_of(next.shared, shared, clashes) != next.shared.end();
  }

  void add(Summary other) {
    reads = reads || other.reads;
    writes = writes || other.writes;
    spins = spins || other.spins;
    shared.merge(other.shared);
  }
};

class Splitter {
 public:
  explicit Splitter(ir::Kernel& kernel) : kernel_(kernel) {}

  void run(ThreadOrder order) {
    ir::Region& body = *kernel_.body;
    divergence_ = std::make_unique<analysis::Divergence>(kernel_);
    const bool are_independent = lanes_are_independent();
    ir::for_each_use(body, [&](const Value* value) {
      if (value->made_by(OpKind::Atomic) != nullptr) used_atomics_.insert(value->op);
    });
    for (Op* alloc : ir::find_ops(body, OpKind::Alloc)) {
      if (alloc->attributes.per_lane) widen(*alloc);
    }
    for (Op* op : ir::find_ops(body, OpKind::LanesToTile)) collect(*op);
    find_block_control(body);
    ir::replace_uses(body, replaced_);
    for (Op* op : block_control_) drop_varying_results(*op);
    replaced_.clear();
    passes::remove_dead_code(kernel_);

    active_ = Builder::at_start(body, {}).value(OpKind::ActiveLanes, {}, Type::scalar(DType::I32));
    active_->name = "lanes";
    divergence_ = std::make_unique<analysis::Divergence>(kernel_);
    split(body);
    for (const Op* op : ir::find_ops(body, OpKind::Uniform))
      replaced_[op->result()] = op->operands[0];
    ir::replace_uses(body, replaced_);
    passes::remove_dead_code(kernel_);
    if (are_independent) go_by_runs(order == ThreadOrder::Columns);
  }

 private:
  /// The loop that is being filled.
  struct Segment {
    Op* loop = nullptr;
    Summary effects = {};
    ir::ValueMap fetched = {};
  };

  bool lanes_are_independent() const {
    bool are = kernel_.launch.grid == ir::GridKind::Threads;
    ir::walk(*kernel_.body, [&](const Op& op) {
      are = are && !divergence_->is_collective(op) && op.kind != OpKind::LaneId &&
            op.kind != OpKind::ActiveLanes && (op.kind != OpKind::Alloc || op.attributes.per_lane);
    });
    return are;
  }

  void go_by_runs(bool by_columns) {
    ir::Region& body = *kernel_.body;
    const std::vector<Op*> ids = ir::find_ops(body, OpKind::ThreadId);
    if (ids.empty()) return;
    active_->op->attributes.by_columns = by_columns;
    int& rank = active_->op->attributes.count;
    for (const Op* id : ids) rank = std::max(rank, id->attributes.axis + 1);
    ir::ValueMap in_row;
    for (Op* id : ids) {
      Builder start = Builder::at_start(body, id->location);
      Value* first = start.create(id->kind, {}, {id->result()->type}, id->attributes).result();
      Builder build = Builder::before(*id);
      const bool counts = id->attributes.axis == (by_columns ? 0 : rank - 1);
      Value* own = counts ? build.apply(OpKind::Add, {first, lane_id(build)}) : first;
      first->name = "first";
      own->name = id->result()->name;
      in_row[id->result()] = own;
    }
    ir::replace_uses(body, in_row);
    passes::remove_dead_code(kernel_);
  }

  /// Memory with a row for each lane.
  Value* new_slot(const Value* like, ir::Shape extents = {}) {
    extents.insert(extents.begin(), kernel_.launch.block_dim);
    Value* slot = Builder::at_start(*kernel_.body, {}).alloc(like->dtype(), extents);
    slot->name = (like->name.empty() ? "value" : like->name) + "_by_lane";
    private_.insert(slot);
    return slot;
  }

  void widen(Op& alloc) {
    Builder build = Builder::before(alloc);
    Value* own = build.sub_array(new_slot(alloc.result(), alloc.attributes.extents), 0,
                                 build.cast(lane_id(build), DType::I64));
    own->name = alloc.result()->name;
    replaced_[alloc.result()] = own;
    private_.insert(alloc.result());
  }

  /// The lanes write their values where they compute them, which saves a loop for each tile.
  void collect(Op& op) {
    Value* own = op.operands[0];
    Value* slot = new_slot(own);
    const bool is_near = own->op != nullptr && own->home() == op.parent && divergence_->varies(own);
    write_slot(is_near ? Builder::after(*own->op) : Builder::before(op), slot, own);
    Builder build = Builder::before(op);
    Value* zero = build.integer(0, DType::I64);
    const bool is_full = kernel_.launch.grid == ir::GridKind::Blocks;
    if (!is_full) {
      Value* active = build.value(OpKind::ActiveLanes, {}, Type::scalar(DType::I32));
      slot = build.slice(slot, 0, zero, build.cast(active, DType::I64));
    }
    replaced_[op.result()] =
        build.load(slot, {zero}, op.result()->shape(), nullptr, {.in_bounds = is_full});
  }

  Summary summarize(Op& outer) const {
    Summary effects;
    effects.spins = may_spin(outer);
    walk_from(outer, [&](const Op& op) {
      effects.reads = effects.reads || op.is(ir::Reads);
      effects.writes =
          effects.writes || op.is(ir::Writes) || op.attributes.order != ir::MemoryOrder::Weak;
      for (const analysis::Effect effect : analysis::effects_of(op, used_atomics_.contains(&op))) {
        if (effect.root->op != nullptr && !private_.contains(effect.root))
          effects.shared.insert(effect);
      }
    });
    return effects;
  }

  /// Whether the block runs a control operation as one, with lane loops inside it.
  bool is_block_control(Op& op) const {
    if (!op.is(ir::Control) || divergence_->diverges(op)) return false;
    if (analysis::is_collective(op)) return true;
    const Summary effects = summarize(op);
    const auto changes = [](analysis::Effect e) { return e.kind != analysis::Effect::Kind::Read; };
    return std::ranges::any_of(effects.shared, changes) && !effects.spins;
  }

  void find_block_control(ir::Region& region) {
    for (const auto& op : region.ops) {
      if (!is_block_control(*op)) continue;
      block_control_.push_back(op.get());
      for (const auto& inner : op->regions) find_block_control(*inner);
      for (size_t i = 0; i < op->results.size(); ++i) {
        if (divergence_->varies(op->result(i))) pass_through_memory(*op, i);
      }
    }
  }

  void pass_through_memory(Op& op, size_t i) {
    Value* result = op.result(i);
    if (!result->type.is_scalar()) refuse_array(op);
    Value* slot = new_slot(result);
    replaced_[result] = read_slot(Builder::after(op), slot, result);
    if (op.kind == OpKind::If) {
      for (const auto& arm : op.regions)
        write_slot(Builder(*arm, op.location), slot, arm->yields[i]);
      return;
    }
    const ir::Loop loop(op);
    write_slot(Builder::before(op), slot, loop.initial(i));
    write_slot(Builder(loop.body(), op.location), slot, loop.next(i));
    for (Value* alias : loop.aliases(i)) {
      if (alias != result)
        replaced_[alias] = read_slot(Builder::at_start(*alias->region, op.location), slot, result);
    }
  }

  void drop_varying_results(Op& op) const {
    for (size_t i = op.results.size(); i-- > 0;) {
      if (!replaced_.contains(op.result(i))) continue;
      op.kind == OpKind::If ? ir::remove_branch_result(op, i) : ir::Loop(op).remove_carried(i);
    }
  }

  [[noreturn]] static void refuse_array(const Op& op) {
    throw CompileError(
        ErrorKind::Unsupported, op.location,
        "an array that each lane chooses for itself cannot be kept across a tile operation");
  }

  static Op* lane_loop_of(const Value* value) {
    Op* owner = value->home()->parent;
    return owner != nullptr && is_lane_loop(*owner) ? owner : nullptr;
  }

  /// Whether a value takes no more than a few operations to compute again.
  static bool is_derivable(const Value* value, int depth) {
    if (lane_loop_of(value) == nullptr) return true;
    const Op& op = *value->op;
    return depth > 0 && op.is(ir::Pure) && !op.is(ir::Costly) &&
           std::ranges::all_of(op.operands,
                               [&](const Value* in) { return is_derivable(in, depth - 1); });
  }

  /// A value of an earlier lane loop, as the place of `build` can have it.
  Value* fetch(Builder& build, Value* value, ir::ValueMap& fetched) {
    constexpr int kDeepest = 5;
    const Op* loop = lane_loop_of(value);
    if (loop == nullptr || loop == build.region().parent) return value;
    if (fetched.contains(value)) return fetched.at(value);
    const Op& op = *value->op;
    if (value->type.is_scalar() && !is_derivable(value, kDeepest)) {
      Value*& slot = spilled_[value];
      if (slot == nullptr) write_slot(Builder(loop->region()), slot = new_slot(value), value);
      return fetched[value] = read_slot(build, slot, value);
    }
    if (!op.is(ir::Pure)) refuse_array(op);
    ir::Values operands = op.operands;
    for (Value*& operand : operands) operand = fetch(build, operand, fetched);
    Value* again = build.create(op.kind, operands, {value->type}, op.attributes).result();
    again->name = value->name;
    return fetched[value] = again;
  }

  void fetch_inputs(Op& op, ir::ValueMap& fetched) {
    Builder build = Builder::before(op);
    ir::for_each_use(op, [&](Value*& input) { input = fetch(build, input, fetched); });
  }

  /// Whether each lane must run an operation that is not collective.
  bool is_per_lane(Op& op, const Summary& effects) const {
    bool varies = effects.writes;
    const auto note = [&](const Value* value) { varies = varies || divergence_->varies(value); };
    ir::for_each_use(op, note);
    std::ranges::for_each(op.result_values(), note);
    return varies;
  }

  static bool may_precede(Op& op, const Summary& effects, const Segment& segment) {
    if (segment.loop == nullptr) return true;
    bool independent = !effects.writes && !(effects.reads && segment.effects.writes);
    ir::for_each_use(op, [&](const Value* input) {
      independent = independent && lane_loop_of(input) != segment.loop;
    });
    return independent;
  }

  void add_to_lanes(Op& op, Summary effects, Segment& segment) {
    if (segment.loop == nullptr) {
      Builder build = Builder::before(op);
      segment.loop = &build.counted_loop({build.integer(0), active_, build.integer(1)});
      segment.loop->attributes.per_lane = true;
    }
    op.move_before(segment.loop->region(), segment.loop->region().ops.end());
    fetch_inputs(op, segment.fetched);
    segment.effects.add(std::move(effects));
  }

  void split(ir::Region& region) {
    Segment segment;
    ir::ValueMap first_lane;
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      Op& op = **next++;
      if (is_block_control(op)) {
        segment = {};
        Builder build = Builder::before(op);
        for (Value*& operand : op.operands) operand = fetch(build, operand, first_lane);
        for (const auto& inner : op.regions) split(*inner);
        continue;
      }
      Summary effects = summarize(op);
      const bool collective = analysis::is_collective(op);
      if (segment.effects.needs_barrier_before(kernel_, effects)) segment = {};
      if (!collective && (is_per_lane(op, effects) || !may_precede(op, effects, segment))) {
        add_to_lanes(op, std::move(effects), segment);
        continue;
      }
      if (!may_precede(op, effects, segment)) segment = {};
      if (segment.loop != nullptr) op.move_before(region, segment.loop->position);
      fetch_inputs(op, first_lane);
    }
    Builder end(region);
    for (Value*& yielded : region.yields) yielded = fetch(end, yielded, first_lane);
  }

  ir::Kernel& kernel_;
  Value* active_ = nullptr;
  std::unique_ptr<analysis::Divergence> divergence_;
  std::vector<Op*> block_control_;
  ValueSet private_;  ///< Allocs of which each lane has its own part
  std::unordered_set<const Op*> used_atomics_;
  ir::ValueMap replaced_;
  ir::ValueMap spilled_;
};

/// A While may wait on any atomic or ordered access, and a For on a lock.
bool may_spin_within(const Op& op, bool in_for, bool in_while) {
  // A relaxed exchange, as a gradient uses to take an adjoint, could guard nothing.
  const bool locks = op.attributes.atomic == ir::AtomicKind::CompareExchange ||
                     (op.attributes.atomic == ir::AtomicKind::Exchange &&
                      op.attributes.order != ir::MemoryOrder::Relaxed);
  const bool polls = op.kind == OpKind::Atomic || op.attributes.order != ir::MemoryOrder::Weak;
  if ((in_for && locks) || (in_while && polls)) return true;
  return std::ranges::any_of(op.regions, [&](const auto& region) {
    return std::ranges::any_of(region->ops, [&](const auto& inner) {
      return may_spin_within(*inner, in_for || op.kind == OpKind::For,
                             in_while || op.kind == OpKind::While);
    });
  });
}

/// The attributes of the kernel's ActiveLanes.
ir::Attributes form_of_lanes(const ir::Kernel& kernel) {
  for (const auto& op : kernel.body->ops) {
    if (op->kind == OpKind::ActiveLanes) return op->attributes;
  }
  return {};
}

}  // namespace

void walk_from(Op& op, const std::function<void(Op&)>& visit) {
  visit(op);
  for (const auto& region : op.regions) ir::walk(*region, visit);
}

bool may_spin(Op& op) { return may_spin_within(op, false, false); }

int row_rank(const ir::Kernel& kernel) { return form_of_lanes(kernel).count; }

bool goes_by_columns(const ir::Kernel& kernel) { return form_of_lanes(kernel).by_columns; }

void split_lanes_in(ir::Kernel& kernel, ThreadOrder order) { Splitter(kernel).run(order); }

void split_lanes(ir::Kernel& kernel) {
  if (kernel.launch.block_dim > 0)
    split_lanes_in(kernel, prefers_columns(kernel) ? ThreadOrder::Columns : ThreadOrder::Rows);
}

}  // namespace tilec::codegen::cpu
