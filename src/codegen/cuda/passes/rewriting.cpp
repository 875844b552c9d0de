#include "codegen/cuda/passes/rewriting.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::Value;

void remark(Remarks& remarks, const Op& op, std::string message, std::vector<std::string> notes) {
  remarks.push_back({Severity::Remark, ErrorKind::Unsupported, op.location, std::move(message),
                     std::move(notes)});
}

void make_conditional(Op& op, Value* condition, ir::Values otherwise) {
  Op& branch = ir::Builder::before(op).branch(condition);
  op.move_before(branch.region(0), branch.region(0).ops.end());
  std::swap(op.results, branch.results);
  for (const auto& result : branch.results) {
    result->op = &branch;
    branch.region(0).yields.push_back(op.add_result(result->type));
    op.results.back()->name = result->name;
  }
  branch.region(1).yields = std::move(otherwise);
}

ir::Builder after_definition(const Value* value) {
  if (value->op != nullptr) return ir::Builder::after(*value->op);
  ir::Region& region = *value->region;
  return region.ops.empty() ? ir::Builder(region, region.parent->location)
                            : ir::Builder::before(*region.ops.front());
}

}  // namespace tilec::codegen::cuda
