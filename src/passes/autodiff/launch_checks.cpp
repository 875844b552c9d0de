#include "passes/autodiff/launch_checks.hpp"

#include "analysis/memory.hpp"
#include "passes/autodiff/sweep.hpp"

namespace tilec::passes::autodiff {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

void LaunchChecks::check_gradient(size_t index, size_t of, bool consumed) {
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
    return require(apart({gradient}), cat("each element of ", name(index), " has its own memory"));
  for (size_t other = written_.size(); other < kernel_.passed_count(); ++other) {
    if (other == index || !kernel_.arrays_may_alias) continue;
    require(apart({gradient, argument(other)}),
            cat(name(index), ", which is kept, shares no memory with ", name(other)));
  }
}

void LaunchChecks::check_raw_memory() {
  std::set<size_t> gradients;
  for (const Op* raw : ir::find_ops(*kernel_.body, OpKind::RawMemory)) {
    for (const Value* root : analysis::memory_roots(raw->operands[0])) {
      if (root->op != nullptr || root->index() < std::ssize(written_)) continue;
      if (root->type.is_list()) refuse(*raw, "the raw memory of a list's item has no gradient");
      gradients.insert(root->index());
    }
  }
  for (const size_t index : gradients) {
    size_t of = 0;
    while (name(of) != kernel_.parameters[index].gradient_of) ++of;
    Value* same = build_.boolean(true);
    for (int axis = 0; axis < argument(of)->rank(); ++axis) {
      Value* unused = build_.apply(
          OpKind::Le, {build_.extent(argument(index), axis), build_.integer(1, DType::I64)});
      Value* equal = build_.apply(OpKind::Eq, {stride(index, axis), stride(of, axis)});
      same = both(same, build_.apply(OpKind::Or, {unused, equal}));
    }
    require(same, cat(name(index), ", whose raw memory is used, has the strides of ", name(of)));
  }
}

void LaunchChecks::check_inputs_survive() {
  std::set<size_t> read;
  ir::walk(*kernel_.body, [&](const Op& op) {
    if (!op.is(ir::Reads)) return;
    const bool is_native = op.kind == OpKind::Native;
    for (Value* array : is_native ? analysis::exposed_arrays(op) : ir::Values{op.operands[0]}) {
      for (const Value* root : analysis::memory_roots(array)) {
        if (root->op == nullptr && root->index() < std::ssize(written_)) read.insert(root->index());
      }
    }
  });
  for (const size_t input : read) {
    for (size_t output = 0; output < written_.size(); ++output) {
      if (!written_[output] || output == input) continue;
      require(apart({argument(input), argument(output)}),
              cat(name(input), ", which the gradient needs, shares no memory with ", name(output)));
    }
  }
}

void LaunchChecks::check_read_back(size_t array, const std::set<int>& unread_axes) {
  require(are_flat(unread_axes), cat("the grid has no axis that the kernel ignores, since ",
                                     name(array), " is read back and its gradient is kept"));
}

void LaunchChecks::yield_exclusivity(const std::set<size_t>& gradients,
                                     const std::set<int>& unread_axes) {
  Value* all = are_flat(unread_axes);
  for (const size_t own : gradients) {
    all = both(all, apart({argument(own)}));
    for (size_t other = written_.size(); other < kernel_.passed_count(); ++other) {
      const bool seen = other <= own && gradients.contains(other);
      if (!seen && argument(other)->type.is_array())
        all = both(all, apart({argument(own), argument(other)}));
    }
  }
  kernel_.requirements->yields = {all};
}

Value* LaunchChecks::stride(size_t index, int axis) {
  return build_.value(OpKind::Stride, {argument(index)}, ir::Type::scalar(DType::I64),
                      {.axis = axis});
}

Value* LaunchChecks::both(Value* a, Value* b) { return build_.apply(OpKind::And, {a, b}); }

Value* LaunchChecks::test(OpKind kind, const ir::Values& arrays) {
  return build_.value(kind, arrays, ir::Type::scalar(DType::Bool));
}

Value* LaunchChecks::are_flat(const std::set<int>& grid_axes) {
  Value* all = build_.boolean(true);
  for (const int axis : grid_axes) {
    Value* extent =
        build_.value(OpKind::GridExtent, {}, ir::Type::scalar(DType::I32), {.axis = axis});
    all = both(all, build_.apply(OpKind::Le, {extent, build_.integer(1)}));
  }
  return all;
}

Value* LaunchChecks::apart(const ir::Values& arrays) {
  return build_.apply(OpKind::Not, {test(OpKind::Overlaps, arrays)});
}

void LaunchChecks::require(Value* condition, const std::string& text) {
  build_.create(OpKind::Assert, {condition}, {}, {.text = text});
}

}  // namespace tilec::passes::autodiff
