#include "codegen/cpu/cpu.hpp"

#include <algorithm>
#include <utility>

#include "codegen/common/spelling.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/host/entry.hpp"
#include "ir/access.hpp"
#include "ir/print.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;
using Index = std::vector<std::string>;

/// Keeps every tile in scratch memory, and computes it by a loop nest of its own.
class Printer : public BodyPrinter {
 public:
  Printer(Writer& writer, ir::Kernel& kernel)
      : BodyPrinter(writer, *kernel.body), form_(kernel.launch) {
    for (const char* own : {"block", "scratch", "old", "lane"}) names.fresh(own);
  }
  using BodyPrinter::print;

  int64_t scratch_bytes = 0;

 private:
  ir::LaunchForm form_;
  std::string lane_ = "0";

  std::string reserve(ir::DType dtype, int64_t count) {
    const int64_t offset = scratch_bytes;
    scratch_bytes += (count * ir::byte_size(dtype) + 63) / 64 * 64;
    return cat("reinterpret_cast<", type_text(dtype), "*>(scratch + ", offset, ')');
  }

  std::string declare(const Value* like, const Value* initial) override {
    if (!like->type.is_tile() || like->rank() == 0) return BodyPrinter::declare(like, initial);
    std::string name = fresh_name(like);
    out.line("auto* ", name, " = ", reserve(like->dtype(), ir::element_count(like->shape())), ';');
    if (initial != nullptr) copy(name, initial);
    return name;
  }

  void copy(const std::string& to, const Value* tile) {
    out.line("memcpy(", to, ", ", text(tile), ", ",
             ir::element_count(tile->shape()) * ir::byte_size(tile->dtype()), ");");
  }

  void assign(const Value* variable, const Value* value) override {
    value->type.is_tile() && value->rank() > 0 ? copy(text(variable), value)
                                               : BodyPrinter::assign(variable, value);
  }

  std::optional<std::string> expression(const Op& op) override {
    if (op.kind == OpKind::LaneId) return lane_;
    if (op.kind == OpKind::ThreadId)
      return cat("tilec::cpu::thread_id(arguments.grid, block * ", form_.block_dim, " + ", lane_,
                 ", ", op.attributes.axis, ')');
    if (op.kind == OpKind::ActiveLanes)
      return form_.grid == ir::GridKind::Blocks
                 ? cat(form_.block_dim)
                 : cat("tilec::cpu::active_lanes(arguments.grid, block, ", form_.block_dim, ')');
    if (op.kind == OpKind::Extract && op.result()->rank() == 0) return element(op, {});
    if (op.kind == OpKind::BlockId)
      return cat("tilec::cpu::block_id(arguments.grid, block, ", op.attributes.axis, ')');
    if (op.kind == OpKind::GridExtent)
      return cat("static_cast<int32_t>(arguments.grid.extent[", op.attributes.axis, "])");
    if (op.kind != OpKind::Alloc) return BodyPrinter::expression(op);
    const ir::Shape& extents = op.attributes.extents;
    return cat("tilec::compact_array(", reserve(op.result()->dtype(), ir::element_count(extents)),
               extents.empty() ? "" : ", ", join(extents), ')');
  }

  static std::string flat(const ir::Shape& shape, const Index& index) {
    const ir::Shape strides = ir::row_major_strides(shape);
    Index terms;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1)
        terms.push_back(strides[axis] == 1 ? index[axis]
                                           : cat(operand_text(index[axis]), " * ", strides[axis]));
    }
    return terms.empty() ? "0" : join(terms, " + ");
  }

  std::string at(const Value* tile, const Index& index) const {
    return tile->rank() == 0 ? text(tile) : cat(text(tile), '[', flat(tile->shape(), index), ']');
  }

  void loops(const ir::Shape& shape, const std::function<void(const Index&)>& body) {
    Index index;
    for (const int64_t extent : shape) {
      const std::string& i = index.emplace_back(extent == 1 ? "0" : names.fresh("i"));
      if (extent > 1) out.open("for (int ", i, " = 0; ", i, " < ", extent, "; ++", i, ')');
    }
    body(index);
    for (const int64_t extent : shape) {
      if (extent > 1) out.close();
    }
  }

  /// The index in `whole` of an element of its part.
  Index shifted(const Op& op, const Value* whole, const Value* part, const Index& index) const {
    Index result;
    for (int axis = 0; axis < whole->rank(); ++axis) {
      const int64_t most = whole->shape()[axis] - (part->rank() == 0 ? 1 : part->shape()[axis]);
      result.push_back(cat("tilec::min(tilec::max(",
                           text(op.operands[op.operands.size() - whole->rank() + axis]), ", 0), ",
                           most, ')', part->rank() == 0 ? "" : " + " + index[axis]));
    }
    return result;
  }

  std::string element(const Op& op, const Index& index) {
    if (op.kind == OpKind::Constant) return literal(op.attributes.value);
    if (op.kind == OpKind::Iota)
      return cat("static_cast<", type_text(op.result()->dtype()), ">(", index[0], ')');
    const Value* tile = op.operands[0];
    Index from = index;
    if (op.kind == OpKind::Reshape)
      return cat(text(tile), '[', flat(op.result()->shape(), index), ']');
    if (op.kind == OpKind::Extract) return at(tile, shifted(op, tile, op.result(), index));
    if (op.kind == OpKind::Concat) {
      const int64_t half = tile->shape()[op.attributes.axis];
      from[op.attributes.axis] += cat(" - ", half);
      return cat(index[op.attributes.axis], " < ", half, " ? ", at(tile, index), " : ",
                 at(op.operands[1], from));
    }
    for (size_t axis = 0; axis < op.attributes.axes.size(); ++axis)
      from[op.attributes.axes[axis]] = index[axis];
    if (!op.is(ir::Elementwise)) return at(tile, from);
    Index operands;
    for (const Value* operand : op.operands) operands.push_back(at(operand, index));
    return elementwise_text(op, operands);
  }

  void print_access(const Op& op) {
    const ir::Access access(op);
    loops(access.tile().shape, [&](const Index& index) {
      Index place = {text(access.array())};
      for (const Value* part : access.indices())
        place.push_back(access.is_box() ? cat(text(part), " + ", index[place.size() - 1])
                                        : at(part, index));
      std::string test = op.attributes.in_bounds ? "true" : cat("tilec::inside(", join(place), ')');
      if (!access.is_box()) test += " && " + at(access.mask(), index);
      std::string target = cat("tilec::at(", join(place), ')');
      if (op.results.empty())
        return out.line("if (", test, ") ", target, " = ", at(access.values(), index), ';');
      std::string skipped = at(access.padding(), index);
      if (op.kind == OpKind::Atomic) {
        const bool compares = op.attributes.atomic == ir::AtomicKind::CompareExchange;
        skipped = compares ? at(access.expected(), index) : type_text(access.tile().dtype) + "{}";
        target =
            cat("tilec::cpu::atomically(", target,
                ", [&](auto old) { return tilec::updated<tilec::Atomic::", op.attributes.atomic,
                ">(old, ", at(access.values(), index), ", ", skipped, "); })");
      }
      out.line(at(op.result(), index), " = ", test, " ? ", target, " : ", skipped, ';');
    });
  }

  void print_collective(const Op& op) {
    const int axis = op.attributes.axis;
    ir::Shape others = op.operands[0]->shape();
    const int64_t length = std::exchange(others[axis], 1);
    loops(others, [&](const Index& line) {
      const auto step = [&](const std::string& k) {
        Index index = line;
        index[axis] = op.attributes.reverse ? cat(length - 1, " - ", k) : k;
        return index;
      };
      const auto result = [&](size_t i, const std::string& k) {
        Index index = step(k);
        if (op.kind == OpKind::Reduce) index.erase(index.begin() + axis);
        return at(op.result(i), index);
      };
      for (size_t i = 0; i < op.results.size(); ++i)
        out.line(result(i, "0"), " = ", at(op.operands[i], step("0")), ';');
      const std::string k = names.fresh("k");
      out.open("for (int ", k, " = 1; ", k, " < ", length, "; ++", k, ')');
      Index arguments;
      for (size_t i = 0; i < op.results.size(); ++i)
        arguments.push_back(result(i, cat('(', k, " - 1)")));
      for (const Value* tile : op.operands) arguments.push_back(at(tile, step(k)));
      const Index combined = print_combiner(op.region(), arguments);
      for (size_t i = 0; i < combined.size(); ++i) out.line(result(i, k), " = ", combined[i], ';');
      out.close();
    });
  }

  void print_matmul(const Op& op) {
    copy(text(op.result()), op.operands[2]);
    ir::Shape shape = op.operands[0]->shape();
    shape.push_back(op.result()->shape().back());
    loops(shape, [&](const Index& index) {
      const auto without = [&](int from_end) {
        Index rest = index;
        rest.erase(rest.end() - from_end);
        return rest;
      };
      const std::string cast = cat("tilec::cast<", type_text(op.result()->dtype()), ">(");
      out.line(at(op.result(), without(2)), " += ", cast, at(op.operands[0], without(1)), ") * ",
               cast, at(op.operands[1], without(3)), ");");
    });
  }

  void print(Op& op) override {
    if (is_lane_loop(op)) {
      out.open("for (int lane = 0; lane < ", text(op.operands[1]), "; ++lane)");
      lane_ = "lane";
      print(op.region());
      lane_ = "0";
      return out.close();
    }
    const bool on_tiles =
        std::ranges::any_of(
            op.operands,
            [](const Value* value) { return value->type.is_tile() && value->rank() > 0; }) ||
        (!op.results.empty() && op.result()->type.is_tile() && op.result()->rank() > 0);
    if (op.is(ir::Control) || (!on_tiles && !op.is(ir::Reads) && !op.is(ir::Writes)))
      return BodyPrinter::print(op);
    mention(op);
    for (const auto& result : op.results) bind(result.get(), declare(result.get(), nullptr));
    if (ir::Access::matches(op)) return print_access(op);
    switch (op.kind) {
      case OpKind::Reduce:
      case OpKind::Scan: return print_collective(op);
      case OpKind::MatMul: return print_matmul(op);
      case OpKind::Print:
        return out.line("printf(", quoted(op.attributes.text), op.operands.empty() ? "" : ", ",
                        join(texts(op.operands)), "); fflush(stdout);");
      case OpKind::Assert:
        return loops(op.operands[0]->shape(), [&](const Index& index) {
          out.line("if (!", at(op.operands[0], index), ") return ",
                   quoted(cat(short_position(op.location.span), ": ", op.attributes.text)), ';');
        });
      case OpKind::Insert:
        copy(text(op.result()), op.operands[0]);
        return loops(op.operands[1]->shape(), [&](const Index& index) {
          out.line(at(op.result(), shifted(op, op.result(), op.operands[1], index)), " = ",
                   at(op.operands[1], index), ';');
        });
      default:
        loops(op.result()->shape(), [&](const Index& index) {
          out.line(at(op.result(), index), " = ", element(op, index), ';');
        });
    }
  }
};

}  // namespace

KernelCode compile(const Library& library, const ir::Kernel& source) {
  ir::Kernel kernel = source.clone();
  passes::run("split-lanes", split_lanes, kernel);
  const EntryPoint entry(library, kernel, Target::Cpu);
  const std::string function = identifier(kernel.name + "_block");
  Writer out;
  out.lines("namespace {\n\n");
  entry.print_arguments_type(out);
  out.line();
  out.open("const char* ", function, "(const void* packed, int64_t block, char* scratch)");
  out.line("const auto& arguments = *static_cast<const ", entry.arguments_type(), "*>(packed);");
  Printer printer(out, kernel);
  printer.names.fresh("packed");
  entry.unpack_arguments(printer, *kernel.body);
  printer.print(*kernel.body);
  out.line("return nullptr;");
  out.close();
  out.lines("\n}  // namespace\n\n");
  entry.open(out);
  out.line("return tilec::cpu::launch(::", function,
           ", &arguments, tilec::cpu::block_count(arguments.grid, ",
           kernel.launch.grid == ir::GridKind::Threads ? kernel.launch.block_dim : 1, "), ",
           printer.scratch_bytes, ");");
  out.close();
  return {out.text(), {{"scratch_bytes", printer.scratch_bytes}}};
}

std::string source_file(const Library& library, const std::vector<std::string>& kernels) {
  return cat("// ", banner(library, "The CPU kernels"), "\n#include \"", library.name,
             ".h\"\n#include \"tilec_runtime/cpu/kernel.hpp\"\n\n", join(kernels, "\n"));
}

}  // namespace tilec::codegen::cpu
