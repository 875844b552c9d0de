#include <algorithm>

#include "analysis/divergence.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/checks.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;

bool is_idle(const ir::Region& arm) {
  return std::ranges::none_of(arm.ops, [](const auto& op) { return ir::has_effects(*op); });
}

/// Whether it makes no difference if more lanes than the first run the arm.
bool is_harmless(const ir::Region& arm, const analysis::Divergence& divergence) {
  bool harmless = true;
  ir::walk(arm, [&](const Op& op) {
    const bool is_same_store =
        op.kind == OpKind::Scatter &&
        std::ranges::none_of(op.operands, [&](const ir::Value* x) { return divergence.varies(x); });
    if (op.kind == OpKind::LanesToTile ||
        (op.attributes.per_lane && op.is(ir::Writes) && !is_same_store))
      harmless = false;
  });
  return harmless;
}

/// In `if lane == 0: wp.tile_store(...)`, the other lanes may come along with the first.
enum class Need : uint8_t { Same, TrueOnlyWithFirst, FalseOnlyWithFirst };

Need need_of(const Op& control, const analysis::Divergence& divergence) {
  if (control.kind != OpKind::If || !control.results.empty()) return Need::Same;
  if (is_idle(control.region(1)) && is_harmless(control.region(0), divergence))
    return Need::TrueOnlyWithFirst;
  if (is_idle(control.region(0)) && is_harmless(control.region(1), divergence))
    return Need::FalseOnlyWithFirst;
  return Need::Same;
}

void require(Op& uniform, Need need) {
  ir::Builder build = ir::Builder::after(uniform);
  ir::Values pair = {uniform.operands[0], uniform.result()};
  for (ir::Value*& value : pair) {
    const ir::DType dtype = value->dtype();  // floats by their bits, so that NaN agrees with NaN
    if (ir::is_float(dtype))
      value = build.bitcast(value, ir::integer_dtype(8 * ir::byte_size(dtype), false));
  }
  ir::Value* holds = build.apply(OpKind::Eq, pair);
  if (need == Need::TrueOnlyWithFirst) holds = build.apply(OpKind::Or, {holds, pair[1]});
  if (need == Need::FalseOnlyWithFirst) holds = build.apply(OpKind::Or, {holds, pair[0]});
  build.create(OpKind::Assert, {holds}, {},
               {.text = "the threads of a block disagree on a value that a tile operation needs",
                .per_lane = true});
}

}  // namespace

void check_lanes_agree(ir::Kernel& kernel, bool everywhere) {
  const std::vector<Op*> uniforms = ir::find_ops(*kernel.body, OpKind::Uniform);
  if (uniforms.empty()) return;
  const analysis::Divergence divergence(kernel);
  std::unordered_map<const ir::Value*, Need> needs;
  ir::walk(*kernel.body, [&](Op& op) {
    if (op.kind == OpKind::Broadcast) needs[op.operands[0]] = Need::Same;
    if (!op.is(ir::Control)) return;
    for (const ir::Value* condition : ir::conditions_of(op)) {
      if (condition->made_by(OpKind::Uniform) != nullptr)
        needs[condition] = need_of(op, divergence);
    }
  });
  for (Op* uniform : uniforms) {
    const auto need = needs.find(uniform->result());
    if (everywhere || need != needs.end())
      require(*uniform, everywhere ? Need::Same : need->second);
  }
}

}  // namespace tilec::passes
