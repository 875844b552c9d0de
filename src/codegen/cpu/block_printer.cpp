#include "codegen/cpu/block_printer.hpp"

#include <algorithm>

#include "codegen/common/spelling.hpp"
#include "codegen/cpu/next_load.hpp"
#include "ir/access.hpp"
#include "runtime/cpu/matmul.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The layout of a tilec::Array that a Box gave.
Layout box_layout(const std::string& array, const ir::Shape& shape, bool contiguous_rows) {
  Layout layout = {array + ".data", {}};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool unit = contiguous_rows && axis == row_axis(shape);
    layout.strides.push_back(shape[axis] == 1 ? "0"
                                              : (unit ? "1" : cat(array, ".stride[", axis, ']')));
  }
  return layout;
}

}  // namespace

std::string BlockPrinter::pointer(ir::DType dtype, int64_t offset) const {
  return cat("reinterpret_cast<", type_text(dtype), "*>(scratch",
             offset == 0 ? "" : cat(" + ", offset), ')');
}

void BlockPrinter::print_body() {
  const int lanes = kernel.launch.block_dim;
  ir::walk(*kernel.body, [&](const Op& op) {
    const ir::Attributes& attributes = op.attributes;
    if (op.kind == OpKind::Alloc) {
      const ir::DType dtype = op.result()->dtype();
      const int64_t offset =
          scratch_.allocate(dtype, ir::element_count(attributes.extents), Scratch::kForever);
      define(op.result(),
             cat("tilec::compact_array(", pointer(dtype, offset),
                 attributes.extents.empty() ? "" : ", ", join(attributes.extents), ')'));
    } else if (op.kind == OpKind::ThreadId && !thread_ids.contains(attributes.axis)) {
      const int64_t offset = scratch_.allocate(ir::DType::I32, lanes + 3, Scratch::kForever);
      out.line("const int32_t* ",
               thread_ids[attributes.axis] = names.fresh(cat("thread_ids_", attributes.axis)),
               " = tilec::cpu::thread_ids(arguments.grid, ", attributes.axis, ", block * ", lanes,
               ", ", lanes, ", ", pointer(ir::DType::I32, offset), ");");
    }
  });
  print(*kernel.body);
}

std::string BlockPrinter::declare(const Value* like, const Value* initial) {
  if (!is_real_tile(like)) return LanePrinter::declare(like, initial);
  std::string name = fresh_name(like);
  buffers_[name] =
      scratch_.allocate(like->dtype(), ir::element_count(like->shape()), plan.last_use(like));
  out.line("auto* ", name, " = ", pointer(like->dtype(), buffers_[name]), ';');
  if (initial != nullptr) copy(Layout::row_major(name, like->shape()), initial);
  return name;
}

void BlockPrinter::assign(const Value* variable, const Value* value) {
  is_real_tile(variable) ? copy(layout(variable), value) : LanePrinter::assign(variable, value);
}

Layout BlockPrinter::place_result(const Op& op) {
  const Value* donor = plan.donor(op);
  if (donor != nullptr) scratch_.keep(buffers_.at(text(donor)), plan.last_use(op.result()));
  bind(op.result(), donor != nullptr ? text(donor) : declare(op.result(), nullptr));
  return layout(op.result());
}

std::string BlockPrinter::declare_box(const Op& op) {
  const ir::Access access(op);
  std::string box = names.fresh("box");
  out.line("const tilec::cpu::Box<", type_text(access.tile().dtype), ", ", access.tile().rank(),
           "> ", box, " = {", text(access.array()), ", {", join(access.tile().shape), "}, {",
           join(texts(access.indices())), "}};");
  return box;
}

void BlockPrinter::print_load(const Op& op) {
  const Value* tile = op.result();
  const std::string box = declare_box(op);
  const std::string& padding = text(ir::Access(op).padding());
  const auto borrowing = plan.borrowing(op);
  if (!borrowing) {
    remark(
        op,
        "this tile is copied: it is reshaped, carried by a loop, or outlives a write to its array");
    bind(tile, declare(tile, nullptr));
    return out.line(box, ".load(", text(tile), ", ", padding, ", tilec::cpu::Borrow::Never);");
  }
  const bool any_strides = plan.is_only_multiplied(tile);
  std::string borrow = cat("tilec::cpu::Borrow::", any_strides ? "Always" : "Rows");
  if (!borrowing->written.empty()) {
    const auto overlap = [&](const Value* other) {
      return cat("tilec::overlaps(", text(borrowing->read), ", ", text(other), ')');
    };
    borrow =
        cat(join(borrowing->written, " || ", overlap), " ? tilec::cpu::Borrow::Never : ", borrow);
  }
  const int64_t offset =
      scratch_.allocate(tile->dtype(), ir::element_count(tile->shape()), plan.last_use(tile));
  bind(tile, fresh_name(tile));
  out.line("const auto ", text(tile), " = ", box, ".load(", pointer(tile->dtype(), offset), ", ",
           padding, ", ", borrow, ");");
  borrowed[tile] = box_layout(text(tile), tile->shape(), !any_strides);
  if (const auto next = guess_next_load(op))
    borrowed[tile].ahead = cat(next->elements, " * ", text(tile), ".stride[", next->axis, ']');
}

void BlockPrinter::print_store(const Op& op) {
  constexpr int64_t kLongRowBytes = 1024;  // the cache lines that it writes in part are few
  const Value* tile = ir::Access(op).values();
  const std::string box = declare_box(op);
  const std::string buffer = pointer(
      tile->dtype(), scratch_.allocate(tile->dtype(), ir::element_count(tile->shape()), now));
  const std::string target = names.fresh("target");
  out.line("const auto ", target, " = ", box, ".target(", buffer, ");");
  Layout to = box_layout(target, tile->shape(), true);
  const int row = row_axis(tile->shape());
  const int64_t length = row < 0 ? 1 : tile->shape()[row];
  if (!fills_vectors(length) && length > 1) {
    remark(op,
           cat("in rows of ", length, ", ", length - vector_part(length),
               " elements and any reduction are computed without SIMD"),
           {"make the tile's last extent a multiple of 4, or better of 16"});
  } else if (length * ir::byte_size(tile->dtype()) >= kLongRowBytes) {
    to.streams = names.fresh("streams");
    std::vector<std::string> arguments = {target, buffer};
    const TilePlan::Sources sources = plan.sources({}, {op.operands[1]});
    for (const Value* source : sources.others) {
      if (borrowed.contains(source)) arguments.push_back(borrowed.at(source).data);
    }
    out.line("const bool ", to.streams, " = ", box, ".streams(", join(arguments), ");");
  }
  copy(to, tile);
  out.line(box, ".commit(", target, ", ", buffer, ");");
}

void BlockPrinter::print_indexed_access(const Op& op) {
  const Value* values = op.operands[1];
  const bool is_used =
      op.kind == OpKind::Gather || (op.kind == OpKind::Atomic && use_count(op.result()) > 0);
  const Layout result = is_used ? place_result(op) : Layout{};
  const std::string lock = op.kind == OpKind::Atomic ? names.fresh("lock") : "";
  if (!lock.empty()) {
    out.open();
    out.line("tilec::cpu::Lock ", lock, ';');
  }
  const int row = row_axis(values->shape());
  std::vector<std::optional<int>> steps(op.operands.size());  // of the indices, along a row
  for (int axis = 0; axis < op.operands[0]->rank(); ++axis)
    steps[kFirstIndex + axis] = step_along(op.operands[kFirstIndex + axis], row);
  ir::Values vectors;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (steps[i] != 0 && steps[i] != 1) vectors.push_back(op.operands[i]);
  }
  const int widest = std::max(plan.sources(vectors).widest_bytes, ir::byte_size(values->dtype()));
  print_loops(values->shape(), widest, [&](const Index& index) {
    Terms operands;
    for (size_t i = 0; i < op.operands.size(); ++i)
      operands.push_back(group && steps[i] == 1 ? ramp(op.operands[i], index)
                                                : element(op.operands[i], index));
    const Term access = access_term(op, operands, group, is_used, lock);
    is_used ? write(result, index, access) : out.line(access.text, ';');
  });
  if (!lock.empty()) out.close();
}

void BlockPrinter::print_matmul(const Op& op) {
  const Value* addend = op.operands[2];
  const ir::DType dtype = addend->dtype();
  const int row = addend->rank() - 2;  // after the batch axis
  const int64_t m = addend->shape()[row];
  const int64_t n = addend->shape().back();
  const int64_t k = op.operands[0]->shape().back();
  remark(op, cat("this product runs on the packed SIMD kernel, in ", dtype));
  const Layout c = place_result(op);
  const bool from_zero = addend->constant() == ir::Scalar::of_int(dtype, 0);
  if (!from_zero && plan.donor(op) != addend) copy(c, addend);
  const std::string packed =
      pointer(dtype, scratch_.allocate(dtype, tilec::cpu::packed_elements(m, n, k), now));
  print_loops({row == 0 ? 1 : addend->shape()[0]}, 0, [&](const Index& batch) {
    const auto matrix = [&](const Value* tile) {
      const Layout whole = layout(tile);
      return cat('{', whole.from(batch.at).address(), ", ", whole.strides[row], ", ",
                 whole.strides[row + 1], whole.ahead.empty() ? "" : ", ", whole.ahead, '}');
    };
    out.line("tilec::cpu::multiply<", type_text(dtype), ">({", m, ", ", n, ", ", k, ", ",
             matrix(op.operands[0]), ", ", matrix(op.operands[1]), ", ", c.from(batch.at).address(),
             ", ", from_zero ? "true" : "false", ", ", packed, "});");
  });
}

/// An Extract, or the Reshape of a tile of one element.
void BlockPrinter::print_scalar_of_tile(const Op& op) {
  const Layout tile = layout(op.operands[0]);
  const Terms offsets = op.kind == OpKind::Extract ? part_offsets(op) : Terms{};
  if (std::ranges::none_of(offsets, &Term::is_vector))
    return define(op.result(), tile.from(texts_of(offsets)).element());
  const std::string type = type_text(op.result()->dtype());
  define_term(op.result(),
              {cat("tilec::cpu::gather(tilec::Array<", type, ", ", offsets.size(), ">{",
                   tile.address(), ", {}, {", join(tile.strides), "}}, ", group.spread({"true"}),
                   ", ", group.spread({type + "{}"}), ", ", join(texts_of(offsets)), ')'),
               true});
}

void BlockPrinter::print_tile_operation(const Op& op) {
  switch (op.kind) {
    case OpKind::Load: return print_load(op);
    case OpKind::Store: return print_store(op);
    case OpKind::Gather:
    case OpKind::Scatter:
    case OpKind::Atomic: return print_indexed_access(op);
    case OpKind::Reduce:
    case OpKind::Scan: return print_collective(op);
    case OpKind::MatMul: return print_matmul(op);
    case OpKind::Assert:
      return print_loops(
          op.operands[0]->shape(), plan.sources(op.operands).widest_bytes,
          [&](const Index& index) { print_assertion(op, element(op.operands[0], index)); });
    default: break;
  }
  if (op.result()->type.is_scalar()) return print_scalar_of_tile(op);
  const Layout result = place_result(op);
  if (op.kind == OpKind::Insert) {
    if (plan.donor(op) != op.operands[0]) copy(result, op.operands[0]);
    copy(result.from(texts_of(part_offsets(op))), op.operands[1]);
  } else if (op.kind == OpKind::Concat) {
    std::vector<std::string> second(op.result()->rank(), "0");
    second[op.attributes.axis] = cat(op.operands[0]->shape()[op.attributes.axis]);
    copy(result, op.operands[0]);
    copy(result.from(second), op.operands[1]);
  } else {
    fill(result, op.result(), op.operands, [&](const Index& index) { return compute(op, index); });
  }
}

void BlockPrinter::print(Op& op) {
  if (op.kind == OpKind::Alloc) return;
  scratch_.advance(now = std::max(now, plan.start(op)));
  const bool gives_tile = !op.results.empty() && is_real_tile(op.result());
  if (op.is(ir::Control) || (!gives_tile && std::ranges::none_of(op.operands, is_real_tile)))
    return LanePrinter::print(op);
  if (gives_tile && plan.is_fused(op.result())) {
    // The loops that assign variables tell from the texts which values share memory.
    const bool renames = op.kind == OpKind::Reshape && !followed_axes(op);
    return bind(op.result(), renames ? text(op.operands[0]) : cat("fused at ", now));
  }

  mention(op);
  print_fence(op);
  print_tile_operation(op);
  print_fence(op);
}

}  // namespace tilec::codegen::cpu
