#include "library_builder.hpp"

#include <algorithm>
#include <cstdio>

#include "codegen/cpu/cpu.hpp"
#include "codegen/cuda/cuda.hpp"
#include "codegen/host/bundles.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/function.hpp"
#include "inspect.hpp"
#include "ir/print.hpp"
#include "passes/autodiff/autodiff.hpp"

namespace tilec::cli {
namespace {

using codegen::Target;

codegen::KernelCode compile(const codegen::Library& library, const ir::Kernel& kernel,
                            Target target) {
  if (kernel.host) return codegen::compile_host_function(library, kernel, target);
  return (target == Target::Cpu ? codegen::cpu::compile : codegen::cuda::compile)(library, kernel);
}

std::set<std::string> launched_on(const std::vector<Target>& targets, const ir::Module& module) {
  std::set<std::string> names;
  for (const ir::Kernel& kernel : module) {
    for (const Target target : kernel.host ? targets : std::vector<Target>())
      names.merge(codegen::launched_kernels(kernel, target));
  }
  return names;
}

}  // namespace

void LibraryBuilder::add(ir::Module module, std::vector<Diagnostic>& remarks) {
  const auto compiled = [&](const ir::Kernel& kernel, Target target) {
    codegen::KernelCode made = compile(library_, kernel, target);
    std::ranges::copy(made.remarks, std::back_inserter(remarks));
    return made;
  };
  const std::set<std::string> launched =
      options_.remarks ? launched_on(options_.targets, module) : std::set<std::string>();
  codegen::LibraryCode code;
  Internal internal;
  for (ir::Kernel& kernel : module) {
    if (kernel.host) codegen::name_bundles(library_, kernel);
    if (options_.emit_ir && !library_.internal_kernels.contains(kernel.name))
      std::fputs(to_string(kernel).c_str(), stdout);
    if (options_.remarks && !kernel.host && (!kernel.is_internal || launched.contains(kernel.name)))
      std::ranges::copy(passes::autodiff::remarks_on(kernel), std::back_inserter(remarks));
    if (kernel.is_internal) continue;
    auto& by_target = code.emplace_back();
    for (const Target target : targets_to_run(options_)) {
      by_target[target] = compiled(kernel, target);
      for (const std::string& name :
           kernel.host ? codegen::launched_kernels(kernel, target) : std::set<std::string>()) {
        if (internal_.contains({target, name}) || internal.contains({target, name})) continue;
        const ir::Kernel& source = *std::ranges::find(module, name, &ir::Kernel::name);
        codegen::KernelCode callee = compiled(source, target);
        internal[{target, name}] = {
            codegen::EntryPoint(library_, source, target).declaration() + ";\n",
            std::move(callee.text)};
        for (const auto& [resource, amount] : callee.resources) {
          if (!kernel.takes_grid()) break;
          int64_t& most = by_target[target].resources[resource];
          most = std::max(most, amount);
        }
      }
    }
  }
  internal_.merge(internal);
  std::ranges::move(code, std::back_inserter(code_));
  for (ir::Kernel& kernel : module) {
    if (kernel.is_internal) {
      library_.internal_kernels.insert(kernel.name);
    } else {
      library_.kernels.push_back(std::move(kernel));
    }
  }
}

int LibraryBuilder::part_of(const std::string& kernel) const {
  uint32_t hash = 2166136261;  // FNV-1a, since std::hash differs between standard libraries
  for (const char c : kernel) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return static_cast<int>(uint64_t{hash * 2654435761U} * options_.parts >> 32U);
}

std::vector<std::string> LibraryBuilder::texts(Target target, int part) const {
  std::vector<std::string> entries;
  std::set<std::string> launched;
  bool has_host_function = false;
  for (size_t i = 0; i < code_.size(); ++i) {
    const ir::Kernel& kernel = library_.kernels[i];
    if (part_of(kernel.name) != part) continue;
    entries.push_back(code_[i].at(target).text);
    has_host_function = has_host_function || kernel.host;
    if (kernel.host && options_.parts > 1)
      launched.merge(codegen::launched_kernels(kernel, target));
  }
  std::vector<std::string> all;
  if (has_host_function) all.push_back(codegen::host_function_includes(target));
  for (const auto& [key, code] : internal_) {
    if (key.first != target) continue;
    if (part_of(key.second) == part)
      all.push_back(code.text);
    else if (launched.contains(key.second))
      all.push_back(code.declaration);
  }
  std::ranges::move(entries, std::back_inserter(all));
  return all;
}

host::Settings host_settings(const Options& options) {
  host::Settings settings{{}, options.passes.backward, options.passes.keep_output_grads};
  for (const std::string& architecture : options.architectures)
    settings.capabilities.push_back(std::stoi(architecture));
  settings.capabilities.erase(std::ranges::unique(settings.capabilities).begin(),
                              settings.capabilities.end());
  settings.fits = [&options](const ir::Kernel& kernel) {
    const codegen::Library library{"trial", {}, options.targets, options.architectures};
    ir::Module module;
    module.push_back(kernel.clone());
    try {
      module = passes::prepare(std::move(module), {});
      for (const Target target : options.targets) compile(library, module[0], target);
      return true;
    } catch (const CompileError&) {
      return false;
    }
  };
  return settings;
}

}  // namespace tilec::cli
