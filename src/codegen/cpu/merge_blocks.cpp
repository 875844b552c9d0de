#include <algorithm>
#include <array>
#include <unordered_set>

#include "analysis/integers.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/widening.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "ir/type_rules.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

constexpr int kGroupsPerThread = 4;  ///< fewer would leave threads idle towards the end

/// The scalars that follow from a block's place in the grid and the launch's arguments alone.
class Places {
 public:
  explicit Places(const ir::Kernel& kernel) {
    for (const auto& argument : kernel.body->arguments) known_[argument.get()] = false;
    ir::walk(*kernel.body, [&](const Op& op) {
      if (!op.is(ir::Pure) || op.results.size() != 1 || !op.result()->type.is_scalar() ||
          !std::ranges::all_of(op.operands, [&](const Value* x) { return known_.contains(x); }))
        return;
      known_[op.result()] =
          op.kind == OpKind::BlockId ||
          std::ranges::any_of(op.operands, [&](const Value* x) { return varies(x); });
    });
  }

  bool is_known(const Value* value) const { return known_.contains(value); }
  bool varies(const Value* value) const { return is_known(value) && known_.at(value); }

 private:
  std::unordered_map<const Value*, bool> known_;
};

/// Computes a value of Places again, for the block that has these ids.
Value* recomputed(Builder& build, Value* value, ir::ValueMap& copies, const Values& ids) {
  const Op* op = value->op;
  if (op == nullptr) return value;
  if (op->kind == OpKind::BlockId) return ids[op->attributes.axis];
  if (const auto found = copies.find(value); found != copies.end()) return found->second;
  Values operands = op->operands;
  for (Value*& operand : operands) operand = recomputed(build, operand, copies, ids);
  return copies[value] = build.value(op->kind, operands, value->type, op->attributes);
}

/// A number that picks a block's tile of the result, such as its row.
struct Coordinate {
  Value* value = nullptr;
  int64_t factor = 1;    ///< the blocks that merge along it
  int axis = 0;          ///< of the grid, along which the next value probably lies
  Values divisors = {};  ///< whose product is probably the distance to it
};

/// Guesses where a coordinate's next value is, in the usual ways of ordering blocks.
bool find_neighbour(Coordinate& coordinate) {
  for (const Op* op = coordinate.value->op; op != nullptr; op = op->operands[0]->op) {
    if (op->result()->dtype() != DType::I32) break;
    coordinate.axis = op->attributes.axis;
    if (op->kind == OpKind::BlockId) return true;
    if (op->kind == OpKind::Div || op->kind == OpKind::FloorDiv) {
      coordinate.divisors.push_back(op->operands[1]);
    } else if (op->kind != OpKind::Mod && op->kind != OpKind::Rem) {
      break;
    }
  }
  return false;
}

/// How many tiles of this extent should become one. A NarrowMma packs only its right factor, so it
/// gains most from more rows.
int64_t factor_for(int64_t extent, bool is_rows_of_narrow) {
  constexpr int64_t kMostFactor = 4;  // each block has to check all the others of its group
  constexpr int64_t kLeastExtent = 16;
  if (extent < kLeastExtent || extent > (is_rows_of_narrow ? 256 : 64)) return 1;
  return std::min(kMostFactor, 512 / extent);
}

bool has_nested(const ir::Kernel& kernel, OpKind kind) {
  return std::ranges::any_of(find_ops(*kernel.body, kind),
                             [&](const Op* op) { return op->parent != kernel.body.get(); });
}

/// A helper may ask for the block's place again, in a loop or after it.
void unify_block_ids(ir::Kernel& kernel) {
  std::array<Op*, ir::kMostGridAxes> firsts = {};
  ir::ValueMap replaced;
  for (Op* id : find_ops(*kernel.body, OpKind::BlockId)) {
    Op*& first = firsts.at(id->attributes.axis);
    if (first != nullptr) {
      replaced[id->result()] = first->result();
      continue;
    }
    first = id;
    if (id->parent != kernel.body.get()) id->move_before(*kernel.body, kernel.body->ops.begin());
  }
  ir::replace_uses(*kernel.body, replaced);
  if (!replaced.empty()) passes::remove_dead_code(kernel);
}

std::vector<Coordinate> find_coordinates(const ir::Kernel& kernel, const Places& places,
                                         bool is_narrow) {
  const std::vector<Op*> stores = find_ops(*kernel.body, OpKind::Store);
  if (stores.empty()) return {};
  const analysis::Integers integers(kernel);
  const ir::Access store(*stores[0]);
  const Values offsets = store.indices();
  std::vector<Coordinate> found;
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    const int64_t extent = store.tile().shape[axis];
    for (const auto& [atom, coefficient] : integers.form(offsets[axis]).terms) {
      if (coefficient != extent || !places.varies(atom.value)) continue;
      Coordinate coordinate{atom.value->op->result(),
                            factor_for(extent, is_narrow && axis + 2 == offsets.size())};
      if (coordinate.factor > 1 && find_neighbour(coordinate) &&
          Widening(kernel, *kernel.body, atom.value, 1).is_possible()) {
        found.push_back(coordinate);
        break;
      }
    }
  }
  return found;
}

/// What else the kernel takes from its block's place. The blocks of a group must agree on it.
Values find_shared(const ir::Kernel& kernel, const Places& places,
                   const std::vector<Coordinate>& coordinates) {
  std::unordered_set<const Value*> moved;
  for (const Coordinate& coordinate : coordinates) moved.insert(coordinate.value);
  Values shared;
  const auto add = [&](Value* value) {
    if (places.varies(value) && !moved.contains(value) && std::ranges::count(shared, value) == 0)
      shared.push_back(value);
  };
  ir::walk(*kernel.body, [&](const Op& op) {
    const bool is_place = op.results.size() == 1 && places.is_known(op.result());
    const bool is_moved =
        std::ranges::any_of(op.operands, [&](Value* x) { return moved.contains(x); });
    if (is_place && !is_moved) return;
    if (is_place) moved.insert(op.result());
    std::ranges::for_each(op.operands, add);
    for (const auto& region : op.regions) std::ranges::for_each(region->yields, add);
  });
  for (const Coordinate& coordinate : coordinates) {
    for (Value* divisor : coordinate.divisors) {
      if (places.varies(divisor) && std::ranges::count(shared, divisor) == 0)
        shared.push_back(divisor);
    }
  }
  return shared;
}

/// Builds the test of whether a block's group is whole, which all its blocks answer alike.
class GroupTest {
 public:
  GroupTest(Builder& build, const std::vector<Coordinate>& coordinates, Values shared)
      : coordinates_(coordinates), shared_(std::move(shared)) {
    const ir::Type index = ir::Type::scalar(DType::I32);
    Value* blocks = build.integer(1, DType::I64);
    for (int axis = 0; axis < ir::kMostGridAxes; ++axis) {
      ids_.push_back(build.value(OpKind::BlockId, {}, index, {.axis = axis}));
      extents_.push_back(build.value(OpKind::GridExtent, {}, index, {.axis = axis}));
      blocks = build.apply(OpKind::Mul, {blocks, build.cast(extents_.back(), DType::I64)});
    }
    is_first = build.boolean(true);
    int64_t size = kGroupsPerThread;
    for (const Coordinate& coordinate : coordinates) {
      size *= coordinate.factor;
      ranks_.push_back(build.apply(
          OpKind::Mod, {own(build, coordinate.value), build.integer(coordinate.factor)}));
      is_first = both(build, is_first, build.apply(OpKind::Eq, {ranks_.back(), build.integer(0)}));
    }
    for (Value* value : shared_) own(build, value);
    Value* threads = build.value(OpKind::PoolThreads, {}, blocks->type);
    Value* least = build.apply(OpKind::Mul, {threads, build.integer(size, DType::I64)});
    is_whole = test(build, 0, build.apply(OpKind::Le, {least, blocks}), ids_, {});
    is_whole->name = "merges";
    is_first->name = "leads";
  }

  Value* is_whole;
  Value* is_first;

 private:
  static Value* both(Builder& build, Value* a, Value* b) {
    return build.apply(OpKind::And, {a, b});
  }
  /// This block's value, which the constructor has computed before any loop.
  Value* own(Builder& build, Value* value) { return recomputed(build, value, own_, ids_); }

  /// Loops over the places along the coordinates from `next` on. `wanted` has the earlier ones.
  Value* test(Builder& build, size_t next, Value* holds, Values ids, Values wanted) {
    if (next == coordinates_.size()) return test_member(build, holds, ids, wanted);
    const Coordinate& coordinate = coordinates_[next];
    Value* count =
        build.apply(OpKind::Select, {holds, build.integer(coordinate.factor), build.integer(0)});
    Op& op = build.counted_loop({build.integer(0), count, build.integer(1)});
    const ir::Loop loop(op);
    loop.index()->name = "member";
    loop.add_carried(holds);
    Builder inside = build.inside(loop.body());
    Value* distance = inside.apply(OpKind::Sub, {loop.index(), ranks_[next]});
    wanted.push_back(inside.apply(OpKind::Add, {own(inside, coordinate.value), distance}));
    for (Value* divisor : coordinate.divisors)
      distance = inside.apply(OpKind::Mul, {distance, own(inside, divisor)});
    ids[coordinate.axis] = inside.apply(OpKind::Add, {ids[coordinate.axis], distance});
    loop.next(0) = test(inside, next + 1, loop.carried(0), ids, wanted);
    return op.result();
  }

  Value* test_member(Builder& build, Value* holds, const Values& ids, const Values& wanted) {
    ir::ValueMap theirs;
    const auto require = [&](OpKind comparison, const Values& pair) {
      if (pair[0] != pair[1]) holds = both(build, holds, build.apply(comparison, pair));
    };
    for (int axis = 0; axis < ir::kMostGridAxes; ++axis) {
      if (ids[axis] == ids_[axis]) continue;
      require(OpKind::Le, {build.integer(0), ids[axis]});
      require(OpKind::Lt, {ids[axis], extents_[axis]});
    }
    for (size_t i = 0; i < wanted.size(); ++i)
      require(OpKind::Eq, {recomputed(build, coordinates_[i].value, theirs, ids), wanted[i]});
    for (Value* value : shared_)
      require(OpKind::Eq, {recomputed(build, value, theirs, ids), own(build, value)});
    return holds;
  }

  const std::vector<Coordinate>& coordinates_;
  const Values shared_;
  Values ids_;
  Values extents_;
  Values ranks_;  ///< of this block in its group, along each coordinate
  ir::ValueMap own_;
};

}  // namespace

void merge_blocks(ir::Kernel& kernel) {
  if (kernel.launch.block_dim != 0) return;
  const bool is_narrow = has_nested(kernel, OpKind::NarrowMma);
  if (!is_narrow && !has_nested(kernel, OpKind::MatMul)) return;
  unify_block_ids(kernel);
  const Places places(kernel);
  const std::vector<Coordinate> coordinates = find_coordinates(kernel, places, is_narrow);
  if (coordinates.empty()) return;

  // The first block of a group does the work of all, in a copy of the body with larger tiles.
  ir::Region wide;
  ir::ValueMap copies;
  Builder copier(wide);
  std::vector<Op*> originals;
  for (const auto& op : kernel.body->ops) copier.copy(*originals.emplace_back(op.get()), copies);
  for (const Coordinate& coordinate : coordinates) {
    Widening widening(kernel, wide, copies.at(coordinate.value), 1);
    if (!widening.is_possible()) return;
    widening.apply(coordinate.factor);
  }

  Builder build = Builder::at_start(*kernel.body, kernel.location);
  const GroupTest group(build, coordinates, find_shared(kernel, places, coordinates));
  const Op& choice = build.branch(group.is_whole);
  ir::Region& first = build.inside(choice.region(0)).branch(group.is_first).region(0);
  while (!wide.ops.empty()) wide.ops.front()->move_before(first, first.ops.end());
  for (Op* op : originals) op->move_before(choice.region(1), choice.region(1).ops.end());
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cpu
