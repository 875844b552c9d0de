#include "codegen/bindings/calls.hpp"

#include <algorithm>

#include "codegen/bindings/bindings.hpp"
#include "codegen/common/names.hpp"
#include "codegen/common/spelling.hpp"
#include "codegen/host/bundles.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/records.hpp"

namespace tilec::codegen::bindings {
namespace {

using Form = Argument::Form;

/// Whether a parameter is a part of a vector or a matrix, rather than of a struct.
bool is_component(const ir::Kernel& kernel, const ir::Parameter& part) {
  const auto is_alike = [&](const ir::Parameter& other) {
    return other.record_name == part.record_name && other.type == part.type;
  };
  return part.record && part.type.is_tile() &&
         std::ranges::count_if(kernel.parameters, is_alike) ==
             ir::element_count(part.record->extents);
}

/// Prints the statement that reads a part of the variable `record`.
void print_part(Writer& out, const Argument& argument, const std::string& record, Names& locals) {
  const ir::Parameter& parameter = *argument.parameter;
  const std::string start = cat('<', type_text(parameter.type.dtype), ">(", quoted(argument.name));
  if (argument.form == Form::Components)
    return out.line("call.components", start, ", ", record, ");");
  const std::string place = cat(start, ", &", record, ", ", parameter.offset);
  if (argument.form == Form::Scalar) return out.line("call.field", place, ");");
  out.line("[[maybe_unused]] const auto ", locals.fresh(argument.name), " = call.array_field",
           place, ", ", parameter.type.rank(),
           parameter.element ? cat(", {", join(parameter.element->extents), '}') : "", ");");
}

std::string reader_of(const Argument& argument) {
  if (argument.form == Form::Scalar)
    return cat("scalar<", scalar_parameter_type(argument.parameter->type.dtype), '>');
  if (argument.form == Form::List) return "list";
  if (argument.form == Form::Items) return "items";
  return argument.parameter->nullable ? "optional_array" : "array";
}

/// The bundle that holds a parameter, if it is a list of arrays of one type and nothing else.
const ir::Bundle* list_around(const ir::Kernel& kernel, size_t index) {
  const ir::Bundle* bundle = bundle_of(kernel, index);
  const auto is_alike = [&](const ir::Bundle& part) {
    return part.parameter >= 0 && !kernel.parameters[part.parameter].record &&
           kernel.parameters[part.parameter].type == kernel.parameters[index].type &&
           part.name == cat("item", &part - bundle->parts.data());
  };
  const bool is_list = bundle != nullptr && bundle->is_sequence &&
                       kernel.parameters[index].type.is_array() &&
                       std::ranges::all_of(bundle->parts, is_alike);
  return is_list ? bundle : nullptr;
}

/// Prints the statements that read the arguments. Gives what stands for each parameter, of which
/// the parts of a record share one.
std::map<size_t, std::string> print_reading(Writer& out, const Library& library,
                                            const ir::Kernel& kernel, Names& locals) {
  std::map<size_t, std::string> values;
  std::string record;
  for (const Argument& argument : arguments_of(kernel)) {
    const ir::Parameter& parameter = *argument.parameter;
    const size_t index = &parameter - kernel.parameters.data();
    if (parameter.record) {
      if (!continues_record(kernel, index)) {
        record = values[index] = locals.fresh(parameter.record_name);
        out.line(record_type(library, *parameter.record), ' ', record, " = {};");
      }
      print_part(out, argument, record, locals);
      continue;
    }
    const std::string local = locals.fresh(argument.name);
    const bool has_items = argument.form == Form::Items;
    out.line("const auto ", local, " = call.", reader_of(argument), '(', quoted(argument.name),
             has_items ? cat(", ", argument.count) : "", ");");
    values[index] = argument.form == Form::List ? cat(local, ".data(), ", local, ".size()") : local;
    for (size_t i = 0; has_items && i < argument.count; ++i)
      values[index + i] = cat(local, ".data() + ", i);
  }
  return values;
}

/// Prints the structs of a host function's bundles, and gives the arguments of the C function.
std::vector<std::string> print_bundles(Writer& out, const Library& library,
                                       const ir::Kernel& kernel,
                                       const std::map<size_t, std::string>& values, Names& locals) {
  std::vector<std::string> passed;
  const ir::Bundle* last = nullptr;
  for (const auto& [index, value] : values) {
    const ir::Bundle* bundle = bundle_of(kernel, index);
    if (bundle == nullptr) {
      passed.push_back(kernel.parameters[index].record ? '&' + value : value);
    } else if (bundle != last) {
      const std::string local = locals.fresh(bundle->name);
      const auto member = [&](size_t part, const std::string&) { return values.at(part); };
      out.line("const ", bundle_type(library, *bundle), ' ', local, " = ",
               bundle_initialiser(kernel, *bundle, member), ';');
      passed.push_back('&' + local);
    }
    last = bundle;
  }
  return passed;
}

/// Prints the statements that make a host function's results, and adds those to `passed`. Gives
/// their variables.
std::vector<std::string> print_results(Writer& out, const Library& library,
                                       const ir::Kernel& kernel, std::vector<std::string>& passed,
                                       Names& locals) {
  std::vector<std::string> all;
  std::vector<std::string> arrays;
  std::vector<std::string> asked = passed;
  for (const ir::Parameter& result : results_of(kernel)) {
    const std::string& local = all.emplace_back(locals.fresh(result.name));
    const std::string type = type_text(result.type.dtype);
    if (is_scalar_result(kernel, &result - kernel.parameters.data())) {
      out.line(type, ' ', local, " = {};");
      passed.push_back('&' + local);
      continue;
    }
    out.line("auto ", local, " = call.result<", type, ", ", result.type.rank(), ">(",
             quoted(result.name), ");");
    passed.push_back(arrays.emplace_back(local));
    asked.push_back(local + ".shape");
  }
  if (!arrays.empty()) {
    out.line("call.make([&] { return ", EntryPoint(library, kernel, Target::Cpu).shapes_symbol(),
             '(', join(asked), "); }, ", join(arrays), ");");
  }
  return all;
}

}  // namespace

std::string plain_name(const std::string& name) {
  const std::string in_c = identifier(name);
  return in_c == name + '_' ? name : in_c;
}

std::vector<Argument> arguments_of(const ir::Kernel& kernel) {
  const std::vector<bool> written = written_by(kernel);
  std::vector<Argument> arguments;
  for (size_t i = 0; i < argument_count(kernel); i += arguments.back().count) {
    const ir::Parameter& parameter = kernel.parameters[i];
    const ir::Type& type = parameter.type;
    Argument argument{type.is_tile() ? Form::Scalar : (type.is_list() ? Form::List : Form::Array),
                      parameter.name, &parameter};
    if (const ir::Bundle* list = list_around(kernel, i)) {
      argument = {Form::Items, list->name, &parameter, list->parts.size()};
    } else if (is_component(kernel, parameter)) {
      argument = {Form::Components, parameter.record_name, &parameter,
                  static_cast<size_t>(ir::element_count(parameter.record->extents))};
    }
    std::string& name = argument.name = plain_name(argument.name);
    while ((name == "grid" && kernel.takes_grid()) ||
           std::ranges::count(arguments, name, &Argument::name) != 0)
      name += '_';
    for (size_t part = i; part < i + argument.count; ++part)
      argument.written = argument.written || written[part];
    arguments.push_back(argument);
  }
  return arguments;
}

std::span<const ir::Parameter> results_of(const ir::Kernel& kernel) {
  return std::span(kernel.parameters).first(kernel.passed_count()).subspan(argument_count(kernel));
}

std::string call_name(const ir::Kernel& kernel) { return identifier("call_" + kernel.name); }

void print_call(Writer& out, const Library& library, const ir::Kernel& kernel) {
  Names locals;
  for (const char* own : {"call", "stack", "Call", "Boxed"}) locals.fresh(own);
  if (kernel.takes_grid()) out.line("const auto ", locals.fresh("grid"), " = call.grid();");
  std::vector<std::string> passed =
      print_bundles(out, library, kernel, print_reading(out, library, kernel, locals), locals);
  if (kernel.takes_grid()) passed.insert(passed.begin(), "grid");
  const std::vector<std::string> results = print_results(out, library, kernel, passed, locals);
  const auto entry = [&](Target target) -> std::string {
    if (std::ranges::count(library.targets, target) == 0) return "nullptr";
    const std::string symbol = entry_symbol(library, kernel.name, target);
    return target == Target::Cpu ? symbol : cat("TILEC_IF_CUDA(", symbol, ')');
  };
  passed.insert(passed.begin(), {entry(Target::Cpu), entry(Target::Cuda)});
  out.line("call.launch(", join(passed), ");");
  if (!results.empty()) out.line("call.give(", join(results), ");");
}

void print_heading(Writer& out, const Library& library, std::string_view what,
                   std::string_view framework) {
  out.line("// ", banner(library, what));
  out.line("#include \"", library.name, ".h\"");
  out.line("#include \"tilec_runtime/bindings/", framework, ".hpp\"");
  out.line();
  out.line("namespace {");
  out.line();
  out.line("using tilec::bindings::", framework, "::Call;");
}

std::vector<File> files(const Library& library, bool keeps_output_grads) {
  std::vector<File> all;
  if (std::ranges::count(library.bindings, "torch") != 0) {
    all.push_back({"_torch.cpp", torch_source(library)});
    all.push_back({"_torch.py", torch_module(library, keeps_output_grads)});
  }
  if (std::ranges::count(library.bindings, "tvm-ffi") != 0)
    all.push_back({"_tvm_ffi.cpp", tvm_ffi_source(library)});
  return all;
}

}  // namespace tilec::codegen::bindings
