#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "ir/type_rules.hpp"
#include "passes/passes.hpp"
#include "passes/resizer.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// What two warpgroups hold, and the rows that they have when each has one band of wgmma.
constexpr int64_t kMostAccumulators = int64_t{128} * 256;
constexpr int64_t kTwoWarpgroupRows = 128;
/// The axis of the grid that numbers the parts of a block.
constexpr int kPartAxis = ir::kMostGridAxes - 1;

/// Halves the rows, or the columns, of every product, and of all that is made from them.
class Halver {
 public:
  Halver(ir::Kernel& kernel, const std::vector<Op*>& products, int axis)
      : kernel_(kernel),
        users_(find_users(*kernel.body)),
        extent_(products.front()->result()->shape()[axis]),
        parts_(extent_ / 2, {}) {
    for (const Op* product : products) mark(product->result(), axis);
    ir::walk(*kernel.body, [&](Op& op) { find_inputs(op); });
  }

  /// Whether no element of one half depends on the other, and the halves store to different places.
  bool is_possible() const { return possible_; }

  /// `half` is 0 or 1.
  void halve(Builder& build, Value* half) {
    Value* offset = build.apply(OpKind::Mul, {half, build.integer(extent_ / 2)});
    for (const auto& [use, axis] : inputs_) *use = parts_.make(*use, axis, offset);
    for (const auto& [store, axis] : stores_) {
      Builder here = Builder::before(*store);
      Value*& start = store->operands[2 + axis];
      start = here.apply(OpKind::Add, {start, here.cast(offset, ir::DType::I64)});
    }
    for (const auto& [value, axis] : axes_) value->type.shape[axis] /= 2;
    passes::remove_dead_code(kernel_);
  }

 private:
  void require(bool holds) { possible_ = possible_ && holds; }

  void mark(Value* value, std::optional<int> axis) {
    require(axis && value->shape()[*axis] == extent_);
    if (!possible_ || !axis) return;
    const auto [entry, is_new] = axes_.emplace(value, *axis);
    require(entry->second == *axis);
    if (!is_new) return;
    for (Op* user : users_[value]) follow(*user, value, *axis);
  }

  void follow(Op& user, const Value* value, int axis) {
    const ir::Attributes& form = user.attributes;
    if (user.is(ir::Control)) return follow_control(user, value, axis);
    if (user.kind == OpKind::Store || user.kind == OpKind::Scatter) return;
    if (user.is(ir::Elementwise) || user.kind == OpKind::Broadcast || user.kind == OpKind::Gather)
      return mark(user.result(), axis);
    if (user.kind == OpKind::Permute) return mark(user.result(), position_of(form.axes, axis));
    if (user.kind == OpKind::Reshape)
      return mark(user.result(), ir::matching_axis(value->shape(), axis, user.result()->shape()));
    if (user.kind == OpKind::MatMul) {
      require(user.operands[1 - axis] != value);  // that would be its depth
      return mark(user.result(), axis);
    }
    require((user.kind == OpKind::Reduce || user.kind == OpKind::Scan) && form.axis != axis);
    for (size_t i = 0; possible_ && i < user.results.size(); ++i)
      mark(user.result(i), user.kind == OpKind::Reduce && axis > form.axis ? axis - 1 : axis);
  }

  void follow_control(Op& control, const Value* value, int axis) {
    for (size_t i = 0; i < control.results.size(); ++i) {
      if (std::ranges::none_of(flows_into(control, i), [&](Value** use) { return *use == value; }))
        continue;
      mark(control.result(i), axis);
      for (Value* alias : ir::Loop::matches(control) ? ir::Loop(control).aliases(i) : ir::Values())
        mark(alias, axis);
    }
  }

  static std::vector<Value**> flows_into(Op& control, size_t i) {
    if (control.kind == OpKind::If)
      return {&control.region(0).yields[i], &control.region(1).yields[i]};
    const ir::Loop loop(control);
    return {&loop.initial(i), &loop.next(i)};
  }

  /// A use needs the half of a tile along this axis.
  void need(Value*& use, int axis) {
    if (axes_.contains(use)) return require(axes_.at(use) == axis);
    require(parts_.can_make(use, axis));
    inputs_.emplace_back(&use, axis);
  }

  void find_inputs(Op& op) {
    if (!possible_) return;
    if (op.is(ir::Control)) {
      for (size_t i = 0; i < op.results.size(); ++i) {
        if (!axes_.contains(op.result(i))) continue;
        for (Value** use : flows_into(op, i)) need(*use, axes_.at(op.result(i)));
      }
      return;
    }
    if (op.kind == OpKind::MatMul) {
      const int axis = axes_.at(op.result());
      need(op.operands[axis], axis);
      return need(op.operands[2], axis);
    }
    const auto halved =
        std::ranges::find_if(op.operands, [&](Value* use) { return axes_.contains(use); });
    if (halved == op.operands.end()) return require(!ir::has_effects(op));
    const int axis = axes_.at(*halved);
    for (Value*& use : op.operands) {
      if (in_registers(use)) need(use, axis);
    }
    if (ir::has_effects(op)) add_store(op, axis);
  }

  /// Two runs of a store must meet the same elements in the same half, or none.
  void add_store(Op& op, int axis) {
    const ir::Access access(op);
    const Value* array = access.array();
    if (const Op* item = array->made_by(OpKind::ListItem)) array = item->operands[0];
    require(op.attributes.order == ir::MemoryOrder::Weak && is_parameter(array) &&
            stored_.insert(array).second &&
            (access.is_box() ? analysis::known_multiple(access.indices()[axis]) >= extent_
                             : enclosing_loop(op) == nullptr));
    if (access.is_box()) stores_.emplace_back(&op, axis);
  }

  ir::Kernel& kernel_;
  Users users_;
  int64_t extent_;
  passes::Resizer parts_;
  bool possible_ = true;
  std::unordered_map<Value*, int> axes_;
  std::vector<std::pair<Value**, int>> inputs_;
  std::vector<std::pair<Op*, int>> stores_;
  std::unordered_set<const Value*> stored_;
};

bool reads_what_it_writes(const ir::Kernel& kernel) {
  const std::vector<bool> written = analysis::written_parameters(kernel);
  bool found = kernel.arrays_may_alias;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (!ir::Access::matches(op) || !op.is(ir::Reads)) return;
    for (const Value* root : analysis::memory_roots(op.operands[0]))
      found = found || !is_parameter(root) || written[root->index()];
  });
  return found;
}

/// The axes that are worth halving, the better first.
std::vector<int> axes_to_halve(const ir::Kernel& kernel, const std::vector<Op*>& products) {
  std::map<const ir::Region*, int64_t> accumulators;
  int64_t most = 0;
  for (const Op* op : products) {
    if (op->result()->rank() != 2 || !fits_tensor_cores(*op)) return {};
    most = std::max(most, accumulators[op->parent] += padded_count(op->result()->shape()));
  }
  if (most <= kMostAccumulators) return {};
  const ir::Shape& shape = products.front()->result()->shape();
  if (has_chained_products(kernel))
    return shape[0] > kTwoWarpgroupRows ? std::vector{0} : std::vector<int>();
  std::vector<int> axes = shape[0] >= shape[1] ? std::vector{0, 1} : std::vector{1, 0};
  std::erase_if(axes, [&](int axis) { return shape[axis] < kTwoWarpgroupRows; });
  return axes;
}

}  // namespace

void split_blocks(ir::Kernel& kernel) {
  const std::vector<Op*> products = ir::find_ops(*kernel.body, OpKind::MatMul);
  if (kernel.launch.block_dim > 0 || kernel.launch.most_rank > kPartAxis ||
      axes_to_halve(kernel, products).empty() || reads_what_it_writes(kernel))
    return;
  int parts = 1;
  const auto halve = [&](int axis) {
    Halver halver(kernel, products, axis);
    if (!halver.is_possible()) return false;
    Builder build = Builder::at_start(*kernel.body);
    Value* part =
        build.value(OpKind::BlockId, {}, ir::Type::scalar(ir::DType::I32), {.axis = kPartAxis});
    part->name = "part";
    Value* rest = build.apply(OpKind::Shr, {part, build.integer(bits_for(parts))});
    halver.halve(build, build.apply(OpKind::And, {rest, build.integer(1)}));
    return true;
  };
  while (std::ranges::any_of(axes_to_halve(kernel, products), halve)) parts *= 2;
  if (parts > 1)
    Builder::at_start(*kernel.body).create(OpKind::SplitBlocks, {}, {}, {.count = parts});
}

}  // namespace tilec::codegen::cuda
