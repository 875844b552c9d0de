#include <algorithm>

#include "analysis/integers.hpp"
#include "ir/access.hpp"
#include "passes/boxes.hpp"

// Authors often mask an access by its index: `where(inside, index, -1)`, or `minimum(index, last)`.
// That hides that the indices count up, on which wide accesses depend.

namespace tilec::passes {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// An index that is `usual` where `mask` holds, and elsewhere the scalar `sentinel`.
struct MaskedIndex {
  Value* mask;
  Value* usual;
  Value* sentinel;
};

class SentinelFinder {
 public:
  SentinelFinder(const analysis::Integers& integers, Op& access)
      : integers_(integers), build_(Builder::before(access)) {}

  std::optional<MaskedIndex> find(const Value* index) {
    const Op* op = index->op;
    if (op == nullptr || index->rank() == 0) return std::nullopt;
    if (op->is(ir::Rearranges)) return through_view(*op);
    if (op->kind == OpKind::Select) return choice(*op, 1, [&] { return op->operands[0]; });
    if (op->kind == OpKind::Min || op->kind == OpKind::Max) {
      return choice(*op, 0, [&] {
        const size_t lesser = op->kind == OpKind::Min ? 0 : 1;
        return build_.apply(OpKind::Lt, {op->operands[lesser], op->operands[1 - lesser]});
      });
    }
    for (size_t side = 0; op->kind == OpKind::Add && side < 2; ++side) {
      Value* start = op->operands[side];
      if (auto found = is_one_number(start) ? find(op->operands[1 - side]) : std::nullopt) {
        found->usual = build_.apply(OpKind::Add, {found->usual, start});
        found->sentinel =
            build_.apply(OpKind::Add, {found->sentinel, first_element(build_, start)});
        return found;
      }
    }
    return std::nullopt;
  }

 private:
  bool is_one_number(const Value* tile) const {
    const auto form = integers_.progression(tile);
    return form && std::ranges::all_of(form->steps, [](int64_t step) { return step == 0; });
  }

  /// Between two operands from `first` on. `takes_first` builds the condition.
  std::optional<MaskedIndex> choice(const Op& op, size_t first,
                                    const std::function<Value*()>& takes_first) {
    const bool is_first = is_one_number(op.operands[first + 1]);
    Value* usual = op.operands[is_first ? first : first + 1];
    Value* other = op.operands[is_first ? first + 1 : first];
    if (!is_one_number(other) || analysis::step_along(usual, usual->rank() - 1) != 1)
      return std::nullopt;
    Value* mask = is_first ? takes_first() : build_.apply(OpKind::Not, {takes_first()});
    return MaskedIndex{mask, usual, first_element(build_, other)};
  }

  std::optional<MaskedIndex> through_view(const Op& view) {
    std::optional<MaskedIndex> found = find(view.operands[0]);
    if (!found) return std::nullopt;
    for (Value** tile : {&found->mask, &found->usual}) {
      const ir::Type type = ir::Type::tile((*tile)->dtype(), view.result()->shape());
      *tile = build_.value(view.kind, {*tile}, type, view.attributes);
    }
    return found;
  }

  const analysis::Integers& integers_;
  Builder build_;
};

/// Repeats an access for the elements that go to the sentinel, unless that is outside the array.
/// Gives what a Gather reads there.
Value* access_sentinel(Builder& build, const Op& op, const MaskedIndex& index) {
  const ir::Access access(op);
  const ir::Shape& shape = access.tile().shape;
  Value* place = build.cast(index.sentinel, DType::I64);
  Value* from_zero = build.apply(OpKind::Le, {build.integer(0, DType::I64), place});
  Value* extent = build.extent(access.array(), access.array()->rank() - 1);
  Value* is_inside =
      build.apply(OpKind::And, {from_zero, build.apply(OpKind::Lt, {place, extent})});
  if (op.kind == OpKind::Gather && access.array()->rank() == 1 && !is_raw(access.array())) {
    Value* element = build.gather(access.array(), {index.sentinel}, {});
    Value* is_read = build.apply(OpKind::And, {access.mask(), is_inside});
    return build.apply(OpKind::Select, {is_read, element, access.padding()});
  }
  Op& branch = build.branch(is_inside);
  Builder inside = build.inside(branch.region());
  ir::ValueMap unchanged;
  Value* mask = inside.apply(OpKind::And, {access.mask(), inside.apply(OpKind::Not, {index.mask})});
  Value* spread = inside.broadcast(index.sentinel, shape);
  Op& again = inside.copy(op, unchanged);
  again.operands[2] = mask;
  again.operands.back() = spread;
  if (op.kind == OpKind::Scatter) return nullptr;
  branch.region(0).yields.push_back(again.result());
  branch.region(1).yields.push_back(access.padding());
  return branch.add_result(op.result()->type);
}

}  // namespace

void split_sentinels(ir::Kernel& kernel) {
  const analysis::Integers integers(kernel);
  std::vector<Op*> accesses = ir::find_ops(*kernel.body, OpKind::Gather);
  std::ranges::copy(ir::find_ops(*kernel.body, OpKind::Scatter), std::back_inserter(accesses));
  ir::ValueMap replaced;
  for (Op* op : accesses) {
    if (op->attributes.order != ir::MemoryOrder::Weak || op->operands[0]->rank() == 0) continue;
    const auto index = SentinelFinder(integers, *op).find(op->operands.back());
    if (!index) continue;
    Builder build = Builder::before(*op);
    Value* elsewhere = access_sentinel(build, *op, *index);
    op->operands[2] = build.apply(OpKind::And, {op->operands[2], index->mask});
    op->operands.back() = index->usual;
    if (elsewhere == nullptr) continue;
    Value* read =
        build.create(op->kind, op->operands, {op->result()->type}, op->attributes).result();
    replaced[op->result()] = build.apply(OpKind::Select, {index->mask, read, elsewhere});
    replaced[op->result()]->name = op->result()->name;
  }
  ir::replace_uses(*kernel.body, replaced);
}

}  // namespace tilec::passes
