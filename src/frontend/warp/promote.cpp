#include <algorithm>
#include <unordered_set>

#include "frontend/warp/rewrites.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"

namespace tilec::warp {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;
using Buffers = std::unordered_set<const Value*>;

/// Whether an access to a buffer has a meaning on values. Every box is the whole buffer. A buffer
/// of rank 0 is a variable of each lane's own.
bool works_on_values(const Op& op) {
  if (!ir::Access::matches(op)) return false;
  const ir::Access access(op);
  if (access.array()->rank() == 0) return op.kind != OpKind::Atomic;
  return access.is_box() || (op.kind == OpKind::Gather && access.tile().is_scalar());
}

/// The Allocs that must stay in memory, or that are Warp's arrays.
Buffers promotable(ir::Region& body) {
  Buffers buffers;
  for (const Op* alloc : ir::find_ops(body, OpKind::Alloc)) {
    if (!alloc->attributes.per_lane || alloc->attributes.extents.empty())
      buffers.insert(alloc->result());
  }
  ir::walk(body, [&](const Op& op) {
    if (works_on_values(op)) return;
    for (const Value* operand : op.operands) buffers.erase(operand);
  });
  return buffers;
}

class Promoter {
 public:
  explicit Promoter(Buffers buffers) : buffers_(std::move(buffers)) {}

  /// `contents` holds each buffer's value at the start of the region, and then at its end.
  void run(ir::Region& region, ir::ValueMap& contents) {
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      Op& op = **next++;
      for (Value*& operand : op.operands) operand = ir::mapped(replaced_, operand);
      if (op.kind == OpKind::Alloc && buffers_.contains(op.result())) {
        contents[op.result()] = Builder::before(op).filled(
            ir::Type::tile(op.result()->dtype(), op.attributes.extents), 0);
      } else if (ir::Access::matches(op) && buffers_.contains(op.operands[0])) {
        access(op, contents);
      } else {
        control(op, contents);
        continue;
      }
      op.move_before(removed_, removed_.ops.end());
    }
    for (Value*& yielded : region.yields) yielded = ir::mapped(replaced_, yielded);
  }

 private:
  void access(Op& op, ir::ValueMap& contents) {
    const ir::Access access(op);
    Builder build = Builder::before(op);
    Value*& held = contents.at(access.array());
    if (!op.results.empty()) {
      const bool is_whole = op.result()->type == held->type;
      replaced_[op.result()] = is_whole ? held : build.extract(held, access.indices(), {});
      if (!is_whole && op.result()->name.size() > replaced_[op.result()]->name.size())
        replaced_[op.result()]->name = op.result()->name;
    }
    if (!op.is(ir::Writes)) return;
    held = access.is_box() ? access.values()
                           : build.apply(OpKind::Select, {access.mask(), access.values(), held});
    if (held->name.empty()) held->name = access.array()->name;
  }

  /// The buffers from outside an operation that it writes, in program order.
  static Values written_by(const Op& op, const ir::ValueMap& contents) {
    Values written;
    for (const auto& region : op.regions) {
      ir::walk(*region, [&](const Op& inner) {
        if (!ir::Access::matches(inner) || !inner.is(ir::Writes)) return;
        Value* buffer = inner.operands[0];
        if (contents.contains(buffer) && std::ranges::count(written, buffer) == 0)
          written.push_back(buffer);
      });
    }
    return written;
  }

  void control(Op& op, ir::ValueMap& contents) {
    const bool is_loop = ir::Loop::matches(op);
    const Values written = is_loop || op.kind == OpKind::If ? written_by(op, contents) : Values();
    for (Value* buffer : written) {
      if (!is_loop) break;
      const ir::Loop loop(op);
      for (Value* alias : loop.aliases(loop.add_carried(contents[buffer])))
        alias->name = buffer->name;
    }
    const size_t count = written.size();
    for (const auto& region : op.regions) {
      ir::ValueMap inner = contents;
      for (size_t i = 0; is_loop && i < count; ++i)
        inner[written[i]] = region->argument(region->arguments.size() - count + i);
      run(*region, inner);
      if (op.kind == OpKind::While && region == op.regions.front()) continue;
      if (is_loop) region->yields.resize(region->yields.size() - count);
      for (Value* buffer : written) region->yields.push_back(inner[buffer]);
    }
    for (size_t i = 0; i < count; ++i) {
      Value*& held = contents[written[i]];
      held = is_loop ? op.result(op.results.size() - count + i) : op.add_result(held->type);
      held->name = written[i]->name;
    }
  }

  const Buffers buffers_;
  ir::ValueMap replaced_;
  ir::Region removed_;  ///< keeps the keys of the maps alive
};

}  // namespace

void promote_buffers(ir::Region& body) {
  ir::ValueMap contents;
  Promoter(promotable(body)).run(body, contents);
}

}  // namespace tilec::warp
