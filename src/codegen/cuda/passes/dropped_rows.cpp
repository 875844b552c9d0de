#include <algorithm>

#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/slices.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Gives one loop a second copy, for the blocks that store only the first half of its rows.
class RowSkipper {
 public:
  RowSkipper(ir::Kernel& kernel, Op& loop, ir::Shape tile)
      : kernel_(kernel),
        loop_(loop),
        tile_(std::move(tile)),
        column_{tile_[0], 1},
        users_(find_users(*kernel.body)),
        build_(Builder::before(loop)),
        reread_(analysis::written_parameters(kernel)) {}

  void run() {
    const auto is_only_stored = [&](const Op* product) {
      return product->kind == OpKind::WarpgroupMma && product->result()->shape() == tile_ &&
             follow(product->result());
    };
    if (!std::ranges::all_of(find_products(*loop_.regions.back()), is_only_stored)) return;
    Value* dropped = build_.boolean(true);
    for (const Op* store : stores_) {
      Value* own = store->kind == OpKind::Store ? box_drops(*store) : scatter_drops(*store);
      if (own == nullptr) return;
      dropped = build_.apply(OpKind::And, {dropped, own});
    }
    keep_apart(kernel_, build_, reread_.arrays());
    make_conditional(loop_, build_.apply(OpKind::Not, {dropped}), {});
    ir::Region& otherwise = loop_.parent->parent->region(1);
    ir::ValueMap copies;
    otherwise.yields = build_.inside(otherwise).copy(loop_, copies).result_values();
    for (Op* product : find_products(otherwise)) product->attributes.half_rows = true;
  }

 private:
  /// Whether each element of a tile reaches only its own place in stored tiles.
  bool follow(const Value* tile) {
    if (ir::squeezed(tile->shape()) != tile_) return false;
    return !followed_.insert(tile).second ||
           std::ranges::all_of(users_[tile], [&](Op* user) { return follow_use(tile, *user); });
  }

  bool follow_use(const Value* tile, Op& user) {
    if (user.kind == OpKind::Store || user.kind == OpKind::Scatter) {
      if (std::ranges::count(stores_, &user) == 0) stores_.push_back(&user);
      return ir::Access(user).values() == tile && std::ranges::count(user.operands, tile) == 1;
    }
    if (&user == &loop_ || user.kind == OpKind::If) {
      return std::ranges::all_of(ir::merged_values(user), [&](const Value* merged) {
        return std::ranges::count(ir::incoming_values(merged), tile) == 0 || follow(merged);
      });
    }
    const bool keeps_places =
        user.is(ir::Elementwise) || user.kind == OpKind::Reshape || user.kind == OpKind::ToShared ||
        user.kind == OpKind::FromShared ||
        (is_product(user) && user.operands[0] != tile && user.operands[1] != tile);
    return keeps_places && follow(user.result());
  }

  /// A parameter has just one ragged tile, which is not worth a loop.
  Value* box_drops(const Op& store) {
    const ir::Access access(store);
    const auto axis = static_cast<int>(std::ranges::find(access.tile().shape, tile_[0]) -
                                       access.tile().shape.begin());
    const Value* whole = access.array();
    while (const Op* part = whole->made_by(OpKind::SubArray)) whole = part->operands[0];
    if (is_parameter(whole)) return nullptr;
    Value* array = early(access.array());
    Value* first = early(access.indices()[axis]);
    if (array == nullptr || first == nullptr) return nullptr;
    Value* half = build_.integer(tile_[0] / 2, ir::DType::I64);
    return build_.apply(OpKind::Le,
                        {build_.apply(OpKind::Sub, {build_.extent(array, axis), half}), first});
  }

  Value* scatter_drops(const Op& scatter) {
    const ir::Access access(scatter);
    if (access.tile().shape != tile_) return nullptr;
    ir::Values conditions;
    add_conjuncts(access.mask(), conditions);
    Value* array = scatter.attributes.in_bounds ? nullptr : early(access.array());
    for (int axis = 0; array != nullptr && axis < array->rank(); ++axis) {
      Value* index = early_column(access.indices()[axis]);
      if (index == nullptr) continue;
      index = build_.cast(index, ir::DType::I64);
      conditions.push_back(build_.apply(OpKind::Le, {build_.integer(0, ir::DType::I64), index}));
      conditions.push_back(build_.apply(OpKind::Lt, {index, build_.extent(array, axis)}));
    }
    if (conditions.empty()) return nullptr;
    Value* stored =
        build_.apply(OpKind::Le, {build_.integer(tile_[0] / 2), build_.coordinate(column_, 0)});
    for (Value* condition : conditions) stored = build_.apply(OpKind::And, {stored, condition});
    Op& all = build_.create(OpKind::All, {build_.apply(OpKind::Not, {stored})},
                            {build_.boolean(true)->type});
    all.result()->name = "drops_second_half";
    return all.result();
  }

  void add_conjuncts(Value* mask, ir::Values& conditions) {
    if (const Op* both = mask->made_by(OpKind::And)) {
      for (Value* operand : both->operands) add_conjuncts(operand, conditions);
    } else if (Value* column = early_column(mask)) {
      conditions.push_back(column);
    }
  }

  /// The column that a tile repeats, in front of the loop.
  Value* early_column(const Value* tile) {
    const Op* spread = tile->made_by(OpKind::Broadcast);
    if (spread == nullptr || spread->operands[0]->shape() != column_) return nullptr;
    return early(spread->operands[0]);
  }

  /// The value in front of the loop, or null if it cannot be known there.
  Value* early(Value* value) {
    if (!value->home()->encloses(loop_.parent)) return nullptr;
    if (value->op == nullptr || precedes(*value->op, *ancestor_in(*value->home(), &loop_)))
      return value;
    if (early_.contains(value)) return early_.at(value);
    const Op& op = *value->op;
    if (is_plain_read(op)) {
      BackwardSlice with = reread_;
      with.add_memory(op.operands[0]);
      if (!with.is_repeatable()) return nullptr;
      reread_ = std::move(with);
    } else if (!op.is(ir::Pure) || op.is(ir::Gpu) || !op.regions.empty()) {
      return nullptr;
    }
    const auto is_early = [&](Value* operand) { return early(operand) != nullptr; };
    if (!std::ranges::all_of(op.operands, is_early)) return nullptr;
    return build_.copy(op, early_).result(value->index());
  }

  ir::Kernel& kernel_;
  Op& loop_;
  ir::Shape tile_;
  ir::Shape column_;
  Users users_;
  Builder build_;
  BackwardSlice reread_;
  std::unordered_set<const Value*> followed_;
  std::vector<const Op*> stores_;
  ir::ValueMap early_;
};

}  // namespace

void skip_dropped_rows(ir::Kernel& kernel) {
  constexpr int kLeastRows = 128;  // a wgmma has 64
  // Two warpgroups would each keep their own rows, and spill registers for the second loop.
  if (find_producer(*kernel.body) == nullptr || kernel.gpu->threads != kWarpgroup) return;
  for (Op* loop : ir::find_ops(*kernel.body, OpKind::For)) {
    const ir::OpList& trip = ir::Loop(*loop).body().ops;
    const auto product = std::ranges::find(trip, OpKind::WarpgroupMma, &Op::kind);
    if (product == trip.end()) continue;
    const Mma mma = Mma::of(**product);
    if (mma.m >= kLeastRows) RowSkipper(kernel, *loop, {mma.m, mma.n}).run();
  }
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
