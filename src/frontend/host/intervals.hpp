#pragma once

#include "frontend/host/ranges.hpp"

namespace tilec::host {

Range whole_range(ir::DType dtype);
Range range_of(const ir::Scalar& constant);
ir::Scalar scalar_at(ir::DType dtype, long double value);
/// The least range that holds both.
Range hull(const Range& a, const Range& b);

/// What an element-wise operation may give for operands in these ranges. Integers are taken not to
/// wrap, as Python's do not; host code checks that where they could.
Range result_range(const ir::Op& op, const std::vector<Range>& operands);

}  // namespace tilec::host
