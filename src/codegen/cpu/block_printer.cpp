#include "codegen/cpu/block_printer.hpp"

#include <algorithm>
#include <utility>

#include "codegen/common/spelling.hpp"
#include "ir/access.hpp"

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

int64_t buffer_of(const Value* tile) {
  const ir::Values results = tile->op->result_values();
  const auto earlier =
      std::count_if(results.begin(), results.begin() + tile->index(), is_real_tile);
  return tile->op->attributes.buffers.at(earlier);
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
      define(op.result(),
             cat("tilec::compact_array(", pointer(dtype, attributes.buffers.at(0)),
                 attributes.extents.empty() ? "" : ", ", join(attributes.extents), ')'));
    } else if (op.kind == OpKind::ThreadId && rows == 0 && !thread_ids.contains(attributes.axis)) {
      out.line("const int32_t* ",
               thread_ids[attributes.axis] = names.fresh(cat("thread_ids_", attributes.axis)),
               " = tilec::cpu::thread_ids(arguments.grid, ", attributes.axis, ", block * ", lanes,
               ", ", lanes, ", ", pointer(ir::DType::I32, attributes.buffers.at(0)), ");");
    }
  });
  print_rows();
}

std::string BlockPrinter::declare(const Value* like, const Value* initial) {
  if (!is_real_tile(like)) return LanePrinter::declare(like, initial);
  std::string name = fresh_name(like);
  buffers_[buffer_of(like)] = name;
  out.line("auto* ", name, " = ", pointer(like->dtype(), buffer_of(like)), ';');
  if (initial != nullptr) copy(Layout::row_major(name, like->shape()), initial);
  return name;
}

void BlockPrinter::assign(const Value* variable, const Value* value) {
  is_real_tile(variable) ? copy(layout(variable), value) : LanePrinter::assign(variable, value);
}

Layout BlockPrinter::place_result(const Op& op, const Value* initial) {
  const Value* tile = op.result();
  bind(tile, op.attributes.in_place ? buffers_.at(buffer_of(tile)) : declare(tile, nullptr));
  if (initial != nullptr && text(initial) != text(tile)) copy(layout(tile), initial);
  return layout(tile);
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
  const ir::Attributes& attributes = op.attributes;
  if (!attributes.borrows) {
    remark(op,
           "this tile is copied: it is reshaped, carried by a loop or the small factor of a "
           "product, or it outlives a write to its array");
    bind(tile, declare(tile, nullptr));
    return out.line(box, ".load(", text(tile), ", ", padding, ", tilec::cpu::Borrow::Never);");
  }
  std::string borrow = cat("tilec::cpu::Borrow::", attributes.any_strides ? "Always" : "Rows");
  if (!attributes.overlaps.empty()) {
    const auto overlap = [&](int other) {
      return cat("tilec::overlaps(", text(kernel.body->argument(attributes.overlaps[0])), ", ",
                 text(kernel.body->argument(other)), ')');
    };
    const std::vector<int> written(attributes.overlaps.begin() + 1, attributes.overlaps.end());
    borrow = cat(join(written, " || ", overlap), " ? tilec::cpu::Borrow::Never : ", borrow);
  }
  bind(tile, fresh_name(tile));
  out.line("const auto ", text(tile), " = ", box, ".load(", pointer(tile->dtype(), buffer_of(tile)),
           ", ", padding, ", ", borrow, ");");
  borrowed[tile] = box_layout(text(tile), tile->shape(), !attributes.any_strides);
  std::vector<int> axes;  // along which the next tile lies, and then the next block's
  for (int i = 0; i < std::ssize(attributes.ahead); ++i) {
    if (attributes.ahead[i] != 0) axes.push_back(i % tile->rank());
  }
  if (axes.size() == 1) {
    borrowed[tile].ahead =
        cat(attributes.ahead[axes[0]], " * ", text(tile), ".stride[", axes[0], ']');
    if (std::ssize(attributes.ahead) > tile->rank())
      borrowed[tile].ahead = cat("tilec::cpu::in_sequence(", borrowed[tile].ahead, ')');
  } else if (axes.size() == 2) {
    borrowed[tile].ahead = names.fresh("ahead");
    out.line("[[maybe_unused]] const int64_t ", borrowed[tile].ahead, " = ", box, ".next_tile(",
             join(axes), ");");
  }
}

void BlockPrinter::print_store(const Op& op) {
  const Value* tile = ir::Access(op).values();
  const std::string box = declare_box(op);
  const std::string buffer = pointer(tile->dtype(), op.attributes.buffers.at(0));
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
  } else if (op.attributes.streams) {
    to.streams = names.fresh("streams");
    std::vector<std::string> arguments = {target, buffer};
    const Sources read = sources({}, {op.operands[1]});
    for (const Value* source : read.others) {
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
  std::vector<int> steps(kFirstIndex, -1);  // for each operand
  steps.insert(steps.end(), op.attributes.steps.begin(), op.attributes.steps.end());
  steps.resize(op.operands.size(), -1);
  print_loops(values->shape(), op.attributes.lane_bytes, [&](const Index& index) {
    Terms operands;
    for (size_t i = 0; i < op.operands.size(); ++i)
      operands.push_back(group && steps[i] == 1 ? ramp(op.operands[i], index)
                                                : element(op.operands[i], index));
    const Term access = access_term(op, operands, group, is_used, lock);
    is_used ? write(result, index, access) : out.line(access.text, ';');
  });
  if (!lock.empty()) out.close();
}

/// An Extract, or the Reshape of a tile of one element.
void BlockPrinter::print_scalar_of_tile(const Op& op) {
  const Layout tile = layout(op.operands[0]);
  const Terms offsets = op.kind == OpKind::Extract ? part_offsets(op) : Terms{};
  if (std::ranges::none_of(offsets, &Term::is_vector))
    return define(op.result(), tile.from(texts_of(offsets)).element());
  if (picked(op) > 0 && tile.strides.back() == "1") {
    std::vector<std::string> row = texts_of(offsets);
    row.back() = "0";
    return define_term(op.result(), {cat("tilec::cpu::pick<", picked(op), ">(",
                                         tile.from(row).address(), ", ", offsets.back().text, ')'),
                                     true});
  }
  const std::string type = type_text(op.result()->dtype());
  define_term(op.result(),
              {cat("tilec::cpu::gather(tilec::Array<", type, ", ", offsets.size(), ">{",
                   tile.address(), ", {}, {", join(tile.strides), "}}, ", group.spread({"true"}),
                   ", ", group.spread({type + "{}"}), ", ", join(texts_of(offsets)), ')'),
               true});
}

void BlockPrinter::print_tile_operation(const Op& op) {
  if (is_product(op)) return print_product(op);
  switch (op.kind) {
    case OpKind::Load: return print_load(op);
    case OpKind::Store: return print_store(op);
    case OpKind::Gather:
    case OpKind::Scatter:
    case OpKind::Atomic: return print_indexed_access(op);
    case OpKind::Reduce:
    case OpKind::Scan: return print_collective(op);
    case OpKind::Assert:
      return print_loops(
          op.operands[0]->shape(), op.attributes.lane_bytes,
          [&](const Index& index) { print_assertion(op, element(op.operands[0], index)); });
    default: break;
  }
  if (op.result()->type.is_scalar()) return print_scalar_of_tile(op);
  const bool begins_as_operand = op.kind == OpKind::Insert || op.kind == OpKind::Copy;
  const Layout result = place_result(op, begins_as_operand ? op.operands[0] : nullptr);
  if (op.kind == OpKind::Insert) {
    copy(result.from(texts_of(part_offsets(op))), op.operands[1]);
  } else if (op.kind == OpKind::Concat) {
    std::vector<std::string> second(op.result()->rank(), "0");
    second[op.attributes.axis] = cat(op.operands[0]->shape()[op.attributes.axis]);
    copy(result, op.operands[0]);
    copy(result.from(second), op.operands[1]);
  } else if (!begins_as_operand) {
    fill(result, op.result()->shape(), [&](const Index& index) { return compute(op, index); });
  }
}

void BlockPrinter::print(Op& op) {
  if (op.kind == OpKind::Alloc || op.kind == OpKind::ReserveScratch) return;
  // The loops that assign variables tell from the texts which values share memory.
  if (op.attributes.fused) return bind(op.result(), renames(op) ? text(op.operands[0]) : "(fused)");
  const Op* outer = std::exchange(current, &op);
  const bool gives_tile = !op.results.empty() && is_real_tile(op.result());
  if (op.is(ir::Control) || (!gives_tile && std::ranges::none_of(op.operands, is_real_tile))) {
    LanePrinter::print(op);
    if (op.kind == OpKind::For) finish_products(op);
  } else {
    mention(op);
    print_fence(op);
    print_tile_operation(op);
    print_fence(op);
  }
  current = outer;
}

}  // namespace tilec::codegen::cpu
