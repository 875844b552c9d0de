// The reductions and scans of BlockPrinter.
#include "codegen/common/spelling.hpp"
#include "codegen/cpu/block_printer.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

const Op& combiner_of(const Op& op) { return *op.region().yields[0]->op; }

}  // namespace

void BlockPrinter::print_row_reduction(const Op& op, const Layout& result) {
  const Value* tile = op.operands[0];
  const int axis = op.attributes.axis;
  ir::Shape rows = tile->shape();
  rows[axis] = 1;
  print_loops(rows, 0, [&](const Index& row) {
    group = {names.fresh("part")};
    out.open(result.from(row.at).element(), " = tilec::reduce_row",
             loop_arguments(op.attributes.lane_bytes, tile->shape()[axis]), '(',
             literal(identity_of(op).value()), ", [](auto a, auto b) { return ",
             elementwise_term(combiner_of(op), {{"a", true}, {"b", true}}, group).text,
             "; }, [&](auto ", group.name, ')');
    const Term part = element(tile, {row.at, axis});
    out.line("return ", group.spread(part), ';');
    out.close(");");
  });
}

/// Combines the elements of a line along the axis in order, or of a vector of such lines.
void BlockPrinter::print_line(const Op& op, const Index& line, const std::vector<Layout>& results) {
  const int axis = op.attributes.axis;
  const int64_t length = op.operands[0]->shape()[axis];
  Terms totals;
  for (const Value* tile : op.operands) {
    totals.push_back({names.fresh("so_far"), static_cast<bool>(group)});
    out.line("auto ", totals.back().text, " = ", group.spread({type_text(tile->dtype()) + "{}"}),
             ';');
  }
  const auto write_totals = [&](const Index& index) {
    for (size_t i = 0; i < totals.size(); ++i) {
      if (use_count(op.result(i)) > 0) write(results[i], index, totals[i]);
    }
  };
  const std::string k = names.fresh("k");
  Index index = line;
  index.at[axis] = op.attributes.reverse ? cat('(', length - 1, " - ", k, ')') : k;
  out.open("for (int ", k, " = 0; ", k, " < ", length, "; ++", k, ')');
  Terms arguments = totals;
  for (const Term& next : operand_elements(op, index)) {
    arguments.push_back({names.fresh("next"), static_cast<bool>(group)});
    out.line("const auto ", arguments.back().text, " = ", group.spread(next), ';');
  }
  out.open("if (", k, " == 0)");
  for (size_t i = 0; i < totals.size(); ++i)
    out.line(totals[i].text, " = ", arguments[totals.size() + i].text, ';');
  out.reopen("else");
  const std::vector<std::string> combined =
      group ? std::vector{elementwise_term(combiner_of(op), arguments, group).text}
            : print_combiner(op.region(), texts_of(arguments));
  for (size_t i = 0; i < totals.size(); ++i) out.line(totals[i].text, " = ", combined[i], ';');
  out.close();
  if (op.kind == OpKind::Scan) write_totals(index);
  out.close();
  if (op.kind == OpKind::Reduce) write_totals(line);
}

void BlockPrinter::print_collective(const Op& op) {
  const int axis = op.attributes.axis;
  std::vector<Layout> results;  // with the operands' axes
  for (const Value* result : op.result_values()) {
    if (use_count(result) == 0) {
      results.emplace_back();
      continue;
    }
    bind(result, declare(result, nullptr));
    Layout& place = results.emplace_back(
        result->rank() > 0 ? layout(result)
                           : Layout{.data = text(result), .strides = {}, .is_scalar = true});
    if (op.kind == OpKind::Reduce) place.strides.insert(place.strides.begin() + axis, "0");
  }
  ir::Shape lines = op.operands[0]->shape();
  const int lane_bytes = op.attributes.lane_bytes;
  if (lane_bytes > 0 && axis == row_axis(lines)) return print_row_reduction(op, results[0]);
  lines[axis] = 1;
  print_loops(lines, lane_bytes, [&](const Index& line) { print_line(op, line, results); });
}

}  // namespace tilec::codegen::cpu
