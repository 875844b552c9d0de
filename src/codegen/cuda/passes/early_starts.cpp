#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"

// A load and a wgmma both run on while their thread does something else, but only what follows
// them in the program.

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Moves an operation up, together with what only leads to its operands.
class Lift {
 public:
  /// `may_carry` says which operations can come along.
  Lift(const ir::Kernel& kernel, Op& op, std::function<bool(const Op&)> may_carry)
      : kernel_(kernel), may_carry_(std::move(may_carry)), passed_(&op) {
    carry(op);
  }

  /// The operation in front of where it has got to, if that is not the start of a region.
  Op* previous() const {
    return passed_->position == passed_->parent->ops.begin() ? nullptr
                                                             : std::prev(passed_->position)->get();
  }

  /// Goes past that, if it may, and gives it.
  Op* pass() {
    Op* previous = this->previous();
    if (previous == nullptr) return leave_guard();
    const bool is_needed = std::ranges::any_of(
        previous->results, [&](const auto& result) { return needed_.contains(result.get()); });
    if (is_needed ? !may_carry_(*previous) : blocks(*previous)) return nullptr;
    if (is_needed) carry(*previous);
    return passed_ = previous;
  }

  /// Makes the move so far.
  void settle() {
    for (Op* op : carried_) {
      if (op != passed_) op->move_before(*passed_->parent, passed_->position);
      passed_ = op;
    }
  }

  /// Makes the move only if it gets that far.
  void move_before(const Op& goal) {
    while (passed_ != &goal) {
      if (pass() == nullptr) return;
    }
    settle();
  }

 private:
  void carry(Op& op) {
    carried_.push_back(&op);
    needed_.insert(op.operands.begin(), op.operands.end());
    std::ranges::copy(analysis::effects_of(op), std::back_inserter(effects_));
  }

  /// A null array has no elements to load, so its test need not come first.
  Op* leave_guard() {
    Op* outer = passed_->parent->parent;
    const Op& first = *carried_.front();
    if (outer == nullptr || outer->kind != OpKind::If || passed_->parent != &outer->region() ||
        first.kind != OpKind::Load || first.attributes.in_bounds)
      return nullptr;
    return ir::guarded_array(*outer) == first.operands[0] ? passed_ = outer : nullptr;
  }

  bool blocks(const Op& op) const {
    if (op.is(ir::Pure)) return false;
    if (op.kind == OpKind::If)
      return std::ranges::any_of(op.regions, [&](const auto& arm) {
        return std::ranges::any_of(arm->ops, [&](const auto& inner) { return blocks(*inner); });
      });
    if (!ir::Access::matches(op) || op.attributes.order != ir::MemoryOrder::Weak) return true;
    return std::ranges::any_of(analysis::effects_of(op), [&](analysis::Effect other) {
      return std::ranges::any_of(
          effects_, [&](analysis::Effect own) { return analysis::conflict(kernel_, other, own); });
    });
  }

  const ir::Kernel& kernel_;
  std::function<bool(const Op&)> may_carry_;
  Op* passed_;
  std::vector<Op*> carried_;  ///< the last first
  std::unordered_set<const Value*> needed_;
  std::vector<analysis::Effect> effects_;
};

bool is_plain_scalar(const Op& op) {
  return op.is(ir::Pure) && op.regions.empty() && !in_registers(op.result()) &&
         std::ranges::none_of(op.operands, in_registers);
}

/// Whether a product needs nothing but tiles from memory, and from before its region.
bool is_independent(const Op& op) {
  const auto is_ready = [&](Value* factor) {
    const Source source = Source::of(factor);
    return source.is_loaded() || source.tile->home() != op.parent;
  };
  return op.kind == OpKind::MatMul && fits_tensor_cores(op) && !needs_promotion(op) &&
         op.operands[2]->constant() && is_ready(op.operands[0]) && is_ready(op.operands[1]);
}

/// One instruction starts the copy of a box, and hundreds that of a gather.
void put_boxes_before_gathers(ir::Kernel& kernel) {
  for (Op* load : ir::find_ops(*kernel.body, OpKind::Load)) {
    const auto gather = std::ranges::find_if(
        load->parent->ops.begin(), load->position,
        [](const auto& op) { return op->kind == OpKind::Gather && in_registers(op->result()); });
    if (gather != load->position && is_plain_read(*load) && enclosing_loop(*load) != nullptr)
      Lift(kernel, *load, is_plain_scalar).move_before(**gather);
  }
}

}  // namespace

void start_loads_early(ir::Kernel& kernel) {
  constexpr int64_t kMostBytes = 128;  // that a thread has in flight, or 32 registers
  constexpr int kFarthest = 256;       // in operations
  if (kernel.gpu->tier == ir::Tier::Hopper) put_boxes_before_gathers(kernel);
  if (kernel.gpu->tier == ir::Tier::General || kernel.launch.block_dim > 0) return;
  const bool multiplies = !find_products(*kernel.body).empty();
  const analysis::Integers integers(kernel);
  int64_t bytes = 0;
  for (Op* load : ir::find_ops(*kernel.body, OpKind::Load)) {
    // What every block reads is in the cache, and is not worth the registers.
    if (!is_plain_read(*load) || !is_parameter(load->operands[0]) ||
        integers.has_fixed_place(*load))
      continue;
    const int64_t own =
        padded_count(load->result()->shape()) * ir::byte_size(load->result()->dtype());
    if (multiplies &&
        (enclosing_loop(*load) != nullptr || own > int64_t{kVectorBytes} * kernel.gpu->threads))
      continue;
    Lift lift(kernel, *load, is_plain_scalar);
    const auto follows_a_read = [&] {
      return lift.previous() != nullptr && is_plain_read(*lift.previous());
    };
    for (int i = 0; i < kFarthest && !follows_a_read() && lift.pass() != nullptr;) ++i;
    const bool joins = follows_a_read();
    bytes = (joins ? bytes : 0) + own;
    if (bytes <= kMostBytes * kernel.gpu->threads) {
      lift.settle();
    } else {
      bytes = own;
    }
  }
}

void start_products_early(ir::Kernel& kernel) {
  constexpr int64_t kMostAccumulators = 192;  // of a thread
  if (kernel.gpu->tier != ir::Tier::Hopper) return;
  const auto may_carry = [](const Op& op) {
    return is_plain_scalar(op) || op.kind == OpKind::Constant || op.is(ir::Rearranges) ||
           (op.kind == OpKind::Load && is_plain_read(op));
  };
  for (Op* product : ir::find_ops(*kernel.body, OpKind::MatMul)) {
    if (!is_independent(*product) || enclosing_loop(*product) == nullptr ||
        count_accumulators(*product->parent) > kMostAccumulators * kernel.gpu->threads)
      continue;
    const auto first = std::ranges::find_if(product->parent->ops,
                                            [](const auto& op) { return is_independent(*op); });
    if (first->get() != product) Lift(kernel, *product, may_carry).move_before(**std::next(first));
  }
}

}  // namespace tilec::codegen::cuda
