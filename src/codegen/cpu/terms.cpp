#include "codegen/cpu/terms.hpp"

#include <algorithm>
#include <utility>

#include "codegen/common/spelling.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using Texts = std::vector<std::string>;

bool any_vector(const Terms& terms) { return std::ranges::any_of(terms, &Term::is_vector); }

std::string by_lane(const Op& op, const Terms& operands) {
  Texts parameters;
  Texts inner = texts_of(operands);
  Texts arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const auto constant = op.operands[i]->constant();
        constant && inner[i] == literal(*constant))
      continue;
    arguments.push_back(std::exchange(inner[i], cat("x", i)));
    parameters.push_back(cat(type_text(op.operands[i]->dtype()), ' ', inner[i]));
  }
  return cat("tilec::by_lane([](", join(parameters), ") { return ", elementwise_text(op, inner),
             "; }, ", join(arguments), ')');
}

/// The terms of an access, by their roles.
struct AccessTerms {
  AccessTerms(const Op& op, const Terms& operands, const std::string& lock)
      : array(operands[0].text),
        values(operands[1]),
        mask(operands[2]),
        indices(texts_of({operands.begin() + kFirstIndex,
                          operands.begin() + kFirstIndex + op.operands[0]->rank()})),
        compares(op.kind == OpKind::Atomic &&
                 op.attributes.atomic == ir::AtomicKind::CompareExchange),
        skipped(
            op.kind == OpKind::Gather
                ? values
                : (compares ? operands.back() : Term{type_text(op.operands[0]->dtype()) + "{}"})),
        update(cat("tilec::cpu::update<tilec::Atomic::", op.attributes.atomic, ">(", lock,
                   lock.empty() ? "" : ", ")) {}

  /// `first`, and then the indices.
  std::string indexed(Texts first) const {
    first.insert(first.end(), indices.begin(), indices.end());
    return join(first);
  }

  std::string array;
  Term values;
  Term mask;
  Texts indices;
  bool compares;
  Term skipped;        ///< the result for an element that is left out
  std::string update;  ///< how the call of an atomic starts
};

std::string vector_access(const Op& op, const AccessTerms& terms, const Group& group) {
  std::string mask = group.where(terms.mask);
  if (!op.attributes.in_bounds)
    mask = cat("tilec::cpu::inside(", terms.indexed({terms.array, mask}), ')');
  Texts arguments = {terms.array, mask, group.spread(terms.values)};
  if (op.kind != OpKind::Atomic)
    return cat("tilec::cpu::", op.kind, '(', terms.indexed(arguments), ')');
  arguments.push_back(group.spread(terms.skipped));
  return cat(terms.update, terms.indexed(arguments), ')');
}

std::string scalar_access(const Op& op, const AccessTerms& terms, bool is_used) {
  Texts tests;
  if (terms.mask.text != "true") tests.push_back(operand_text(terms.mask.text));
  if (!op.attributes.in_bounds)
    tests.push_back(cat("tilec::inside(", terms.indexed({terms.array}), ')'));
  std::string text = cat("tilec::at(", terms.indexed({terms.array}), ')');
  if (op.kind == OpKind::Scatter) text += " = " + terms.values.text;
  if (op.kind == OpKind::Atomic)
    text = cat(terms.update, text, ", ", terms.values.text,
               terms.compares ? ", " + terms.skipped.text : "", ')');
  if (tests.empty()) return text;
  if (!is_used) return cat("if (", join(tests, " && "), ") ", text);
  return cat(join(tests, " && "), " ? ", text, " : ", operand_text(terms.skipped.text));
}

}  // namespace

Texts texts_of(const Terms& terms) {
  Texts texts;
  for (const Term& term : terms) texts.push_back(term.text);
  return texts;
}

std::string Group::spread(const Term& term) const {
  return term.is_vector || name.empty() ? term.text : cat(name, ".all(", term.text, ')');
}

std::string Group::where(const Term& condition) const {
  if (active.empty()) return spread(condition);
  return condition.text == "true" ? active : cat(active, " && ", operand_text(spread(condition)));
}

std::string loop_arguments(int widest_bytes, int64_t extent) {
  return cat('<', widest_bytes > 4 ? "double" : "float", ", ", extent, '>');
}

bool has_vector_form(const Op& op) {
  const DType dtype = op.operands[0]->dtype();
  const ir::Rounding rounding = op.attributes.rounding;
  if (rounding != ir::Rounding::Nearest && rounding != ir::Rounding::Approximate) return false;
  switch (op.kind) {
    case OpKind::Rem:
    case OpKind::FloorDiv:
    case OpKind::CeilDiv:
    case OpKind::Mod: return dtype == DType::I32;
    case OpKind::Div: return dtype == DType::I32 || ir::is_float(dtype);
    case OpKind::Sqrt:
    case OpKind::Rsqrt:
    case OpKind::Exp:
    case OpKind::Log: return true;
    case OpKind::Pow:
    case OpKind::Exp2:
    case OpKind::Log2:
    case OpKind::Sin:
    case OpKind::Cos:
    case OpKind::Tanh:
    case OpKind::Erf: return dtype == DType::F32;
    case OpKind::Lt:
    case OpKind::Le:
    case OpKind::Bitcast:
      return dtype != DType::Bool &&
             (op.kind != OpKind::Bitcast || op.result()->dtype() != DType::Bool);
    default: return !op.is(ir::Costly);
  }
}

Term elementwise_term(const Op& op, const Terms& operands, const Group& group) {
  if (!any_vector(operands)) return {elementwise_text(op, texts_of(operands))};
  if (!has_vector_form(op)) return {by_lane(op, operands), true};
  const bool divides = op.kind == OpKind::Div || op.kind == OpKind::Rem ||
                       op.kind == OpKind::FloorDiv || op.kind == OpKind::Mod;
  if (const auto divisor = divides ? op.operands[1]->constant() : std::nullopt;
      divisor && op.result()->dtype() == DType::I32 && divisor->as_int() > 0)
    return {cat("tilec::", op.kind, '<', to_string(*divisor), ">(", operands[0].text, ')'), true};
  Texts vectors;
  for (const Term& operand : operands) vectors.push_back(group.spread(operand));
  if (op.kind == OpKind::Select) return {cat("tilec::select(", join(vectors), ')'), true};
  return {elementwise_text(op, vectors), true};
}

Term access_term(const Op& op, const Terms& operands, const Group& group, bool is_used,
                 const std::string& lock) {
  const AccessTerms terms(op, operands, lock);
  if (any_vector(operands) || (group && op.is(ir::Writes)))
    return {vector_access(op, terms, group), true};
  return {scalar_access(op, terms, is_used)};
}

}  // namespace tilec::codegen::cpu
