#include <algorithm>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/passes.hpp"

// The tensor cores take a computed tile from registers only as A, and only the way round that an
// accumulator has it. In the gradient of attention, P = exp(Q K') is needed as P' dO. So it is
// computed as exp(K Q') in the first place.

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Turns the tiles that one region computes from its products, if they are all wanted turned.
class Orienter {
 public:
  Orienter(ir::Region& region, const Users& users) : region_(region), users_(users) {
    for (const auto& op : region.ops) {
      const bool derives =
          op->is(ir::Elementwise) && std::ranges::any_of(op->operands, is_derived());
      if (derives || is_matrix_product(*op)) derived_.insert(op->result());
    }
  }

  void run(ir::ValueMap& replaced) {
    for (const auto& op : region_.ops) {
      if (Value* factor = is_matrix_product(*op) ? turned_factor(*op) : nullptr) {
        consumers_.push_back(op.get());
        add_to_chain(factor);
      }
    }
    if (!std::ranges::all_of(chain_, [&](const Value* tile) { return can_turn(tile); })) return;
    for (Op* product : consumers_) {
      Value* factor = turned_factor(*product);
      Value* a = turned(factor);
      if (factor != product->operands[1]) {
        product->operands[0] = a;
        continue;
      }
      Builder build = Builder::before(*product);
      Value* b = build.transpose(product->operands[0]);
      Value* sum = build.matmul(a, b, build.transpose(product->operands[2]));
      replaced[product->result()] = build.transpose(sum);
    }
  }

 private:
  static bool is_matrix_product(const Op& op) {
    return op.kind == OpKind::MatMul && op.result()->rank() == 2 && fits_tensor_cores(op);
  }

  std::function<bool(const Value*)> is_derived() const {
    return [this](const Value* value) { return derived_.contains(value); };
  }

  /// The computed tile whose transpose the product had better have as its A, if there is one.
  Value* turned_factor(const Op& product) const {
    Value* a = product.operands[0];
    if (const Op* view = a->made_by(OpKind::Permute);
        view != nullptr && derived_.contains(view->operands[0]))
      return derived_.contains(product.operands[1]) ? nullptr : view->operands[0];
    return !derived_.contains(a) && derived_.contains(product.operands[1]) ? product.operands[1]
                                                                           : nullptr;
  }

  void add_to_chain(const Value* tile) {
    if (!derived_.contains(tile) || !chain_.insert(tile).second || tile->op->kind == OpKind::MatMul)
      return;
    for (const Value* operand : tile->op->operands) add_to_chain(operand);
  }

  /// Whether nothing would still need the tile as it is, and it would keep a warpgroup's rows.
  bool can_turn(const Value* tile) const {
    constexpr int64_t kGroupRows = 64;
    const auto consumes = [&](const Op* user) {
      return std::ranges::count(consumers_, user) != 0 && turned_factor(*user) == tile &&
             user->operands[2] != tile;
    };
    const auto follows = [&](const Op* user) {
      if (user->kind == OpKind::Permute)
        return users_.contains(user->result()) &&
               std::ranges::all_of(users_.at(user->result()), consumes);
      return consumes(user) || (user->is(ir::Elementwise) && chain_.contains(user->result()));
    };
    return tile->shape()[1] >= std::min(tile->shape()[0], kGroupRows) &&
           std::ranges::count(consumers_, tile->op) == 0 &&
           std::ranges::all_of(users_.at(tile), follows);
  }

  Value* turned(Value* tile) {
    if (tile->rank() == 0) return tile;
    if (turned_.contains(tile)) return turned_.at(tile);
    Op* op = tile->op;
    const ir::Type type = ir::Type::tile(tile->dtype(), {tile->shape()[1], tile->shape()[0]});
    const bool is_remade = op != nullptr && (op->kind == OpKind::Broadcast ||
                                             (op->is(ir::Elementwise) && op->parent == &region_));
    Value* made = nullptr;
    if (is_remade) {
      ir::Values operands = op->operands;
      for (Value*& operand : operands) operand = turned(operand);
      made = Builder::before(*op).value(op->kind, operands, type, op->attributes);
    } else if (chain_.contains(tile)) {
      Value* addend = turned(op->operands[2]);
      Builder build = Builder::before(*op);
      Value* a = build.transpose(op->operands[1]);
      made = build.matmul(a, build.transpose(op->operands[0]), addend);
    } else {
      return turned_[tile] = after_definition(tile).transpose(tile);
    }
    made->name = tile->name;
    return turned_[tile] = made;
  }

  ir::Region& region_;
  const Users& users_;
  std::unordered_set<const Value*>
      derived_;  ///< the products, and what is made from them element by element
  std::unordered_set<const Value*> chain_;  ///< those of them that are to be turned
  std::vector<Op*> consumers_;
  ir::ValueMap turned_;
};

}  // namespace

void orient_products(ir::Kernel& kernel) {
  const std::vector<Op*> products = find_products(*kernel.body);
  if (products.size() < 2) return;
  std::vector<ir::Region*> regions;
  for (const Op* product : products) {
    if (std::ranges::count(regions, product->parent) == 0) regions.push_back(product->parent);
  }
  for (ir::Region* region : regions) {
    ir::ValueMap replaced;
    const Users users = find_users(*kernel.body);
    Orienter(*region, users).run(replaced);
    ir::replace_uses(*region, replaced);
  }
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
