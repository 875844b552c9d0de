#include "passes/gradient_schedules/determinism.hpp"

#include <algorithm>

#include "analysis/dependences.hpp"
#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/autodiff.hpp"
#include "passes/gradient_schedules/rewriting.hpp"
#include "passes/host/passes.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

[[noreturn]] void refuse(const Op& op, std::string_view why, std::string note) {
  throw CompileError(
      {Severity::Error,
       ErrorKind::Unsupported,
       op.location,
       cat("cannot make this gradient deterministic: ", why),
       {std::move(note), "`.options(deterministic=False)` leaves one signature its atomics"}});
}

bool adds_floats(const Op& op) {
  return op.kind == OpKind::Atomic && op.attributes.atomic == ir::AtomicKind::Add &&
         ir::is_float(op.operands[0]->dtype());
}

/// The axes of the grid that decide where an access goes, and whether it is made.
std::set<int> deciding_axes(const Op& access) {
  analysis::Sources sources(access);
  sources.add({ir::Access(access).mask()});
  for (Op* outer = access.parent->parent; outer != nullptr; outer = outer->parent->parent) {
    const auto conditions = ir::conditions_of(*outer);
    sources.add({conditions.begin(), conditions.end()});
  }
  return sources.grid_axes;
}

/// The memory of a host function that holds what an atomic sum has touched, and that sum.
using Unsteady = std::map<const Value*, const Op*>;

void follow_launch(const Op& launch, const ir::Kernel& kernel, Unsteady& unsteady) {
  const auto for_each_memory = [&](const Op& op, const std::function<void(const Value*)>& visit) {
    for (const analysis::Effect effect : analysis::effects_of(op)) {
      const Value* root = effect.root;
      if (root->op != nullptr || root->index() >= static_cast<int>(kernel.passed_count())) continue;
      std::ranges::for_each(
          host::memories_of(launch.operands[launch.attributes.axis + root->index()]), visit);
    }
  };
  const Op* cause = nullptr;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (!op.is(ir::Reads) || adds_floats(op)) return;
    for_each_memory(op, [&](const Value* memory) {
      cause = unsteady.contains(memory) ? unsteady.at(memory) : cause;
    });
  });
  ir::walk(*kernel.body, [&](const Op& op) {
    const Op* own = adds_floats(op) && !is_backward(kernel) ? &op : cause;
    if (op.is(ir::Writes) && own != nullptr)
      for_each_memory(op, [&](const Value* memory) { unsteady.emplace(memory, own); });
  });
}

}  // namespace

void require_own_elements(ir::Kernel& backward) {
  ir::Builder check(*backward.requirements, backward.location);
  const auto require = [&](Value* condition, const std::string& text) {
    check.create(OpKind::Assert, {condition}, {},
                 {.text = text + ", as a deterministic gradient needs"});
  };
  for (Value* fact : backward.requirements->yields)
    require(
        fact,
        "no elements of gradients share memory, and the grid has no axis that the kernel ignores");
  const analysis::Divergence divergence(backward);
  const std::set<int> unread = analysis::Dependences(backward, divergence).unread_axes();
  bool takes = false;
  for (const Op* op : ir::find_ops(*backward.body, OpKind::Atomic)) {
    if (op->attributes.atomic != ir::AtomicKind::Exchange ||
        autodiff::launch_fact_arm(*op) != nullptr)
      continue;
    takes = true;
    if (std::ssize(deciding_axes(*op)) + std::ssize(unread) < backward.launch.most_rank)
      refuse(*op, "several blocks or threads store each of these elements",
             "let just one of them store it");
  }
  for (const int axis : takes ? unread : std::set<int>())
    require((grid_value(check, OpKind::GridExtent, axis) <= 1).value,
            "the grid has no axis that the kernel ignores");
}

void remove_atomic_sums(ir::Kernel& kernel) {
  ir::ValueMap known;
  for (Op* fact : ir::find_ops(*kernel.body, OpKind::LaunchFact))
    known[fact->result()] = ir::Builder::before(*fact).boolean(true);
  ir::replace_uses(*kernel.body, known);
  simplify(kernel);
  ir::walk(*kernel.body, [&](const Op& op) {
    if (adds_floats(op))
      refuse(op, "it is summed with atomics, in an order that changes from run to run",
             autodiff::why_atomic(op));
  });
}

void refuse_unsteady_values(const ir::Kernel& function, const ir::Module& module) {
  Unsteady unsteady;
  for (size_t before = 1; before != unsteady.size();) {
    before = unsteady.size();
    for (const Op* launch : ir::find_ops(*function.body, OpKind::Launch)) {
      const auto kernel = std::ranges::find(module, launch->attributes.text, &ir::Kernel::name);
      if (kernel != module.end() &&
          launch->operands.size() == launch->attributes.axis + kernel->passed_count())
        follow_launch(*launch, *kernel, unsteady);
    }
  }
  ir::Values decisive;
  for (Value* parameter : function.body->argument_values()) {
    if (!function.parameters[parameter->index()].gradient_of.empty()) decisive.push_back(parameter);
  }
  for (const Op* read : ir::find_ops(*function.body, OpKind::ReadBack))
    std::ranges::copy(host::memories_of(read->operands[0]), std::back_inserter(decisive));
  for (const Value* memory : decisive) {
    if (unsteady.contains(memory))
      refuse(*unsteady.at(memory),
             "it depends on this atomic sum, whose order changes from run to run",
             "store a part for each block, and add those up in another launch");
  }
}

}  // namespace tilec::passes::schedules
