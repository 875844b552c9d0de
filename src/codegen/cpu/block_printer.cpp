#include "codegen/cpu/block_printer.hpp"

#include <algorithm>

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

void BlockPrinter::declare_buffer(const Op& op) {
  bind(op.result(), fresh_name(op.result()));
  out.line("auto* ", text(op.result()), " = ",
           pointer(op.result()->dtype(), op.attributes.buffers.at(0)), ';');
}

std::string BlockPrinter::declare_box(const Value* array, const ir::Values& offsets,
                                      const ir::Type& tile) {
  std::string box = names.fresh("box");
  out.line("tilec::cpu::Box<", type_text(tile.dtype), ", ", tile.rank(), "> ", box, " = {",
           text(array), ", {", join(tile.shape), "}, {", join(texts(offsets)), "}};");
  return box;
}

void BlockPrinter::print_load(const Op& op) {
  const Value* tile = op.result();
  const std::string box = declare_box(op.operands[0], ir::Access(op).indices(), tile->type);
  const std::string& padding = text(ir::Access(op).padding());
  const ir::Attributes& attributes = op.attributes;
  if (!attributes.borrows) {
    remark(op,
           "this tile is copied: it is reshaped, carried by a loop or the small factor of a "
           "product, or it outlives a write to its array");
    declare_buffer(op);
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
  out.line("auto ", text(tile), " = ", box, ".load(",
           pointer(tile->dtype(), attributes.buffers.at(0)), ", ", padding, ", ", borrow, ");");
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
  const Value* tile = op.region().argument(0);
  const auto sources = op.operands.begin() + 1 + tile->rank();
  const std::string box =
      declare_box(op.operands[0], {op.operands.begin() + 1, sources}, tile->type);
  const std::string buffer = pointer(tile->dtype(), op.attributes.buffers.at(0));
  const std::string target = names.fresh("target");
  out.line("auto ", target, " = ", box, ".target(", buffer, ");");
  Layout& to = borrowed[tile] = box_layout(target, tile->shape(), true);
  const int row = row_axis(tile->shape());
  if (row >= 0 && !takes_vectors(tile->shape()[row])) {
    remark(op, cat("rows of ", tile->shape()[row], " are computed without SIMD"),
           {"make the tile's last extent 4 or more"});
  }
  if (op.attributes.streams) {
    to.streams = names.fresh("ahead");
    std::vector<std::string> arguments = {target, buffer};
    for (auto source = sources; source != op.operands.end(); ++source)
      arguments.push_back(borrowed.at(*source).data);
    out.line("const int64_t ", to.streams, " = ", box, ".write_ahead(", join(arguments), ");");
  }
  print(op.region());
  out.line(box, ".commit(", target, ", ", buffer, ");");
}

/// An Extract, or the Reshape of a tile of one element.
void BlockPrinter::print_scalar_of_tile(const Op& op) {
  const Layout tile = layout(op.operands[0]);
  const Terms offsets = op.kind == OpKind::Extract ? part_offsets(op) : Terms{};
  if (std::ranges::none_of(offsets, &Term::is_vector))
    return define(op.result(), tile.from(texts_of(offsets)).element());
  if (op.attributes.picks > 0 && tile.strides.back() == "1") {
    std::vector<std::string> row = texts_of(offsets);
    row.back() = "0";
    return define_term(op.result(), {cat("tilec::cpu::pick<", op.attributes.picks, ">(",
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

void BlockPrinter::print(Op& op) {
  if (op.kind == OpKind::Alloc || op.kind == OpKind::ReserveScratch) return;
  if (op.attributes.fused) return bind(op.result(), text(op.operands[0]));  // a view of that memory
  const bool is_box = op.kind == OpKind::Load || op.kind == OpKind::WriteBox;
  const bool multiplies = is_product(op) || op.kind == OpKind::StreamFactor;
  const bool picks = is_view(op) && is_real_tile(op.operands[0]);
  if (!is_box && !multiplies && !picks && op.kind != OpKind::Buffer) {
    LoopPrinter::print(op);
    if (op.kind == OpKind::For) finish_products(op);
    return;
  }
  mention(op);
  if (multiplies) return print_product(op);
  if (picks) return print_scalar_of_tile(op);
  if (!is_box) return declare_buffer(op);
  print_fence(op);
  op.kind == OpKind::Load ? print_load(op) : print_store(op);
  print_fence(op);
}

}  // namespace tilec::codegen::cpu
