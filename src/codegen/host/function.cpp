#include "codegen/host/function.hpp"

#include <algorithm>
#include <span>

#include "codegen/common/spelling.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/state.hpp"
#include "passes/host/passes.hpp"

namespace tilec::codegen {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

ir::Kernel for_target(const ir::Kernel& function, Target target) {
  return passes::host::on_device(function, target == Target::Cpu);
}

/// The CPU's source is compiled once for each instruction set, and only one copy has entry points.
std::string once(Target target, const std::string& text) {
  return target == Target::Cpu ? cat("#ifndef TILEC_CPU_VARIANT\n", text, "#endif\n") : text;
}

class HostPrinter : public BodyPrinter {
 public:
  HostPrinter(Writer& writer, const Library& library, const ir::Kernel& function, Target target,
              ir::Region& root)
      : BodyPrinter(writer, root), library_(library), function_(function), target_(target) {
    names.fresh("call");
  }
  using BodyPrinter::print;

 private:
  std::string listed(const Op& op, size_t first, size_t count) const {
    return join(std::span(op.operands).subspan(first, count), ", ", [&](const Value* operand) {
      const auto constant = operand->constant();
      const bool is_count =
          constant && constant->dtype() == ir::DType::I64 && constant->as_int() != INT64_MIN;
      return is_count ? to_string(*constant) : argument(operand);
    });
  }
  std::string braced(const Op& op, size_t first, size_t count) const {
    return cat('{', listed(op, first, count), '}');
  }
  std::string rest(const Op& op, size_t first) const {
    return listed(op, first, op.operands.size() - first);
  }
  std::string argument(const Value* value) const {
    return value->made_by(OpKind::MakeList) != nullptr ? text(value) + ".list()" : text(value);
  }

  /// The initialiser of a View.
  std::string view(const Op& op) const {
    const ir::Type& type = op.result()->type;
    std::string data = operand_text(text(op.operands[0])) + ".data";
    if (op.operands[0]->dtype() != type.dtype)
      data = cat("reinterpret_cast<", type_text(type.dtype), "*>(", data, ')');
    if (const auto offset = op.operands[1]->constant(); !offset || !offset->is(0))
      data += " + " + operand_text(listed(op, 1, 1));
    const auto rank = static_cast<size_t>(type.rank());
    return cat('{', data, ", ", braced(op, 2, rank), ", ", braced(op, 2 + rank, rank), '}');
  }

  std::optional<std::string> comparison(const Op& op, std::string_view sign) {
    if (op.operands[0]->dtype() != ir::DType::I64) return BodyPrinter::expression(op);
    return cat(operand_text(listed(op, 0, 1)), sign, operand_text(listed(op, 1, 1)));
  }

  std::optional<std::string> expression(const Op& op) override {
    switch (op.kind) {
      case OpKind::View: return type_text(op.result()->type) + view(op);
      case OpKind::Eq: return comparison(op, " == ");
      case OpKind::Ne: return comparison(op, " != ");
      case OpKind::Lt: return comparison(op, " < ");
      case OpKind::Le: return comparison(op, " <= ");
      case OpKind::Address:
        return cat("reinterpret_cast<int64_t>(", operand_text(text(op.operands[0])), ".data)");
      case OpKind::CanHold:
        return cat("tilec::can_hold(", text(op.operands[0]), ", {", rest(op, 1), "})");
      case OpKind::Overlaps: return cat("tilec::overlaps(", rest(op, 0), ')');
      case OpKind::GridExtent:
        return cat("static_cast<int32_t>(arguments.grid.extent[", op.attributes.axis, "])");
      case OpKind::Processors: return "call.device.processors()";
      case OpKind::Capability:
        return cat("call.device.capability({", join(op.attributes.axes), "})");
      default: return BodyPrinter::expression(op);
    }
  }

  void print_allocate(const Op& op) {
    const ir::Attributes& buffers = op.attributes;
    const auto rank = static_cast<size_t>(buffers.axis);
    const std::string type = type_text(op.result()->dtype());
    const std::string held = op.operands.size() > rank ? ", " + rest(op, rank) : "";
    if (op.kind == OpKind::Reserve) {
      const std::string call =
          cat("call.reserve", buffers.batched ? "_batches<" : "<", type, ">(", buffers.offset, ", ",
              buffers.count, ", ", braced(op, 0, rank), ')');
      return use_count(op.result()) > 0 ? define(op.result(), call) : out.line(call, ';');
    }
    if (buffers.in_bounds)
      return define(op.result(), cat("call.temporary<", type, ">(", buffers.offset, held, ')'));
    define(op.result(), buffers.count == 0 ? cat("call.kept<", type, ">(", braced(op, 0, rank), ')')
                                           : cat("call.late_temporary<", type, ">(", buffers.offset,
                                                 ", ", braced(op, 0, rank), held, ')'));
    out.line("TILEC_TRY(call.status());");
  }

  void print_launch(const Op& op) {
    const auto rank = static_cast<size_t>(op.attributes.axis);
    std::vector<std::string> arguments = {cat("tilec_grid", rank, '(', listed(op, 0, rank), ')')};
    if (target_ == Target::Cuda) arguments.insert(arguments.begin(), "call.device.stream");
    if (op.operands.size() > rank) arguments.push_back(rest(op, rank));
    out.line("TILEC_TRY(", entry_symbol(library_, op.attributes.text, target_), '(',
             join(arguments), "));");
  }

  void print_require(const Op& op) {
    std::string place;
    for (const char c : short_position(op.location.span)) place.append(c == '%' ? 2 : 1, c);
    std::string refusal =
        "return call.refuse(" + quoted(cat("%s: ", place, ": ", op.attributes.text));
    for (const Value* number : std::span(op.operands).subspan(1))
      refusal += ", " + (ir::is_float(number->dtype())
                             ? text(number)
                             : cat("static_cast<long long>(", text(number), ')'));
    if (op.operands[0]->constant() == ir::Scalar::of_bool(false)) return out.line(refusal, ");");
    out.line("if (!", operand_text(text(op.operands[0])), ") ", refusal, ");");
  }

  void print(Op& op) override {
    const bool is_declared = op.kind == OpKind::MakeList || op.kind == OpKind::View;
    if (!op.is(ir::HostOnly) || (op.is(ir::Pure) && !is_declared)) return BodyPrinter::print(op);
    mention(op);
    switch (op.kind) {
      case OpKind::View: return define(op.result(), view(op));
      case OpKind::Allocate:
      case OpKind::Reserve: return print_allocate(op);
      case OpKind::Launch: return print_launch(op);
      case OpKind::Require: return print_require(op);
      case OpKind::MakeList:
        bind(op.result(), fresh_name(op.result()));
        return out.line("const tilec::ListOf<", type_text(op.result()->dtype()), ", ",
                        op.result()->rank(), ", ", op.operands.size(), "> ", text(op.result()),
                        "({", rest(op, 0), "});");
      case OpKind::ReadBack:
        define(op.result(), cat("call.read_back(", rest(op, 0), ')'));
        return out.line("TILEC_TRY(call.status());");
      case OpKind::Result:
        return out.line("TILEC_TRY(call.result(",
                        op.operands[0]->index() - function_.host.value().results.at(0), ", ",
                        quoted(op.operands[0]->name), ", ", text(op.operands[0]), ", {",
                        rest(op, 1), "}));");
      case OpKind::SetResult:
        return out.line('*', text(op.operands[0]), ".data = ", text(op.operands[1]), ';');
      case OpKind::ReserveSave: return out.line("call.reserve_save(", rest(op, 0), ");");
      case OpKind::Defer:
        out.open("call.defer([=, &call]() -> tilec_status");
        out.line("static_cast<void>(call);");
        print(op.region());
        out.line("return TILEC_OK;");
        return out.close(");");
      default:
        return out.line("TILEC_TRY(call.", op.kind, op.attributes.reverse ? "_in_turn(" : "(",
                        rest(op, 0), "));");
    }
  }

  const Library& library_;
  const ir::Kernel& function_;
  Target target_;
};

}  // namespace

KernelCode compile_host_function(const Library& library, const ir::Kernel& function,
                                 Target target) {
  const ir::Kernel own = for_target(function, target);
  const ir::Host& host = own.host.value();
  const EntryPoint entry(library, own, target);
  const std::string call_type = identifier(own.name + "_call");
  const std::string plan = identifier(own.name + "_plan");
  const std::string body = identifier(own.name + "_body");
  Writer out;
  out.lines("namespace {\n\n");
  entry.print_arguments_type(out);
  out.line("using ", call_type, " = tilec::HostCall<tilec::", target == Target::Cpu ? "cpu" : "gpu",
           "::Device, ", host.lifetimes.size(), ">;");
  for (ir::Region* root : {own.requirements.get(), own.body.get()}) {
    const bool is_body = root == own.body.get();
    out.line();
    out.open("tilec_status ", is_body ? body : plan, "([[maybe_unused]] ", call_type,
             "& call, [[maybe_unused]] const ", entry.arguments_type(), "& arguments)");
    HostPrinter printer(out, library, own, target, *root);
    entry.unpack_arguments(printer, *root);
    printer.print(*root);
    out.line(is_body ? "return call.unwind();" : "return TILEC_OK;");
    out.close();
  }
  out.lines("\n}  // namespace\n\n");

  entry.open(out);
  out.line(call_type, " call(", quoted(own.name),
           target == Target::Cpu ? ", {});" : ", {stream});");
  out.line("TILEC_TRY(", plan, "(call, arguments));");
  out.line("static thread_local tilec::Packing<", host.lifetimes.size(), "> packing;");
  const auto braced = [](const auto& lifetime) {
    return cat('{', lifetime.first, ", ", lifetime.second, '}');
  };
  out.line("TILEC_TRY(call.allocate(packing, {",
           host.lifetimes.empty() ? "" : cat('{', join(host.lifetimes, ", ", braced), '}'), "}));");
  out.line("return ", body, "(call, arguments);");
  out.close();
  if (target == library.targets.front() && has_shapes_function(own)) {
    out.line();
    entry.open_shapes_function(out);
    out.line(call_type, " call(", quoted(own.name), ", {}, shapes);");
    out.line("return ", plan, "(call, arguments);");
    out.close();
  }
  print_state_functions(out, library, own, target);
  return {once(target, out.text())};
}

std::set<std::string> launched_kernels(const ir::Kernel& function, Target target) {
  const ir::Kernel own = for_target(function, target);
  std::set<std::string> names;
  for (const Op* launch : ir::find_ops(*own.body, OpKind::Launch))
    names.insert(launch->attributes.text);
  return names;
}

std::string host_function_includes(Target target) {
  return once(target, cat("#include \"tilec_runtime/", target, "/host_call.hpp\"\n"));
}

}  // namespace tilec::codegen
