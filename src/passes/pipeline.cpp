#include "passes/pipeline.hpp"

#include "ir/verify.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {

void run(std::string_view name, const std::function<void(ir::Kernel&)>& pass, ir::Kernel& kernel) {
  pass(kernel);
  ir::verify(kernel, name);
}

std::vector<ir::Kernel> prepare(ir::Kernel kernel, const Options& options) {
  ir::verify(kernel, "the front end");
  run("simplify", simplify, kernel);
  if (options.backward || kernel.wants_backward || options.checked) {
    throw CompileError(ErrorKind::Unsupported, kernel.location,
                       "gradients and checks are not available");
  }
  std::vector<ir::Kernel> entries;
  entries.push_back(std::move(kernel));
  for (ir::Kernel& entry : entries) {
    run("inline-custom", inline_custom, entry);
    run("widen-narrow-floats", widen_narrow_floats, entry);
    run("simplify", simplify, entry);
    run("settle-lanes", settle_lanes, entry);  // last: simplifying changes what varies
  }
  return entries;
}

}  // namespace tilec::passes
