#include <algorithm>

#include "codegen/bindings/calls.hpp"
#include "codegen/common/spelling.hpp"
#include "support/text.hpp"

namespace tilec::codegen::bindings {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Writes the numbers of a host function's plan as Python on PyTorch's symbolic sizes. The
/// arguments are the dictionary `a`.
class ShapeWriter {
 public:
  ShapeWriter(const ir::Kernel& function, const Value* result)
      : function_(function), arguments_(arguments_of(function)), result_(result) {}

  /// The shape that a region gives the result; empty if it gives none. Arms that agree make no
  /// condition, which would tie a compiled graph to one of them.
  std::string shape(const ir::Region& region) {
    for (const auto& op : region.ops) {
      if (op->kind == OpKind::Result && op->operands[0] == result_) return extents(*op);
      if (op->kind != OpKind::If) continue;
      const std::string first = shape(op->region(0));
      const std::string second = shape(op->region(1));
      if (first.empty() && second.empty()) continue;
      if (first == second || first.empty() || second.empty()) return std::max(first, second);
      const auto condition = number(op->operands[0]);
      return condition ? cat('(', first, " if ", *condition, " else ", second, ')')
                       : cat("[_unknown() for _ in range(", result_->rank(), ")]");
    }
    return "";
  }

 private:
  using Text = std::optional<std::string>;
  static constexpr size_t kLongest = 1000;

  std::string extents(const Op& result) {
    return cat('[',
               join(std::span(result.operands).subspan(1), ", ",
                    [&](const Value* extent) { return number(extent).value_or("_unknown()"); }),
               ']');
  }

  Text argument(const Value* value) const {
    if (value->op != nullptr || value->region->parent != nullptr) return std::nullopt;
    for (const Argument& argument : arguments_) {
      const auto item =
          static_cast<size_t>(&function_.parameters[value->index()] - argument.parameter);
      if (item >= argument.count) continue;
      const bool has_items =
          argument.form == Argument::Form::Items || argument.form == Argument::Form::Components;
      return cat("a[", quoted(argument.name), ']', has_items ? cat('[', item, ']') : "");
    }
    return std::nullopt;
  }

  /// Each `$` stands for the next operand. Sizes are taken not to overflow.
  static std::string_view pattern(const Op& op) {
    static const std::map<OpKind, std::string_view> kPatterns = {
        {OpKind::Add, "($ + $)"},
        {OpKind::Sub, "($ - $)"},
        {OpKind::Mul, "($ * $)"},
        {OpKind::FloorDiv, "($ // $)"},
        {OpKind::CeilDiv, "_cdiv($, $)"},
        {OpKind::Mod, "($ % $)"},
        {OpKind::Neg, "(-$)"},
        {OpKind::Abs, "abs($)"},
        {OpKind::Min, "torch.sym_min($, $)"},
        {OpKind::Max, "torch.sym_max($, $)"},
        {OpKind::Shl, "($ << $)"},
        {OpKind::Shr, "($ >> $)"},
        {OpKind::And, "($ & $)"},
        {OpKind::Or, "($ | $)"},
        {OpKind::Eq, "($ == $)"},
        {OpKind::Ne, "($ != $)"},
        {OpKind::Lt, "($ < $)"},
        {OpKind::Le, "($ <= $)"},
        {OpKind::Select, "_select($, $, $)"}};
    const auto is_real = [](const Value* value) { return ir::is_float(value->dtype()); };
    if (is_real(op.result()) || std::ranges::any_of(op.operands, is_real)) return "";
    if (op.kind == OpKind::Not && op.result()->dtype() == ir::DType::Bool)
      return "torch.sym_not($)";
    if (op.kind == OpKind::Cast && op.result()->dtype() == ir::DType::Bool) return "($ != 0)";
    if (op.kind == OpKind::Cast)
      return op.operands[0]->dtype() == ir::DType::Bool ? "_select($, 1, 0)" : "$";
    const auto found = kPatterns.find(op.kind);
    return found == kPatterns.end() ? "" : found->second;
  }

  Text filled(std::string_view form, const ir::Values& operands) {
    std::string text;
    auto next = operands.begin();
    for (const char c : form) {
      const Text part = c == '$' ? number(*next++) : std::string(1, c);
      if (!part) return std::nullopt;
      text += *part;
    }
    return text.empty() || text.size() > kLongest ? std::nullopt : Text(text);
  }

  /// Nothing for what only a run can tell, or is not worth a formula.
  Text number(const Value* value) {
    if (!known_.contains(value)) known_[value] = computed(value);
    return known_[value];
  }

  Text computed(const Value* value) {
    if (const auto constant = value->constant()) {
      if (ir::is_float(value->dtype())) return std::nullopt;
      if (value->dtype() == ir::DType::Bool) return constant->is(0) ? "False" : "True";
      return ir::int_text(constant->as_int());
    }
    const Op* op = value->op;
    if (op == nullptr) return argument(value);
    if (op->kind == OpKind::Extent || op->kind == OpKind::Stride) {
      const Text array = argument(op->operands[0]);
      const char* method = op->kind == OpKind::Extent ? ".size(" : ".stride(";
      return array ? Text(cat(*array, method, op->attributes.axis, ')')) : std::nullopt;
    }
    if (op->kind != OpKind::If) return filled(pattern(*op), op->operands);
    return filled("($ if $ else $)", {op->region(0).yields[value->index()], op->operands[0],
                                      op->region(1).yields[value->index()]});
  }

  const ir::Kernel& function_;
  const std::vector<Argument> arguments_;
  const Value* result_;
  std::map<const Value*, Text> known_;
};

}  // namespace

std::string shape_in_python(const ir::Kernel& function, const ir::Parameter& result) {
  const ir::Region& plan = *function.requirements;
  const std::string shape =
      ShapeWriter(function, plan.argument(&result - function.parameters.data())).shape(plan);
  return shape.empty() ? cat("[0] * ", result.type.rank()) : shape;  // then every call fails
}

}  // namespace tilec::codegen::bindings
