#include "codegen/cpu/loop_printer.hpp"

#include <algorithm>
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

int row_axis(const ir::Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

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
  const auto followed = plan.is_fused(tile) ? followed_axes(*tile->op) : std::nullopt;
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

/// Memory would stand idle while several passes go over one borrowed tile, so they fetch the next:
/// those that compute something costly if there are any, and otherwise all.
Term LoopPrinter::read_kept(const Value* tile, const Index& index) const {
  const Layout from = layout(tile);
  std::vector<const Op*> passes = plan.readers(tile);
  if (from.ahead.empty() || passes.size() < 2 || index.across < 0 ||
      from.strides[index.across] != "1")
    return read(from, index);
  const auto is_costly = [](const Op* op) { return op->is(ir::Costly); };
  if (std::ranges::any_of(passes, is_costly)) std::erase_if(passes, std::not_fn(is_costly));
  const auto start = [&](const Op* op) { return plan.start(*op); };
  std::ranges::sort(passes, {}, start);
  const auto own = std::ranges::find(passes, now, start);
  if (own == passes.end()) return read(from, index);
  const int64_t skipped = tile->shape()[index.across] * (own - passes.begin()) / std::ssize(passes);
  return {
      cat(group.name, ".load_ahead(", from.from(index.at).address(), ", ",
          sum(from.ahead, cat(skipped)), passes.size() == 1 ? "" : cat(", ", passes.size()), ')'),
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

Term LoopPrinter::compute(const Op& op, const Index& index) {
  if (op.kind == OpKind::Constant) return {literal(op.attributes.value)};
  if (op.is(ir::Elementwise)) return elementwise(op, operand_elements(op, index));
  if (const auto followed = followed_axes(op)) return view_element(op, *followed, index);
  if (op.kind == OpKind::Reshape)
    return read(Layout::row_major(text(op.operands[0]), op.result()->shape()), index);
  Term count = {index.at[0], index.across == 0};  // of an Iota
  if (count.is_vector)
    count.text = cat(group.name, ".index(", count.text == "0" ? "" : count.text, ')');
  if (op.result()->dtype() != ir::DType::I32)
    count.text = cat("tilec::cast<", type_text(op.result()->dtype()), ">(", count.text, ')');
  return count;
}

Term LoopPrinter::element(const Value* tile, const Index& index) {
  constexpr size_t kLongestInPlace = 60;
  if (!is_real_tile(tile)) return term(tile);

  if (!plan.is_fused(tile)) return read_kept(tile, index);
  const std::pair key = {tile, cat(join(index.at), " across ", index.across)};
  if (elements_.contains(key)) return elements_.at(key);
  Term made = compute(*tile->op, index);
  if (tile->op->is(ir::Elementwise) &&
      (!tile->name.empty() || use_count(tile) > 1 || made.text.size() > kLongestInPlace)) {
    const std::string name = names.fresh(tile->name.empty() ? "t" : tile->name);
    mention(*tile->op);
    out.line("const auto ", name, " = ", std::exchange(made.text, name), ';');
  }
  return elements_[key] = made;
}

std::optional<int> LoopPrinter::step_along(const Value* tile, int axis, int depth) const {
  if (!is_real_tile(tile) || tile->constant()) return 0;
  const bool is_index = tile->dtype() == ir::DType::I32 || tile->dtype() == ir::DType::I64;
  if (depth == 0 || !is_index || !plan.is_fused(tile)) return std::nullopt;
  const Op& op = *tile->op;
  if (op.kind == OpKind::Iota) return 1;
  if (const auto followed = followed_axes(op)) {
    const auto source = std::ranges::find(*followed, axis);
    return source == followed->end()
               ? 0
               : step_along(op.operands[0], static_cast<int>(source - followed->begin()),
                            depth - 1);
  }
  if (!op.is(ir::Elementwise)) return std::nullopt;
  int total = 0;
  for (const Value* operand : op.operands) {
    const auto step = step_along(operand, axis, depth - 1);
    if (!step) return std::nullopt;
    total += *step;
  }
  return total == 0 || op.kind == OpKind::Add || op.kind == OpKind::Cast ? std::optional(total)
                                                                         : std::nullopt;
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

void LoopPrinter::fill(const Layout& to, const Value* like, const ir::Values& inputs,
                       const std::function<Term(const Index&)>& make) {
  const int row = row_axis(like->shape());
  const int widest = std::max(plan.sources(inputs).widest_bytes, ir::byte_size(like->dtype()));
  print_loops(like->shape(), row >= 0 && to.strides[row] == "1" ? widest : 0,
              [&](const Index& index) { write(to, index, make(index)); });
}

void LoopPrinter::copy(const Layout& to, const Value* tile) {
  fill(to, tile, {const_cast<Value*>(tile)},
       [&](const Index& index) { return element(tile, index); });
}

}  // namespace tilec::codegen::cpu
