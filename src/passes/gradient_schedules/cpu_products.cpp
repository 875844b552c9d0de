#include "ir/builder.hpp"
#include "ir/queries.hpp"
#include "passes/gradient_schedules/contractions.hpp"
#include "passes/gradient_schedules/kept_products.hpp"
#include "passes/gradient_schedules/rewriting.hpp"
#include "passes/gradient_schedules/schedule.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The gradient of a factor that is loaded transposed is the transpose of a product. A product
/// reads its factors in either order for little, but a loop over elements does not.
void transpose_factors(ir::Kernel& kernel) {
  const ir::UseCounts uses = ir::count_uses(*kernel.body);
  ir::ValueMap replaced;
  for (Op* permute : ir::find_ops(*kernel.body, OpKind::Permute)) {
    const Value* tile = permute->operands[0];
    if (uses.at(tile) == 1 && tile->made_by(OpKind::Reshape) != nullptr)
      tile = tile->op->operands[0];
    const Op* product = tile->made_by(OpKind::MatMul);
    if (product == nullptr || product->parent != permute->parent || uses.at(tile) != 1 ||
        tile->rank() != 2 || !ir::is_zero(product->operands[2]) ||
        ir::squeezed(permute->operands[0]->shape()) != tile->shape())
      continue;
    ir::Builder build = ir::Builder::before(*tile->op);
    replaced[permute->result()] =
        build.reshape(transposed_product(build, *product), permute->result()->shape());
  }
  ir::replace_uses(*kernel.body, replaced);
}

}  // namespace

void save_products_on_cpu(ir::Kernel& kernel) {
  if (!is_backward(kernel) || kernel.launch.block_dim > 0 ||
      ir::find_ops(*kernel.body, OpKind::MatMul).empty())
    return;
  contract_products(kernel);
  keep_products(kernel);
  simplify(kernel);
  transpose_factors(kernel);
  simplify(kernel);
}

}  // namespace tilec::passes::schedules
