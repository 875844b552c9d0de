#include <algorithm>

#include "analysis/memory.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/tile_uses.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// Whether other blocks may take the operation as leave to write what this one has read.
bool synchronises(const Op& op) {
  if (op.kind != OpKind::Atomic) return op.attributes.order != ir::MemoryOrder::Weak;
  return op.attributes.atomic != ir::AtomicKind::Add || !ir::is_float(op.operands[0]->dtype());
}

/// The parameters that are written while a loaded tile lives, and that may overlap the one that it
/// is `read` from. Nothing, if that one itself may change.
std::optional<std::vector<int>> written_meanwhile(const Op& load, const Value* read,
                                                  const TileUses& uses,
                                                  const std::vector<const Op*>& effects) {
  constexpr int kMostEffects = 64;  // to look at, for time that is linear in the kernel's size
  const auto start = [&](const Op* op) { return uses.start(*op); };
  const int last_use = uses.of(load.result()).last_use;
  std::vector<int> written;
  const auto first = std::ranges::upper_bound(effects, start(&load), {}, start);
  for (auto next = first; next != effects.end() && start(*next) <= last_use; ++next) {
    if (next - first == kMostEffects || synchronises(**next)) return std::nullopt;
    for (const Value* root : analysis::memory_roots((*next)->operands[0])) {
      if (root == read) return std::nullopt;
      if (root->op != nullptr || read->op != nullptr) continue;  // an Alloc overlaps nothing
      if (root->type.is_list() || read->type.is_list()) return std::nullopt;
      if (std::ranges::count(written, root->index()) == 0) written.push_back(root->index());
    }
  }
  return written;
}

}  // namespace

void borrow_loads(ir::Kernel& kernel) {
  const TileUses uses(kernel);
  std::vector<const Op*> effects;  // the writes and the ordered reads, by time
  ir::walk(*kernel.body, [&](const Op& op) {
    if (ir::Access::matches(op) && ir::has_effects(op)) effects.push_back(&op);
  });
  for (Op* load : ir::find_ops(*kernel.body, OpKind::Load)) {
    const TileUses::Summary& tile = uses.of(load->result());
    const ir::Values read = analysis::memory_roots(load->operands[0]);
    if (tile.need == TileUses::Need::RowMajor || synchronises(*load) || read.size() != 1) continue;
    auto written = written_meanwhile(*load, read[0], uses, effects);
    if (!written) continue;
    if (!written->empty()) written->insert(written->begin(), read[0]->index());
    load->attributes.borrows = true;
    load->attributes.any_strides = tile.only_multiplied;
    load->attributes.overlaps = std::move(*written);
  }
}

}  // namespace tilec::codegen::cpu
