#pragma once

#include <span>

#include "codegen/common/library.hpp"
#include "codegen/common/writer.hpp"

// What the bindings share: an entry point's parameters as a framework passes them, and the function
// that reads them through runtime/bindings/call.hpp.

namespace tilec::codegen::bindings {

/// A vector, a matrix or a list of like arrays is one argument. Any other struct is one for each
/// number and array in it.
struct Argument {
  enum class Form : uint8_t { Scalar, Array, List, Items, Components };

  Form form;
  std::string name;                ///< unique in its entry point
  const ir::Parameter* parameter;  ///< of Items and Components, the first one
  size_t count = 1;                ///< of the parameters that it stands for
  bool written = false;
};

/// A Python name as a schema can have it. Unlike C's names, it may be a keyword of C++.
std::string plain_name(const std::string& name);
/// Neither the grid nor the results are among them.
std::vector<Argument> arguments_of(const ir::Kernel& kernel);
std::span<const ir::Parameter> results_of(const ir::Kernel& kernel);

/// The name of the function that `print_call` defines.
std::string call_name(const ir::Kernel& kernel);
/// Prints the statements that read the variable `call`, and launch.
void print_call(Writer& out, const Library& library, const ir::Kernel& kernel);
/// The start of a binding's source file, up to an open anonymous namespace in which `Call` is
/// known.
void print_heading(Writer& out, const Library& library, std::string_view what,
                   std::string_view framework);

/// A Python expression for the shape of a host function's result, from its arguments; in
/// shapes.cpp.
std::string shape_in_python(const ir::Kernel& function, const ir::Parameter& result);

std::string torch_source(const Library& library);
std::string torch_module(const Library& library, bool keeps_output_grads);
std::string tvm_ffi_source(const Library& library);

}  // namespace tilec::codegen::bindings
