#include "passes/autodiff/autodiff.hpp"

#include <algorithm>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/verify.hpp"
#include "passes/autodiff/guards.hpp"
#include "passes/autodiff/launch_checks.hpp"
#include "passes/autodiff/sweep.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::Parameter;
using ir::Value;
using Names = std::vector<std::string>;

bool holds_floats(const Parameter& parameter) {
  return ir::is_float(parameter.type.dtype) || parameter.float_fields;
}

/// Whether `name` is this parameter, or the vector or struct that it is a part of.
bool is_named(const Parameter& parameter, const std::string& name) {
  return parameter.name == name || parameter.record_name == name;
}

bool is_among(const Parameter& parameter, const Names& names) {
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return is_named(parameter, name); });
}

void check_names(const ir::Kernel& kernel, std::string_view option, const Names& names) {
  for (const std::string& name : names) {
    const auto fits = [&](const Parameter& parameter) {
      return is_named(parameter, name) && (holds_floats(parameter) || parameter.element);
    };
    if (std::ranges::any_of(kernel.parameters, fits)) continue;
    throw CompileError(
        ErrorKind::Signature, kernel.location,
        cat('`', option, "` names `", name, "`, which is not a floating-point parameter of `",
            kernel.python_name, '`'));
  }
}

bool has_gradient(const ir::Kernel& kernel, const Parameter& parameter, bool written) {
  if (!holds_floats(parameter)) return false;
  if (!kernel.wrt) return !parameter.type.is_tile();
  return written || is_among(parameter, *kernel.wrt);
}

/// What such an array's gradient holds beforehand must not matter.
void check_fresh(const ir::Kernel& kernel, const Parameter& parameter, bool written) {
  const char* obstacle = nullptr;
  if (kernel.sums == ir::GradientSums::Atomic)
    obstacle = "one launch cannot both zero it and add to it";
  if (parameter.type.is_list()) obstacle = "it is a list";
  if (written) obstacle = "the kernel writes to it";
  if (!has_gradient(kernel, parameter, written)) obstacle = "it has none, unless `wrt` names it";
  if (obstacle == nullptr) return;
  throw CompileError(ErrorKind::Signature, kernel.location,
                     cat("the gradient of `", parameter.name, "` cannot be fresh: ", obstacle));
}

/// A scalar's gradient is an array of one element.
Parameter gradient_parameter(const Parameter& parameter) {
  const ir::Type& type = parameter.type;
  return {.name = "grad_" + parameter.name,
          .type = type.is_tile() ? ir::Type::array(type.dtype, 1) : type,
          .wide_indices = parameter.wide_indices,
          .nullable = true,
          .gradient_of = parameter.name,
          .element = parameter.element};
}

/// The reads that a backward entry needs, and cannot repeat.
std::vector<const Op*> find_lost_reads(const ir::Kernel& backward) {
  std::vector<const Op*> lost;
  ir::walk(*backward.body, [&](const Op& op) {
    if (ir::Access::matches(op) && !op.attributes.text.empty()) lost.push_back(&op);
  });
  return lost;
}

void refuse_lost_reads(const ir::Kernel& backward) {
  for (const Op* read : find_lost_reads(backward)) {
    const std::string& reason = read->attributes.text;
    const size_t advice = reason.find('\n');
    refuse(*read, reason.substr(0, advice), reason.substr(advice + 1));
  }
}

std::vector<bool> written_in_forward(const ir::Kernel& kernel) {
  ir::Kernel plain = kernel.clone();
  inline_custom(plain);
  return analysis::written_parameters(plain);
}

}  // namespace

ir::Kernel differentiate(const ir::Kernel& kernel, bool keep_output_grads, MemoryState state) {
  if (kernel.gradient_error) throw CompileError(*kernel.gradient_error);
  for (const Op* call : ir::find_ops(*kernel.body, ir::OpKind::Call))
    refuse(*call, "gradients are made before functions");
  check_names(kernel, "wrt", kernel.wrt.value_or(Names()));
  check_names(kernel, "keep_grads", kernel.keep_grads);
  check_names(kernel, "fresh_grads", kernel.fresh_grads);
  const std::vector<bool> written = written_in_forward(kernel);
  ir::Kernel forward = kernel.clone();
  ir::Values differentiated;
  ir::ValueMap gradient_of;
  ir::Values to_keep;
  for (size_t i = 0; i < written.size(); ++i) {
    if (is_among(kernel.parameters[i], kernel.fresh_grads))
      check_fresh(kernel, kernel.parameters[i], written[i]);
    if (!has_gradient(kernel, kernel.parameters[i], written[i])) continue;
    differentiated.push_back(forward.body->argument(i));
    if (written[i] && (keep_output_grads || is_among(kernel.parameters[i], kernel.keep_grads)))
      to_keep.push_back(differentiated.back());
    gradient_of[differentiated.back()] =
        forward.add_parameter(gradient_parameter(kernel.parameters[i]));
  }
  normalize(forward, differentiated);
  undivide_means(forward);
  unscale_sums(forward);
  ir::verify(forward, "normalize");
  const Activity activity(forward, differentiated);
  const analysis::Dependences dependences(forward, activity.divergence);
  const GradientArrays gradients = add_gradient_arrays(forward, activity, gradient_of);
  const KeptGradients kept = keep_gradients(forward, dependences, to_keep, gradient_of);

  std::set<size_t> plainly_updated;
  const auto reversed = [&](const Chains& chains) {
    ir::Kernel backward = forward.clone();
    backward.name += "_backward";
    backward.body->ops.clear();
    Sweep sweep(forward, activity, dependences, gradients, kept.marks, state, chains);
    sweep.write(backward);
    plainly_updated = sweep.plainly_updated;
    ir::verify(backward, "the reverse sweep");
    inline_custom(backward);
    simplify(backward);
    return backward;
  };
  ir::Kernel backward = reversed({});
  if (kernel.launch.block_dim > 0 && !kernel.is_internal) {  // only a launch of its own has marks
    const Chains chains = find_chains(forward, dependences, find_lost_reads(backward));
    if (!chains.reads.empty()) backward = reversed(chains);
  }
  refuse_lost_reads(backward);
  gather_guards(backward);

  LaunchChecks checks(backward, written);
  for (const Value* parameter : differentiated)
    checks.check_gradient(gradient_of[parameter]->index(), parameter->index(),
                          !kept.arrays.contains(parameter));
  checks.check_raw_memory();
  if (kept.read_back != nullptr)
    checks.check_read_back(kept.read_back->index(), dependences.unread_axes());
  if (kernel.arrays_may_alias) checks.check_inputs_survive();
  if (!plainly_updated.empty() || !kept.marks.empty())
    checks.yield_exclusivity(plainly_updated, dependences.unread_axes());
  return backward;
}

}  // namespace tilec::passes::autodiff
