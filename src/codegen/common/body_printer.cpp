#include "codegen/common/body_printer.hpp"

#include <algorithm>

#include "codegen/common/spelling.hpp"

namespace tilec::codegen {

using ir::Op;
using ir::OpKind;
using ir::Value;

BodyPrinter::BodyPrinter(Writer& writer, ir::Region& root) : out(writer) { count_uses(root); }

/// An unnamed scalar is written in place if that computes it once, and before anything changes.
void BodyPrinter::count_uses(const ir::Region& region) {
  for (const auto& op : region.ops) {
    const bool scalar_user = op->is(ir::Pure)
                                 ? op->result()->type.is_scalar() || op->result()->type.is_array()
                                 : op->kind == OpKind::If || op->kind == OpKind::Element ||
                                       op->kind == OpKind::SetElement;
    for (const Value* operand : op->operands) {
      Uses& uses = uses_[operand];
      ++uses.count;
      uses.needs_name =
          uses.needs_name || uses.count > 1 || operand->home() != &region || !scalar_user;
    }
    for (const auto& inner : op->regions) count_uses(*inner);
  }
  for (const Value* yielded : region.yields) {
    ++uses_[yielded].count;
    uses_[yielded].needs_name = true;
  }
}

int BodyPrinter::use_count(const Value* value) const {
  return uses_.contains(value) ? uses_.at(value).count : 0;
}

std::vector<std::string> BodyPrinter::texts(const ir::Values& values) const {
  std::vector<std::string> all;
  for (const Value* value : values) all.push_back(text(value));
  return all;
}

std::string BodyPrinter::fresh_name(const Value* value) {
  if (!value->name.empty()) return names.fresh(value->name);
  return names.fresh(value->type.is_scalar() ? "t" : (value->type.is_tile() ? "tile" : "array"));
}

void BodyPrinter::define(const Value* value, const std::string& expression) {
  bind(value, fresh_name(value));
  out.line(qualifier(value->type), type_text(value->type), ' ', text(value), " = ", expression,
           ';');
}

void BodyPrinter::mention(const Op& op) {
  const Span& span = op.location.span;
  if (span.file == nullptr) return;
  const std::string position = short_position(span);
  if (position == last_mention_) return;
  last_mention_ = position;
  out.line("// ", comment_text(position), "  ", comment_text(span.file->line_text(span.line())));
}

std::optional<std::string> BodyPrinter::expression(const Op& op) {
  if (!op.is(ir::Pure) || (op.result()->type.is_tile() && op.result()->rank() > 0))
    return std::nullopt;
  const int axis = op.attributes.axis;
  const auto operands = [&] { return join(texts(op.operands)); };
  switch (op.kind) {
    case OpKind::Constant: return literal(op.attributes.value);
    case OpKind::NoArray: return type_text(op.result()->type) + "{}";
    case OpKind::LaunchFact: return "arguments.launch_fact";
    case OpKind::Extent: return cat(operands(), ".shape[", axis, ']');
    case OpKind::Stride: return cat(operands(), ".stride[", axis, ']');
    case OpKind::IsNull: return cat(operands(), ".data == nullptr");
    case OpKind::ListLength: return cat(operands(), ".length");
    case OpKind::Slice:
    case OpKind::SubArray: return cat("tilec::", op.kind, '<', axis, ">(", operands(), ')');
    case OpKind::Field:
      return cat("tilec::field<", type_text(op.result()->dtype()), ">(", operands(), ", ",
                 op.attributes.offset, ')');
    case OpKind::AddressOf: return cat("reinterpret_cast<uint64_t>(", operands(), ".data)");
    case OpKind::ArrayAt: {
      const std::vector<std::string> all = texts(op.operands);
      const auto strides = all.end() - op.result()->rank();
      return cat(type_text(op.result()->type), "{reinterpret_cast<",
                 type_text(op.result()->dtype()), "*>(", all[0], "), {",
                 join(std::vector(all.begin() + 1, strides)), "}, {",
                 join(std::vector(strides, all.end())), "}}");
    }
    case OpKind::RawMemory:
    case OpKind::ListItem: return cat("tilec::", op.kind, '(', operands(), ')');
    default:
      return op.is(ir::Elementwise) ? std::optional(elementwise_text(op, texts(op.operands)))
                                    : std::nullopt;
  }
}

void BodyPrinter::print(const ir::Region& region) {
  for (const auto& op : region.ops) print(*op);
}

void BodyPrinter::print(Op& op) {
  constexpr size_t kLongestInPlace = 60;
  if (op.kind == OpKind::If) return print_branch(op);
  if (ir::Loop::matches(op)) return print_loop(op);
  if (op.kind == OpKind::Call) return print_call(op);
  if (op.kind == OpKind::Native) return print_native(op);
  const auto written = expression(op);
  if (!written) internal_error(cat("this target cannot print `", op.kind, '`'));
  const Value* result = op.result();
  const bool in_place =
      result->name.empty() && !uses_[result].needs_name && written->size() <= kLongestInPlace;
  if (in_place || op.kind == OpKind::Constant) return bind(result, *written);
  mention(op);
  define(result, *written);
}

std::vector<std::string> BodyPrinter::print_combiner(const ir::Region& region,
                                                     const std::vector<std::string>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) bind(region.argument(i), arguments[i]);
  if (region.ops.size() == 1 && region.yields == region.ops.front()->result_values()) {
    if (const auto only = expression(*region.ops.front())) return {*only};
  }
  print(region);
  std::vector<std::string> results;
  for (const Value* yielded : region.yields) {
    const bool is_argument = yielded->region == &region;  // about to be overwritten, perhaps
    results.push_back(is_argument ? declare(yielded, yielded) : text(yielded));
  }
  return results;
}

std::string BodyPrinter::declare(const Value* like, const Value* initial) {
  std::string name = fresh_name(like);
  out.line(type_text(like->type), ' ', name, initial != nullptr ? " = " + text(initial) : "", ';');
  return name;
}

void BodyPrinter::assign(const Value* variable, const Value* value) {
  out.line(text(variable), " = ", text(value), ';');
}

/// Assigns as if all at once: a value that is also an earlier variable is saved first.
void BodyPrinter::assign_all(const ir::Values& variables, const ir::Values& values) {
  std::unordered_map<const Value*, std::string> saved;
  std::unordered_set<std::string> overwritten;
  for (size_t i = 0; i < values.size(); ++i) {
    if (overwritten.contains(text(values[i])) && !saved.contains(values[i]))
      saved[values[i]] = declare(values[i], values[i]);
    if (text(variables[i]) != text(values[i])) overwritten.insert(text(variables[i]));
  }
  for (auto& [value, name] : saved) std::swap(texts_[value], name);
  for (size_t i = 0; i < values.size(); ++i) {
    if (text(variables[i]) != text(values[i])) assign(variables[i], values[i]);
  }
  for (auto& [value, name] : saved) std::swap(texts_[value], name);
}

void BodyPrinter::print_branch(const Op& op) {
  mention(op);
  for (const auto& result : op.results) bind(result.get(), declare(result.get(), nullptr));
  const auto is_empty = [](const ir::Region& arm) { return arm.ops.empty() && arm.yields.empty(); };
  const bool only_else = is_empty(op.region(0));
  out.open("if (", only_else ? "!" + operand_text(text(op.operands[0])) : text(op.operands[0]),
           ')');
  for (const auto& arm : op.regions) {
    if (is_empty(*arm)) continue;
    if (arm == op.regions[1] && !only_else) out.reopen("else");
    print(*arm);
    assign_all(op.result_values(), arm->yields);
  }
  out.close();
}

void BodyPrinter::print_native(const Op& op) {
  for (const auto& result : op.results) {
    if (use_count(result.get()) == 0) out.line("[[maybe_unused]]");
    bind(result.get(), declare(result.get(), nullptr));
  }
  const std::string& code = op.attributes.text;
  std::string filled;
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i] != '$' || code[++i] == '$') {
      filled += code[i];
      continue;
    }
    const bool is_result = code[i] == 'r';
    size_t digits = 0;
    const size_t index = std::stoul(code.substr(i += is_result ? 1 : 0), &digits);
    filled += text(is_result ? op.results.at(index).get() : op.operands.at(index));
    i += digits - 1;
  }
  if (filled.find('\n') == std::string::npos) return out.line(filled);
  out.line('{');
  out.lines(filled + '\n');
  out.line('}');
}

std::string further_includes(const std::vector<std::string>& kernels, std::string_view folder) {
  const auto uses = [&](std::string_view name) {
    return std::ranges::any_of(
        kernels, [&](const std::string& code) { return code.find(name) != std::string::npos; });
  };
  const auto include = [](bool is_needed, std::string_view header) {
    return is_needed ? cat("#include \"tilec_runtime/", header, "\"\n") : "";
  };
  return include(uses("routines::"), cat(folder, "/routines.hpp")) +
         include(uses("cpu::start_search<"), "cpu/mesh_search.hpp") +
         include(uses("wp::") || uses("WP_"), "warp.hpp");
}

void BodyPrinter::open_for(const ir::Loop& loop) {
  const std::string index = names.fresh(loop.index()->name.empty() ? "i" : loop.index()->name);
  const std::string type = type_text(loop.index()->type);
  bind(loop.index(), index);
  if (const auto step = loop.step()->constant(); step && step->is(1)) {
    return out.open("for (", type, ' ', index, " = ", text(loop.start()), "; ", index, " < ",
                    text(loop.stop()), "; ++", index, ')');
  }
  const std::string wide = names.fresh(index + "_wide");  // its last step must not wrap
  out.open("for (int64_t ", wide, " = ", text(loop.start()), "; tilec::in_range(", wide, ", ",
           text(loop.stop()), ", ", text(loop.step()), "); ", wide, " += ", text(loop.step()), ')');
  out.line("[[maybe_unused]] const auto ", index, " = static_cast<", type, ">(", wide, ");");
}

void BodyPrinter::declare_carried(Op& op) {
  const ir::Loop loop(op);
  for (size_t i = 0; i < loop.carried_count(); ++i) {
    const std::string variable = declare(op.result(i), loop.initial(i));
    for (const Value* alias : loop.aliases(i)) bind(alias, variable);
  }
}

void BodyPrinter::print_functions(const ir::Kernel& kernel, std::string_view owner,
                                  std::string_view qualifiers) {
  if (kernel.functions.empty()) return;
  const std::string space = names.fresh(cat(owner, "_helpers"));
  Names function_names;
  out.line("namespace ", space, " {");
  for (const ir::Function& function : kernel.functions) {
    functions_[function.name] = cat(space, "::", function_names.fresh(function.name));
    count_uses(*function.body);
    const Names outer = names;
    out.line();
    print_function(function, qualifiers, {});
    names = outer;
    last_mention_.clear();
  }
  out.lines(cat("\n}  // namespace ", space, "\n\n"));
}

std::string BodyPrinter::parameter_type(const Value* value) const { return type_text(value->type); }

/// One result is returned, and several are written through references.
void BodyPrinter::print_function(const ir::Function& function, std::string_view qualifiers,
                                 std::vector<std::string> parameters) {
  const ir::Region& body = *function.body;
  for (const auto& argument : body.arguments) {
    bind(argument.get(), fresh_name(argument.get()));
    parameters.push_back(cat(parameter_type(argument.get()), ' ', text(argument.get())));
  }
  const bool returns = body.yields.size() == 1;
  std::vector<std::string> results;
  for (const Value* yielded : returns ? ir::Values() : body.yields) {
    results.push_back(names.fresh(yielded->name.empty() ? "result" : yielded->name + "_out"));
    parameters.push_back(cat(parameter_type(yielded), "& ", results.back()));
  }
  const std::string& name = functions_.at(function.name);
  out.open(qualifiers, returns ? parameter_type(body.yields[0]) : "void", ' ',
           name.substr(name.rfind(':') + 1), '(', join(parameters), ')');
  print(body);
  for (size_t i = 0; i < body.yields.size(); ++i)
    out.line(returns ? "return " : results[i] + " = ", text(body.yields[i]), ';');
  out.close();
}

void BodyPrinter::print_call(const Op& op) {
  mention(op);
  std::vector<std::string> arguments = call_context();
  std::ranges::copy(texts(op.operands), std::back_inserter(arguments));
  const bool returns = op.results.size() == 1;
  for (const auto& result : op.results) {
    bind(result.get(), returns ? fresh_name(result.get()) : declare(result.get(), nullptr));
    if (!returns) arguments.push_back(text(result.get()));
  }
  out.line(
      returns && use_count(op.result()) > 0 ? cat("const auto ", text(op.result()), " = ") : "",
      functions_.at(op.attributes.text), '(', join(arguments), ");");
}

void BodyPrinter::print_loop(Op& op) {
  mention(op);
  const ir::Loop loop(op);
  declare_carried(op);
  if (op.kind == OpKind::For) {
    open_for(loop);
  } else {
    out.open("while (true)");
    print(loop.test());
    out.line("if (!", operand_text(text(loop.test().yields[0])), ") break;");
  }
  print(loop.body());
  assign_all(op.result_values(), loop.body().yields);
  out.close();
}

}  // namespace tilec::codegen
