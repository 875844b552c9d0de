#include "codegen/cpu/loop_printer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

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

std::string Layout::element() const { return is_scalar ? data : cat(data, '[', offset, ']'); }

const std::string& LoopPrinter::counter(size_t depth) {
  while (counters_.size() <= depth) counters_.push_back(names.fresh(cat('i', counters_.size())));
  return counters_[depth];
}

void LoopPrinter::print_loops(const ir::Shape& shape, int widest_bytes,
                              const std::function<void(const Index&)>& body) {
  Index index = {std::vector<std::string>(shape.size(), "0")};
  size_t depth = 0;
  const auto open_scalar_loop = [&](int axis, int64_t first) {
    const std::string& i = index.at[axis] = counter(depth++);
    out.open("for (int ", i, " = ", first, "; ", i, " < ", shape[axis], "; ++", i, ')');
  };
  const auto print_body = [&](const Index& at) {
    body(at);
    group = {};
    elements_.clear();
  };
  const int row = row_axis(shape);
  for (int axis = 0; axis < row; ++axis) {
    if (shape[axis] > 1) open_scalar_loop(axis, 0);
  }
  const int64_t in_vectors = row >= 0 && widest_bytes > 0 ? vector_part(shape[row]) : 0;
  if (in_vectors > 0) {
    group = {counter(depth)};
    out.open("for (tilec::Groups", loop_arguments(widest_bytes, in_vectors), ' ', group.name, "; ",
             group.name, " < ", in_vectors, "; ++", group.name, ')');
    print_body({index.at, row});
    out.close();
  }
  if (row < 0 || in_vectors < shape[row]) {
    if (row >= 0) open_scalar_loop(row, in_vectors);
    print_body(index);
  }
  while (depth-- > 0) out.close();
}

Terms LoopPrinter::part_offsets(const Op& op) const {
  const Value* whole = op.operands[0];
  const Value* part = op.kind == OpKind::Insert ? op.operands[1] : op.result();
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
  Layout view = {whole.data, std::vector<std::string>(tile->rank(), "0"), whole.offset, false,
                 whole.ahead};
  for (size_t axis = 0; axis < followed->size(); ++axis) {
    if ((*followed)[axis] >= 0) view.strides[(*followed)[axis]] = whole.strides[axis];
  }
  return view;
}

Term LoopPrinter::read(const Layout& from, const Index& index) const {
  const Layout first = from.from(index.at);
  if (index.across < 0) return {first.element()};
  const std::string& stride = from.strides[index.across];

  return {cat(group.name, ".load(", first.address(), stride == "1" ? "" : ", " + stride, ')'),
          true};
}

Term LoopPrinter::read_kept(const Value* tile, const Index& index) const {
  const Layout from = layout(tile);
  const int shares = current->attributes.shares;
  if (from.ahead.empty() || shares == 0 || index.across < 0 || from.strides[index.across] != "1")
    return read(from, index);
  const int64_t skipped = tile->shape()[index.across] * current->attributes.share / shares;
  return {cat(group.name, ".load_ahead(", from.from(index.at).address(), ", ",
              sum(from.ahead, cat(skipped)), shares == 1 ? "" : cat(", ", shares), ')'),
          true};
}

void LoopPrinter::write(const Layout& to, const Index& index, const Term& value) {
  if (index.across < 0) return out.line(read(to, index).text, " = ", value.text, ';');
  out.line(group.name, ".store(", to.from(index.at).address(), ", ", group.spread(value),
           to.streams.empty() ? "" : ", ", to.streams, ");");
}

Term LoopPrinter::view_element(const Op& op, const std::vector<int>& followed, const Index& index) {
  Index inner = {op.kind == OpKind::Extract ? texts_of(part_offsets(op))
                                            : std::vector<std::string>(followed.size(), "0")};
  for (int axis = 0; axis < std::ssize(followed); ++axis) {
    if (followed[axis] < 0) continue;
    inner.at[axis] = sum(inner.at[axis], index.at[followed[axis]]);
    if (followed[axis] == index.across) inner.across = axis;
  }
  return element(op.operands[0], inner);
}

/// The extents are powers of two, so each index of the operand is made of bits of the result's.
Term LoopPrinter::regrouped_element(const Op& op, const Index& given) {
  // After a reshape and its inverse, the first indices are the simplest.
  const Index& index = given.reshaped != nullptr ? *given.reshaped : given;
  const ir::Shape& to = given.reshaped != nullptr ? *given.reshaped_shape : op.result()->shape();
  const ir::Shape& from = op.operands[0]->shape();
  const ir::Shape from_strides = ir::row_major_strides(from);
  const ir::Shape to_strides = ir::row_major_strides(to);
  const std::string first = group.name + ".first";
  Index inner = {std::vector<std::string>(from.size(), "0"), row_axis(from), &index, &to};
  for (int i = 0; i < std::ssize(from); ++i) {
    for (int j = 0; j < std::ssize(to); ++j) {
      const int64_t low = std::max(from_strides[i], to_strides[j]);
      const int64_t high = std::min(from_strides[i] * from[i], to_strides[j] * to[j]);
      if (low >= high) continue;
      std::string bits = j == index.across ? sum(index.at[j], first) : index.at[j];
      if (low > to_strides[j])
        bits = cat(operand_text(bits), " >> ",
                   std::countr_zero(static_cast<uint64_t>(low / to_strides[j])));
      if (high < to_strides[j] * to[j]) bits = cat(operand_text(bits), " & ", high / low - 1);
      inner.at[i] = sum(inner.at[i], product(operand_text(bits), cat(low / from_strides[i])));
    }
  }
  std::string& across = inner.at[inner.across];
  across = across == first ? "0" : cat('(', across, " - ", first, ')');
  return element(op.operands[0], inner);
}

Term LoopPrinter::compute(const Op& op, const Index& index) {
  if (op.kind == OpKind::Constant) return {literal(op.attributes.value)};
  if (op.is(ir::Elementwise)) return elementwise(op, operand_elements(op, index));
  if (const auto followed = followed_axes(op)) return view_element(op, *followed, index);
  if (op.kind == OpKind::Reshape && op.attributes.regroups) return regrouped_element(op, index);
  if (op.kind == OpKind::Reshape)
    return read(Layout::row_major(text(op.operands[0]), op.result()->shape()), index);
  Term count = {index.at[0], index.across == 0};  // of an Iota
  if (count.is_vector)
    count.text = cat(group.name, ".index(", count.text == "0" ? "" : count.text, ')');
  const bool counts_wide = current->kind == OpKind::FusedMma && !count.is_vector;
  if (counts_wide || op.result()->dtype() != ir::DType::I32)
    count.text = cat("tilec::cast<", type_text(op.result()->dtype()), ">(", count.text, ')');
  return count;
}

Term LoopPrinter::element(const Value* tile, const Index& index) {
  constexpr size_t kLongestInPlace = 60;
  if (!is_real_tile(tile)) return term(tile);

  const bool fetches = current->kind == OpKind::FusedMma && borrowed.contains(tile);  // only once
  if (!is_fused(tile) && !fetches) return read_kept(tile, index);
  const std::pair key = {tile, cat(join(index.at), " across ", index.across)};
  if (elements_.contains(key)) return elements_.at(key);
  Term made = fetches ? read_kept(tile, index) : compute(*tile->op, index);
  if (fetches || (tile->op->is(ir::Elementwise) && (!tile->name.empty() || use_count(tile) > 1 ||
                                                    made.text.size() > kLongestInPlace))) {
    const std::string name = names.fresh(tile->name.empty() ? "t" : tile->name);
    if (!fetches) mention(*tile->op);
    out.line("const auto ", name, " = ", std::exchange(made.text, name), ';');
  }
  return elements_[key] = made;
}

Term LoopPrinter::ramp(const Value* tile, const Index& index) {
  Index first = {index.at};
  first.at[index.across] = group.name + ".first";
  return {cat(group.name, ".ramp(", element(tile, first).text, ')'), true};
}

Terms LoopPrinter::operand_elements(const Op& op, const Index& index) {
  Terms elements;
  for (const Value* operand : op.operands) elements.push_back(element(operand, index));
  return elements;
}

void LoopPrinter::fill(const Layout& to, const ir::Shape& shape,
                       const std::function<Term(const Index&)>& make) {
  const int row = row_axis(shape);
  print_loops(shape, row >= 0 && to.strides[row] == "1" ? current->attributes.lane_bytes : 0,
              [&](const Index& index) { write(to, index, make(index)); });
}

void LoopPrinter::copy(const Layout& to, const Value* tile) {
  fill(to, tile->shape(), [&](const Index& index) { return element(tile, index); });
}

}  // namespace tilec::codegen::cpu
