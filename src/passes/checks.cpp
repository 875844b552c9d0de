#include "passes/checks.hpp"

#include "ir/access.hpp"
#include "ir/builder.hpp"

namespace tilec::passes {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Adds the checks of one operation before it.
class BoundsCheck {
 public:
  BoundsCheck(Op& op, bool has_lanes)
      : op_(op), build_(ir::Builder::before(op)), has_lanes_(has_lanes) {}

  void run() {
    if (ir::Access::matches(op_)) {
      const ir::Access access(op_);
      if (access.array()->made_by(OpKind::RawMemory) != nullptr) return;  // it has no known end
      access.is_box() ? check_box(access) : check_elements(access);
      op_.attributes.in_bounds = false;
    } else if (op_.kind == OpKind::SubArray) {
      const int axis = op_.attributes.axis;
      guard(op_.operands[1], below(op_.operands[1], extent(axis)), "the index" + outside(axis));
    } else if (op_.kind == OpKind::Slice) {
      const int axis = op_.attributes.axis;
      guard(op_.operands[2], fits(op_.operands[1], op_.operands[2], axis),
            "the slice" + outside(axis));
    } else if (op_.kind == OpKind::ListItem) {
      Value* length =
          build_.value(OpKind::ListLength, {op_.operands[0]}, ir::Type::scalar(DType::I32));
      guard(op_.operands[1], below(op_.operands[1], length), "the list index is out of range");
    }
  }

 private:
  Value* extent(int axis) { return build_.extent(op_.operands[0], axis); }

  /// 0 <= index < end.
  Value* below(Value* index, Value* end) {
    return build_.apply(OpKind::Lt, {build_.cast(index, DType::U64), build_.cast(end, DType::U64)});
  }

  Value* fits(Value* start, Value* length, int axis) {
    Value* zero = build_.integer(0, DType::I64);
    Value* room = build_.apply(OpKind::Sub, {extent(axis), start});
    return build_.apply(OpKind::And, {build_.apply(OpKind::Le, {zero, start}),
                                      build_.apply(OpKind::Le, {length, room})});
  }

  std::string outside(int axis) const {
    const std::string& name = op_.operands[0]->name;
    return cat(" is out of range on axis ", axis, " of ",
               name.empty() ? "the array" : cat('`', name, '`'));
  }

  void require(Value* holds, std::string message) {
    if (const auto known = holds->constant(); known && known->is(1)) return;
    const bool lanes_may_differ = !op_.is(ir::Writes) || op_.attributes.per_lane;
    build_.create(OpKind::Assert, {holds}, {},
                  {.text = std::move(message),
                   .per_lane = has_lanes_ && holds->rank() == 0 && lanes_may_differ});
  }

  /// Requires `holds`, and makes the operand zero where it does not.
  void guard(Value*& operand, Value* holds, std::string message) {
    require(holds, std::move(message));
    operand = build_.apply(OpKind::Select, {holds, operand, build_.integer(0, operand->dtype())});
  }

  /// A box may overhang unless it promises not to. Only kernels with lanes may miss the array.
  void check_box(const ir::Access& access) {
    const ir::Values offsets = access.indices();
    for (int axis = 0; axis < access.array()->rank(); ++axis) {
      if (op_.attributes.in_bounds) {
        Value* length = build_.integer(access.tile().shape[axis], DType::I64);
        require(fits(offsets[axis], length, axis), "part of the tile" + outside(axis));
      } else if (!has_lanes_) {
        Value* absent =
            build_.value(OpKind::IsNull, {access.array()}, ir::Type::scalar(DType::Bool));
        require(build_.apply(OpKind::Or, {absent, below(offsets[axis], extent(axis))}),
                "the tile" + outside(axis));
      }
    }
  }

  void check_elements(const ir::Access& access) {
    if (!op_.attributes.in_bounds) return;
    const ir::Values indices = access.indices();
    for (int axis = 0; axis < access.array()->rank(); ++axis) {
      require(build_.apply(OpKind::Or, {build_.apply(OpKind::Not, {access.mask()}),
                                        below(indices[axis], extent(axis))}),
              "the index" + outside(axis));
    }
  }

  Op& op_;
  ir::Builder build_;
  bool has_lanes_;
};

}  // namespace

void check_bounds(ir::Kernel& kernel) {
  ir::walk(*kernel.body, [&](Op& op) { BoundsCheck(op, kernel.launch.block_dim != 0).run(); });
}

}  // namespace tilec::passes
