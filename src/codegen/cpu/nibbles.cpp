#include "codegen/cpu/nibbles.hpp"

#include <algorithm>
#include <unordered_set>

#include "analysis/divergence.hpp"
#include "ir/builder.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kNibbleBits = 4;

/// `x & 15`, or `x >> 4` of an unsigned byte.
bool is_nibble(const Op& op) {
  const auto second_is = [&](int wanted) {
    const auto constant = op.operands[1]->constant();
    return constant && constant->is(wanted);
  };
  if (op.kind == OpKind::Shr) return op.result()->dtype() == DType::U8 && second_is(kNibbleBits);
  return op.kind == OpKind::And && ir::is_integer(op.result()->dtype()) && second_is(15);
}

/// The element-wise operations that lead from one nibble to a vector, in order.
struct NibbleChain {
  const analysis::Divergence& divergence;
  Op* nibble = nullptr;
  std::vector<const Op*> steps = {};
  std::unordered_set<const Value*> seen = {};

  /// Says whether nothing else that the value depends on differs between lanes.
  bool add(const Value* value) {
    if (!divergence.varies(value) || !seen.insert(value).second) return true;
    Op* op = value->op;
    if (op == nullptr || !op->is(ir::Elementwise)) return false;
    if (is_nibble(*op)) return std::exchange(nibble, op) == nullptr;
    if (!std::ranges::all_of(op->operands, [&](const Value* input) { return add(input); }))
      return false;
    steps.push_back(op);
    return true;
  }
};

}  // namespace

void tabulate_nibbles(ir::Region& body) {
  const analysis::Divergence divergence(body, {body.arguments.back().get()});
  for (Value*& yielded : body.yields) {
    NibbleChain chain{divergence};
    if (yielded->dtype() != DType::F32 || !chain.add(yielded) || chain.nibble == nullptr ||
        !divergence.varies(chain.nibble->operands[0]))
      continue;
    ir::Builder build(body, yielded->op->location);
    Op& table = build.create(OpKind::OfNibble, {chain.nibble->operands[0]}, {yielded->type},
                             {.count = chain.nibble->kind == OpKind::Shr ? kNibbleBits : 0});
    ir::Region& function = table.add_region();
    ir::ValueMap copies = {
        {chain.nibble->result(), function.add_argument(chain.nibble->result()->type)}};
    ir::Builder inside = build.inside(function);
    for (const Op* step : chain.steps) inside.copy(*step, copies);
    function.yields = {copies.at(yielded)};
    table.result()->name = yielded->name;
    yielded = table.result();
  }
}

}  // namespace tilec::codegen::cpu
