#pragma once

#include "frontend/eval/object.hpp"

namespace tilec::eval {

/// A Python set. Integers iterate in rising order, as CPython's small ones do; it leaves any other
/// order open.
Object make_set(const Objects& elements);

}  // namespace tilec::eval
