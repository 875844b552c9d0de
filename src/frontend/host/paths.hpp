#pragma once

#include "frontend/host/trace.hpp"

namespace tilec::host {

/// Traces every path through a function into `body`, as a tree of Ifs. `trace_path` runs the
/// function once. Throws Retry if it has changed the strategy.
void trace_paths(eval::Program& program, Callees& callees, const eval::Signature& signature,
                 Strategy& strategy, ir::Region& body,
                 const std::function<void(Evaluator&, Trace&)>& trace_path);

}  // namespace tilec::host
