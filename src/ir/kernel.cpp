#include "ir/kernel.hpp"

#include <algorithm>
#include <array>

#include "ir/builder.hpp"

namespace tilec::ir {

std::string to_string(Tier tier) {
  constexpr std::array kNames = {"general", "aligned", "pipelined", "hopper"};
  return kNames[static_cast<size_t>(tier)];
}

Value* Kernel::add_parameter(Parameter parameter) {
  parameter.extents.resize(parameter.type.shape.size(), kDynamic);
  parameter.strides.resize(parameter.type.shape.size(), kDynamic);
  requirements->add_argument(parameter.type, parameter.name);
  Value* value = body->add_argument(parameter.type, parameter.name);
  parameters.push_back(std::move(parameter));
  return value;
}

size_t Kernel::passed_count() const {
  return std::ranges::count_if(parameters, [](const Parameter& each) { return !each.marks; });
}

bool is_backward(const Kernel& kernel) {
  return !std::ranges::all_of(kernel.parameters, &std::string::empty, &Parameter::gradient_of);
}

Kernel Kernel::clone() const {
  Kernel copy{
      name,           python_name,      location, parameters, constants,   launch, arrays_may_alias,
      wants_backward, forbids_backward, wrt,      keep_grads, fresh_grads, sums,   gpu,
      stage,          gradient_error,   host,     is_internal};
  ValueMap map;
  copy_region(*body, *copy.body, map);
  copy_region(*requirements, *copy.requirements, map);
  for (const Function& function : functions) {
    copy.functions.push_back({function.name, function.vectors});
    copy_region(*function.body, *copy.functions.back().body, map);
  }
  return copy;
}

}  // namespace tilec::ir
