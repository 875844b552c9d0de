#pragma once

#include "frontend/cutile/dialect.hpp"
#include "frontend/eval/versions.hpp"

// Where cuTile's releases differ. What a later one adds is accepted unless an earlier one is
// chosen.

namespace tilec::cutile {

/// Whether the chosen release, if there is one, is before `release`.
bool chose_before(const Evaluator& ev, frontend::Release release);

/// Arithmetic on typed constants that leaves their dtype. It wraps in 1.6 and is an error in 1.9.
void check_overflow(Evaluator& ev, Operator op, const Object& left, const Object& right,
                    DType dtype);
/// Likewise for `-operand`.
void check_negation(Evaluator& ev, const Object& operand);
/// Likewise for a constant float that is converted to an integer.
void check_conversion(Evaluator& ev, const Object& object, DType dtype);

/// `cuda.tile.__version__`.
Object version_text(Evaluator& ev);

}  // namespace tilec::cutile
