#include <algorithm>

#include "codegen/common/names.hpp"
#include "codegen/cuda/steps.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/affine.hpp"
#include "passes/aliases.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// What some scalars are computed from, if that can be done again at another time or by another
/// thread: from no tile, no lane, and no memory that the kernel writes.
class Origins {
 public:
  explicit Origins(const std::vector<bool>& written) : written_(written) {}

  void add(const ir::Values& values) {
    for (Value* value : values) {
      if (ok && found.insert(value).second) follow(value);
    }
  }

  /// Adds what decides whether, and how often, the regions of an operation run.
  void add_conditions(Op& op) {
    const size_t count = op.kind == OpKind::For ? 3 : 1;
    add(op.kind == OpKind::While
            ? op.region().yields
            : ir::Values(op.operands.begin(), op.operands.begin() + static_cast<ptrdiff_t>(count)));
  }

  bool uses_block_id(int axis) const {
    return std::ranges::any_of(found, [&](const Value* value) {
      return value->made_by(OpKind::BlockId) != nullptr && value->op->attributes.axis == axis;
    });
  }

  bool ok = true;
  std::unordered_set<const Value*> found;
  std::set<int> arrays;  ///< the parameters whose elements are read

 private:
  void follow(Value* value) {
    Op* op = value->op != nullptr ? value->op : value->region->parent;
    if (op == nullptr) return;
    if (op->kind == OpKind::Gather && op->attributes.order == ir::MemoryOrder::Weak) {
      for (const Value* root : passes::memory_roots(op->operands[0])) {
        ok = ok && root->op == nullptr && !written_[root->index()];
        arrays.insert(root->index());
      }
    } else if (!op->is(ir::Control)) {
      ok = ok && op->is(ir::Pure) && op->kind != OpKind::LaneId && op->kind != OpKind::ThreadId &&
           op->kind != OpKind::Uniform;
    }
    ok = ok && (!value->type.is_tile() || value->rank() == 0);
    if (!op->is(ir::Control)) return add(op->operands);
    add_conditions(*op);
    add(ir::incoming_values(value));
  }

  const std::vector<bool>& written_;
};

/// A Load that goes straight to shared memory.
struct Copy {
  Op* load;
  Op* staging;
  Origins origins;
  int row_axis = 0;
  size_t queue = 0;
};

class QueueBuilder {
 public:
  explicit QueueBuilder(Plan& plan)
      : plan_(plan),
        body_(*plan.kernel.body),
        hopper_(plan.tier == Tier::Hopper),
        written_(passes::written_parameters(plan.kernel)),
        users_(find_users(body_)) {}

  void run() {
    ir::walk(body_, [&](Op& op) {
      if (plan_.stagings.contains(&op)) consider(op);
    });
    if (copies_.empty()) return;
    for (Copy& copy : copies_) assign_queue(copy);
    order_blocks();
    hopper_ ? build_producer() : build_prefetches();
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
  void consider(Op& staging) {
    Value* tile = staging.operands[0];
    const auto on_tensor_cores = [&](const auto& entry) {
      return entry.second.unit != Product::Unit::Scalar;
    };
    const auto passes_through = [&](const Op* op) {
      return op != nullptr && users_[tile].size() == 1 &&
             (op->kind == OpKind::Reshape ||
              (op->kind == OpKind::Cast && op->attributes == ir::Attributes{} &&
               tile->dtype() == DType::TF32 && op->operands[0]->dtype() == DType::F32 &&
               std::ranges::all_of(plan_.products, on_tensor_cores)));
    };
    while (passes_through(tile->op)) tile = tile->op->operands[0];
    if (tile->made_by(OpKind::Load) == nullptr) return;
    Copy copy{tile->op, &staging, Origins(written_)};
    const std::string obstacle = find_obstacle(copy);
    if (obstacle.empty()) return copies_.push_back(std::move(copy));
    if (enclosing_loop(staging) != nullptr)
      plan_.remark(*copy.load, "this operand is not copied ahead of its product", {obstacle});
  }

  std::string find_obstacle(Copy& copy) {
    constexpr int kMostRank = 5;
    const ir::Access access(*copy.load);
    const Value* array = access.array();
    const ir::Shape& box = access.tile().shape;
    const SharedTile tile = SharedTile::of(copy.staging->result());
    const int chunk = kVectorBytes / ir::byte_size(tile.dtype);
    if (users_[copy.load->result()].size() > 1) return "it has other uses than products";
    if (array->op != nullptr || array->region != &body_ || array->rank() > kMostRank)
      return "its array is not a parameter of rank 5 or less";
    if (written_[array->index()]) return "the kernel also writes to its array";
    if (passes::squeezed(box) != ir::Shape{tile.height, tile.width} || box.back() < chunk ||
        tile.height < 8)
      return "it is not a matrix of powers of two, with 8 rows of 16 bytes along the array's last "
             "axis";
    if (access.padding()->constant() != ir::Scalar::of_int(array->dtype(), 0))
      return "it is not padded with zeros";
    if (passes::known_multiple(access.indices().back()) < chunk)
      return "its first column is not known to be a multiple of 16 bytes";
    copy.row_axis = row_axis(*copy.load);
    copy.origins.add(access.indices());
    for (Op* outer = copy.load->parent->parent; hopper_ && outer != nullptr;
         outer = outer->parent->parent)
      copy.origins.add_conditions(*outer);
    if (!copy.origins.ok)
      return "its place depends on a tile, on a lane, or on memory that the kernel writes";
    return hopper_ || can_look_ahead(copy) ? ""
                                           : "its place does not follow from the index of an "
                                             "innermost loop with a constant step";
  }

  static bool is_innermost(const Op& loop) {
    const std::vector<Op*> products = ir::find_ops(*loop.regions.back(), OpKind::MatMul);
    return std::ranges::all_of(products,
                               [&](const Op* op) { return enclosing_loop(*op) == &loop; });
  }

  static bool can_look_ahead(const Copy& copy) {
    const ir::Region* body = copy.load->parent;
    Op* loop = body->parent;
    if (loop == nullptr || loop->kind != OpKind::For || !is_innermost(*loop) ||
        !ir::Loop(*loop).step()->constant() ||
        ir::Loop(*loop).step()->constant() == ir::Scalar::of_int(body->argument(0)->dtype(), 0))
      return false;
    return std::ranges::none_of(copy.origins.found, [&](const Value* value) {
      const bool branches = value->op != nullptr && !value->op->regions.empty();
      return value->home() == body &&
             (branches || (value->op == nullptr && value != body->argument(0)));
    });
  }

  /// Loops that follow one another share the queue of an array.
  void assign_queue(Copy& copy) {
    const Value* array = ir::Access(*copy.load).array();
    const Op* loop = enclosing_loop(*copy.load);
    const bool rounds = array->dtype() != copy.staging->result()->dtype();
    Queue wanted{"",     SharedTile::of(copy.staging->result()), array->index(), copy.row_axis,
                 rounds, loop != nullptr && is_innermost(*loop)};
    if (rounds && !hopper_) wanted.tile.dtype = array->dtype();  // the product rounds it instead

    for (const int read : copy.origins.arrays) keep_apart(read);
    keep_apart(wanted.parameter);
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
    for (int other = 0; plan_.kernel.arrays_may_alias && other < std::ssize(written_); ++other) {
      if (written_[other]) plan_.apart.emplace(read, other);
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
      plan_.queues[last.queue].pairs = hopper_ && own_axis(first, last) == 0 && copies_.size() == 2;
      return plan_.block_order.push_back(cat("group<", own_axis(first, last), ", ",
                                             own_axis(last, first), ", ", kGroupHeight, '>'));
    }
    const Op* loop = enclosing_loop(*last.load);
    if (loop == nullptr || loop->kind != OpKind::For) return;
    Origins start(written_);
    Origins stop(written_);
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
    if (!hopper_) operands.push_back(access.array());
    build.location = copy.load->location;
    intrinsic(
        build,
        cat(queue.name, ".fetch<", copy.row_axis, ">(",
            hopper_ ? queue.name + "_map" : cat('$', offsets.size()), ", {", join(offsets), "})"),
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
  bool hopper_;
  std::vector<bool> written_;
  Users users_;
  Names names_;
  std::vector<Copy> copies_;
};

}  // namespace

void queue_operands(Plan& plan) {
  if (plan.tier >= Tier::Pipelined) QueueBuilder(plan).run();
}

}  // namespace tilec::codegen::cuda
