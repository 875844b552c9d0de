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

/// Whether a StreamFactor reads as many computed floats as it multiplies.
bool reads_stored_factor(const Op& product) {
  std::set<const Value*> buffers;
  for (const Op* element : ir::find_ops(product.region(), OpKind::Element)) {
    const Value* tile = element->operands[0];
    while (is_fused(tile) && is_view(*tile->op)) tile = tile->op->operands[0];
    if (tile->made_by(OpKind::Buffer) != nullptr) buffers.insert(tile);
  }
  int64_t count = 0;
  for (const Value* tile : buffers)
    count += ir::is_float(tile->dtype()) ? ir::element_count(tile->shape()) : 0;
  return count >= product.operands[0]->shape().back() * product.operands[1]->shape().back() *
                      std::ssize(product.region().yields);
}

std::string method(const Op& product) {
  const ir::DType dtype = product.operands[0]->dtype();
  const char* trips = product.attributes.accumulates ? ", several trips at a time" : "";
  switch (product.kind) {
    case OpKind::NarrowMma:
      return cat("runs on the processor's dot-product instructions for ", dtype, ", if it has any",
                 trips);
    case OpKind::StreamedMma: return cat("streams its large factor from where it lies", trips);
    case OpKind::StreamFactor:
      return reads_stored_factor(product)
                 ? "writes its large factor to memory first, which is several times slower"
                 : "streams its large factor, and computes it in registers";
    default: return cat("runs on the packed SIMD kernel, in ", dtype);
  }
}

}  // namespace

std::string BlockPrinter::matrix(const Value* tile, const std::string& batch) const {
  const Layout whole = layout(tile);
  const int row = tile->rank() - 2;
  return cat('{', whole.from({batch}).address(), ", ", whole.strides[row], ", ",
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

/// The test of whether a product's factors stay as they are until its loop ends.
std::string BlockPrinter::outlast_loop(const Op& product) const {
  if (ir::has_effects(*product.parent->parent)) return "false";
  return cat(is_in_array(product.operands[0]), " && ", is_in_array(product.operands[1]));
}

/// The test of whether all that the large factors are computed from lies one column after another.
std::string BlockPrinter::is_dense(const Op& op) const {
  const std::vector<int>& axes = op.attributes.axes;
  std::vector<std::string> tests;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Value* tile = op.operands[op.operands.size() - axes.size() + i];
    tests.push_back(cat(layout(tile).strides[axes[i]], " == ", op.operands[1]->shape().back()));
  }
  return tests.empty() ? "false" : join(tests, " && ");
}

void BlockPrinter::begin_narrow_product(const Op& op, const std::string& c,
                                        const std::string& packed) {
  const ProductSizes sizes(op);
  out.line("tilec::cpu::NarrowProduct<", type_text(op.operands[0]->dtype()), ", ",
           type_text(op.operands[1]->dtype()), "> ", product_objects_[&op] = names.fresh("product"),
           '(', sizes.m, ", ", sizes.n, ", ", c, ", ", packed, ");");
}

void BlockPrinter::open_for(const ir::Loop& loop) {
  for (const auto& step : loop.body().ops) {
    const Op* op = step.get();
    if (!is_product(*op) || !op->attributes.accumulates) continue;
    const std::string& c = text(op->operands[2]);
    if (op->kind == OpKind::NarrowMma) {
      begin_narrow_product(*op, c + (op->attributes.from_zero ? ", true" : ", false"),
                           packing_room(*op));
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

void BlockPrinter::print_fused_product(const Op& op, const std::string& batch,
                                       const std::string& c) {
  const Value* total = op.operands[0];
  const Value* a = op.operands[1];
  const bool by_rows = op.attributes.axis == total->rank() - 1;
  const bool of_bytes = a->dtype() != total->dtype();
  const std::string add = names.fresh("add");
  const std::string part = names.fresh("part");
  const ir::Region& body = op.region();
  bind(body.argument(0), batch);
  bind(body.argument(1), names.fresh(by_rows ? "row" : "column"));
  out.open("tilec::cpu::multiply_", of_bytes ? "byte_" : "", by_rows ? "rows<" : "columns<",
           total->shape().end()[-2], ", ", total->shape().back(), ", ", a->shape().back(), ", ",
           of_bytes ? type_text(a->dtype()) : (op.attributes.lane_bytes > 4 ? "double" : "float"),
           ">(", c, of_bytes ? ", " + is_dense(op) : "", ", [&](auto ", add,
           ", [[maybe_unused]] int64_t ", text(body.argument(1)), ", auto ", part, ')');
  const std::vector<std::string> vectors = print_vectors(body, part);
  for (size_t i = 0; i < vectors.size(); ++i)
    out.line(add, '(', layout(op.operands[i + 1]).from({batch}).address(), ", ", vectors[i], ");");
  out.close(");");
}

void BlockPrinter::print_product(const Op& op) {
  const Value* total = op.operands[op.kind == OpKind::StreamFactor ? 0 : 2];
  remark(op, "this product " + method(op));
  const bool is_batch = total->rank() > 2 && total->shape()[0] > 1;
  const std::string batch = is_batch ? open_counter(total->shape()[0]) : "0";
  const std::string c =
      cat(layout(total).from({batch}).address(), op.attributes.from_zero ? ", true" : ", false");
  op.kind == OpKind::StreamFactor ? print_fused_product(op, batch, c)
                                  : print_plain_product(op, batch, c);
  if (is_batch) close_counter();
}

void BlockPrinter::print_plain_product(const Op& op, const std::string& batch,
                                       const std::string& c) {
  const Value* a = op.operands[0];
  const Value* b = op.operands[1];
  const ProductSizes sizes(op);
  const bool merges = op.attributes.accumulates;
  const std::string packed = packing_room(op);
  if (op.kind == OpKind::MatMul) {
    out.line("tilec::cpu::multiply<", type_text(a->dtype()), ">({", sizes_text(op), ", ",
             matrix(a, batch), ", ", matrix(b, batch), ", ", c, ", ", packed, "});");
  } else if (op.kind == OpKind::StreamedMma && merges) {
    out.line(product_objects_.at(&op), ".add(", matrix(a, batch), ", ", matrix(b, batch), ", ",
             is_in_array(b), ");");
  } else if (op.kind == OpKind::StreamedMma) {
    out.line("tilec::cpu::multiply_streaming<", sizes_text(op), ", ", type_text(b->dtype()), ">(",
             layout(a).from({batch}).address(), ", ", matrix(b, batch), ", ", c,
             packed.empty() ? "" : ", ", packed, ");");
  } else {
    if (!merges) begin_narrow_product(op, c, packed);
    out.line(product_objects_.at(&op), ".add(", sizes.k, ", ", matrix(a, batch), ", ",
             matrix(b, batch), ", ", merges ? outlast_loop(op) : "true", ");");
    if (!merges) out.line(product_objects_.at(&op), ".finish();");
  }
}

}  // namespace tilec::codegen::cpu
