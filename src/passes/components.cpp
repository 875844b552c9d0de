#include "passes/components.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "analysis/memory.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"

namespace tilec::passes {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kMostComponents = 4;
constexpr int kMostColumns = 64;

/// The constant last index of an access that may be one of such a group, or -1.
int component_of(const Op& op) {
  if (!ir::Access::matches(op) || ir::Access(op).is_box() || !op.attributes.in_bounds) return -1;
  const ir::Access access(op);
  if (!access.tile().is_scalar() || ir::byte_size(access.tile().dtype) < 4 ||
      access.tile().dtype == ir::DType::TF32 || access.array()->rank() < 2 ||
      is_in_block(access.array()))
    return -1;
  const bool is_plain = op.kind == OpKind::Atomic ? is_relaxed_float_atomic(op) &&
                                                        op.attributes.atomic == ir::AtomicKind::Add
                                                  : op.attributes.order == ir::MemoryOrder::Weak;
  const bool pads = op.kind == OpKind::Gather &&
                    access.padding()->constant() != ir::Scalar::of_int(access.tile().dtype, 0);
  const auto last = op.operands.back()->constant();
  return is_plain && !pads && last &&
                 last->as_int() < (op.attributes.by_columns ? kMostColumns : 2 * kMostComponents)
             ? static_cast<int>(last->as_int())
             : -1;
}

bool is_same_vector(const Op& a, const Op& b) {
  if (component_of(b) < 0 || a.operands[0] != b.operands[0]) return false;
  const Value* mask = ir::Access(a).mask();
  const Value* other = ir::Access(b).mask();
  return (mask == other || (mask->constant() && mask->constant() == other->constant())) &&
         std::equal(a.operands.begin() + 3, a.operands.end() - 1, b.operands.begin() + 3);
}

/// Leaves of some components the few that follow `first` with no gap.
void keep_neighbours(std::map<int, Op*>& components, int first) {
  int end = first;
  while (end < first + kMostComponents && components.contains(end)) ++end;
  std::erase_if(components, [&](const auto& one) { return one.first < first || one.first >= end; });
}

class Grouper {
 public:
  explicit Grouper(const ir::Kernel& kernel) : kernel_(kernel) {
    ir::for_each_use(*kernel.body, [&](const Value* value) { used_.insert(value); });
  }

  void group(Op& first) {
    if (!is_member(first) || first.attributes.count > 0) return;
    std::map<int, Op*> found = siblings(first);
    if (first.attributes.by_columns) keep_neighbours(found, component_of(first));
    const auto count = std::ssize(found);
    if (count < 2 || count > kMostComponents ||
        (!first.attributes.by_columns && found.rbegin()->first != count - 1))
      return;
    // Reads move up to the first of them, and writes down to the last.
    auto place = first.position;
    for (auto left = count; first.is(ir::Writes) && left > 0; ++place)
      left -=
          std::ranges::count_if(found, [&](const auto& one) { return one.second == place->get(); });
    while (place != first.parent->ops.end() &&
           std::ranges::any_of(found, [&](const auto& one) { return one.second == place->get(); }))
      ++place;
    for (const auto& [component, op] : found) {
      op->move_before(*first.parent, place);
      op->attributes.count = static_cast<int>(count);
    }
    if (first.is(ir::Writes)) return;
    ir::Builder build = ir::Builder::before(*found.begin()->second);
    for (const auto& [component, op] : found) {
      op->operands[1] = build.filled(op->result()->type, 0);
      op->operands[2] = first.operands[2];
      op->operands.back() = build.integer(component, op->operands.back()->dtype());
    }
  }

 private:
  bool is_member(const Op& op) const {
    if (component_of(op) < 0) return false;
    if (op.kind != OpKind::Atomic) return !kernel_.gpu;
    const auto is_parameter = [](const Value* root) { return root->op == nullptr; };
    return std::ranges::all_of(analysis::memory_roots(op.operands[0]), is_parameter) &&
           op.attributes.per_lane && op.attributes.scope != ir::MemoryScope::System &&
           !op.attributes.accumulates && !used_.contains(op.result());
  }

  /// Whether two components cannot be one element, as they are under a stride of zero.
  bool are_apart(const Op& access) const {
    for (const ir::Region* region = access.parent; region->parent != nullptr;
         region = region->parent->parent) {
      const Op& outer = *region->parent;
      if (outer.kind == OpKind::If && outer.operands[0]->made_by(OpKind::LaunchFact) != nullptr)
        return region == &outer.region(0);
    }
    const Value* array = access.operands[0];
    if (array->region != kernel_.body.get()) return false;
    const ir::Shape& strides = kernel_.parameters[array->index()].strides;
    return !strides.empty() && strides.back() == 1;
  }

  /// The like accesses that can come to stand beside this one, by their components.
  std::map<int, Op*> siblings(Op& first) const {
    constexpr int kFurthest = 64;
    std::map<int, Op*> found;
    std::set<int> passed;  // the components that other accesses have touched meanwhile
    auto next = first.position;
    for (int i = 0; i < kFurthest && next != first.parent->ops.end(); ++i, ++next) {
      Op& op = **next;
      if (op.is(ir::Pure)) continue;
      const int component = component_of(op);
      const bool is_near = is_same_vector(first, op);
      if (is_near && op.kind == first.kind) {
        if (!is_member(op) || op.attributes != first.attributes ||
            (op.kind == OpKind::Gather && passed.contains(component)) ||
            !found.emplace(component, &op).second)
          break;
      } else if (is_near && are_apart(first) &&
                 !(first.is(ir::Writes) && found.contains(component))) {
        passed.insert(component);
      } else if (first.kind != OpKind::Gather || op.kind != OpKind::Gather ||
                 op.attributes.order != ir::MemoryOrder::Weak) {
        break;
      }
    }
    return found;
  }

  const ir::Kernel& kernel_;
  std::unordered_set<const Value*> used_;
};

}  // namespace

bool is_relaxed_float_atomic(const Op& op) {
  return op.kind == OpKind::Atomic && op.result()->type.is_scalar() &&
         ir::is_float(op.result()->dtype()) && op.attributes.order <= ir::MemoryOrder::Relaxed &&
         !is_in_block(op.operands[0]);
}

bool is_in_block(const Value* array) {
  while (array->made_by(OpKind::SubArray) != nullptr || array->made_by(OpKind::Slice) != nullptr)
    array = array->op->operands[0];
  return array->made_by(OpKind::Alloc) != nullptr;
}

std::vector<const Op*> components_from(const Op& first) {
  const int start = first.attributes.by_columns ? std::max(component_of(first), 0) : 0;
  const int count = component_of(first) == start ? first.attributes.count : 0;
  std::vector<const Op*> found;
  for (auto next = first.position; std::ssize(found) < count; ++next) {
    if (next == first.parent->ops.end() || (*next)->kind != first.kind ||
        !is_same_vector(first, **next) || component_of(**next) != start + std::ssize(found))
      return {};
    found.push_back(next->get());
  }
  return found;
}

void group_components(ir::Kernel& kernel) {
  if (kernel.launch.block_dim == 0) return;
  std::vector<Op*> ops;
  ir::walk(*kernel.body, [&](Op& op) { ops.push_back(&op); });
  Grouper grouper(kernel);
  for (Op* op : ops) grouper.group(*op);
}

}  // namespace tilec::passes
