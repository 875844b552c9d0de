#include "codegen/cpu/loop_printer.hpp"

#include <algorithm>

#include "codegen/common/spelling.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

std::string sum(const std::string& a, const std::string& b) {
  if (a == "0" || b == "0") return a == "0" ? b : a;
  return cat(a, " + ", b);
}

std::string product(const std::string& a, const std::string& b) {
  if (a == "0" || b == "0") return "0";
  return b == "1" ? a : cat(operand_text(a), " * ", b);
}

}  // namespace

Layout Layout::row_major(std::string data, const ir::Shape& shape) {
  Layout layout = {std::move(data), {}};
  for (const int64_t stride : ir::row_major_strides(shape)) layout.strides.push_back(cat(stride));
  return layout;
}

Layout Layout::from(const std::vector<std::string>& at) const {
  Layout moved = *this;
  for (size_t axis = 0; axis < at.size(); ++axis)
    moved.offset = sum(moved.offset, product(at[axis], strides[axis]));
  return moved;
}

std::string Layout::address() const { return sum(data, offset); }

std::string Layout::element() const { return cat(data, '[', offset, ']'); }

const std::string& LoopPrinter::next_counter() {
  if (counters_.size() == depth_) counters_.push_back(names.fresh(cat('i', depth_)));
  return counters_[depth_++];
}

std::string LoopPrinter::open_counter(int64_t end) {
  const std::string& i = next_counter();
  out.open("for (int ", i, " = 0; ", i, " < ", end, "; ++", i, ')');
  return i;
}

void LoopPrinter::close_counter() {
  out.close();
  --depth_;
}

std::vector<std::string> LoopPrinter::print_vectors(const ir::Region& body, const std::string& name,
                                                    bool ragged) {
  Value* position = body.arguments.back().get();
  ir::Values vectors_taken = {position};
  for (const Op* table : ir::find_ops(body, OpKind::OfNibble))
    vectors_taken.push_back(table->region().argument(0));
  start_vectors(body, vectors_taken, {name, ragged ? name + ".within()" : ""});
  bind(position, name + ".index()");
  print(body);
  std::vector<std::string> vectors;
  for (const Value* yielded : body.yields) vectors.push_back(group.spread(term(yielded)));
  end_vectors();
  return vectors;
}

void LoopPrinter::print_loop(const Op& op) {
  const ir::Attributes& form = op.attributes;
  if (form.lane_bytes == 0) {
    bind(op.region().argument(0), open_counter(form.count));
    print(op.region());
  } else {
    const std::string name = next_counter();
    out.open("for (tilec::", is_ragged(form.count) ? "Ragged" : "", "Groups",
             loop_arguments(form.lane_bytes, form.count), ' ', name, "; ", name, " < ", form.count,
             "; ++", name, ')');
    print_vectors(op.region(), name, is_ragged(form.count));
  }
  close_counter();
}

void LoopPrinter::print_reduction(const Op& op) {
  const std::string part = names.fresh("part");
  const bool ragged = is_ragged(op.attributes.count);
  const Term combined =
      elementwise_term(*op.region(1).yields[0]->op, {{"a", true}, {"b", true}}, {part});
  bind(op.result(), fresh_name(op.result()));
  out.open("const ", type_text(op.result()->type), ' ', text(op.result()), " = tilec::reduce_",
           ragged ? "ragged_row" : "row",
           loop_arguments(op.attributes.lane_bytes, op.attributes.count), '(',
           literal(op.attributes.value), ", [](auto a, auto b) { return ", combined.text,
           "; }, [&](auto ", part, ')');
  const std::string vector = print_vectors(op.region(0), part, ragged)[0];
  out.line("return ", vector, ';');
  out.close(");");
}

void LoopPrinter::print_nibble_function(const Op& op) {
  const ir::Region& body = op.region();
  mention(op);
  bind(op.result(), fresh_name(op.result()));
  bind(body.argument(0), names.fresh("nibble"));
  out.open("auto ", text(op.result()), " = tilec::cpu::of_nibble<", op.attributes.count, ">(",
           text(op.operands[0]), ", [&](auto ", text(body.argument(0)), ')');
  print(body);
  out.line("return ", text(body.yields[0]), ';');
  out.close(");");
}

Terms LoopPrinter::part_offsets(const Op& op) const {
  const Value* whole = op.operands[0];
  const Value* part = op.result();
  Terms offsets;
  for (int axis = 0; axis < whole->rank(); ++axis) {
    const Value* offset = op.operands[op.operands.size() - whole->rank() + axis];
    const int64_t most = whole->shape()[axis] - (part->rank() == 0 ? 1 : part->shape()[axis]);
    const Term given = term(offset);
    const Group bounds = given.is_vector ? group : Group{};
    if (const auto constant = offset->constant()) {
      offsets.push_back(
          {cat(std::clamp(static_cast<int64_t>(constant->as_int()), int64_t{0}, most))});
    } else {
      offsets.push_back({cat("tilec::min(tilec::max(", given.text, ", ", bounds.spread({"0"}),
                             "), ", bounds.spread({cat(most)}), ')'),
                         given.is_vector});
    }
  }
  return offsets;
}

Layout LoopPrinter::layout(const Value* tile) const {
  if (borrowed.contains(tile)) return borrowed.at(tile);
  const auto followed = is_fused(tile) ? followed_axes(*tile->op) : std::nullopt;
  if (!followed) return Layout::row_major(text(tile), tile->shape());
  Layout whole = layout(tile->op->operands[0]);
  if (tile->op->kind == OpKind::Extract) whole = whole.from(texts_of(part_offsets(*tile->op)));
  Layout view = {whole.data, std::vector<std::string>(tile->rank(), "0"), whole.offset,
                 whole.ahead};
  for (size_t axis = 0; axis < followed->size(); ++axis) {
    if ((*followed)[axis] >= 0) view.strides[(*followed)[axis]] = whole.strides[axis];
  }
  return view;
}

Layout LoopPrinter::place_of(const Op& op) const {
  const Value* tile = op.operands[0];
  std::vector<std::string> at;
  for (int axis = 0; axis < tile->rank(); ++axis) {
    const Value* index = op.operands[axis + (op.kind == OpKind::Element ? 1 : 2)];
    at.push_back(index->constant() ? to_string(*index->constant()) : operand_text(text(index)));
  }
  return layout(tile).from(at);
}

std::optional<std::string> LoopPrinter::expression(const Op& op) {
  if (op.kind == OpKind::FirstOf) return group.name + ".first";
  return op.kind == OpKind::Element ? place_of(op).element() : LanePrinter::expression(op);
}

Term LoopPrinter::vector_term(const Op& op) {
  if (op.kind == OpKind::Ramp) return {cat(group.name, ".ramp(", text(op.operands[0]), ')'), true};
  if (op.kind != OpKind::Element) return LanePrinter::vector_term(op);
  const ir::Attributes& form = op.attributes;
  const Layout from = place_of(op);
  const std::string& stride = from.strides[form.axis];
  if (from.ahead.empty() || form.shares == 0 || stride != "1")
    return {cat(group.name, ".load(", from.address(), stride == "1" ? "" : ", " + stride, ')'),
            true};
  const int64_t skipped = op.operands[0]->shape()[form.axis] * form.share / form.shares;
  return {cat(group.name, ".load_ahead(", from.address(), ", ", sum(from.ahead, cat(skipped)),
              form.shares == 1 ? "" : cat(", ", form.shares), ')'),
          true};
}

void LoopPrinter::print_write(const Op& op) {
  const Layout to = place_of(op);
  if (!group) return out.line(to.element(), " = ", text(op.operands[1]), ';');
  const Value* tile = op.operands[0];
  const Op& loop = *op.parent->parent;
  const bool has_room = tile->made_by(OpKind::Buffer) != nullptr && to.offset == "0" &&
                        loop.kind == OpKind::ForElements && is_ragged(loop.attributes.count) &&
                        loop.attributes.count == ir::element_count(tile->shape());
  out.line(group.name, has_room ? ".store_padded(" : ".store(", to.address(), ", ",
           group.spread(term(op.operands[1])), to.streams.empty() ? "" : ", ", to.streams, ");");
}

void LoopPrinter::print(Op& op) {
  if ((op.kind == OpKind::ReduceRow || op.kind == OpKind::ForElements) && depth_ == 0) mention(op);
  switch (op.kind) {
    case OpKind::ForElements: return print_loop(op);
    case OpKind::ReduceRow: return print_reduction(op);
    case OpKind::OfNibble: return print_nibble_function(op);
    case OpKind::SetElement: return print_write(op);
    case OpKind::ShareLock:
      out.open();
      out.line("tilec::cpu::Lock ", shared_lock = names.fresh("lock"), ';');
      print(op.region());
      shared_lock.clear();
      return out.close();
    default: return LanePrinter::print(op);
  }
}

}  // namespace tilec::codegen::cpu
