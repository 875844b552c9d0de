#include "codegen/bindings/calls.hpp"

#include <algorithm>

#include "codegen/bindings/bindings.hpp"
#include "codegen/common/names.hpp"
#include "codegen/common/spelling.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/records.hpp"
#include "passes/aliases.hpp"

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
  return argument.parameter->nullable ? "optional_array" : "array";
}

/// Prints the statements that read the arguments, and gives those of the C function.
std::vector<std::string> print_reading(Writer& out, const Library& library,
                                       const ir::Kernel& kernel, Names& locals) {
  std::vector<std::string> passed;
  std::string record;
  for (const Argument& argument : arguments_of(kernel)) {
    const ir::Parameter& parameter = *argument.parameter;
    if (parameter.record) {
      if (!continues_record(kernel, &parameter - kernel.parameters.data())) {
        record = locals.fresh(parameter.record_name);
        out.line(record_type(library, *parameter.record), ' ', record, " = {};");
        passed.push_back('&' + record);
      }
      print_part(out, argument, record, locals);
      continue;
    }
    const std::string local = locals.fresh(argument.name);
    out.line("const auto ", local, " = call.", reader_of(argument), '(', quoted(argument.name),
             ");");
    passed.push_back(argument.form == Form::List ? cat(local, ".data(), ", local, ".size()")
                                                 : local);
  }
  return passed;
}

}  // namespace

std::string plain_name(const std::string& name) {
  const std::string in_c = identifier(name);
  return in_c == name + '_' ? name : in_c;
}

std::vector<Argument> arguments_of(const ir::Kernel& kernel) {
  const std::vector<bool> written = passes::written_parameters(kernel);
  std::vector<Argument> arguments;
  for (size_t i = 0; i < kernel.passed_count(); ++i) {
    const ir::Parameter& parameter = kernel.parameters[i];
    const bool packed = is_component(kernel, parameter);
    if (packed && continues_record(kernel, i)) continue;
    std::string name = plain_name(packed ? parameter.record_name : parameter.name);
    while (name == "grid" || std::ranges::count(arguments, name, &Argument::name) != 0) name += '_';
    const ir::Type& type = parameter.type;
    const Form own = type.is_tile() ? Form::Scalar : (type.is_list() ? Form::List : Form::Array);
    arguments.push_back({packed ? Form::Components : own, name, &parameter, written[i]});
  }
  return arguments;
}

std::string call_name(const ir::Kernel& kernel) { return identifier("call_" + kernel.name); }

void print_call(Writer& out, const Library& library, const ir::Kernel& kernel) {
  Names locals;
  for (const char* own : {"call", "stack", "Call", "Boxed"}) locals.fresh(own);
  out.line("const auto ", locals.fresh("grid"), " = call.grid();");
  std::vector<std::string> passed = print_reading(out, library, kernel, locals);
  passed.insert(passed.begin(), "grid");
  const auto entry = [&](Target target) -> std::string {
    if (std::ranges::count(library.targets, target) == 0) return "nullptr";
    const std::string symbol = EntryPoint(library, kernel, target).symbol();
    return target == Target::Cpu ? symbol : cat("TILEC_IF_CUDA(", symbol, ')');
  };
  out.line("call.launch(", entry(Target::Cpu), ", ", entry(Target::Cuda), ", ", join(passed), ");");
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
