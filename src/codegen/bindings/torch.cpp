#include <algorithm>

#include "codegen/bindings/calls.hpp"
#include "codegen/common/spelling.hpp"
#include "codegen/host/entry.hpp"
#include "support/embedded.hpp"

namespace tilec::codegen::bindings {
namespace {

using Form = Argument::Form;

std::string schema_type(const Argument& argument, size_t position) {
  const ir::DType dtype = argument.parameter->type.dtype;
  if (argument.form == Form::Scalar || argument.form == Form::Components) {
    return cat(ir::is_float(dtype) ? "float" : (dtype == ir::DType::Bool ? "bool" : "SymInt"),
               argument.form == Form::Components ? "[]" : "");
  }
  const bool optional = argument.parameter->nullable && !argument.parameter->record;
  return cat("Tensor", argument.written ? cat("(a", position, "!)") : "",
             argument.form != Form::Array ? "[]" : (optional ? "?" : ""));
}

std::string schema(const ir::Kernel& kernel) {
  std::vector<std::string> parameters(kernel.takes_grid() ? 1 : 0, "SymInt[] grid");
  for (const Argument& argument : arguments_of(kernel))
    parameters.push_back(cat(schema_type(argument, parameters.size()), ' ', argument.name));
  const std::vector<std::string> results(results_of(kernel).size(), "Tensor");
  return cat('(', join(parameters), ") -> ",
             results.size() == 1 ? results[0] : cat('(', join(results), ')'));
}

std::string torch_dtype(ir::DType dtype) {
  if (dtype == ir::DType::Bool) return "torch.bool";
  return cat("torch.", dtype == ir::DType::TF32 ? ir::DType::F32 : dtype);
}

/// Prints the call that tells PyTorch the dtypes and shapes of an operator's results.
void print_fake(std::string& out, const ir::Kernel& kernel) {
  out += cat("_register_fake(", quoted(plain_name(kernel.name)));
  for (const ir::Parameter& result : results_of(kernel)) {
    const bool is_number = is_scalar_result(kernel, &result - kernel.parameters.data());
    out += cat(",\n    (", torch_dtype(result.type.dtype), ", ",
               is_number ? "None" : "lambda a: " + shape_in_python(kernel, result), ')');
  }
  out += ")\n";
}

/// How the module names the argument or the result that a parameter is, or is an item of.
std::string key_of(const ir::Kernel& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.parameters, name, &ir::Parameter::name);
  if (found == kernel.parameters.end() || found->type.is_tile()) return "None";
  const auto index = static_cast<size_t>(found - kernel.parameters.begin());
  for (const Argument& argument : arguments_of(kernel)) {
    const size_t item = index - (argument.parameter - kernel.parameters.data());
    if (item >= argument.count) continue;
    return argument.form == Form::Items ? cat('(', quoted(argument.name), ", ", item, ')')
                                        : quoted(argument.name);
  }
  return cat(index - argument_count(kernel));
}

/// Prints the call that gives an operator its gradient, if the library has its backward entry.
void print_autograd(std::string& out, const Library& library, const ir::Kernel& kernel,
                    bool keeps_all) {
  const auto backward =
      std::ranges::find(library.kernels, kernel.name + "_backward", &ir::Kernel::name);
  if (backward == library.kernels.end()) return;
  std::vector<std::string> gradients;
  for (const Argument& gradient : arguments_of(*backward)) {
    const std::string& of = gradient.parameter->gradient_of;
    if (!of.empty()) gradients.push_back(key_of(kernel, of));
  }
  if (gradients.empty()) return;
  std::vector<std::string> kept;
  for (const Argument& argument : arguments_of(kernel)) {
    if (argument.written &&
        (keeps_all || std::ranges::count(kernel.keep_grads, argument.parameter->name) != 0))
      kept.push_back(quoted(argument.name));
  }
  const std::string fresh =
      join(kernel.fresh_grads, ", ", [&](const std::string& name) { return key_of(kernel, name); });
  out += cat("_differentiate(", quoted(plain_name(kernel.name)), ", [", join(gradients), ']',
             kept.empty() ? "" : cat(", kept=[", join(kept), ']'),
             fresh.empty() ? "" : cat(", fresh=[", fresh, ']'), kernel.host ? ", replays=True" : "",
             ")\n");
}

}  // namespace

std::string torch_source(const Library& library) {
  Writer out;
  print_heading(out, library, "The PyTorch operators", "torch");
  out.line("using tilec::bindings::torch::Boxed;");
  for (const ir::Kernel& kernel : library.kernels) {
    out.line();
    out.open("void ", call_name(kernel), "(Boxed* stack, uint64_t, uint64_t)");
    out.line("Call call(", quoted(plain_name(kernel.name)), ", stack);");
    print_call(out, library, kernel);
    out.close();
  }
  out.line();
  out.open("[[maybe_unused]] const bool kRegistered = tilec::bindings::torch::register_operators(",
           quoted(library.name), ',');
  for (const ir::Kernel& kernel : library.kernels)
    out.line('{', quoted(plain_name(kernel.name)), ", ", quoted(schema(kernel)), ", ",
             call_name(kernel), "},");
  out.close(");");
  out.line();
  out.line("}  // namespace");
  return out.text();
}

std::string torch_module(const Library& library, bool keeps_output_grads) {
  std::string out = cat("# ", banner(library, "The PyTorch operators"), '\n',
                        embedded_text("codegen/bindings/torch_module.py"), "\n\n");
  for (const ir::Kernel& kernel : library.kernels) {
    print_fake(out, kernel);
    print_autograd(out, library, kernel, keeps_output_grads);
  }
  return out;
}

}  // namespace tilec::codegen::bindings
