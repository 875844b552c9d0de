#include <algorithm>
#include <cmath>

#include "frontend/warp/rewrites.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"

namespace tilec::warp {
namespace {

using ir::OpKind;
using ir::Value;

/// Which results of a decomposition a value depends on.
enum Sources : uint8_t { kSpectrum = 1, kBasis = 2, kBoth = 3 };

/// Whether the operation keeps apart what its operands depend on, as a sum does.
bool is_linear(const ir::Op& op, ptrdiff_t dependent_operands) {
  constexpr std::array kLinear = {OpKind::Add, OpKind::Sub, OpKind::Neg, OpKind::Cast,
                                  OpKind::Select};
  return op.results.empty() || op.kind == OpKind::Atomic || op.kind == OpKind::If ||
         ir::Loop::matches(op) || std::ranges::count(kLinear, op.kind) != 0 ||
         (op.kind == OpKind::Mul && dependent_operands == 1);
}

/// Whether the kernel computes with a decomposition's values and vectors together.
bool are_mixed(const ir::Region& body, const ir::Op& decomposition) {
  const auto order = static_cast<size_t>(std::sqrt(decomposition.operands.size() - 2));
  std::unordered_map<const Value*, int> sources;
  for (size_t i = 0; i < decomposition.results.size(); ++i)
    sources[decomposition.result(i)] = i < order ? kSpectrum : kBasis;
  bool mixed = false;
  for (bool changed = true; std::exchange(changed, false) && !mixed;) {
    const auto flow = [&](const ir::Values& from, const Value* to) {
      if (!to->type.is_tile() || !ir::is_float(to->dtype())) return;
      int all = sources[to];
      for (const Value* value : from) all |= sources[value];
      changed = std::exchange(sources[to], all) != all || changed;
    };
    ir::walk(body, [&](const ir::Op& op) {
      const bool passes_along = op.kind == OpKind::If || ir::Loop::matches(op);
      for (const Value* result : &op == &decomposition ? ir::Values() : op.result_values()) {
        flow(passes_along ? ir::incoming_values(result) : op.operands, result);
        const auto dependent = std::ranges::count_if(
            op.operands, [&](const Value* operand) { return sources[operand] != 0; });
        mixed = mixed || (sources[result] == kBoth && !is_linear(op, dependent));
      }
      for (const auto& region : op.regions) {
        for (const Value* argument : passes_along ? region->argument_values() : ir::Values())
          flow(ir::incoming_values(argument), argument);
      }
    });
  }
  return mixed;
}

}  // namespace

void find_mixed_factors(ir::Region& body) {
  for (ir::Op* op : ir::find_ops(body, OpKind::Custom)) {
    if (std::exchange(op->attributes.text, "") != kDecomposition) continue;
    Value*& flag = op->operands.back();
    flag = ir::Builder::before(*op).filled(flag->type, are_mixed(body, *op) ? 1 : 0);
  }
}

}  // namespace tilec::warp
