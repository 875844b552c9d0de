#pragma once

#include <set>

#include "ir/builder.hpp"
#include "ir/kernel.hpp"

namespace tilec::passes::autodiff {

/// Writes what a launch of the backward entry checks, and works out, about its arrays.
class LaunchChecks {
 public:
  /// `written` tells, for each parameter of the forward kernel, whether that writes to it.
  LaunchChecks(ir::Kernel& backward, std::vector<bool> written)
      : kernel_(backward),
        written_(std::move(written)),
        build_(*backward.requirements, backward.location) {}

  void check_gradient(size_t index, size_t of, bool consumed);
  /// An offset into raw memory means the same element only under the same strides.
  void check_raw_memory();
  /// The gradient reads some inputs again, so the forward launch must not have written over them.
  void check_inputs_survive();
  void check_read_back(size_t array, const std::set<int>& unread_axes);
  /// LaunchFact: no two threads reach one element of these gradients by a way that the indices
  /// hide.
  void yield_exclusivity(const std::set<size_t>& gradients, const std::set<int>& unread_axes);

 private:
  using Value = ir::Value;

  Value* argument(size_t index) const { return kernel_.requirements->argument(index); }
  const std::string& name(size_t index) const { return kernel_.parameters[index].name; }
  Value* stride(size_t index, int axis);
  Value* both(Value* a, Value* b);
  Value* test(ir::OpKind kind, const ir::Values& arrays);
  Value* are_flat(const std::set<int>& grid_axes);
  Value* apart(const ir::Values& arrays);
  void require(Value* condition, const std::string& text);

  ir::Kernel& kernel_;
  std::vector<bool> written_;
  ir::Builder build_;
};

}  // namespace tilec::passes::autodiff
