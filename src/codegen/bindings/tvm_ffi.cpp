#include "codegen/bindings/calls.hpp"
#include "codegen/common/spelling.hpp"

namespace tilec::codegen::bindings {

std::string tvm_ffi_source(const Library& library) {
  Writer out;
  print_heading(out, library, "The TVM FFI functions", "tvm_ffi");
  for (const ir::Kernel& kernel : library.kernels) {
    out.line();
    out.open("void ", call_name(kernel), "(Call& call)");
    print_call(out, library, kernel);
    out.close();
  }
  out.line();
  out.line("}  // namespace");
  out.line();
  for (const ir::Kernel& kernel : library.kernels) {
    std::vector<std::string> names(kernel.takes_grid() ? 1 : 0, "grid");
    for (const Argument& argument : arguments_of(kernel)) names.push_back(argument.name);
    out.line("TILEC_TVM_FFI_EXPORT(", kernel.name, ", ", quoted(join(names)), ", ", names.size(),
             ", ",
             results_of(kernel).size() - (kernel.host ? kernel.host->scalar_results.size() : 0),
             ", ", call_name(kernel), ')');
  }
  return out.text();
}

}  // namespace tilec::codegen::bindings
