#include "codegen/common/spelling.hpp"

#include <charconv>
#include <cmath>

namespace tilec::codegen {
namespace {

using ir::DType;
using ir::OpKind;

std::string float_literal(double value, bool single) {
  if (!std::isfinite(value)) {
    const std::string text = std::isnan(value) ? "NAN" : (value < 0 ? "-INFINITY" : "INFINITY");
    return single ? text : cat("double{", text, '}');
  }
  if (!single) return float_text(value);
  std::array<char, 32> buffer{};
  const std::string text(
      buffer.data(), std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(value)).ptr);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

/// The C++ operator that means exactly this operation on this dtype, if there is one.
std::string_view native_operator(OpKind kind, DType dtype) {
  const bool real = ir::is_float(dtype);
  const bool logical = dtype == DType::Bool;
  const bool full_width = ir::bit_width(dtype) >= 32;
  const bool wraps = real || (full_width && ir::is_unsigned(dtype));
  switch (kind) {
    case OpKind::Add: return wraps ? "+" : "";
    case OpKind::Sub: return wraps ? "-" : "";
    case OpKind::Mul: return wraps ? "*" : "";
    case OpKind::Div: return real ? "/" : "";
    case OpKind::Neg: return real ? "-" : "";
    case OpKind::And: return logical ? "&&" : "&";
    case OpKind::Or: return logical ? "||" : "|";
    case OpKind::Xor: return logical ? "!=" : "^";
    case OpKind::Not: return logical ? "!" : "~";
    case OpKind::Eq: return "==";
    case OpKind::Ne: return "!=";
    case OpKind::Lt: return "<";
    case OpKind::Le: return "<=";
    default: return "";
  }
}

std::string plain_text(const ir::Op& op, const std::vector<std::string>& operands) {
  const DType from = op.operands.back()->dtype();
  const DType to = op.result()->dtype();
  const ir::Rounding rounding = op.attributes.rounding;
  const bool directed = rounding != ir::Rounding::Nearest && rounding != ir::Rounding::Approximate;
  const std::string mode = directed ? cat("tilec::Rounding::", rounding) : "";
  if (op.kind == OpKind::Cast || op.kind == OpKind::Bitcast) {
    return cat("tilec::", op.kind, '<', type_text(to), directed ? ", " : "", mode, ">(",
               operands[0], ')');
  }
  if (op.kind == OpKind::Select)
    return cat(operand_text(operands[0]), " ? ", operand_text(operands[1]), " : ",
               operand_text(operands[2]));
  const std::string_view symbol = directed ? "" : native_operator(op.kind, from);
  if (symbol.empty())
    return cat("tilec::", op.kind, directed ? cat('<', mode, '>') : "", '(', join(operands), ')');
  const std::string text = operands.size() == 1 ? cat(symbol, operand_text(operands[0]))
                                                : cat(operand_text(operands[0]), ' ', symbol, ' ',
                                                      operand_text(operands[1]));
  const bool promoted = ir::is_integer(to) && ir::bit_width(to) < 32;
  return promoted ? cat("tilec::cast<", type_text(to), ">(", text, ')') : text;
}

}  // namespace

std::string type_text(DType dtype) {
  if (ir::is_integer(dtype)) return cat(dtype, "_t");
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::F16: return "tilec::half";
    case DType::F32: return "float";
    case DType::F64: return "double";
    default: return cat("tilec::", dtype);
  }
}

std::string type_text(const ir::Type& type) {
  if (type.is_tile()) return type_text(type.dtype);
  return cat(type.is_array() ? "tilec::Array<" : "tilec::List<", type_text(type.dtype), ", ",
             type.rank(), '>');
}

std::string literal(const ir::Scalar& value) {
  const DType dtype = value.dtype();
  if (ir::is_narrow_float(dtype))
    return cat("tilec::cast<", type_text(dtype), ">(", float_literal(value.as_float(), true), ')');
  if (ir::is_float(dtype)) return float_literal(value.as_float(), dtype == DType::F32);
  if (ir::is_signed(dtype) && ir::bit_width(dtype) >= 32 && value == ir::Scalar::lowest(dtype))
    return cat("INT", ir::bit_width(dtype), "_MIN");
  if (dtype == DType::Bool || dtype == DType::I32) return to_string(value);
  if (dtype == DType::U32) return cat(value, 'u');
  return cat(type_text(dtype), '{', value, dtype == DType::U64 ? "u}" : "}");
}

std::string Quoted::operator()(std::string_view text) const {
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      out += "\\n";
    } else if (byte < ' ' || byte >= 0x7F) {
      out += cat('\\', byte / 64, byte / 8 % 8, byte % 8);
    } else {
      if (c == '"' || c == '\\' || (c == '?' && out.back() == '?')) out += '\\';
      out += c;
    }
  }
  return out + '"';
}

std::string comment_text(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const std::string pair = {out.empty() ? ' ' : out.back(), c};
    if (pair == "*/" || pair == "/*" || pair == "??") out += ' ';
    out += static_cast<unsigned char>(c) < ' ' || c == 0x7F ? ' ' : c;
  }
  out.erase(out.find_last_not_of(" \\") + 1);  // a final backslash would take in the next line
  return out.erase(0, out.find_first_not_of(' '));
}

std::string with_last_strides(const std::string& array, const ir::Shape& strides) {
  const ir::Shape last(std::find(strides.rbegin(), strides.rend(), ir::kDynamic).base(),
                       strides.end());
  return last.empty() ? array : cat("tilec::with_last_strides(", array, ", ", join(last), ')');
}

std::string operand_text(const std::string& expression) {
  int depth = 0;
  for (size_t i = 0; i < expression.size(); ++i) {
    const char c = expression[i];
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (i == 0 ? c == '-' : depth == 0 && c == ' ' && expression[i - 1] != ',')
      return cat('(', expression, ')');
  }
  return expression;
}

std::string elementwise_text(const ir::Op& op, const std::vector<std::string>& operands) {
  if (!op.attributes.flush_to_zero) return plain_text(op, operands);
  std::vector<std::string> flushed = operands;
  if (op.kind != OpKind::Exp2) {  // which gives 1 for a subnormal as for zero
    for (std::string& operand : flushed) operand = cat("tilec::flush_to_zero(", operand, ')');
  }
  return cat("tilec::flush_to_zero(", plain_text(op, flushed), ')');
}

}  // namespace tilec::codegen
