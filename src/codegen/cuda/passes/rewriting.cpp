#include "codegen/cuda/passes/rewriting.hpp"

#include "analysis/memory.hpp"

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

void keep_apart(const ir::Kernel& kernel, ir::Builder& build, const std::set<int>& arrays) {
  if (!kernel.arrays_may_alias) return;
  const std::vector<bool> written = analysis::written_parameters(kernel);
  const ir::Region& body = *kernel.body;
  for (const int read : arrays) {
    for (size_t other = 0; other < written.size(); ++other) {
      if (written[other])
        build.create(ir::OpKind::AssumeApart, {body.argument(read), body.argument(other)});
    }
  }
}

ir::Builder after_definition(const Value* value) {
  if (value->op != nullptr) return ir::Builder::after(*value->op);
  ir::Region& region = *value->region;
  return region.ops.empty() ? ir::Builder(region, region.parent->location)
                            : ir::Builder::before(*region.ops.front());
}

}  // namespace tilec::codegen::cuda
