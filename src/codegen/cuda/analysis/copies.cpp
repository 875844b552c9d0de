#include "codegen/cuda/analysis/copies.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/affine.hpp"
#include "passes/aliases.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

bool can_look_ahead(const Copy& copy) {
  const ir::Region* body = copy.load->parent;
  Op* loop = body->parent;
  if (loop == nullptr || loop->kind != OpKind::For || !is_innermost(*loop)) return false;
  const auto step = ir::Loop(*loop).step()->constant();
  return step && !step->is(0) && std::ranges::none_of(copy.origins.found, [&](const Value* value) {
           const bool branches = value->op != nullptr && !value->op->regions.empty();
           return value->home() == body &&
                  (branches || (value->op == nullptr && value != body->argument(0)));
         });
}

std::string find_obstacle(Copy& copy, bool by_producer) {
  constexpr int kMostRank = 5;
  const ir::Access access(*copy.load);
  Value* array = access.array();
  const ir::Shape& box = access.tile().shape;
  const SharedTile tile = SharedTile::of(copy.staging->result());
  const int chunk = kVectorBytes / ir::byte_size(tile.dtype);
  if (passes::squeezed(box) != ir::Shape{tile.height, tile.width} || box.back() < chunk ||
      tile.height < 8)
    return "it is not a matrix of powers of two, at least 8 rows of 16 bytes along the last axis";
  if (access.padding()->constant() != ir::Scalar::of_int(array->dtype(), 0))
    return "it is not padded with zeros";
  copy.origins.add_memory(array);
  if (!copy.origins.ok || copy.origins.arrays.empty()) return "the kernel also writes to its array";
  copy.provable = is_parameter(array) && passes::known_multiple(access.indices().back()) >= chunk;
  if (by_producer && (!copy.provable || array->rank() > kMostRank))
    return "TMA needs a parameter of rank 5 or less, and a first column that is known to "
           "be a multiple of 16 bytes";
  copy.origins.add(copy.load->operands);
  for (Op* outer = copy.load->parent->parent; by_producer && outer != nullptr;
       outer = outer->parent->parent)
    copy.origins.add_conditions(*outer);
  if (!copy.origins.ok)
    return "its place depends on a tile, on a lane, or on memory that the kernel writes";
  if (by_producer || can_look_ahead(copy)) return "";
  return "its place does not follow from the index of an innermost loop with a constant step";
}

}  // namespace

void Origins::add(const ir::Values& values) {
  for (Value* value : values) {
    if (ok && found.insert(value).second) follow(value);
  }
}

void Origins::add_conditions(Op& op) {
  if (op.kind == OpKind::While) return add(op.region().yields);
  add({op.operands.begin(), op.operands.begin() + (op.kind == OpKind::For ? 3 : 1)});
}

void Origins::add_memory(Value* array) {
  for (const Value* root : passes::memory_roots(array)) {
    ok = ok && root->op == nullptr && !written_[root->index()];
    arrays.insert(root->index());
  }
}

bool Origins::uses_block_id(int axis) const {
  return std::ranges::any_of(found, [&](const Value* value) {
    return value->made_by(OpKind::BlockId) != nullptr && value->op->attributes.axis == axis;
  });
}

void Origins::follow(Value* value) {
  Op* op = value->op != nullptr ? value->op : value->region->parent;
  if (op == nullptr) return;
  if (op->kind == OpKind::Gather && op->attributes.order == ir::MemoryOrder::Weak) {
    add_memory(op->operands[0]);
  } else if (!op->is(ir::Control)) {
    ok = ok && op->is(ir::Pure) && op->kind != OpKind::LaneId && op->kind != OpKind::ThreadId &&
         op->kind != OpKind::Uniform;
  }
  ok = ok && (!value->type.is_tile() || value->rank() == 0);
  if (!op->is(ir::Control)) return add(op->operands);
  add_conditions(*op);
  add(ir::incoming_values(value));
}

Copies find_copies(const ir::Kernel& kernel, bool by_producer) {
  const Users users = find_users(*kernel.body);
  // TMA can round to tfloat32, and so can the loads of mma.sync.
  const bool may_round = std::ranges::all_of(find_products(*kernel.body), [&](const Op* op) {
    return op->kind == OpKind::WarpMma || (by_producer && op->kind == OpKind::WarpgroupMma);
  });
  const auto passes_through = [&](const Op* op) {
    return op != nullptr &&
           (op->kind == OpKind::Reshape || (may_round && rounds_to_tfloat32(*op))) &&
           users.at(op->result()).size() == 1;
  };
  const std::vector<bool> written = passes::written_parameters(kernel);
  Copies copies{by_producer};
  for (Op* staging : ir::find_ops(*kernel.body, OpKind::ToShared)) {
    const Value* tile = staging->operands[0];
    while (passes_through(tile->op)) tile = tile->op->operands[0];
    if (tile->made_by(OpKind::Load) == nullptr) continue;
    Copy copy{tile->op, staging, Origins(written)};
    const std::string obstacle = users.at(tile).size() > 1 ? "it has other uses than products"
                                                           : find_obstacle(copy, by_producer);
    if (obstacle.empty()) {
      copies.all.push_back(std::move(copy));
    } else if (enclosing_loop(*staging) != nullptr) {
      copies.missed.emplace_back(copy.load, obstacle);
    }
  }
  return copies;
}

bool is_innermost(const Op& loop) {
  return std::ranges::all_of(find_products(*loop.regions.back()),
                             [&](const Op* op) { return enclosing_loop(*op) == &loop; });
}

}  // namespace tilec::codegen::cuda
