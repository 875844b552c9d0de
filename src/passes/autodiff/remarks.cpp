#include <algorithm>
#include <map>
#include <set>

#include "analysis/dependences.hpp"
#include "analysis/memory.hpp"
#include "passes/autodiff/autodiff.hpp"

namespace tilec::passes::autodiff {

using ir::Op;
using ir::OpKind;
using ir::Value;

const ir::Region* launch_fact_arm(const Op& op) {
  const Op* outer = op.parent->parent;
  if (outer == nullptr) return nullptr;
  const bool tests =
      outer->kind == OpKind::If && outer->operands[0]->made_by(OpKind::LaunchFact) != nullptr;
  return tests ? op.parent : launch_fact_arm(*outer);
}

std::string why_atomic(const Op& atomic) {
  const analysis::Sources sources(atomic);
  if (sources.memory) return "its indices are read from memory, and may repeat";
  if (sources.grid_axes.empty()) return "every block uses the same elements";
  return "the indices do not show that only one block or thread uses each element";
}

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
  if (!is_backward(kernel)) return remarks;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (op.kind == OpKind::Alloc && op.result()->name == kCheckpoints) {
      remark(op, "this loop is replayed from checkpoints",
             "the gradient of a trip needs a value that the loop carries");
    }
    const std::string& schedule = op.attributes.text;
    if (op.kind != OpKind::Atomic || (schedule.empty() && launch_fact_arm(op) != nullptr)) return;
    for (const Value* root : analysis::memory_roots(op.operands[0])) {
      const std::string of =
          root->op == nullptr ? kernel.parameters[root->index()].gradient_of : "";
      if (of.empty()) continue;
      const std::string text =
          schedule.empty()
              ? cat(op.attributes.atomic == ir::AtomicKind::Exchange ? "is consumed with" : "takes",
                    " atomics\n", why_atomic(op))
              : schedule;
      const size_t note = text.find('\n');
      remark(op, cat("the gradient of `", of, "` ", text.substr(0, note)), text.substr(note + 1));
    }
  });
  return remarks;
}

}  // namespace tilec::passes::autodiff
