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
             argument.form == Form::List ? "[]" : (optional ? "?" : ""));
}

std::string schema(const ir::Kernel& kernel) {
  std::vector<std::string> parameters = {"SymInt[] grid"};
  for (const Argument& argument : arguments_of(kernel))
    parameters.push_back(cat(schema_type(argument, parameters.size()), ' ', argument.name));
  return cat('(', join(parameters), ") -> ()");
}

/// Prints the call that gives an operator its gradient, if the library has its backward entry.
void print_autograd(Writer& out, const Library& library, const ir::Kernel& kernel, bool keeps_all) {
  const auto backward =
      std::ranges::find(library.kernels, kernel.name + "_backward", &ir::Kernel::name);
  if (backward == library.kernels.end()) return;
  const std::vector<Argument> arguments = arguments_of(kernel);
  std::vector<std::string> gradients;
  std::vector<std::string> kept;
  for (const Argument& gradient : arguments_of(*backward)) {
    const std::string& of = gradient.parameter->gradient_of;
    if (of.empty()) continue;
    const auto owner = std::ranges::find(
        arguments, of, [](const Argument& argument) { return argument.parameter->name; });
    const bool is_tensor = owner != arguments.end() && !owner->parameter->type.is_tile();
    gradients.push_back(is_tensor ? quoted(owner->name) : "None");
    if (is_tensor && owner->written &&
        (keeps_all || std::ranges::count(kernel.keep_grads, of) != 0))
      kept.push_back(gradients.back());
  }
  if (gradients.empty()) return;
  out.line("_differentiate(", quoted(plain_name(kernel.name)), ", [", join(gradients), ']',
           kept.empty() ? "" : cat(", kept=[", join(kept), ']'), ')');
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
  Writer out;
  for (const ir::Kernel& kernel : library.kernels) {
    out.line("_register_fake(", quoted(plain_name(kernel.name)), ')');
    print_autograd(out, library, kernel, keeps_output_grads);
  }
  return cat("# ", banner(library, "The PyTorch operators"), '\n',
             embedded_text("codegen/bindings/torch_module.py"), "\n\n", out.text());
}

}  // namespace tilec::codegen::bindings
