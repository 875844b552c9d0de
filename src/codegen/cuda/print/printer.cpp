#include "codegen/cuda/print/printer.hpp"

#include <algorithm>
#include <bit>

#include "codegen/common/spelling.hpp"
#include "codegen/cuda/analysis/needs.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "ir/access.hpp"
#include "ir/queries.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// As in the runtime's TILEC_FOR.
constexpr int kMostUnrolled = 256;

/// For each of some bits, its weight in a number that `of` are the bits of.
std::vector<unsigned> weights(const Bits& bits, const Bits& of) {
  std::vector<unsigned> images;
  for (const int bit : bits)
    images.push_back(position_of(of, bit) == kNoBit ? 0 : 1U << position_of(of, bit));
  return images;
}

/// elementwise_text, with the hardware's own instruction where that does what was asked.
std::string arithmetic_text(const Op& op, const std::vector<std::string>& operands) {
  const DType dtype = op.result()->dtype();
  const bool widens_byte = dtype == DType::F32 && ir::bit_width(op.operands[0]->dtype()) == 8;
  if (op.kind == OpKind::Cast && op.attributes == ir::Attributes{} &&
      (widens_byte || ir::is_narrow_float(dtype) || ir::is_narrow_float(op.operands[0]->dtype())))
    return cat("gpu::convert<", type_text(dtype), ">(", operands[0], ')');
  if ((op.kind == OpKind::FloorDiv || op.kind == OpKind::Mod) && dtype == DType::I32 &&
      !op.operands[1]->constant())
    return cat("gpu::", op.kind, '(', join(operands), ')');
  const bool flushes = dtype == DType::F32 && op.attributes.flush_to_zero;
  const bool approximates =
      dtype == DType::F32 && op.attributes.rounding == ir::Rounding::Approximate;
  if (op.kind == OpKind::Exp2 && flushes) return cat("gpu::exp2_flushed(", operands[0], ')');
  if (op.kind == OpKind::Exp && flushes && approximates)
    return cat("gpu::exp2_flushed(", operand_text(operands[0]), " * 1.442695f)");
  if ((op.kind == OpKind::Add || op.kind == OpKind::Sub || op.kind == OpKind::Mul) && flushes &&
      op.attributes.rounding == ir::Rounding::Nearest)
    return cat("gpu::", op.kind, "_flushed(", join(operands), ')');
  if (op.kind == OpKind::Tanh && approximates)
    return cat("gpu::tanh_approximate(", operands[0], ')');
  if (op.kind == OpKind::Div && approximates)
    return cat("gpu::divide_", flushes ? "flushed(" : "approximate(", join(operands), ')');
  if (op.kind == OpKind::Rsqrt && dtype == DType::F32 && !approximates)
    return cat("gpu::one_over_sqrt(", operands[0], ')');
  return elementwise_text(op, operands);
}

}  // namespace

std::string linear_text(std::string_view variable, const std::vector<unsigned>& images) {
  std::vector<unsigned> rest = images;
  unsigned seen = 0;
  bool overlaps = false;
  std::vector<std::string> terms;
  for (size_t first = 0; first < rest.size(); ++first) {
    while (rest[first] != 0) {
      const unsigned weight = 1U << std::countr_zero(rest[first]);
      size_t count = 0;
      for (; first + count < rest.size() && (rest[first + count] & weight << count) != 0; ++count) {
        rest[first + count] ^= weight << count;
        overlaps = overlaps || (seen & weight << count) != 0;
        seen |= weight << count;
      }
      terms.push_back(cat(variable, first > 0 ? cat(" / ", 1U << first) : "",
                          first + count < rest.size() ? cat(" % ", 1U << count) : "",
                          weight > 1 ? cat(" * ", weight) : ""));
    }
  }
  return overlaps ? join(terms, " ^ ", operand_text) : join(terms, " + ");
}

std::string shared_type(const SharedTile& tile) {
  return cat("gpu::SharedTile<", type_text(tile.dtype), ", ", tile.height, ", ", tile.width, '>');
}

Printer::Printer(Writer& writer, const ir::Kernel& kernel, std::vector<std::string>& failures)
    : BodyPrinter(writer, *kernel.body),
      kernel_(kernel),
      gpu_(*kernel.gpu),
      workspace_bytes_(Needs(kernel).workspace_bytes),
      failures_(failures),
      users_(find_users(*kernel.body)) {
  for (const char* own : {"Block", "arguments", "block", "context", "kStages", "left", "r", "right",
                          "shared", "thread"})
    names.fresh(own);
  for (const Op* pipeline : ir::find_ops(*kernel.body, OpKind::Pipeline)) {
    bind(pipeline->result(), fresh_name(pipeline->result()));
    names.fresh(text(pipeline->result()) + "_map");
  }
  for (const Op* sum : find_partial_sums(*kernel.body))
    bind(sum->result(), names.fresh(kernel.parameters[sum->operands[0]->index()].name + "_sum"));
}

void Printer::unpack(int parameter, const std::string& argument) {
  const Value* value = kernel_.body->argument(parameter);
  if (std::ranges::all_of(users_[value], [&](const Op* user) {
        return user->kind == OpKind::AssumeApart ||
               (user->kind == OpKind::TmaLoad && value->type.is_array());
      }))
    return;
  bind(value, names.fresh(kernel_.parameters[parameter].name));
  std::string given = argument;
  const ir::Parameter& declared = kernel_.parameters[parameter];
  if (gpu_.narrow_strides.contains(parameter)) given = cat("gpu::with_narrow_strides(", given, ')');
  if (value->type.is_array() && kernel_.launch.block_dim > 0 && !declared.marks)
    given = with_last_strides(given, declared.strides);
  out.line("const auto ", text(value), " = ", given, ';');
}

std::optional<std::string> Printer::expression(const Op& op) {
  const ir::LaunchForm& launch = kernel_.launch;
  if (op.results.empty() || in_registers(op.result())) return std::nullopt;
  switch (op.kind) {
    case OpKind::BlockId: return cat("block.id[", op.attributes.axis, ']');
    case OpKind::GridExtent:
      return cat("static_cast<int32_t>(arguments.grid.extent[", op.attributes.axis, "])");
    case OpKind::LaneId: return "thread";
    case OpKind::ThreadId:
      return cat("context.thread_id(", launch.block_dim, ", ", op.attributes.axis, ')');
    case OpKind::ActiveLanes:
      return launch.grid == ir::GridKind::Blocks
                 ? cat(launch.block_dim)
                 : cat("context.active_lanes(", launch.block_dim, ')');
    case OpKind::ListItem: return cat("gpu::list_item(", join(texts(op.operands)), ')');
    case OpKind::Uniform:
      return cat("Block::from_first(", text(op.operands[0]), ", ", memory_of(op), ')');
    case OpKind::Reshape:
    case OpKind::Extract: return element(op.operands[0], {});
    default:
      return op.is(ir::Elementwise) ? arithmetic_text(op, texts(op.operands))
                                    : BodyPrinter::expression(op);
  }
}

void Printer::print(Op& op) {
  if (op.is(ir::Gpu)) return print_gpu(op);
  if (op.is(ir::Control) || op.kind == OpKind::Call) return BodyPrinter::print(op);
  const Value* result = op.results.empty() ? nullptr : op.result();
  if (result != nullptr && result->type.is_shared())
    return is_staging(op) ? print_staging(op) : bind(result, text(op.operands[0]));
  const bool plain = op.is(ir::Pure) && op.regions.empty() && op.kind != OpKind::Uniform;
  if (plain && !in_registers(result)) return BodyPrinter::print(op);
  if (ir::computes_on_narrow_floats(op)) return print_pairs(op);
  if (op.kind == OpKind::Extract) return print_part(op);
  if (plain && is_written_in_place(op)) {
    in_place_.insert(result);
    return;
  }
  mention(op);
  if (plain) return define_tile(result, [&](const Cursor& at) { return computed(op, at); });
  if (ir::Access::matches(op)) return ir::Access(op).is_box() ? print_box(op) : print_indexed(op);
  switch (op.kind) {
    case OpKind::Alloc: return print_alloc(op);
    case OpKind::Uniform: return define(result, expression(op).value_or(""));
    case OpKind::Reduce:
    case OpKind::Scan: return print_collective(op);
    case OpKind::Print: return print_report(op);
    case OpKind::Native: return BodyPrinter::print(op);
    case OpKind::Routine:
      return out.line("gpu::routines::", op.attributes.text, '<', join(op.attributes.extents),
                      ">(Block(), ", join(texts(op.operands)), ");");
    case OpKind::SyncLanes: return out.line(kBarrier);
    case OpKind::Assert: return print_assert(op);
    default: internal_error(cat("CUDA cannot print `", op.kind, '`'));
  }
}

void Printer::print_pairs(const Op& op) {
  mention(op);
  std::vector<std::string> operands;
  for (const Value* operand : op.operands)
    operands.push_back(operand->constant() ? literal(*operand->constant()) : array_of(operand));
  bind(op.result(), declare(op.result(), nullptr));
  out.line("gpu::", op.kind, "_pairs(", text(op.result()), ", ", join(operands), ");");
}

void Printer::print_part(const Op& op) {
  mention(op);
  const Layout whole = layout_of(op.operands[0]);
  const std::string array = array_of(op.operands[0]);
  const int64_t first = first_register(op, whole);
  define_tile(op.result(), [&](const Cursor& at) {
    return cat(array, '[', first > 0 ? cat(first, " + ") : "",
               subscript(whole.registers(), mapped(at, source_bits(op))), ']');
  });
}

/// Views and constants cost nothing to repeat, and an unnamed step joins the next one.
bool Printer::is_written_in_place(const Op& op) const {
  constexpr int kLongestChain = 3;
  const std::vector<Op*>& users = users_.at(op.result());
  if (op.kind == OpKind::LanesToTile) return false;
  if (!op.is(ir::Elementwise)) {
    return std::ranges::none_of(users, [&](const Op* user) {
      return std::ranges::any_of(user->regions, [&](const auto& region) {
        return std::ranges::count(region->yields, op.result()) > 0;
      });
    });
  }
  const std::function<int(const Op&)> length = [&](const Op& step) {
    int count = 1;
    for (const Value* operand : step.operands)
      count += in_place_.contains(operand) && operand->op->is(ir::Elementwise)
                   ? length(*operand->op)
                   : 0;
    return count;
  };
  const bool joins = users[0]->is(ir::Elementwise) ||
                     (is_product(*users[0]) && users[0]->operands[2] == op.result());
  return op.result()->name.empty() && users.size() == 1 && joins && users[0]->parent == op.parent &&
         length(op) <= kLongestChain;
}

std::string Printer::element(const Value* value, const Cursor& cursor) {
  if (value->rank() == 0) return text(value);
  if (in_place_.contains(value)) return computed(*value->op, cursor);
  return cat(text(value), '[', subscript(layout_of(value).registers(), cursor), ']');
}

std::string Printer::computed(const Op& op, const Cursor& cursor) {
  const Value* result = op.result();
  if (op.kind == OpKind::Constant) return literal(op.attributes.value);
  if (op.kind == OpKind::LanesToTile) return text(op.operands[0]);
  if (op.kind == OpKind::Iota) {
    const std::string index = coordinate(layout_of(result), axis_bits(result->shape(), 0), cursor);
    return result->dtype() == DType::I32
               ? index
               : cat("static_cast<", type_text(result->dtype()), ">(", index, ')');
  }
  if (!op.is(ir::Elementwise)) return element(op.operands[0], mapped(cursor, source_bits(op)));
  std::vector<std::string> operands;
  for (const Value* operand : op.operands) operands.push_back(element(operand, cursor));
  return arithmetic_text(op, operands);
}

std::string Printer::coordinate(const Layout& layout, const Bits& bits, const Cursor& cursor) {
  std::vector<std::string> terms = {linear_text("thread", weights(layout.threads, bits)),
                                    linear_text("r", weights(cursor, bits))};
  std::erase(terms, "");
  return terms.empty() ? "0" : join(terms, " + ");
}

std::string Printer::subscript(const Bits& bits, const Cursor& cursor) {
  const std::string index = linear_text("r", weights(cursor, bits));
  return index.empty() ? "0" : index;
}

void Printer::for_each_register(const Layout& layout, int step,
                                const std::function<void(const Cursor&)>& body) {
  const int64_t count = layout.register_count();
  if (count == step) return body({});
  if (count <= kMostUnrolled) out.line("#pragma unroll");
  out.open("for (int r = 0; r < ", count, "; ", step == 1 ? "++r" : cat("r += ", step), ')');
  body(layout.registers());
  out.close();
}

void Printer::fill(const std::string& array, const Layout& layout,
                   const std::function<std::string(const Cursor&)>& each) {
  const int64_t count = layout.register_count();
  if (count == 1) return out.line(array, "[0] = ", each({}), ';');
  if (count <= kMostUnrolled) out.line("#pragma unroll");
  out.line("for (int r = 0; r < ", count, "; ++r) ", array, "[r] = ", each(layout.registers()),
           ';');
}

void Printer::define_tile(const Value* value,
                          const std::function<std::string(const Cursor&)>& each) {
  if (value->rank() == 0) return define(value, each({}));
  const std::string name = declare(value, nullptr);
  fill(name, layout_of(value), each);
  bind(value, name);
}

std::string Printer::declare(const Value* like, const Value* initial) {
  if (!in_registers(like)) return BodyPrinter::declare(like, initial);
  std::string name = fresh_name(like);
  out.line(type_text(like->dtype()), ' ', name, '[', layout_of(like).register_count(), "];");
  if (initial != nullptr)
    fill(name, layout_of(like), [&](const Cursor& at) { return element(initial, at); });
  return name;
}

void Printer::assign(const Value* variable, const Value* value) {
  if (!in_registers(variable)) return BodyPrinter::assign(variable, value);
  fill(text(variable), layout_of(variable), [&](const Cursor& at) { return element(value, at); });
}

std::string Printer::array_of(const Value* tile) {
  const Value* source = tile;
  while (in_place_.contains(source) && source->op->kind == OpKind::Reshape)
    source = source->op->operands[0];
  return in_place_.contains(source) ? declare(tile, tile) : text(source);
}

std::string Printer::leader(const Layout& layout) {
  const unsigned mask = layout.duplicates();
  if (mask == 0) return "";
  const unsigned lowest = 1U << std::countr_zero(mask);
  if (mask + lowest != 1U << layout.threads.size()) return cat("(thread & ", mask, ") == 0");
  return lowest == 1 ? "thread == 0" : cat("thread < ", lowest);
}

std::string Printer::memory_of(const Op& op) const {
  const ir::Attributes& place = op.attributes;
  const std::string base =
      place.in_workspace ? cat("context.workspace + blockIdx.x * int64_t{", workspace_bytes_, '}')
                         : "shared";
  return place.offset == 0 ? base : cat(base, " + ", place.offset);
}

}  // namespace tilec::codegen::cuda
