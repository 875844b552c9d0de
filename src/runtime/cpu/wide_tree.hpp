// A mesh's binary tree, seen as one with 16 children to a node, whose boxes are tested together.
//
// Each wide node is made when a search first comes to it, and kept until the launch ends. So none
// is ever stale, and a part of a tree that no search reaches costs nothing. The nodes depend only
// on the tree, so it does no harm if two threads make the same one.
#ifndef TILEC_CPU_WIDE_TREE_HPP
#define TILEC_CPU_WIDE_TREE_HPP

#include <stddef.h>

#include "../spatial/layouts.hpp"
#include "vec.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

constexpr int kChildren = 16;

struct alignas(8) Child {
  enum Kind : uint8_t {
    Binary,  ///< node `first` of the binary tree, with about `count` items below it
    Wide,    ///< wide node `first`, or with kSpare one that is not kept
    Items,   ///< a leaf: `count` of the tree's items, from `first` on
    Copied,  ///< a leaf whose faces have been copied, from word `first` on
  };

  static constexpr int32_t kSpare = -1;

  int32_t first;
  int32_t count : 30;
  uint32_t kind : 2;
};

TILEC_FLATTEN Child acquire(Child& place) {
  Child child;
  __atomic_load(&place, &child, __ATOMIC_ACQUIRE);
  return child;
}

TILEC_FLATTEN Child publish(Child& place, Child child) {
  __atomic_store(&place, &child, __ATOMIC_RELEASE);
  return child;
}

struct alignas(kLineBytes) WideNode {
  float planes[2][3][kChildren];  ///< the boxes' lower corners, and their upper ones
  Child children[kChildren];
};

/// Writes four rows for a leaf: each face's first index, its second, its third, and its number.
static inline void copy_faces(const spatial::MeshLayout& mesh, int32_t first, int64_t count,
                              int32_t* rows) {
  const auto* const indices = static_cast<const int32_t*>(mesh.indices.data);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t face = rows[3 * count + i] = mesh.tree.order[first + i];
#pragma GCC unroll 3
    for (int k = 0; k < 3; ++k) rows[k * count + i] = indices[3 * face + k];
  }
}

/// The wide nodes of all the trees that a launch has searched.
class WideNodes {
 public:
  /// How many of its bytes must start as zeros.
  static constexpr size_t zeroed_bytes() { return offsetof(WideNodes, nodes_); }

  /// The place of the child at which a search from `node` starts, or null if there is no room.
  /// Until that is opened it holds zeros.
  Child* find_root(const spatial::TreeLayout& tree, int32_t node) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    constexpr unsigned kTries = 8;
    const auto key = reinterpret_cast<uintptr_t>(tree.node_lowers + node);
    for (unsigned i = 0; i < kTries; ++i) {
      Root& root = roots_[((key * kGoldenRatio >> (64 - kRootBits)) + i) % (1U << kRootBits)];
      uintptr_t held = __atomic_load_n(&root.key, __ATOMIC_RELAXED);
      if (held == 0 && __atomic_compare_exchange_n(&root.key, &held, key, false, __ATOMIC_RELAXED,
                                                   __ATOMIC_RELAXED))
        return &root.child;
      if (held == key) return &root.child;
    }
    return nullptr;
  }

  static Child binary_root(const spatial::TreeLayout& tree, int32_t node) {
    int32_t items = min(tree.num_items, 1 << 28);
    for (int32_t above = node; above >= 0 && above != *tree.root; items /= 2)
      above = tree.node_parents[above];
    return {node, items, Child::Binary};
  }

  /// Gives what a binary child becomes, and keeps that in its `place` if there is room. If not, a
  /// wide node is made in `spare`.
  __attribute__((noinline)) Child open(const spatial::MeshLayout& mesh, Child binary, Child& place,
                                       WideNode& spare) {
    const Child seen = as_leaf(mesh.tree, binary);
    if (seen.kind == Child::Items) {
      const int32_t first = take(
          words_used_, max<int64_t>(int64_t{4} * seen.count, 2 * seen.count + kChildren), kWords);
      if (first == Child::kSpare) return publish(place, seen);
      copy_faces(mesh, seen.first, seen.count, words_ + first);
      return publish(place, {first, seen.count, Child::Copied});
    }
    const Child made = {take(nodes_used_, 1, kNodes), 0, Child::Wide};
    widen(mesh.tree, seen, node(made, spare));
    return made.first == Child::kSpare ? made : publish(place, made);
  }

  WideNode& node(Child wide, WideNode& spare) {
    return rarely(wide.first == Child::kSpare) ? spare : nodes_[wide.first];
  }
  /// Whole vectors may be loaded of its rows of indices, and touch no other leaf.
  const int32_t* rows(Child copied) const { return words_ + copied.first; }

 private:
  // Each is 32 MiB, which is enough for two million faces. Only what is used takes up memory.
  static constexpr int32_t kNodes = 1 << 16;
  static constexpr int32_t kWords = 1 << 23;
  static constexpr int kRootBits = 12;
  static constexpr uint32_t kLeaf = 1U << 31;

  static int32_t take(int64_t& used, int64_t count, int32_t room) {
    if (__atomic_load_n(&used, __ATOMIC_RELAXED) + count > room) return Child::kSpare;
    const int64_t first = __atomic_fetch_add(&used, count, __ATOMIC_RELAXED);
    return first + count > room ? Child::kSpare : static_cast<int32_t>(first);
  }

  /// A leaf of all the items below a binary child, if they are few and follow each other. If not,
  /// the child again, with a better guess.
  static Child as_leaf(const spatial::TreeLayout& tree, Child child) {
    constexpr int kMostItems = 2 * kChildren;
    int32_t nodes[2 * kMostItems];
    nodes[0] = child.first;
    int found = 1;
    int32_t first = INT32_MAX;
    int32_t end = 0;
    int32_t count = 0;
    for (int next = 0; next < found; ++next) {
      const uint32_t low = tree.node_lowers[nodes[next]].link;
      const auto left = static_cast<int32_t>(low & ~kLeaf);
      const auto right = static_cast<int32_t>(tree.node_uppers[nodes[next]].link & ~kLeaf);
      if (low >= kLeaf) {
        __builtin_prefetch(tree.order + left);
        first = min(first, left);
        end = max(end, right);
        count += right - left;
      } else if (child.count > 2 * kMostItems) {
        return child;
      } else if (found + 2 > 2 * kMostItems) {
        return {child.first, 6 * kMostItems, Child::Binary};
      } else {
        nodes[found++] = left;
        nodes[found++] = right;
      }
    }
    const bool is_leaf = found == 1 || (count <= kMostItems && end - first == count);
    return is_leaf ? Child{first, count, Child::Items} : Child{child.first, count, Child::Binary};
  }

  /// Takes up to four levels of the binary tree. The top takes fewer, so that the wide nodes under
  /// it are full, and their leaves nearly so.
  static void widen(const spatial::TreeLayout& tree, Child parent, WideNode& wide) {
    constexpr int kMostAimedAt = 14;  // items of a leaf
    int levels_to_leaves = 1;
    while (parent.count >> levels_to_leaves > kMostAimedAt) ++levels_to_leaves;
    Child* const children = wide.children;
    children[0] = parent;
    int count = 1;
    for (int levels = (levels_to_leaves - 1) % 4 + 1; levels > 0; --levels) {
      for (int i = count - 1; i >= 0; --i) {
        const uint32_t left = tree.node_lowers[children[i].first].link;
        if (left >= kLeaf) continue;
        const uint32_t right = tree.node_uppers[children[i].first].link & ~kLeaf;
        const int32_t items = children[i].count / 2;
        children[i] = {static_cast<int32_t>(left), items, Child::Binary};
        children[count++] = {static_cast<int32_t>(right), items, Child::Binary};
      }
    }
    for (int i = 0; i < kChildren; ++i) {
      constexpr float kFar = __builtin_inff();
      if (i >= count) children[i] = {0, 0, Child::Items};
      for (int axis = 0; axis < 3; ++axis) {
        const int32_t node = children[i].first;
        wide.planes[0][axis][i] = i < count ? tree.node_lowers[node].point[axis] : kFar;
        wide.planes[1][axis][i] = i < count ? tree.node_uppers[node].point[axis] : -kFar;
      }
    }
  }

  struct Root {
    uintptr_t key;
    Child child;
  };

  Root roots_[1 << kRootBits];
  int64_t nodes_used_;
  int64_t words_used_;
  WideNode nodes_[kNodes];
  int32_t words_[kWords];
};

}  // namespace
}  // namespace tilec::cpu

#endif
