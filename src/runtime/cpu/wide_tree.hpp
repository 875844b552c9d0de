// A mesh's binary tree, seen as one with 16 children to a node, whose boxes are tested together.
//
// A thread makes each wide node when a search first comes to it, and keeps it until the launch
// ends. So none is ever stale, and a launch of a few searches pays for a few nodes. The nodes
// depend only on the tree, so a search gives the same whatever came before it.
#ifndef TILEC_CPU_WIDE_TREE_HPP
#define TILEC_CPU_WIDE_TREE_HPP

#include "../spatial/layouts.hpp"
#include "vec.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

constexpr int kChildren = 16;

struct Child {
  enum Kind : uint8_t {
    Binary,  ///< node `first` of the binary tree, with about `count` items below it
    Wide,    ///< wide node `first`
    Items,   ///< a leaf: `count` of the tree's items, from `first` on
    Copied,  ///< a leaf whose faces have been copied, from word `first` on
  };

  int32_t first;
  int32_t count : 30;
  uint32_t kind : 2;
};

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

/// The wide nodes of all the trees that a thread has searched.
class WideNodes {
 public:
  static constexpr int kDeepest = 64;

  void forget() {
    nodes_used_ = words_used_ = 0;
    __builtin_memset(has_root_, 0, sizeof has_root_);
  }

  /// Where a search of the binary tree from `node` starts.
  Child& root(const spatial::TreeLayout& tree, int32_t node) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const spatial::Corner* const key = tree.node_lowers + node;
    const uint64_t slot = reinterpret_cast<uintptr_t>(key) * kGoldenRatio >> (64 - kRootBits);
    if ((has_root_[slot / 64] >> slot % 64 & 1) == 0 || roots_[slot].key != key) {
      has_root_[slot / 64] |= uint64_t{1} << slot % 64;
      int32_t items = min(tree.num_items, 1 << 28);
      for (int32_t above = node; above >= 0 && above != *tree.root; items /= 2)
        above = tree.node_parents[above];
      roots_[slot] = {key, {node, items, Child::Binary}};
    }
    return roots_[slot].child;
  }

  /// Gives what a binary child becomes, and keeps that in its place if there is room. If not, the
  /// wide node is the spare one for this `depth` of the search.
  __attribute__((noinline)) Child open(const spatial::MeshLayout& mesh, Child& child, int depth) {
    if (const Child leaf = as_leaf(mesh.tree, child); leaf.kind == Child::Items) {
      if (leaf.count > (kWords - words_used_) / 4) return child = leaf;
      copy_faces(mesh, leaf.first, leaf.count, words_ + words_used_);
      child = {words_used_, leaf.count, Child::Copied};
      words_used_ += 4 * leaf.count;
      return child;
    }
    const bool has_room = nodes_used_ < kNodes;
    const Child made = {has_room ? nodes_used_++ : kNodes + depth, 0, Child::Wide};
    widen(mesh.tree, child, nodes_[made.first]);
    return has_room ? child = made : made;
  }

  WideNode& node(Child wide) { return nodes_[wide.first]; }
  /// A vector may be loaded from any of its words.
  const int32_t* rows(Child copied) const { return words_ + copied.first; }

 private:
  // Each is 8 MiB, which is enough for half a million faces or more.
  static constexpr int32_t kNodes = 1 << 14;
  static constexpr int32_t kWords = 1 << 21;
  static constexpr int kRootBits = 12;
  static constexpr uint32_t kLeaf = 1U << 31;

  /// A leaf of all the items below a binary child, if they are few and follow each other.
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
        first = min(first, left);
        end = max(end, right);
        count += right - left;
      } else if (child.count > 2 * kMostItems || found + 2 > 2 * kMostItems) {
        return child;
      } else {
        nodes[found++] = left;
        nodes[found++] = right;
      }
    }
    const bool is_leaf = found == 1 || (count <= kMostItems && end - first == count);
    return is_leaf ? Child{first, count, Child::Items} : child;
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
    const spatial::Corner* key;
    Child child;
  };

  int32_t nodes_used_;
  int32_t words_used_;
  uint64_t has_root_[(1 << kRootBits) / 64];
  Root roots_[1 << kRootBits];
  WideNode nodes_[kNodes + kDeepest];
  int32_t words_[kWords + kChildren];
};

}  // namespace
}  // namespace tilec::cpu

#endif
