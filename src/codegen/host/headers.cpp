#include <cmath>

#include "codegen/common/spelling.hpp"
#include "codegen/host/bundles.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/host.hpp"
#include "codegen/host/records.hpp"
#include "codegen/host/state.hpp"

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
  const char* grid = kernel.launch.grid == ir::GridKind::Blocks ? "The grid counts blocks."
                                                                : "The grid counts threads.";
  return comment_text(cat(kernel.python_name, " at ", short_position(kernel.location.span), ". ",
                          kernel.takes_grid() ? grid : "A host function."));
}

/// The parameters of a C++ wrapper, and what it passes on to the C function.
struct Wrapper {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;

  void add(const std::string& parameter, const std::string& argument) {
    parameters.push_back(parameter);
    arguments.push_back(argument);
  }
};

/// For the first `count` parameters.
Wrapper wrap(const Library& library, const ir::Kernel& kernel, Target target, size_t count) {
  const EntryPoint entry(library, kernel, target);
  const std::string device = target == Target::Cpu ? "TILEC_CPU" : "TILEC_CUDA";
  const std::vector<bool> written = written_by(kernel);
  Wrapper wrapper;
  for (size_t i = 0; i < count; ++i) {
    const ir::Type& type = kernel.parameters[i].type;
    const std::string& name = entry.name(i);
    const ir::Bundle* bundle = bundle_of(kernel, i);
    if (continues_record(kernel, i) ||
        (bundle != nullptr && i > 0 && bundle == bundle_of(kernel, i - 1)))
      continue;
    if (bundle != nullptr) {
      const std::string members =
          bundle_initialiser(kernel, *bundle, [&](size_t part, const std::string& member) {
            const std::string own = cat(entry.name(*bundle), '.', member);
            return kernel.parameters[part].type.is_array() && !kernel.parameters[part].record
                       ? cat("tilec::field_argument(", own, ", ", device, ')')
                       : own;
          });
      wrapper.add(cat("const struct ", identifier(bundle->type), "& ", entry.name(*bundle)),
                  cat("tilec::address_of(", bundle_type(library, *bundle), members, ')'));
    } else if (const auto& record = kernel.parameters[i].record) {
      wrapper.add(cat("const ", record_type(library, *record), "& ", name), '&' + name);
    } else if (is_scalar_result(kernel, i)) {
      wrapper.add(cat(type_text(type.dtype), "& ", name), '&' + name);
    } else if (type.is_tile()) {
      wrapper.add(cat(scalar_parameter_type(type.dtype), ' ', name), name);
    } else if (const std::string view = view_type(library, kernel.parameters[i], written[i]);
               type.is_array()) {
      wrapper.add(cat("const ", view, "& ", name),
                  cat("tilec::TensorArgument(", name, ", ", device, ')'));
    } else {
      wrapper.add(cat("const std::vector<", view, ">& ", name),
                  cat("tilec::list_argument(", name, ", ", device,
                      ").data(), static_cast<int64_t>(", name, ".size())"));
    }
  }
  return wrapper;
}

void print_wrapper(Writer& out, const Library& library, const ir::Kernel& kernel, Target target) {
  Wrapper wrapper = wrap(library, kernel, target, kernel.passed_count());
  const auto add_first = [](std::vector<std::string>& list, const char* item) {
    list.insert(list.begin(), item);
  };
  if (kernel.takes_grid()) {
    add_first(wrapper.parameters, "tilec::Grid grid");
    add_first(wrapper.arguments, "grid");
  }
  add_first(wrapper.parameters, target == Target::Cpu ? "tilec::Cpu" : "tilec::Cuda target");
  if (target == Target::Cuda) add_first(wrapper.arguments, "target.stream");
  out.open("inline void ", identifier(kernel.name), '(', join(wrapper.parameters), ')');
  out.line("tilec::throw_if_failed(::", entry_symbol(library, kernel.name, target), '(',
           join(wrapper.arguments), "));");
  out.close();
}

void print_shapes_wrapper(Writer& out, const Library& library, const ir::Kernel& function) {
  const EntryPoint entry(library, function, Target::Cpu);
  const std::string type = identifier(function.name + "_shapes");
  Wrapper wrapper = wrap(library, function, library.targets.front(), argument_count(function));
  out.open("struct ", type);
  for (size_t i = argument_count(function); i < function.parameters.size(); ++i) {
    if (is_scalar_result(function, i)) continue;
    out.line("std::array<int64_t, ", function.parameters[i].type.rank(), "> ", entry.name(i), ';');
    wrapper.arguments.push_back(cat("shapes.", entry.name(i), ".data()"));
  }
  out.close(";");
  out.open("inline ", type, ' ', identifier(function.name + "_results"), '(',
           join(wrapper.parameters), ')');
  out.line(type, " shapes{};");
  out.line("tilec::throw_if_failed(::", entry.shapes_symbol(), '(', join(wrapper.arguments), "));");
  out.line("return shapes;");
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
  print_c_bundles(out, library);
  for (const ir::Kernel& kernel : library.kernels) {
    out.line();
    out.line("/* ", summary(kernel), " */");
    for (const ir::NamedConstant& constant : kernel.constants) {
      out.line("#define ", identifier(cat(library.name, '_', kernel.name, '_', constant.name)), ' ',
               operand_text(constant_text(constant)));
    }
    for (const Target target : library.targets)
      out.line(EntryPoint(library, kernel, target).declaration(), ';');
    if (has_shapes_function(kernel))
      out.line(EntryPoint(library, kernel, Target::Cpu).shapes_declaration(), ';');
    print_c_state(out, library, kernel);
  }
  out.lines("\n#ifdef __cplusplus\n}\n#endif\n");
  return out.text();
}

std::string cpp_header(const Library& library) {
  Writer out;
  out.line("// ", banner(library, "The C++ interface"));
  out.lines(cat("#pragma once\n\n#include \"", library.name, ".h\"\n#include \"tilec_runtime/",
                has_records(library) ? "records" : "tilec", ".hpp\"\n",
                has_states(library) ? "#include \"tilec_runtime/state.hpp\"\n\n" : "\n"));
  out.line("namespace ", namespace_name(library), " {");
  print_record_aliases(out, library);
  print_cpp_bundles(out, library);
  for (const ir::Kernel& kernel : library.kernels) {
    out.line();
    out.line("// ", summary(kernel));
    for (const ir::NamedConstant& constant : kernel.constants) {
      out.line("inline constexpr auto ", identifier(cat(kernel.name, '_', constant.name)), " = ",
               constant_text(constant), ';');
    }
    for (const Target target : library.targets) print_wrapper(out, library, kernel, target);
    if (has_shapes_function(kernel)) print_shapes_wrapper(out, library, kernel);
    print_cpp_state(out, library, kernel);
  }
  out.line();
  out.line("}  // namespace ", namespace_name(library));
  return out.text();
}

}  // namespace tilec::codegen
