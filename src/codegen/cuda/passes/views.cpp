#include <algorithm>

#include "codegen/cuda/analysis/layout.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

bool is_whole(const ir::Shape& shape) { return padded_count(shape) == ir::element_count(shape); }

/// Whether each element has the same padded index in both shapes.
bool is_relabelling(const ir::Shape& from, const ir::Shape& to) {
  return is_whole(from) || ir::squeezed(from) == ir::squeezed(to);
}

Value* store_in_buffer(Builder& build, Value* tile, const ir::Shape& extents) {
  Value* buffer = build.alloc(tile->dtype(), extents);
  buffer->name = tile->name.empty() ? "buffer" : tile->name + "_buffer";
  build.store(buffer, build.origin(tile), tile, {.in_bounds = true});
  return buffer;
}

/// The offsets of an Extract or an Insert, moved so that the part lies inside the whole.
ir::Values clamped_offsets(Builder& build, const Op& op, const Value* part) {
  const ir::Shape& whole = op.operands[0]->shape();
  ir::Values offsets(op.operands.end() - std::ssize(whole), op.operands.end());
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const int64_t most = whole[axis] - (part->rank() == 0 ? 1 : part->shape()[axis]);
    Value* positive = build.apply(OpKind::Max, {offsets[axis], build.integer(0)});
    offsets[axis] =
        most == 0 ? build.integer(0) : build.apply(OpKind::Min, {positive, build.integer(most)});
  }
  return offsets;
}

class ViewBuffers {
 public:
  explicit ViewBuffers(ir::Kernel& kernel)
      : kernel_(kernel),
        lanes_(kernel.launch.block_dim),
        lanes_fill_block_(lanes_ > 0 && padded(lanes_) == kernel.gpu->threads) {}

  void run() {
    std::vector<Op*> views;
    ir::walk(*kernel_.body, [&](Op& op) { views.push_back(&op); });
    for (const Op* op : ir::find_ops(*kernel_.body, OpKind::Extract)) ++extracts_[op->operands[0]];
    for (Op* op : views) {
      for (Value*& operand : op->operands) operand = ir::mapped(replaced_, operand);
      Builder build = Builder::before(*op);
      Value* better = rewrite(build, *op);
      if (better == nullptr) continue;
      if (better->name.empty()) better->name = op->result()->name;
      replaced_[op->result()] = better;
    }
    ir::replace_uses(*kernel_.body, replaced_);
    passes::remove_dead_code(kernel_);
  }

 private:
  Value* rewrite(Builder& build, Op& op) {
    switch (op.kind) {
      case OpKind::Extract: return extract(build, op);
      case OpKind::Insert: return insert(build, op);
      case OpKind::Concat: return concat(build, op);
      case OpKind::Reshape: return reshape(build, op);
      case OpKind::LanesToTile: return collect(build, op);
      default: return nullptr;
    }
  }

  /// Made where the tile is, since its readers may be lanes that have gone different ways.
  Value* buffer_of(Value* tile) {
    Value*& buffer = buffers_[tile];
    if (buffer == nullptr) {
      Builder build = after_definition(tile);
      buffer = store_in_buffer(build, tile, tile->shape());
    }
    return buffer;
  }

  Value* extract(Builder& build, const Op& op) {
    Value* tile = op.operands[0];
    const Value* part = op.result();
    if (ir::element_count(tile->shape()) == 1)
      return after_definition(tile).reshape(tile, part->shape());
    if (lanes_ == 0 && tile->rank() == 1 && ir::element_count(part->shape()) == 1 &&
        ir::bit_width(tile->dtype()) == 32 && extracts_[tile] == 1 && op.operands[1]->constant())
      return pick(build, op);
    if (stays_in_registers(op)) return nullptr;
    if (part->rank() > 0) {
      return build.load(buffer_of(tile), clamped_offsets(build, op, part), part->shape(), nullptr,
                        {.in_bounds = true});
    }
    if (lanes_fill_block_ && tile->shape() == ir::Shape{lanes_} &&
        op.operands[1]->made_by(OpKind::LaneId) != nullptr)
      return nullptr;
    return build.gather(buffer_of(tile), clamped_offsets(build, op, part), {}, nullptr, nullptr,
                        {.in_bounds = true});
  }

  /// Whether a part is the elements that have certain bits in their index, and fills the block.
  bool stays_in_registers(const Op& op) const {
    const ir::Shape& part = op.result()->shape();
    if (lanes_ > 0 || ir::element_count(part) < kernel_.gpu->threads ||
        !is_whole(op.operands[0]->shape()) || !is_whole(part))
      return false;
    for (size_t axis = 0; axis < part.size(); ++axis) {
      const auto offset = op.operands[1 + axis]->constant();
      if (!offset || offset->as_int() % part[axis] != 0 || offset->as_int() < 0 ||
          offset->as_int() >= op.operands[0]->shape()[axis])
        return false;
    }
    return true;
  }

  /// One element of a vector, by a reduction. It needs no barrier if each warp has the whole
  /// vector.
  static Value* pick(Builder& build, const Op& op) {
    Value* bits = build.bitcast(op.operands[0], DType::U32);
    Value* here = build.apply(OpKind::Eq, {build.coordinate(bits->shape(), 0),
                                           clamped_offsets(build, op, op.result())[0]});
    Value* alone = build.apply(OpKind::Select, {here, bits, build.filled(bits->type, 0)});
    Value* picked = build.combine(OpKind::Reduce, alone, 0, OpKind::Or);
    return build.reshape(build.bitcast(picked, op.result()->dtype()), op.result()->shape());
  }

  static Value* insert(Builder& build, const Op& op) {
    Value* tile = op.operands[0];
    Value* part = op.operands[1];
    const ir::Values offsets = clamped_offsets(build, op, part);
    if (part->rank() > 0) {
      Value* buffer = store_in_buffer(build, tile, tile->shape());
      build.store(buffer, offsets, part, {.in_bounds = true});
      return build.load(buffer, build.origin(tile), tile->shape(), nullptr, {.in_bounds = true});
    }
    Value* here = build.boolean(true);
    for (int axis = 0; axis < tile->rank(); ++axis) {
      Value* matches =
          build.apply(OpKind::Eq, {build.coordinate(tile->shape(), axis), offsets[axis]});
      here = build.apply(OpKind::And, {here, matches});
    }
    return build.apply(OpKind::Select, {here, part, tile});
  }

  /// Two equal halves differ in one more bit of the index, and so are a choice between broadcasts.
  static Value* interleave(Builder& build, const Op& op) {
    const int axis = op.attributes.axis;
    ir::Shape one = op.operands[0]->shape();
    one.insert(one.begin() + axis, 1);
    ir::Shape both = one;
    both[axis] = 2;
    const auto spread = [&](Value* half) {
      return build.broadcast(build.reshape(half, one), both);
    };
    Value* is_first = build.apply(OpKind::Eq, {build.coordinate(both, axis), build.integer(0)});
    return build.reshape(
        build.apply(OpKind::Select, {is_first, spread(op.operands[0]), spread(op.operands[1])}),
        op.result()->shape());
  }

  static Value* concat(Builder& build, const Op& op) {
    const Value* whole = op.result();
    const ir::Shape& half = op.operands[0]->shape();
    if (half == op.operands[1]->shape() && is_whole(half)) return interleave(build, op);
    Value* buffer = store_in_buffer(build, op.operands[0], whole->shape());
    ir::Values offsets = build.origin(whole);
    offsets[op.attributes.axis] =
        build.integer(op.operands[0]->shape()[op.attributes.axis], DType::I64);
    build.store(buffer, offsets, op.operands[1], {.in_bounds = true});
    return build.load(buffer, build.origin(whole), whole->shape(), nullptr, {.in_bounds = true});
  }

  Value* reshape(Builder& build, const Op& op) {
    Value* tile = op.operands[0];
    const ir::Shape& shape = op.result()->shape();
    if (is_relabelling(tile->shape(), shape)) return nullptr;
    Value* index = build.integer(0);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      Value* scaled = build.apply(OpKind::Mul, {index, build.integer(shape[axis])});
      index = build.apply(OpKind::Add, {scaled, build.coordinate(shape, axis)});
    }
    Value* memory =
        build.value(OpKind::RawMemory, {buffer_of(tile)}, ir::Type::array(tile->dtype(), 1));
    return build.gather(memory, {index}, shape, nullptr, nullptr, {.in_bounds = true});
  }

  Value* collect(Builder& build, Op& op) const {
    const ir::Type number = ir::Type::scalar(DType::I32);
    Value* lane = build.value(OpKind::LaneId, {}, number);
    Value* active = build.value(OpKind::ActiveLanes, {}, number);
    Value*& own = op.operands[0];
    if (lanes_fill_block_) {
      own = build.apply(OpKind::Select,
                        {build.apply(OpKind::Lt, {lane, active}), own, build.filled(own->type, 0)});
      return nullptr;
    }
    Value* buffer = build.alloc(own->dtype(), {lanes_});
    build.scatter(buffer, {lane}, own, nullptr, {.in_bounds = true, .per_lane = true});
    Value* zero = build.integer(0, DType::I64);
    return build.load(build.slice(buffer, 0, zero, build.cast(active, DType::I64)), {zero},
                      {lanes_});
  }

  ir::Kernel& kernel_;
  int lanes_;
  bool lanes_fill_block_;
  ir::ValueMap replaced_;
  ir::ValueMap buffers_;
  std::unordered_map<const Value*, int> extracts_;  ///< how many each tile has
};

}  // namespace

void buffer_views(ir::Kernel& kernel) { ViewBuffers(kernel).run(); }

}  // namespace tilec::codegen::cuda
