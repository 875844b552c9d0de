#include <cmath>

#include "codegen/common/spelling.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/host.hpp"
#include "codegen/host/records.hpp"
#include "passes/aliases.hpp"

namespace tilec::codegen {
namespace {

std::string constant_text(const ir::NamedConstant& constant) {
  if (const auto* truth = std::get_if<bool>(&constant.value)) return *truth ? "true" : "false";
  if (const auto* text = std::get_if<std::string>(&constant.value)) return quoted(*text);
  if (const auto* whole = std::get_if<ir::Int>(&constant.value)) {
    return *whole == INT64_MIN ? "INT64_MIN"
                               : cat(ir::int_text(*whole), *whole > INT64_MAX ? "u" : "");
  }
  const double number = std::get<double>(constant.value);
  return std::isfinite(number)
             ? float_text(number)
             : (std::isnan(number) ? "(0.0 / 0.0)" : (number < 0 ? "(-1.0 / 0.0)" : "(1.0 / 0.0)"));
}

std::string summary(const ir::Kernel& kernel) {
  return comment_text(cat(kernel.python_name, " at ", short_position(kernel.location.span),
                          ". The grid counts ",
                          kernel.launch.grid == ir::GridKind::Blocks ? "blocks." : "threads."));
}

void print_wrapper(Writer& out, const Library& library, const ir::Kernel& kernel, Target target) {
  const EntryPoint entry(library, kernel, target);
  const bool on_cpu = target == Target::Cpu;
  const std::string device = on_cpu ? "TILEC_CPU" : "TILEC_CUDA";
  const std::vector<bool> written = passes::written_parameters(kernel);
  std::vector<std::string> parameters = {on_cpu ? "tilec::Cpu" : "tilec::Cuda target",
                                         "tilec::Grid grid"};
  std::vector<std::string> arguments = {on_cpu ? "grid" : "target.stream, grid"};
  for (size_t i = 0; i < kernel.passed_count(); ++i) {
    const ir::Type& type = kernel.parameters[i].type;
    const std::string& name = entry.name(i);
    const std::string view = kernel.parameters[i].element
                                 ? record_view_type(library, kernel.parameters[i], written[i])
                                 : cat("tilec::View<", written[i] ? "" : "const ",
                                       type_text(type.dtype), ", ", type.rank(), '>');
    if (continues_record(kernel, i)) continue;
    if (const auto& record = kernel.parameters[i].record) {
      parameters.push_back(cat("const ", record_type(library, *record), "& ", name));
      arguments.push_back('&' + name);
    } else if (type.is_tile()) {
      parameters.push_back(cat(scalar_parameter_type(type.dtype), ' ', name));
      arguments.push_back(name);
    } else if (type.is_array()) {
      parameters.push_back(cat("const ", view, "& ", name));
      arguments.push_back(cat("tilec::TensorArgument(", name, ", ", device, ')'));
    } else {
      parameters.push_back(cat("const std::vector<", view, ">& ", name));
      arguments.push_back(cat("tilec::list_argument(", name, ", ", device,
                              ").data(), static_cast<int64_t>(", name, ".size())"));
    }
  }
  out.open("inline void ", identifier(kernel.name), '(', join(parameters), ')');
  out.line("tilec::throw_if_failed(::", entry.symbol(), '(', join(arguments), "));");
  out.close();
}

}  // namespace

std::string c_header(const Library& library) {
  Writer out;
  out.line("/* ", banner(library, "The C interface"), " */");
  out.lines(cat("#pragma once\n\n#include \"tilec_runtime/",
                has_records(library) ? "records" : "tilec",
                ".h\"\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n"));
  print_records(out, library);
  for (const ir::Kernel& kernel : library.kernels) {
    out.line();
    out.line("/* ", summary(kernel), " */");
    for (const ir::NamedConstant& constant : kernel.constants) {
      out.line("#define ", identifier(cat(library.name, '_', kernel.name, '_', constant.name)), ' ',
               operand_text(constant_text(constant)));
    }
    for (const Target target : library.targets)
      out.line(EntryPoint(library, kernel, target).declaration(), ';');
  }
  out.lines("\n#ifdef __cplusplus\n}\n#endif\n");
  return out.text();
}

std::string cpp_header(const Library& library) {
  Writer out;
  out.line("// ", banner(library, "The C++ interface"));
  out.lines(cat("#pragma once\n\n#include \"", library.name, ".h\"\n#include \"tilec_runtime/",
                has_records(library) ? "records" : "tilec", ".hpp\"\n\n"));
  out.line("namespace ", namespace_name(library), " {");
  print_record_aliases(out, library);
  for (const ir::Kernel& kernel : library.kernels) {
    out.line();
    out.line("// ", summary(kernel));
    for (const ir::NamedConstant& constant : kernel.constants) {
      out.line("inline constexpr auto ", identifier(cat(kernel.name, '_', constant.name)), " = ",
               constant_text(constant), ';');
    }
    for (const Target target : library.targets) print_wrapper(out, library, kernel, target);
  }
  out.line();
  out.line("}  // namespace ", namespace_name(library));
  return out.text();
}

}  // namespace tilec::codegen
