#include <algorithm>

#include "codegen/cuda/steps.hpp"
#include "ir/verify.hpp"
#include "passes/aliases.hpp"

namespace tilec::codegen::cuda {
namespace {

Plan make_plan(const ir::Kernel& kernel, Tier tier, bool checked) {
  Plan plan{kernel.clone(), tier, checked, passes::written_parameters(kernel)};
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
  return plan;
}

[[noreturn]] void refuse_size(const Plan& plan) {
  Diagnostic error{
      Severity::Error, ErrorKind::Limit, plan.kernel.location,
      cat("this kernel needs ", plan.shared_bytes,
          " bytes of shared memory, and no GPU gives a block more than ", kMostSharedBytes)};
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
  throw CompileError(error);
}

}  // namespace

std::vector<Plan> plan_variants(const ir::Kernel& kernel,
                                const std::vector<std::string>& architectures, bool checked) {
  constexpr int kAmpere = 80;
  const bool multiplies = !ir::find_ops(*kernel.body, ir::OpKind::MatMul).empty();
  std::vector<Plan> variants;
  std::vector<Diagnostic> missed;
  const auto try_queues = [&](Tier tier) {
    Plan plan = make_plan(kernel, tier, checked);
    const bool whole_groups = plan.threads == kWarpgroup || plan.threads == 2 * kWarpgroup;
    const bool on_tensor_cores = std::ranges::any_of(plan.products, [](const auto& entry) {
      return entry.second.unit != Product::Unit::Scalar;
    });
    // A kernel that spills to global memory would gain little for three times the code.
    if (!plan.queues.empty() && plan.workspace_bytes == 0 &&
        plan.shared_bytes <= kMostSharedBytes &&
        (tier != Tier::Hopper || (whole_groups && on_tensor_cores))) {
      variants.push_back(std::move(plan));
    } else if (variants.empty()) {
      missed = plan.remarks;
    }
  };
  // A failed check ends its threads early, which a producer would wait for.
  if (multiplies && !checked && std::ranges::count(architectures, "90a") > 0)
    try_queues(Tier::Hopper);
  if (multiplies && std::ranges::any_of(architectures, [](const std::string& name) {
        return std::stoi(name) >= kAmpere;
      }))
    try_queues(Tier::Pipelined);
  if (variants.empty() || variants.back().tier == Tier::Hopper)
    variants.push_back(make_plan(kernel, Tier::Aligned, checked));
  if (variants.back().tier == Tier::Pipelined || !variants.back().aligned.empty())
    variants.push_back(make_plan(kernel, Tier::General, checked));
  if (variants.back().shared_bytes > kMostSharedBytes) refuse_size(variants.back());
  std::ranges::copy(missed, std::back_inserter(variants.front().remarks));
  return variants;
}

}  // namespace tilec::codegen::cuda
