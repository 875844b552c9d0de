#include <algorithm>

#include "codegen/cuda/steps.hpp"
#include "ir/verify.hpp"
#include "passes/aliases.hpp"

namespace tilec::codegen::cuda {
namespace {

/// Those of the architectures that have a tier's instructions.
std::vector<std::string> able_to_run(Tier tier, std::vector<std::string> architectures) {
  const Instructions needed = tier == Tier::Hopper      ? Instructions::Hopper
                              : tier == Tier::Pipelined ? Instructions::Ampere
                                                        : Instructions::Turing;
  std::erase_if(architectures,
                [&](const std::string& name) { return architecture(name).instructions < needed; });
  return architectures;
}

Plan make_plan(const ir::Kernel& kernel, Tier tier, const std::vector<std::string>& architectures,
               bool checked) {
  const std::string& smallest = *std::ranges::min_element(
      architectures, {}, [](const auto& name) { return architecture(name).least_shared_bytes; });
  Plan plan{kernel.clone(), tier, architecture(smallest), checked,
            passes::written_parameters(kernel)};
  const auto run = [&](std::string_view name, void (*step)(Plan&)) {
    step(plan);
    ir::verify(plan.kernel, name);
  };
  run("index-ordered-boxes", index_ordered_boxes);
  run("accumulate-boxes", accumulate_boxes);
  run("choose-threads", choose_threads);
  run("widen-sub-arrays", widen_sub_arrays);
  run("relax-exponentials", relax_exponentials);  // while tiles still show where they come from
  run("buffer-views", buffer_views);
  run("skip-masks", skip_masks);      // before the masks of padding, which it would take for true
  run("mask-padding", mask_padding);  // nothing may simplify from here on, for the same reason
  run("guard-lanes", guard_lanes);
  run("place-products", place_products);
  run("skip-empty-loops", skip_empty_loops);
  run("queue-operands", queue_operands);  // the last to remove operations
  run("load-directly", load_directly);
  run("assign-layouts", assign_layouts);
  run("choose-vectors", choose_vectors);
  run("schedule-waits", schedule_waits);
  run("allocate-memory", allocate_memory);
  run("insert-barriers", insert_barriers);  // after anything that moves or reuses shared memory
  for (const std::string& name : architectures) {
    if (plan.shared_bytes > architecture(name).shared_bytes) plan.too_large_for.push_back(name);
  }
  return plan;
}

/// Says which architectures cannot run the last variant, at its largest factor.
Diagnostic too_large(const Plan& plan, Severity severity) {
  const std::string limits = join(plan.too_large_for, ", ", [](const std::string& name) {
    return cat(architecture(name).shared_bytes, " on sm_", name);
  });
  Diagnostic error{severity, ErrorKind::Limit, plan.kernel.location,
                   cat("this kernel needs ", plan.shared_bytes,
                       " bytes of shared memory, and a block has only ", limits)};
  int64_t largest = 0;
  ir::walk(*plan.kernel.body, [&](const ir::Op& op) {
    if (!plan.places.contains(&op) || !plan.shared.contains(op.result())) return;
    const int64_t bytes = plan.places.at(&op).bytes;
    if (bytes > largest) error.location = op.location;
    largest = std::max(largest, bytes);
    const std::string& name = op.result()->name;
    error.notes.push_back(cat(short_position(op.location.span), ": the factor ",
                              name.empty() ? "" : cat('`', name, "` "), "of shape ",
                              ir::shape_text(op.result()->shape()), " takes ", bytes, " bytes"));
  });
  return error;
}

}  // namespace

std::vector<Plan> plan_variants(const ir::Kernel& kernel,
                                const std::vector<std::string>& architectures, bool checked) {
  const bool multiplies = !ir::find_ops(*kernel.body, ir::OpKind::MatMul).empty();
  std::vector<Plan> variants;
  std::vector<Diagnostic> missed;
  const auto try_queues = [&](Tier tier) {
    const std::vector<std::string> able = able_to_run(tier, architectures);
    if (!multiplies || able.empty()) return;
    Plan plan = make_plan(kernel, tier, able, checked);
    const bool whole_groups = plan.threads == kWarpgroup || plan.threads == 2 * kWarpgroup;
    const bool on_tensor_cores = std::ranges::any_of(plan.products, [](const auto& entry) {
      return entry.second.unit != Product::Unit::Scalar;
    });
    // A kernel that spills to global memory would gain little for three times the code.
    if (!plan.queues.empty() && plan.workspace_bytes == 0 && plan.too_large_for != able &&
        (tier != Tier::Hopper || (whole_groups && on_tensor_cores))) {
      variants.push_back(std::move(plan));
    } else if (variants.empty()) {
      missed = plan.remarks;
    }
  };
  // A failed check ends its threads early, which a producer would wait for.
  if (!checked) try_queues(Tier::Hopper);
  try_queues(Tier::Pipelined);
  if (variants.empty() || variants.back().tier == Tier::Hopper)
    variants.push_back(make_plan(kernel, Tier::Aligned, architectures, checked));
  if (variants.back().tier == Tier::Pipelined || !variants.back().aligned.empty())
    variants.push_back(make_plan(kernel, Tier::General, architectures, checked));
  const Plan& last = variants.back();
  if (last.too_large_for == architectures) throw CompileError(too_large(last, Severity::Error));
  if (!last.too_large_for.empty()) missed.push_back(too_large(last, Severity::Warning));
  std::ranges::copy(missed, std::back_inserter(variants.front().remarks));
  return variants;
}

}  // namespace tilec::codegen::cuda
