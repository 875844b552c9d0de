#include "passes/pipeline.hpp"

#include <algorithm>

#include "passes/autodiff/autodiff.hpp"
#include "passes/boxes.hpp"
#include "passes/checks.hpp"
#include "passes/gradient_schedules/schedule.hpp"
#include "passes/host/passes.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Stage;

/// Puts each backward entry after its kernel. Neither is differentiated again.
/// A kernel that overwrites what its gradient needs still has one inside a host function, which
/// can put the old values back first. A Custom's replay may read what its forward wrote, though.
ir::Kernel differentiate_launched(const ir::Kernel& kernel, ir::Module& module) {
  try {
    return autodiff::differentiate(kernel, false);
  } catch (const CompileError&) {
    if (!ir::find_ops(*kernel.body, ir::OpKind::Custom).empty()) throw;
  }
  ir::Kernel backward = autodiff::differentiate(kernel, false, autodiff::MemoryState::BeforeLaunch);
  for (ir::Kernel& function : module) host::restore_before_gradient(function, kernel.name);
  return backward;
}

void add_gradients(ir::Module& module, const Options& options) {
  for (auto kernel = module.begin(); kernel != module.end(); ++kernel) {
    if (!(options.backward || kernel->wants_backward) || kernel->forbids_backward) continue;
    kernel->forbids_backward = true;
    ir::Kernel backward = kernel->is_internal
                              ? differentiate_launched(*kernel, module)
                              : autodiff::differentiate(*kernel, options.keep_output_grads);
    kernel = module.insert(kernel + 1, std::move(backward));
  }
}

Pass::OnModule on_host_functions(void (*pass)(ir::Kernel&)) {
  return [pass](ir::Module& module) {
    for (ir::Kernel& kernel : module) {
      if (kernel.host) pass(kernel);
    }
  };
}

}  // namespace

PassList shared_passes(const Options& options) {
  const bool checked = options.checked;
  return {
      {"front-end", [](ir::Kernel& /*unchanged*/) {}},
      {"flatten-branches", flatten_branches},
      {"expand-slopes", autodiff::expand_slopes},
      // Before simplifying: a branch that becomes a Select may compute infinite slopes.
      {"differentiate", [options](ir::Module& module) { add_gradients(module, options); }},
      {"inline-custom", inline_custom, Stage::Inlined},
      {"simplify", simplify},
      {"check-bounds",
       [checked](ir::Kernel& kernel) {
         if (checked) check_bounds(kernel);
       }},
      {"hoist-invariants", hoist_invariants},
      {"simplify-quotients", simplify_quotients},
      {"split-sentinels", split_sentinels},
      {"raise-boxes", raise_boxes},  // after the checks, which read the masks that it absorbs
      // After both: it hands invariants over to other launches, and tiles the boxes that they load.
      {"schedule-gradients",
       [options](ir::Module& module) {
         schedules::schedule_gradients(module, options.deterministic);
       }},
      {"widen-narrow-floats", widen_narrow_floats},
      {"simplify-again", simplify},
      {"settle-lanes", settle_lanes},  // last: simplifying changes what varies
      {"check-lanes", [checked](ir::Kernel& kernel) { check_lanes_agree(kernel, checked); },
       Stage::Settled},
      // After the kernels' own passes, which tell what each of them writes.
      {"find-written", host::find_written},
      {"place-results", on_host_functions(host::place_results)},
      {"pack-temporaries", host::pack_temporaries},
      {"split-plan", on_host_functions(host::split_plan)},  // last: it copies the others' work
  };
}

ir::Module prepare(ir::Module module, const Options& options, const Runner& runner) {
  PassList passes = shared_passes(options);
  if (const Stage stage = module.front().stage; stage != Stage::Source)
    passes.erase(passes.begin(), std::ranges::find(passes, stage, &Pass::leaves) + 1);
  runner.run(passes, module);
  return module;
}

}  // namespace tilec::passes
