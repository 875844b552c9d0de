#pragma once

#include "frontend/eval/builtin.hpp"

namespace tilec::eval {

/// `len`, `range`, `tuple` and the other names that Python always has, on compile-time objects.
const Members& python_builtins();

/// The value of an argument that must be a constant number.
double real_argument(const Call& call, std::string_view name);

/// Registers the modules that are modelled rather than read: `math`, `typing`, `enum`,
/// `dataclasses`, `functools`, `itertools`, `operator`, `contextlib`, and the dtypes of NumPy and
/// PyTorch.
void add_standard_library(Program& program);

}  // namespace tilec::eval
