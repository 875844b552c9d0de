#include "passes/autodiff/autodiff.hpp"

#include <algorithm>

#include "ir/verify.hpp"
#include "passes/aliases.hpp"
#include "passes/autodiff/guards.hpp"
#include "passes/autodiff/sweep.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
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

void refuse_lost_reads(const ir::Kernel& backward) {
  ir::walk(*backward.body, [](const Op& op) {
    const std::string& reason = op.attributes.text;
    if (!op.is(ir::Reads) || reason.empty()) return;
    const size_t advice = reason.find('\n');
    refuse(op, reason.substr(0, advice), reason.substr(advice + 1));
  });
}

/// Writes what a launch of the backward entry checks, and works out, about its arrays.
class LaunchChecks {
 public:
  LaunchChecks(ir::Kernel& backward, std::vector<bool> written)
      : kernel_(backward),
        written_(std::move(written)),
        build_(*backward.requirements, backward.location) {}

  void check_gradient(size_t index, size_t of, bool consumed) {
    Value* gradient = argument(index);
    if (gradient->type.is_list()) return;
    const bool of_scalar = argument(of)->type.is_tile();
    Value* fits = build_.boolean(true);
    for (int axis = 0; axis < gradient->rank(); ++axis) {
      Value* wanted = of_scalar ? build_.integer(1, DType::I64) : build_.extent(argument(of), axis);
      fits = both(fits, build_.apply(OpKind::Eq, {build_.extent(gradient, axis), wanted}));
    }
    require(build_.apply(OpKind::Or, {test(OpKind::IsNull, {gradient}), fits}),
            cat(name(index), of_scalar ? ".shape == (1,)" : cat(".shape == ", name(of), ".shape")));
    if (!written_[of]) return;
    if (consumed)
      return require(apart({gradient}),
                     cat("each element of ", name(index), " has its own memory"));
    for (size_t other = written_.size(); other < kernel_.parameters.size(); ++other) {
      if (other == index || !kernel_.arrays_may_alias) continue;
      require(apart({gradient, argument(other)}),
              cat(name(index), ", which is kept, shares no memory with ", name(other)));
    }
  }

  /// The gradient reads some inputs again, so the forward launch must not have written over them.
  void check_inputs_survive() {
    std::set<size_t> read;
    ir::walk(*kernel_.body, [&](const Op& op) {
      if (!op.is(ir::Reads)) return;
      for (const Value* root : memory_roots(op.operands[0])) {
        if (root->op == nullptr && root->index() < std::ssize(written_)) read.insert(root->index());
      }
    });
    for (const size_t input : read) {
      for (size_t output = 0; output < written_.size(); ++output) {
        if (!written_[output] || output == input) continue;
        require(
            apart({argument(input), argument(output)}),
            cat(name(input), ", which the gradient needs, shares no memory with ", name(output)));
      }
    }
  }

  /// LaunchFact: no two threads reach one element of these gradients by a way that the indices
  /// hide.
  void yield_exclusivity(const std::set<int>& gradients, const std::set<int>& unread_axes) {
    Value* all = build_.boolean(true);
    for (const int axis : unread_axes) {
      Value* extent =
          build_.value(OpKind::GridExtent, {}, ir::Type::scalar(DType::I32), {.axis = axis});
      all = both(all, build_.apply(OpKind::Eq, {extent, build_.integer(1)}));
    }
    for (const int own : gradients) {
      all = both(all, apart({argument(own)}));
      for (auto other = static_cast<int>(written_.size()); other < std::ssize(kernel_.parameters);
           ++other) {
        const bool seen = other <= own && gradients.contains(other);
        if (!seen && argument(other)->type.is_array())
          all = both(all, apart({argument(own), argument(other)}));
      }
    }
    kernel_.requirements->yields = {all};
  }

 private:
  Value* argument(size_t index) const { return kernel_.requirements->argument(index); }
  const std::string& name(size_t index) const { return kernel_.parameters[index].name; }
  Value* both(Value* a, Value* b) { return build_.apply(OpKind::And, {a, b}); }
  Value* test(OpKind kind, const ir::Values& arrays) {
    return build_.value(kind, arrays, ir::Type::scalar(DType::Bool));
  }
  Value* apart(const ir::Values& arrays) {
    return build_.apply(OpKind::Not, {test(OpKind::Overlaps, arrays)});
  }
  void require(Value* condition, const std::string& text) {
    build_.create(OpKind::Assert, {condition}, {}, {.text = text});
  }

  ir::Kernel& kernel_;
  std::vector<bool> written_;
  Builder build_;
};

std::vector<bool> written_in_forward(const ir::Kernel& kernel) {
  ir::Kernel plain = kernel.clone();
  inline_custom(plain);
  return written_parameters(plain);
}

}  // namespace

ir::Kernel differentiate(const ir::Kernel& kernel, bool keep_output_grads) {
  check_names(kernel, "wrt", kernel.wrt.value_or(Names()));
  check_names(kernel, "keep_grads", kernel.keep_grads);
  const std::vector<bool> written = written_in_forward(kernel);
  ir::Kernel forward = kernel.clone();
  ir::Values differentiated;
  ir::ValueMap gradient_of;
  std::unordered_set<const Value*> kept;
  for (size_t i = 0; i < written.size(); ++i) {
    if (!has_gradient(kernel, kernel.parameters[i], written[i])) continue;
    differentiated.push_back(forward.body->argument(i));
    if (keep_output_grads || is_among(kernel.parameters[i], kernel.keep_grads))
      kept.insert(differentiated.back());
    gradient_of[differentiated.back()] =
        forward.add_parameter(gradient_parameter(kernel.parameters[i]));
  }
  normalize(forward, differentiated);
  ir::verify(forward, "normalize");
  const Activity activity(forward, differentiated);
  const Footprints footprints(forward, activity);
  const GradientArrays gradients = add_gradient_arrays(forward, activity, gradient_of);

  ir::Kernel backward = forward.clone();
  backward.name += "_backward";
  backward.body->ops.clear();
  Sweep sweep(forward, activity, footprints, gradients, kept);
  sweep.write(*backward.body);
  ir::verify(backward, "the reverse sweep");
  inline_custom(backward);
  simplify(backward);
  refuse_lost_reads(backward);
  gather_guards(backward);

  LaunchChecks checks(backward, written);
  for (const Value* parameter : differentiated)
    checks.check_gradient(gradient_of[parameter]->index(), parameter->index(),
                          !kept.contains(parameter));
  if (kernel.arrays_may_alias) checks.check_inputs_survive();
  if (!sweep.plainly_updated.empty())
    checks.yield_exclusivity(sweep.plainly_updated, footprints.unread_axes());
  return backward;
}

}  // namespace tilec::passes::autodiff
