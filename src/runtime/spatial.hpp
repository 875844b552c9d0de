// Trees, meshes and hash grids for Warp's queries. A kernel takes one's `id()`. A program that uses
// this links the target `<library>_tilec_spatial`.
//
// Each keeps its memory in the resource that it is given. With managed memory, and arrays that lie
// there too, one handle serves both the CPU and CUDA. What takes a `Cuda` then enqueues its work on
// the GPU, and needs the target `<library>_tilec_spatial_cuda`.
#ifndef TILEC_SPATIAL_HPP
#define TILEC_SPATIAL_HPP

#include <algorithm>
#include <array>
#include <memory_resource>
#include <stdexcept>
#include <vector>

#include "spatial/handles.hpp"
#include "spatial/layouts.hpp"
#include "tilec.hpp"

namespace tilec {
namespace spatial {

template <class Vec3>
const Point* as_points(const Vec3* points) {
  static_assert(sizeof(Vec3) == sizeof(Point), "a point is three floats");
  return reinterpret_cast<const Point*>(points);
}

// ---- What writes them

enum class Fit : uint8_t { KeepOrder, Sort };

/// Throws unless the target can reach this.
inline void require_reach(Cpu /*target*/, const void* /*layout*/) {}
void require_reach(Cuda target, const void* layout);

inline void copy_points(Cpu /*target*/, const void* from, int32_t count, Point* to) {
  std::copy_n(static_cast<const char*>(from), count * sizeof(Point), reinterpret_cast<char*>(to));
}
void copy_points(Cuda target, const void* from, int32_t count, Point* to);

inline void wait_for(Cpu /*target*/) {}
void wait_for(Cuda target);

/// On a GPU these only enqueue. They are told the sizes, so that the host need not touch a layout.
template <class Target>
struct Updates {
  /// From the items' boxes.
  static void fit(Target target, const TreeLayout& tree, int32_t items, Fit how);
  /// Finds the faces' boxes.
  static void measure(Target target, const MeshLayout& mesh, int32_t faces);
  static void fill(Target target, const GridLayout& grid, int32_t cells, const void* points,
                   int32_t count, float width);
};

/// A layout at an address that stays put, and its id.
template <class Layout, Kind Which>
class Handle {
 public:
  explicit Handle(std::pmr::memory_resource* memory)
      : layout_(1, memory), id_(Which, layout_.data(), memory) {}

  uint64_t id() const { return id_.value(); }

 protected:
  Layout& layout() { return layout_[0]; }

 private:
  std::pmr::vector<Layout> layout_;
  Id id_;
};

/// The memory of some boxes, and of a tree over them.
class Tree {
 public:
  Tree(int32_t count, std::pmr::memory_resource* memory)
      : items(checked(count)),
        lowers(items, memory),
        uppers(items, memory),
        order_(items, memory),
        node_lowers_(std::max(2 * items - 1, 0), memory),
        node_uppers_(node_lowers_.size(), memory),
        parents_(node_lowers_.size(), memory),
        root_(1, memory) {}

  TreeLayout layout() const {
    TreeLayout tree{};
    tree.node_lowers = node_lowers_.data();
    tree.node_uppers = node_uppers_.data();
    tree.node_parents = parents_.data();
    tree.order = order_.data();
    tree.max_nodes = static_cast<int32_t>(parents_.size());
    tree.root = root_.data();
    tree.item_lowers = lowers.data();
    tree.item_uppers = uppers.data();
    tree.num_items = items;
    tree.leaf_size = kLeafSize;
    return tree;
  }

  const int32_t items;
  std::pmr::vector<Point> lowers;
  std::pmr::vector<Point> uppers;

 private:
  static constexpr int32_t kLeafSize = 4;

  /// Kernels number the four words of each node's half with an int32.
  static int32_t checked(int32_t count) {
    if (count < 0 || count > INT32_MAX / 8)
      throw std::invalid_argument("tilec: a count is out of range");
    return count;
  }

  std::pmr::vector<int32_t> order_;
  std::pmr::vector<Corner> node_lowers_;
  std::pmr::vector<Corner> node_uppers_;
  std::pmr::vector<int32_t> parents_;
  std::pmr::vector<int32_t> root_;
};

}  // namespace spatial

/// `wp.Bvh`. It copies the boxes, from arrays of three floats each. A GPU takes any memory.
class Bvh : public spatial::Handle<spatial::TreeLayout, spatial::Kind::Bvh> {
 public:
  template <class Target, class Vec3>
  Bvh(Target target, const Vec3* lowers, const Vec3* uppers, int32_t count,
      std::pmr::memory_resource* memory)
      : Handle(memory), tree_(count, memory) {
    layout() = tree_.layout();
    rebuild(target, spatial::as_points(lowers), spatial::as_points(uppers));
  }
  template <class Vec3>
  Bvh(const Vec3* lowers, const Vec3* uppers, int32_t count,
      std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : Bvh(cpu, lowers, uppers, count, memory) {}

  /// Follows as many boxes as before to their new places, and keeps the tree's shape.
  template <class Target>
  void refit(Target target, const void* lowers, const void* uppers) {
    fit(target, lowers, uppers, spatial::Fit::KeepOrder);
  }
  template <class Vec3>
  void refit(const Vec3* lowers, const Vec3* uppers) {
    refit(cpu, spatial::as_points(lowers), spatial::as_points(uppers));
  }

  /// Gives the tree a new shape, for boxes that have moved far.
  template <class Target>
  void rebuild(Target target, const void* lowers, const void* uppers) {
    fit(target, lowers, uppers, spatial::Fit::Sort);
  }

 private:
  template <class Target>
  void fit(Target target, const void* lowers, const void* uppers, spatial::Fit how) {
    spatial::require_reach(target, &layout());
    spatial::copy_points(target, lowers, tree_.items, tree_.lowers.data());
    spatial::copy_points(target, uppers, tree_.items, tree_.uppers.data());
    spatial::Updates<Target>::fit(target, layout(), tree_.items, how);
  }

  spatial::Tree tree_;
};

/// `wp.Mesh`. It refers to the caller's arrays, which must outlive it.
class Mesh : public spatial::Handle<spatial::MeshLayout, spatial::Kind::Mesh> {
 public:
  /// Each face has three `indices`. The CPU throws if one names no point, and a GPU traps.
  template <class Target, class Vec3>
  Mesh(Target target, const Vec3* points, int32_t point_count, const int32_t* indices,
       int32_t face_count, std::pmr::memory_resource* memory)
      : Handle(memory), tree_(face_count, memory) {
    spatial::MeshLayout& mesh = layout();
    mesh.points = field(spatial::as_points(points), point_count);
    mesh.indices = field(indices, 3 * face_count);
    mesh.face_lowers = tree_.lowers.data();
    mesh.face_uppers = tree_.uppers.data();
    mesh.num_points = point_count;
    mesh.num_faces = face_count;
    mesh.tree = tree_.layout();
    rebuild(target);
  }
  template <class Vec3>
  Mesh(const Vec3* points, int32_t point_count, const int32_t* indices, int32_t face_count,
       std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : Mesh(cpu, points, point_count, indices, face_count, memory) {}

  /// One for each point.
  template <class Vec3>
  void set_velocities(const Vec3* velocities) {
    layout().velocities = field(spatial::as_points(velocities), layout().num_points);
  }

  /// As those of Bvh. Call one after the points have moved.
  template <class Target = Cpu>
  void refit(Target target = cpu) {
    fit(target, spatial::Fit::KeepOrder);
  }
  template <class Target = Cpu>
  void rebuild(Target target = cpu) {
    fit(target, spatial::Fit::Sort);
  }

 private:
  template <class Target>
  void fit(Target target, spatial::Fit how) {
    spatial::require_reach(target, &layout());
    if constexpr (std::is_same_v<Target, Cpu>) check_indices();
    spatial::Updates<Target>::measure(target, layout(), tree_.items);
    spatial::Updates<Target>::fit(target, layout().tree, tree_.items, how);
  }

  void check_indices() {
    const auto* first = static_cast<const int32_t*>(layout().indices.data);
    const int32_t points = layout().num_points;
    if (std::any_of(first, first + int64_t{3} * tree_.items,
                    [&](int32_t index) { return index < 0 || index >= points; }))
      throw std::invalid_argument("tilec::Mesh: an index names no point");
  }

  template <class T>
  static tilec_array_field field(const T* data, int32_t count) {
    return {const_cast<T*>(data), nullptr, {count}, {sizeof(T)}, 1, 0};
  }

  spatial::Tree tree_;
};

/// `wp.HashGrid` of float32 points. Space wraps around after this many cells along each axis.
class HashGrid : public spatial::Handle<spatial::GridLayout, spatial::Kind::HashGrid> {
 public:
  HashGrid(int32_t x, int32_t y, int32_t z,
           std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : Handle(memory), cells_(memory), ids_(memory), starts_(memory) {
    if (std::min({x, y, z}) < 1 || static_cast<double>(x) * y * z > 1 << 30)
      throw std::invalid_argument("tilec::HashGrid: it needs from 1 to 2^30 cells");
    starts_.resize(static_cast<size_t>(x) * y * z + 1);
    layout().cells = {x, y, z};
    layout().cell_starts = starts_.data();
    layout().cell_ends = starts_.data() + 1;
  }

  /// Sorts the points into cells of this width. A GPU reads them from its own memory or managed
  /// memory, and is waited for if there are more of them than ever before.
  template <class Target>
  void build(Target target, const void* points, int32_t count, float width) {
    if (count < 0 || !(width > 0))
      throw std::invalid_argument("tilec::HashGrid: the count or the width is out of range");
    spatial::require_reach(target, &layout());
    if (static_cast<size_t>(count) > ids_.size()) {
      spatial::wait_for(target);
      make_room(count);
    }
    spatial::Updates<Target>::fill(target, layout(), static_cast<int32_t>(starts_.size() - 1),
                                   points, count, width);
  }
  template <class Vec3>
  void build(const Vec3* points, int32_t count, float width) {
    build(cpu, spatial::as_points(points), count, width);
  }

 private:
  void make_room(int32_t count) {
    cells_.resize(count);
    layout().point_cells = cells_.data();
    ids_.resize(count);
    layout().point_ids = ids_.data();
    layout().max_points = count;
  }

  std::pmr::vector<int32_t> cells_;
  std::pmr::vector<int32_t> ids_;
  std::pmr::vector<int32_t> starts_;
};

}  // namespace tilec

#endif
