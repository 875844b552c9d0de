#pragma once

#include "ir/ir.hpp"

// How the IR's types, constants and element-wise operations are written in C++ and CUDA.

namespace tilec::codegen {

std::string type_text(ir::DType dtype);
/// Of a scalar, an array or a list.
std::string type_text(const ir::Type& type);
/// An expression of exactly the scalar's type.
std::string literal(const ir::Scalar& value);
/// A string literal that holds any text. It is an object so that no call can find std::quoted.
inline constexpr struct Quoted { std::string operator()(std::string_view text) const; } quoted;
/// Any text, made fit to stand inside one comment of either style.
std::string comment_text(std::string_view text);

/// What the declaration of a value starts with. Only scalars are `const`: g++ keeps a const struct
/// in memory, where it loses sight of constant strides and takes longer to compile.
inline const char* qualifier(const ir::Type& type) { return type.is_scalar() ? "const " : ""; }

/// The expression of an array, from which the C++ compiler can see the last strides that are fixed.
std::string with_last_strides(const std::string& array, const ir::Shape& strides);

/// The expression, in parentheses unless it can be an operand as it is.
std::string operand_text(const std::string& expression);
/// An element-wise operation on one element, given the expressions of its operands.
std::string elementwise_text(const ir::Op& op, const std::vector<std::string>& operands);

}  // namespace tilec::codegen
