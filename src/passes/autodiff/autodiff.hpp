#pragma once

#include "ir/kernel.hpp"

namespace tilec::passes::autodiff {

/// What the arrays hold when a backward entry runs. Only a host function can go back in time.
enum class MemoryState : uint8_t { AfterLaunch, BeforeLaunch };

/// The backward entry of a kernel, by reverse mode. It is an ordinary kernel, which takes the
/// forward parameters and then a gradient, possibly null, for each one that has one. Throws, at the
/// line concerned, where the right gradient cannot be had.
/// Needs: Customs not yet inlined, lanes not yet settled.
ir::Kernel differentiate(const ir::Kernel& kernel, bool keep_output_grads,
                         MemoryState state = MemoryState::AfterLaunch);

/// The name of the buffers in which a backward entry saves a loop's states.
inline constexpr std::string_view kCheckpoints = "checkpoints";

/// The arm around an operation of the If that asks whether gradients lie apart, or null. The first
/// arm updates them plainly, and the second with atomics.
const ir::Region* launch_fact_arm(const ir::Op& op);

/// Why the sweep made an access to a gradient atomic.
std::string why_atomic(const ir::Op& atomic);

/// Says where a backward entry uses atomics or checkpoints, and why. Nothing for another kernel.
/// An Atomic that has a `text` is described by that: a line for the remark, and one for its note.
std::vector<Diagnostic> remarks_on(const ir::Kernel& kernel);

/// Replaces each Custom that has `reverse`. Such a call yields its inputs and then its outputs; its
/// first results are the slopes of the outputs' sum along each input, and the others mean nothing.
void expand_slopes(ir::Kernel& kernel);

}  // namespace tilec::passes::autodiff
