#include "codegen/host/entry.hpp"
#include "codegen/host/host.hpp"
#include "codegen/host/state.hpp"

namespace tilec::codegen {

std::string library_name(std::string_view wanted) {
  const std::string name = identifier(wanted);
  return !name.ends_with('_') && is_reserved(name + ".h") ? name + '_' : name;
}

std::string namespace_name(const Library& library) {
  constexpr std::string_view kGlobals =
      " abort abs access acos asin atan atan2 cbrt ceil clock clone close cos cosh div erf erfc"
      " exit exp exp10 exp2 fabs floor fma fmax fmin fmod free gamma half hypot index j0 j1 lgamma"
      " link log log10 log1p log2 main max min nan nice norm open pause pipe pow raise rand random"
      " read remainder remove rename rint round rsqrt select sin sincos sinh sleep sqrt sync"
      " system tan tanh tgamma trunc truncate wait write y0 y1 ";
  const bool is_global = kGlobals.find(cat(' ', library.name, ' ')) != std::string_view::npos;
  return is_global ? library.name + '_' : library.name;
}

void check_names(const Library& library) {
  std::map<std::string, std::string> owners;
  for (const std::string& internal : library.internal_kernels)
    owners[identifier(internal)] = internal;
  for (const ir::Kernel& kernel : library.kernels) {
    std::vector<std::string> names = {identifier(kernel.name)};
    for (const ir::NamedConstant& constant : kernel.constants) {
      names.push_back(identifier(cat(kernel.name, '_', constant.name)));
      names.push_back("::" + identifier(cat(library.name, '_', kernel.name, '_', constant.name)));
    }
    for (const Target target : library.targets)
      names.push_back("::" + EntryPoint(library, kernel, target).symbol());
    if (has_shapes_function(kernel)) {
      for (const char* suffix : {"_results", "_shapes"})
        names.push_back(identifier(kernel.name + suffix));
    }
    if (state_of(kernel) != nullptr) {
      names.push_back(state_class(kernel));
      for (const char* action : kStateActions)
        names.push_back("::" + state_symbol(library, kernel, action, library.targets.front()));
    }
    for (const std::string& name : names) {
      const auto [owner, is_new] = owners.emplace(name, kernel.name);
      if (is_new) continue;
      throw CompileError(ErrorKind::Signature, kernel.location,
                         cat('`', owner->second, "` and `", kernel.name, "` both need the name `",
                             name, "`; rename one in a signature"));
    }
  }
}

}  // namespace tilec::codegen
