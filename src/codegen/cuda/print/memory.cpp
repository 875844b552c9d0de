#include <algorithm>

#include "analysis/integers.hpp"
#include "codegen/common/spelling.hpp"
#include "codegen/cuda/print/printer.hpp"
#include "ir/access.hpp"
#include "ir/print.hpp"
#include "passes/components.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

/// The additions to the components of one vector, among which this one stands.
std::vector<const Op*> group_of(const Op& op) {
  auto first = op.position;
  for (int back = 0; op.kind == OpKind::Atomic && back < op.attributes.count; ++back, --first) {
    std::vector<const Op*> parts = passes::components_from(**first);
    if (std::ranges::count(parts, &op) > 0) return parts;
    if (first == op.parent->ops.begin()) break;
  }
  return {};
}

/// The first argument of a box's access, if that has an `eviction`.
std::string cache_policy(const Op& op) {
  if (op.attributes.eviction == ir::Eviction::Usual) return "";
  if (op.attributes.eviction == ir::Eviction::First) return "gpu::evict_first(), ";
  const ir::Type& tile = ir::Access(op).tile();
  return cat("gpu::evict_last_if_large(context.blocks, ",
             ir::element_count(tile.shape) * ir::byte_size(tile.dtype), "), ");
}

}  // namespace

void Printer::print_alloc(const Op& op) {
  const Value* array = op.result();
  const ir::Shape& extents = op.attributes.extents;
  std::string memory;
  if (op.attributes.per_lane) {
    memory = names.fresh(array->name.empty() ? "memory" : array->name + "_memory");
    out.line(type_text(array->dtype()), ' ', memory, '[', ir::element_count(extents), "];");
  } else {
    memory = cat("reinterpret_cast<", type_text(array->dtype()), "*>(", memory_of(op), ')');
  }
  define(array,
         cat("tilec::compact_array(", memory, extents.empty() ? "" : ", ", join(extents), ')'));
}

std::string Printer::window(const Op& op, bool aligned) {
  const ir::Access access(op);
  std::string box = names.fresh(text(access.array()) + "_box");
  out.line("const auto ", box, " = gpu::", op.attributes.in_bounds ? "inner_" : "",
           "window<gpu::Rows::", aligned ? "Aligned" : "Any", ">(", text(access.array()), ", {",
           join(texts(access.indices())), "}, {", join(access.tile().shape), "});");
  return box;
}

void Printer::print_box(const Op& op) {
  const ir::Access access(op);
  const bool loads = op.kind == OpKind::Load;
  const Value* tile = loads ? op.result() : access.values();
  const Layout layout = layout_of(tile);
  const std::string box = window(op, op.attributes.aligned);
  if (loads) bind(tile, declare(tile, nullptr));
  const std::string array = array_of(tile);
  const std::string first = loads ? "" : leader(layout);
  const std::string policy = cache_policy(op);
  std::vector<std::string> own;
  std::vector<std::string> further;
  for (int axis = 0; axis < tile->rank(); ++axis) {
    own.push_back(coordinate(layout_of(tile), axis_bits(tile->shape(), axis), {}));
    further.push_back(subscript(axis_bits(tile->shape(), axis), layout.registers()));
  }
  out.open(first.empty() ? "" : cat("if (", first, ") "), box, loads ? ".load" : ".store",
           policy.empty() ? "<" : "_with<", std::max(1, op.attributes.count),
           op.attributes.accumulates ? ", gpu::Add" : "", ">(", policy, array,
           loads ? ", " + text(access.padding()) : "", ", {{", join(own), "}}, [](int",
           layout.register_count() > 1 ? " r)" : ")");
  out.line("return gpu::Place<", tile->rank(), ">{{", join(further), "}};");
  out.close(");");
}

/// The statement of a Scatter, or the value of a Gather or an Atomic, for one element.
std::string Printer::indexed_text(const Op& op, const Cursor& cursor) {
  const ir::Access access(op);
  std::vector<std::string> place = {text(access.array())};
  for (const Value* index : access.indices()) place.push_back(element(index, cursor));
  std::vector<std::string> tests = {
      elects_leader(kernel_, op) ? leader(layout_of(access.mask())) : "",
      operand_text(element(access.mask(), cursor)),
      op.attributes.in_bounds ? "" : cat("tilec::inside(", join(place), ')')};
  std::erase(tests, "");
  std::erase(tests, "true");
  const std::string test = join(tests, " && ");
  const std::string value = element(access.values(), cursor);
  const bool weak = op.attributes.order == ir::MemoryOrder::Weak;
  std::string action = cat("tilec::at(", join(place), ')');
  std::string skipped = value;
  if (op.kind == OpKind::Scatter) {
    action =
        weak ? cat(action, " = ", value) : cat("gpu::store_relaxed(", action, ", ", value, ')');
  } else if (op.attributes.accumulates) {
    action = cat(text(op.result()), ".add(", action, ", ", value, ')');
  } else if (op.kind == OpKind::Atomic) {
    const bool compares = op.attributes.atomic == ir::AtomicKind::CompareExchange;
    skipped = compares ? element(access.expected(), cursor) : type_text(access.tile().dtype) + "{}";
    action = cat("gpu::atomic<tilec::Atomic::", op.attributes.atomic,
                 op.attributes.scope == ir::MemoryScope::System ? ", true" : "", ">(", action, ", ",
                 value, compares ? ", " + skipped : "", ')');
  } else if (!weak) {
    action = cat("gpu::load_relaxed(", action, ')');
  }
  if (test.empty()) return action;
  if (op.results.empty() || use_count(op.result()) == 0) return cat("if (", test, ") ", action);
  return cat(test, " ? ", action, " : ", operand_text(skipped));
}

/// A thread whose runs all turn out to be whole vectors, or nothing, moves them as such.
void Printer::print_runs(const Op& op) {
  const ir::Access access(op);
  const int count = op.attributes.count;
  const Layout layout = layout_of(access.mask());
  const bool loads = op.kind == OpKind::Gather;
  if (loads) bind(op.result(), declare(op.result(), nullptr));
  const std::string array = array_of(loads ? op.result() : access.values());
  const std::string mask = array_of(access.mask());
  const auto indices = [&](const Cursor& cursor) {
    return join(access.indices(), ", ", [&](const Value* index) { return element(index, cursor); });
  };
  std::vector<std::string> step_tests;  // of the indices that only probably have runs
  for (const Value* index : access.indices()) {
    const auto step = analysis::likely_step_along(index, index->rank() - 1);
    if (step != analysis::step_along(index, index->rank() - 1))
      step_tests.push_back(
          cat("gpu::has_step<", count, ", ", step.value_or(0), ">(", array_of(index)));
  }
  const std::string whole = names.fresh("whole");
  const std::string first = loads ? "" : leader(layout);
  out.line("bool ", whole, " = ", first.empty() ? "true" : first, ';');
  for_each_register(layout, count, [&](const Cursor& cursor) {
    for (const std::string& test : step_tests)
      out.line(whole, " &= ", test, cursor.empty() ? ");" : " + r);");
    out.line(whole, " &= gpu::moves_as_one<", count, ">(", text(access.array()), ", ", mask,
             cursor.empty() ? ", " : " + r, ", indices(cursor), ");");
  });
  out.open("if (", whole, ')');
  if (loads) fill(array, layout, [&](const Cursor& at) { return element(access.padding(), at); });
  for_each_register(layout, count, [&](const Cursor& cursor) {
    const std::string place = cat(text(access.array()), ", ", indices(cursor));
    const std::string memory = cat("&tilec::at(", place, ')');
    const std::string registers = cursor.empty() ? array : array + " + r";
    out.line("if (", mask, cursor.empty() ? "[0]" : "[r]", " && tilec::inside(", place, ")) ",
             loads ? "gpu::read<" : "gpu::write<", count, ">(", loads ? registers : memory, ", ",
             loads ? memory : registers, ");");
  });
  out.reopen("else");
  for_each_register(layout, 1, [&](const Cursor& cursor) {
    out.line(loads ? array + "[r] = " : "", indexed_text(op, cursor), ';');
  });
  out.close();
}

void Printer::print_indexed(const Op& op) {
  if (const std::vector<const Op*> parts = group_of(op); !parts.empty()) {
    if (&op != parts.back()) return;
    const ir::Access access(*parts.front());
    return out.line("gpu::add_components(", text(access.mask()), ", {",
                    join(parts, ", ", [&](const Op* part) { return text(part->operands[1]); }),
                    "}, ", text(access.array()), ", ", join(texts(access.indices())), ");");
  }
  if (op.attributes.count > 1 && op.kind != OpKind::Atomic) return print_runs(op);
  const auto each = [&](const Cursor& cursor) { return indexed_text(op, cursor); };
  const Layout layout = layout_of(ir::Access(op).mask());
  if (op.results.empty() || use_count(op.result()) == 0)
    return for_each_register(layout, 1, [&](const Cursor& cursor) { out.line(each(cursor), ';'); });
  const Value* result = op.result();
  if (op.attributes.bytes == 0) return define_tile(result, each);
  if (result->rank() == 0)
    return define(result, cat("Block::from_first(", each({}), ", ", memory_of(op), ')'));
  define_tile(result, each);
  print_exchange(op, layout, text(result), text(result));
}

void Printer::print_report(const Op& op) {
  constexpr size_t kMostArguments = 32;  // of one printf on the device
  const std::string& format = op.attributes.text;
  const std::vector<std::string> operands = texts(op.operands);
  if (!op.attributes.per_lane) out.open("if (thread == 0)");
  std::vector<std::string> call = {""};
  size_t used = 0;
  const auto flush = [&] {
    call[0] = quoted(call[0]);
    out.line("printf(", join(call), ");");
    call = {""};
  };
  for (size_t i = 0; i < format.size(); ++i) {
    if (format.compare(i, 2, "%%") == 0) {
      call[0] += format[i++];
    } else if (format[i] == '%') {
      if (call.size() > kMostArguments) flush();
      call.push_back(operands[used++]);
    }
    call[0] += format[i];
  }
  flush();
  if (!op.attributes.per_lane) out.close();
}

void Printer::print_assert(const Op& op) {
  const Value* condition = op.operands[0];
  const std::string message = cat(short_position(op.location.span), ": ", op.attributes.text);
  std::string holds = condition->rank() == 0 ? text(condition) : names.fresh("holds");
  if (condition->rank() > 0) {
    out.line("bool ", holds, " = true;");
    for_each_register(layout_of(condition), 1, [&](const Cursor& cursor) {
      out.line(holds, " &= ", element(condition, cursor), ';');
    });
    if (gpu_.checked) holds = cat("__syncthreads_and(", holds, ')');
  }
  out.open("if (!", operand_text(holds), ')');
  if (gpu_.checked) {
    if (std::ranges::count(failures_, message) == 0) failures_.push_back(message);
    out.line("context.fail(", std::ranges::find(failures_, message) - failures_.begin(), ");");
    out.line("return;");
  } else {
    out.line("gpu::stop(", quoted(message), ");");
  }
  out.close();
}

}  // namespace tilec::codegen::cuda
