#include "passes/gradient_schedules/schedule.hpp"

#include <algorithm>

#include "analysis/dependences.hpp"
#include "analysis/memory.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/gradient_schedules/determinism.hpp"
#include "passes/gradient_schedules/fresh.hpp"
#include "passes/gradient_schedules/owners.hpp"
#include "passes/gradient_schedules/partial_sums.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::GradientSums;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// Atomics on less than this cost no more than another launch would.
bool is_large(const Sum& sum) {
  constexpr int64_t kLeastElements = 128;
  return ir::element_count(sum.addend->shape()) >= kLeastElements;
}

bool is_shared_by_all(const Sum& sum) {
  const analysis::Sources sources(*sum.atomic);
  return sum.box != nullptr && sources.grid_axes.empty() && !sources.memory;
}

/// Where arrays may alias, a load may read what a store to another array wrote. Its gradient must
/// then be added before that store's is taken, and cannot wait for another launch.
bool precedes_a_read(const ir::Kernel& kernel, const Sum& sum) {
  const Op* start = sum.atomic;
  for (const Op* outer = start; outer != nullptr; outer = outer->parent->parent)
    start = outer->kind == OpKind::For || outer->kind == OpKind::While ? outer : start;
  bool is_later = false;
  bool reads = false;
  ir::walk(*kernel.body, [&](const Op& op) {
    is_later = is_later || &op == start;
    const bool adds = op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add;
    if (!is_later || !op.is(ir::Reads) || adds) return;
    const ir::Region* arm = autodiff::launch_fact_arm(op);
    if (arm != nullptr && arm == &arm->parent->region()) return;
    for (const analysis::Effect effect : analysis::effects_of(op))
      reads = reads || (effect.root->op == nullptr &&
                        !kernel.parameters[effect.root->index()].gradient_of.empty());
  });
  return reads;
}

/// Which sums go where. The rest stay atomic.
struct Choice {
  explicit Choice(Plan& plan, const analysis::Integers& integers) {
    ir::Kernel& kernel = plan.first.kernel;
    const analysis::Divergence divergence(kernel);
    bool pays = plan.deterministic;
    for (const Sum& sum : find_sums(kernel, divergence)) {
      if (kernel.arrays_may_alias && precedes_a_read(kernel, sum)) continue;
      const auto ownership = find_ownership(kernel, sum, integers, divergence);
      const bool is_product = ownership && ownership->is_product;
      if (is_product && (ownership->repeats_products || ownership->is_nonlinear) && plan.for_cpu &&
          !plan.deterministic) {
        sum.atomic->attributes.text =
            "takes atomics\non the CPU they cost less than computing the products again";
      } else if (is_product) {
        own(*ownership, !plan.deterministic);
        pays = pays || is_large(sum);
      } else if (is_shared_by_all(sum) || (plan.deterministic && !ownership)) {
        partial.push_back(sum);
        partial_pays = partial_pays || is_large(sum);
      } else if (ownership && (plan.deterministic || ownership->nest.empty())) {
        own(*ownership, false);
      }
    }
    if (!pays) owned.clear();
    if (!plan.deterministic && !partial_pays) partial.clear();
  }

  /// Owners that would compute the same products again had better be one.
  void own(const Ownership& ownership, bool may_merge) {
    const auto absorbs = [&](Ownership& other) {
      return other.repeats_products && other.absorb(ownership);
    };
    if (!may_merge || !ownership.repeats_products || std::ranges::none_of(owned, absorbs))
      owned.push_back(ownership);
  }

  std::vector<Ownership> owned;
  std::vector<Sum> partial;
  bool partial_pays = false;
};

/// Writes the launches for one kind of device. Says whether there is more than one.
bool plan_launches(const ir::Kernel& backward, ir::Region& code, const ir::Values& parameters,
                   bool for_cpu, ir::Module& kernels) {
  Plan plan(backward, code, parameters, for_cpu);
  const analysis::Integers integers(plan.first.kernel);
  Choice choice(plan, integers);
  Handovers handovers(plan);
  std::vector<Sum> moved = choice.partial;
  for (Ownership& ownership : choice.owned) {
    if (for_cpu) avoid_transposed_factors(ownership);
    add_owners(plan, ownership, handovers.make(ownership), integers);
    std::ranges::copy(ownership.sums, std::back_inserter(moved));
  }
  store_fresh_gradients(plan);
  if (!choice.partial.empty()) add_partial_sums(plan, choice.partial);
  for (const Sum& sum : moved) sum.atomic->erase();
  if (plan.deterministic) remove_atomic_sums(plan.first.kernel);
  const bool is_worth_it = !moved.empty() || !plan.fresh.empty();
  plan.finish(zero_fresh_gradients(plan), kernels);
  return is_worth_it;
}

std::vector<std::string> launched_by(const ir::Region& code) {
  std::vector<std::string> names;
  for (const Op* launch : ir::find_ops(code, OpKind::Launch))
    names.push_back(launch->attributes.text);
  return names;
}

/// The host function that takes a backward kernel's place, and then the kernels that it launches.
/// Nothing, if the kernel is best as it is.
ir::Module schedule(const ir::Kernel& backward) {
  const auto is_sum = [](const Op* op) {
    return op->attributes.atomic == ir::AtomicKind::Add &&
           autodiff::launch_fact_arm(*op) == nullptr;
  };
  if (backward.launch.grid != ir::GridKind::Blocks || backward.launch.most_rank == 0 ||
      (backward.fresh_grads.empty() &&
       std::ranges::none_of(ir::find_ops(*backward.body, OpKind::Atomic), is_sum)))
    return {};
  ir::Kernel function{.name = backward.name,
                      .python_name = backward.python_name,
                      .location = backward.location,
                      .constants = backward.constants,
                      .launch = backward.launch,
                      .arrays_may_alias = backward.arrays_may_alias,
                      .forbids_backward = true,
                      .keep_grads = backward.keep_grads,
                      .fresh_grads = backward.fresh_grads,
                      .stage = backward.stage,
                      .host = ir::Host{.takes_grid = true}};
  for (size_t i = 0; i < backward.passed_count(); ++i)
    function.add_parameter(backward.parameters[i]);
  ir::Builder build(*function.body, function.location);
  const Count is_cpu = {&build, build.value(OpKind::IsCpu, {}, ir::Type::scalar(ir::DType::I64))};
  Op& branch = build.branch(is_cpu.is_positive().value);
  ir::Module made;
  const bool pays_on_gpu =
      plan_launches(backward, branch.region(1), function.body->argument_values(), false, made);
  if (!plan_launches(backward, branch.region(0), function.body->argument_values(), true, made) &&
      !pays_on_gpu)
    return {};
  if (launched_by(branch.region(0)) == launched_by(branch.region(1)))
    branch.operands[0] = ir::Builder::before(branch).boolean(true);
  made.insert(made.begin(), std::move(function));
  return made;
}

void rename(ir::Module& module, ir::Kernel& kernel, const std::string& name) {
  for (const ir::Kernel& caller : module) {
    for (Op* launch : ir::find_ops(*caller.body, OpKind::Launch)) {
      if (launch->attributes.text == kernel.name) launch->attributes.text = name;
    }
  }
  kernel.name = name;
}

/// Has the host functions run `function` where they launch the kernel of its name.
void replace_launches(ir::Module& module, const ir::Kernel& function) {
  for (ir::Kernel& caller : module) {
    for (Op* launch : ir::find_ops(*caller.body, OpKind::Launch)) {
      const int rank = launch->attributes.axis;
      if (launch->attributes.text != function.name ||
          launch->operands.size() != rank + function.parameters.size())
        continue;
      ir::Builder build = ir::Builder::before(*launch);
      ir::ValueMap map;
      build.inline_region(*function.body, {launch->operands.begin() + rank, launch->operands.end()},
                          map);
      ir::ValueMap grid;
      for (const Op* extent : ir::find_ops(*function.body, OpKind::GridExtent)) {
        const int axis = extent->attributes.axis;
        Value* copy = map.at(extent->result());
        ir::Builder there = ir::Builder::before(*copy->op);
        grid[copy] =
            axis < rank ? there.cast(launch->operands[axis], ir::DType::I32) : there.integer(1);
      }
      ir::replace_uses(*launch->parent, grid);
      launch->erase();
    }
  }
}

}  // namespace

void schedule_gradients(ir::Module& module, bool deterministic) {
  for (ir::Kernel& kernel : module) {
    if (!is_backward(kernel)) continue;
    if (!kernel.sums && deterministic) kernel.sums = GradientSums::Deterministic;
    if (kernel.host && kernel.sums == GradientSums::Deterministic)
      refuse_unsteady_values(kernel, module);
  }
  for (size_t at = module.size(); at-- > 0;) {
    ir::Kernel& kernel = module[at];
    if (kernel.host || !is_backward(kernel)) continue;
    // Other signatures may launch the same kernel under other options.
    if (kernel.is_internal && kernel.sums.value_or(GradientSums::Fastest) != GradientSums::Fastest)
      rename(module, kernel,
             kernel.name + (kernel.sums == GradientSums::Atomic ? "_atomic" : "_ordered"));
    if (kernel.sums == GradientSums::Deterministic) require_own_elements(kernel);
    ir::Module made = kernel.sums == GradientSums::Atomic ? ir::Module() : schedule(kernel);
    if (made.empty()) {
      if (kernel.sums == GradientSums::Deterministic) remove_atomic_sums(kernel);
      continue;
    }
    if (kernel.is_internal) {
      replace_launches(module, made[0]);
      made.erase(made.begin());
    }
    const auto place = module.erase(module.begin() + static_cast<ptrdiff_t>(at));
    module.insert(place, std::move_iterator(made.begin()), std::move_iterator(made.end()));
  }
}

}  // namespace tilec::passes::schedules
