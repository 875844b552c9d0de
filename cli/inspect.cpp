#include "inspect.hpp"

#include <algorithm>
#include <cstdio>

#include "codegen/cpu/cpu.hpp"
#include "codegen/cuda/pass_list.hpp"
#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "support/files.hpp"

namespace tilec::cli {
namespace {

using codegen::Target;
using passes::Pass;
using passes::PassList;

PassList passes_of(Target target) {
  return target == Target::Cpu ? codegen::cpu::pass_list() : codegen::cuda::pass_list();
}

bool has_pass(const PassList& list, std::string_view name) {
  return std::ranges::count(list, name, &Pass::name) > 0;
}

void print(const ir::Kernel& kernel) { std::fputs(to_string(kernel).c_str(), stdout); }

[[noreturn]] void refuse_stage(const ir::Kernel& kernel, std::string_view purpose) {
  throw CompileError(ErrorKind::Unsupported, kernel.location,
                     cat('`', kernel.name, "` is at the stage ", kernel.stage,
                         ", which is too late for ", purpose));
}

/// Runs one pass, on kernels that must have the form which the passes before it leave.
void run_alone(const Options& options, const std::string& name, ir::Module& module) {
  PassList list = passes::shared_passes(options.passes);
  for (const Target target : options.targets) {
    if (has_pass(passes_of(target), name))
      std::ranges::move(passes_of(target), std::back_inserter(list));
  }
  ir::Stage needed = ir::Stage::Source;
  auto pass = list.begin();
  for (; pass->name != name; ++pass) needed = std::max(needed, pass->leaves);
  for (ir::Kernel& kernel : module) {
    if (kernel.stage > ir::Stage::Settled && kernel.stage != needed)
      refuse_stage(kernel, cat('`', name, '`'));
    kernel.stage = std::max(kernel.stage, needed);
    if (std::optional<Diagnostic> fault = ir::find_fault(kernel)) {
      fault->notes.push_back(cat('`', name, "` needs a kernel at the stage ", needed));
      throw CompileError(*fault);
    }
  }
  passes::Runner().run({*pass}, module);
}

}  // namespace

std::vector<std::string> pass_names(const Options& options) {
  std::vector<std::string> names;
  const auto add = [&](const PassList& list) {
    for (const Pass& pass : list) names.emplace_back(pass.name);
  };
  add(passes::shared_passes(options.passes));
  for (const Target target : options.targets) add(passes_of(target));
  return names;
}

passes::Runner runner_for(const Options& options) {
  return {[wanted = options.emit_after](std::string_view pass, const ir::Kernel& kernel) {
    if (pass == wanted) print(kernel);
  }};
}

std::vector<Target> targets_to_run(const Options& options) {
  std::vector<Target> targets = options.targets;
  std::erase_if(targets, [&](Target target) {
    return options.output.empty() && !has_pass(passes_of(target), options.emit_after);
  });
  return targets;
}

ir::Module IrInput::read(const Options& options) {
  ir::Module module;
  for (const std::string& path : options.request.files) {
    std::ranges::move(ir::parse(files_.emplace_back(path, read_file(path))),
                      std::back_inserter(module));
  }
  return module;
}

bool IrInput::rewrite(const Options& options) {
  if (!options.reads_ir || !options.output.empty() || !options.emit_after.empty()) return false;
  ir::Module module = read(options);
  for (const std::string& name : options.lone_passes) run_alone(options, name, module);
  std::ranges::for_each(module, print);
  return true;
}

std::vector<frontend::Entry> IrInput::entries(const Options& options) {
  std::vector<frontend::Entry> entries;
  for (ir::Kernel& kernel : read(options)) {
    if (kernel.stage > ir::Stage::Settled) refuse_stage(kernel, "compiling");
    if (kernel.host || kernel.is_internal) {
      throw CompileError(
          ErrorKind::Unsupported, kernel.location,
          "a host function and its kernels are compiled from Python, not from IR text");
    }
    entries.push_back({kernel.name, frontend::Need::Required});
    entries.back().module.push_back(std::move(kernel));
  }
  return entries;
}

}  // namespace tilec::cli
