// The matrix products of BlockPrinter.
#include <algorithm>
#include <set>

#include "codegen/common/spelling.hpp"
#include "codegen/cpu/block_printer.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

std::string sizes_text(const Op& product) {
  const ProductSizes sizes(product);
  return cat(sizes.m, ", ", sizes.n, ", ", sizes.k);
}

std::string method(const Op& product) {
  const ir::DType dtype = product.operands[0]->dtype();
  const char* trips = product.attributes.accumulates ? ", several trips at a time" : "";
  switch (product.kind) {
    case OpKind::NarrowMma:
      return cat("runs on the processor's dot-product instructions for ", dtype, ", if it has any",
                 trips);
    case OpKind::StreamedMma: return cat("streams its large factor from where it lies", trips);
    case OpKind::FusedMma: return "streams its large factor, and computes it in registers";
    default: return cat("runs on the packed SIMD kernel, in ", dtype);
  }
}

}  // namespace

std::string BlockPrinter::matrix(const Value* tile, const Index& batch) const {
  const Layout whole = layout(tile);
  const int row = tile->rank() - 2;
  return cat('{', whole.from(batch.at).address(), ", ", whole.strides[row], ", ",
             whole.strides[row + 1], whole.ahead.empty() ? "" : ", ", whole.ahead, '}');
}

std::string BlockPrinter::packing_room(const Op& product) const {
  const ir::Shape& buffers = product.attributes.buffers;
  return buffers.size() < 2 ? "" : pointer(product.result()->dtype(), buffers[1]);
}

/// The test of whether a view of a loaded tile has not been copied.
std::string BlockPrinter::is_in_array(const Value* tile) const {
  while (is_fused(tile)) tile = tile->op->operands[0];
  if (!borrowed.contains(tile)) return "false";
  return cat(borrowed.at(tile).data,
             " != ", pointer(tile->dtype(), tile->op->attributes.buffers[0]));
}

/// The test of whether all that the large factors are computed from lies one column after another.
std::string BlockPrinter::is_dense(const Op& product) const {
  const ProductSizes sizes(product);
  std::set<std::string> tests;
  const std::function<bool(const Value*)> can_be = [&](const Value* tile) {
    if (!is_real_tile(tile)) return true;
    ir::Shape extents = tile->shape();
    std::erase(extents, 1);
    if (is_fused(tile))
      return std::ssize(extents) == 2 && extents[0] * extents[1] == sizes.n * sizes.k &&
             std::ranges::all_of(tile->op->operands, can_be);
    if (extents != ir::Shape{sizes.n, sizes.k}) return false;
    const auto columns = std::ranges::find(tile->shape(), sizes.n) - tile->shape().begin();
    tests.insert(cat(layout(tile).strides[columns], " == ", sizes.k));
    return true;
  };
  const auto is_possible = [&](const Factors& factors) { return can_be(factors.b); };
  // Either axis of a square might be its depth.
  if (sizes.n == sizes.k || !std::ranges::all_of(factors_of(product), is_possible) || tests.empty())
    return "false";
  return join(tests, " && ");
}

void BlockPrinter::begin_narrow_product(const Op& op, const std::string& c,
                                        const std::string& packed) {
  const ProductSizes sizes(op);
  out.line("tilec::cpu::NarrowProduct<", type_text(op.operands[0]->dtype()), ", ",
           type_text(op.operands[1]->dtype()), "> ", product_objects_[&op] = names.fresh("product"),
           '(', sizes.m, ", ", sizes.n, ", ", c, ", ", packed, ");");
}

void BlockPrinter::open_for(const ir::Loop& loop) {
  for (const Value* next : loop.body().yields) {
    const Op* op = next->op;
    if (op == nullptr || !is_product(*op) || !op->attributes.accumulates) continue;
    const std::string& c = text(op->operands[2]);
    if (op->kind == OpKind::NarrowMma) {
      begin_narrow_product(*op, c + ", false", packing_room(*op));
    } else {
      out.line("tilec::cpu::StreamedProduct<", sizes_text(*op), ", ",
               join(op->operands, ", ", [](const Value* x) { return type_text(x->dtype()); }), "> ",
               product_objects_[op] = names.fresh("product"), '(', c, ", ", packing_room(*op),
               ");");
    }
  }
  LanePrinter::open_for(loop);
}

void BlockPrinter::finish_products(const Op& loop) {
  for (const auto& op : loop.region().ops) {
    if (is_product(*op) && op->attributes.accumulates)
      out.line(product_objects_.at(op.get()), ".finish();");
  }
}

void BlockPrinter::print_fused_product(const Op& op, const Index& batch, const std::string& c) {
  const std::vector<Factors> factors = factors_of(op);
  const int last = op.result()->rank() - 1;
  const int across = op.attributes.axis;
  const std::string add = names.fresh("add");
  const std::string line = names.fresh(across == last ? "row" : "column");
  Index index = {std::vector<std::string>(last + 1, "0"), across};
  index.at[0] = batch.at[0];
  index.at[across == last ? last - 1 : last] = line;
  group = {names.fresh("part")};
  const ir::DType left = op.operands[0]->dtype();
  const bool of_bytes = left != op.result()->dtype();
  out.open("tilec::cpu::multiply_", of_bytes ? "byte_" : "", across == last ? "rows<" : "columns<",
           sizes_text(op), ", ",
           of_bytes ? type_text(left) : (op.attributes.lane_bytes > 4 ? "double" : "float"), ">(",
           c, of_bytes ? ", " + is_dense(op) : "", ", [&](auto ", add,
           ", [[maybe_unused]] int64_t ", line, ", auto ", group.name, ')');
  for (const auto [a, b] : factors) {
    const Term part = element(b, index);
    out.line(add, '(', layout(a).from(batch.at).address(), ", ", group.spread(part), ");");
  }
  out.close(");");
}

void BlockPrinter::print_product(const Op& op) {
  const Value* a = op.operands[0];
  const Value* b = op.operands[1];
  const Value* addend = op.operands[2];
  const ProductSizes sizes(op);
  remark(op, "this product " + method(op));
  const bool from_zero = addend->constant() == ir::Scalar::of_int(addend->dtype(), 0);
  const Layout result = place_result(op, from_zero ? nullptr : addend);
  const bool merges = op.attributes.accumulates;
  const std::string packed = packing_room(op);
  print_loops({addend->rank() == 2 ? 1 : addend->shape()[0]}, 0, [&](const Index& batch) {
    const std::string c = cat(result.from(batch.at).address(), from_zero ? ", true" : ", false");
    if (op.kind == OpKind::FusedMma) return print_fused_product(op, batch, c);
    if (op.kind == OpKind::MatMul) {
      out.line("tilec::cpu::multiply<", type_text(a->dtype()), ">({", sizes_text(op), ", ",
               matrix(a, batch), ", ", matrix(b, batch), ", ", c, ", ", packed, "});");
    } else if (op.kind == OpKind::StreamedMma && merges) {
      out.line(product_objects_.at(&op), ".add(", layout(a).address(), ", ", matrix(b, batch), ", ",
               is_in_array(b), ");");
    } else if (op.kind == OpKind::StreamedMma) {
      out.line("tilec::cpu::multiply_streaming<", sizes_text(op), ", ", type_text(b->dtype()), ">(",
               layout(a).from(batch.at).address(), ", ", matrix(b, batch), ", ", c,
               packed.empty() ? "" : ", ", packed, ");");
    } else {
      if (!merges) begin_narrow_product(op, c, packed);
      out.line(product_objects_.at(&op), ".add(", sizes.k, ", ", matrix(a, batch), ", ",
               matrix(b, batch), ");");
      if (!merges) out.line(product_objects_.at(&op), ".finish();");
    }
  });
}

}  // namespace tilec::codegen::cpu
