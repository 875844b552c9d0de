#include "passes/pipeline.hpp"

#include "ir/verify.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/boxes.hpp"
#include "passes/checks.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {

void run(std::string_view name, const std::function<void(ir::Kernel&)>& pass, ir::Kernel& kernel) {
  pass(kernel);
  ir::verify(kernel, name);
}

std::vector<ir::Kernel> prepare(ir::Kernel kernel, const Options& options) {
  ir::verify(kernel, "the front end");
  run("flatten-branches", flatten_branches, kernel);
  run("expand-slopes", autodiff::expand_slopes, kernel);
  std::vector<ir::Kernel> entries;
  entries.push_back(std::move(kernel));
  if ((options.backward || entries[0].wants_backward) && !entries[0].forbids_backward) {
    // Before simplifying: a branch that becomes a Select may compute infinite slopes.
    entries.push_back(autodiff::differentiate(entries[0], options.keep_output_grads));
    ir::verify(entries[1], "differentiate");
  }
  for (ir::Kernel& entry : entries) {
    run("inline-custom", inline_custom, entry);
    run("simplify", simplify, entry);
    if (options.checked) run("check-bounds", check_bounds, entry);
    run("hoist-invariants", hoist_invariants, entry);
    run("raise-boxes", raise_boxes, entry);  // after the checks, which read the masks it absorbs
    run("widen-narrow-floats", widen_narrow_floats, entry);
    run("simplify", simplify, entry);
    run("settle-lanes", settle_lanes, entry);  // last: simplifying changes what varies
    run(
        "check-lanes", [&](ir::Kernel& settled) { check_lanes_agree(settled, options.checked); },
        entry);
  }
  return entries;
}

}  // namespace tilec::passes
