#include <algorithm>
#include <map>
#include <set>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/autodiff/autodiff.hpp"

namespace tilec::passes::autodiff {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether only a launch whose gradients overlap, or whose grid has a spare axis, gets here.
bool is_fallback(const Op& op) {
  const Op* outer = op.parent->parent;
  return outer != nullptr && ((outer->kind == OpKind::If &&
                               outer->operands[0]->made_by(OpKind::LaunchFact) != nullptr) ||
                              is_fallback(*outer));
}

/// What the place of an access is computed from.
struct Sources {
  explicit Sources(const ir::Access& access) {
    ir::Values pending = access.indices();
    pending.push_back(access.array());
    for (std::set<const Value*> seen; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      if (!seen.insert(value).second) continue;
      std::ranges::copy(ir::incoming_values(value), std::back_inserter(pending));
      const Op* op = value->op != nullptr ? value->op : value->region->parent;
      if (op == nullptr) continue;
      ids = ids || op->kind == OpKind::BlockId || op->kind == OpKind::ThreadId;
      memory = memory || op->is(ir::Reads);
      std::ranges::copy(op->operands, std::back_inserter(pending));
    }
  }

  bool ids = false;
  bool memory = false;
};

std::string why_atomic(const Op& atomic) {
  const Sources sources{ir::Access(atomic)};
  if (sources.memory) return "its indices are read from memory, and may repeat";
  if (!sources.ids) return "every block uses the same elements";
  return "the indices do not show that only one block or thread uses each element";
}

}  // namespace

std::vector<Diagnostic> remarks_on(const ir::Kernel& kernel) {
  std::vector<Diagnostic> remarks;
  std::set<std::string> said;
  const auto remark = [&](const Op& op, const std::string& message, std::string note) {
    if (!said.insert(short_position(op.location.span) + message).second) return;
    remarks.push_back({Severity::Remark,
                       ErrorKind::Unsupported,
                       op.location,
                       cat("in `", kernel.name, "`, ", message),
                       {std::move(note)}});
  };
  if (std::ranges::all_of(kernel.parameters, &std::string::empty, &ir::Parameter::gradient_of))
    return remarks;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (op.kind == OpKind::Alloc && op.result()->name == kCheckpoints) {
      remark(op, "this loop is replayed from checkpoints",
             "the gradient of a trip needs a value that the loop carries");
    }
    if (op.kind != OpKind::Atomic || is_fallback(op)) return;
    for (const Value* root : analysis::memory_roots(op.operands[0])) {
      const std::string of =
          root->op == nullptr ? kernel.parameters[root->index()].gradient_of : "";
      if (!of.empty()) remark(op, cat("the gradient of `", of, "` takes atomics"), why_atomic(op));
    }
  });
  return remarks;
}

}  // namespace tilec::passes::autodiff
