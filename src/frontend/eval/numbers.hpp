#pragma once

#include "frontend/eval/object.hpp"

namespace tilec::eval {

Object parse_integer(Evaluator& ev, std::string_view text);
Object parse_float(Evaluator& ev, const std::string& text);

/// Python's operators on numbers, and its comparisons of any compile-time objects. Typed constants
/// wrap and round as their dtype does, and run-time values go to the dialect. Integers are exact to
/// 127 bits, and an error beyond.
Object python_unary(Evaluator& ev, Operator op, const Object& operand);
Object python_binary(Evaluator& ev, Operator op, const Object& left, const Object& right);
bool python_truth(Evaluator& ev, const Object& object);
/// Python's `int.bit_length`.
int bit_length(Int number);
/// Python's `int(x)` of a number.
Int truncate(Evaluator& ev, double number);

}  // namespace tilec::eval
