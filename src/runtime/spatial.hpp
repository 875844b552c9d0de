// Trees, meshes and hash grids for Warp's queries, made on the host. A kernel takes one's `id()`.
//
// Each keeps its memory in the resource that it is given. With managed memory, and arrays that lie
// there too, one handle serves both the CPU and CUDA. The methods that take a `Cuda` then
// enqueue their work on the GPU; they are in the target `<library>_tilec_spatial_cuda`.
#ifndef TILEC_SPATIAL_HPP
#define TILEC_SPATIAL_HPP

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory_resource>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "records.h"
#include "spatial/handles.hpp"
#include "tilec.hpp"

namespace tilec {
namespace spatial {

using Point = std::array<float, 3>;

/// Element `i` of an array of any type that holds three floats.
template <class Vec3>
Point point_at(const Vec3* points, int32_t i) {
  static_assert(sizeof(Vec3) == sizeof(Point), "a point is three floats");
  Point point;
  std::memcpy(point.data(), points + i, sizeof(point));
  return point;
}

struct Box {
  Point low = {INFINITY, INFINITY, INFINITY};
  Point high = {-INFINITY, -INFINITY, -INFINITY};

  void add(const Point& lower, const Point& upper) {
    for (size_t axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], lower[axis]);
      high[axis] = std::max(high[axis], upper[axis]);
    }
  }
};

// ---- What kernels read. The layouts are Warp's.

struct alignas(16) Corner {
  Point point;
  uint32_t link;
};

struct TreeLayout {
  const Corner* node_lowers;
  const Corner* node_uppers;
  const int32_t* node_parents;
  const int32_t* node_counts;
  const int32_t* order;
  int32_t max_depth, max_nodes, num_nodes, num_leaves;
  const int32_t* root;
  const Point* item_lowers;
  const Point* item_uppers;
  const int32_t* item_groups;
  int32_t num_items, leaf_size, constructor;
  void* context;
};

struct MeshLayout {
  tilec_array_field points, velocities, indices;
  const Point* face_lowers;
  const Point* face_uppers;
  const void* moments;
  int32_t num_points, num_faces;
  TreeLayout tree;
  void* context;
  float average_edge_length;
};

struct GridLayout {
  const int32_t* point_cells;
  const int32_t* point_ids;
  const uint64_t* point_keys;
  const int32_t* cell_starts;
  const int32_t* cell_ends;
  std::array<int32_t, 3> cells;
  int32_t num_points, max_points, max_keys, has_groups;
  void* context;
  float cell_width, inverse_width;
};

/// Of a point, in a grid of so many `cells` along each axis.
TILEC_INLINE int32_t cell_of(const float* point, const int32_t* cells, float inverse_width) {
  int32_t cell = 0;
  for (int axis = 2; axis >= 0; --axis) {
    const float place = point[axis] * inverse_width;
    const double within =
        fmin(fmax(std::isnan(place) ? 0 : ::floor(double{place}), double{INT32_MIN}),
             double{INT32_MAX - 1});
    const int32_t rest = static_cast<int32_t>(within) % cells[axis];
    cell = cell * cells[axis] + (rest < 0 ? rest + cells[axis] : rest);
  }
  return cell;
}

enum class Fit : uint8_t { KeepOrder, Sort };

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

/// Boxes, and a tree over them. Its leaves come first, and every other node before its children.
class Tree {
 public:
  Tree(int32_t count, std::pmr::memory_resource* memory)
      : lowers(checked(count), memory),
        uppers(lowers.size(), memory),
        order(lowers.size(), memory),
        node_lowers_(memory),
        node_uppers_(memory),
        parents_(memory),
        arrivals_(memory),
        root_(1, memory) {}

  /// Halves the boxes again and again, along the axis in which their centres spread most.
  TreeLayout build() {
    const auto count = static_cast<int32_t>(order.size());
    leaves_ = (count + kLeafSize - 1) / kLeafSize;
    const int32_t nodes = std::max(2 * leaves_ - 1, 0);
    node_lowers_.resize(nodes);
    node_uppers_.resize(nodes);
    parents_.resize(nodes);
    arrivals_.resize(nodes);
    std::iota(order.begin(), order.end(), 0);
    int32_t next = leaves_;
    if (count > 0) root_[0] = split(0, leaves_, -1, next);
    refit();
    return {node_lowers_.data(),
            node_uppers_.data(),
            parents_.data(),
            arrivals_.data(),
            order.data(),
            0,
            nodes,
            nodes,
            leaves_,
            root_.data(),
            lowers.data(),
            uppers.data(),
            nullptr,
            count,
            kLeafSize,
            0,
            nullptr};
  }

  void refit() {
    const auto nodes = static_cast<int32_t>(parents_.size());
    for (int32_t step = 0; step < nodes; ++step) {
      const int32_t node = step < leaves_ ? step : nodes - 1 - (step - leaves_);
      const uint32_t first = node_lowers_[node].link & ~kLeaf;
      const uint32_t second = node_uppers_[node].link;
      Box box;
      if (node < leaves_) {
        for (uint32_t i = first; i < second; ++i) box.add(lowers[order[i]], uppers[order[i]]);
      } else {
        for (const uint32_t child : {first, second})
          box.add(node_lowers_[child].point, node_uppers_[child].point);
      }
      node_lowers_[node].point = box.low;
      node_uppers_[node].point = box.high;
    }
  }

  std::pmr::vector<Point> lowers;
  std::pmr::vector<Point> uppers;
  std::pmr::vector<int32_t> order;  ///< of the items in the leaves

 private:
  static constexpr int32_t kLeafSize = 4;
  static constexpr uint32_t kLeaf = 1U << 31U;

  static size_t checked(int32_t count) {
    if (count < 0 || count > INT32_MAX / 4)
      throw std::invalid_argument("tilec: a count is out of range");
    return static_cast<size_t>(count);
  }

  /// Makes the node over the leaves from `first` to `last`.
  int32_t split(int32_t first, int32_t last, int32_t parent, int32_t& next) {
    const int32_t begin = first * kLeafSize;
    const int32_t end = std::min(last * kLeafSize, static_cast<int32_t>(order.size()));
    const int32_t node = last - first == 1 ? first : next++;
    parents_[node] = parent;
    if (node == first) {
      node_lowers_[node].link = static_cast<uint32_t>(begin) | kLeaf;
      node_uppers_[node].link = static_cast<uint32_t>(end);
      return node;
    }
    const auto centre = [&](int32_t item, size_t axis) {
      const float twice = lowers[item][axis] + uppers[item][axis];
      return std::isnan(twice) ? 0.0F : twice;
    };
    Box spread;
    for (int32_t i = begin; i < end; ++i) {
      const Point point = {centre(order[i], 0), centre(order[i], 1), centre(order[i], 2)};
      spread.add(point, point);
    }
    size_t axis = 0;
    for (size_t other = 1; other < 3; ++other) {
      if (spread.high[other] - spread.low[other] > spread.high[axis] - spread.low[axis])
        axis = other;
    }
    const int32_t middle = (first + last) / 2;
    std::nth_element(order.begin() + begin, order.begin() + int64_t{middle} * kLeafSize,
                     order.begin() + end,
                     [&](int32_t a, int32_t b) { return centre(a, axis) < centre(b, axis); });
    node_lowers_[node].link = static_cast<uint32_t>(split(first, middle, node, next));
    node_uppers_[node].link = static_cast<uint32_t>(split(middle, last, node, next));
    return node;
  }

  std::pmr::vector<Corner> node_lowers_;
  std::pmr::vector<Corner> node_uppers_;
  std::pmr::vector<int32_t> parents_;
  std::pmr::vector<int32_t> arrivals_;  ///< at each node, while a GPU refits
  std::pmr::vector<int32_t> root_;
  int32_t leaves_ = 0;
};

}  // namespace spatial

/// `wp.Bvh`. It copies the boxes.
class Bvh : public spatial::Handle<spatial::TreeLayout, spatial::Kind::Bvh> {
 public:
  template <class Vec3>
  Bvh(const Vec3* lowers, const Vec3* uppers, int32_t count,
      std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : Handle(memory), tree_(count, memory) {
    take(lowers, uppers);
    layout() = tree_.build();
  }

  /// Follows as many boxes as before to their new places, and keeps the tree's shape.
  template <class Vec3>
  void refit(const Vec3* lowers, const Vec3* uppers) {
    take(lowers, uppers);
    tree_.refit();
  }

  /// The same on the GPU, from arrays of three floats each, in any memory.
  void refit(Cuda target, const void* lowers, const void* uppers) {
    fit(target, lowers, uppers, spatial::Fit::KeepOrder);
  }
  /// This also puts neighbours into the same leaves again, for boxes that have moved far.
  void rebuild(Cuda target, const void* lowers, const void* uppers) {
    fit(target, lowers, uppers, spatial::Fit::Sort);
  }

 private:
  void fit(Cuda target, const void* lowers, const void* uppers, spatial::Fit how);

  template <class Vec3>
  void take(const Vec3* lowers, const Vec3* uppers) {
    for (int32_t i = 0; i < static_cast<int32_t>(tree_.lowers.size()); ++i) {
      tree_.lowers[i] = spatial::point_at(lowers, i);
      tree_.uppers[i] = spatial::point_at(uppers, i);
    }
  }

  spatial::Tree tree_;
};

/// `wp.Mesh`. It refers to the caller's arrays, which must outlive it.
class Mesh : public spatial::Handle<spatial::MeshLayout, spatial::Kind::Mesh> {
 public:
  /// Each face has three `indices`. Throws if one names no point.
  template <class Vec3>
  Mesh(const Vec3* points, int32_t point_count, const int32_t* indices, int32_t face_count,
       std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : Handle(memory), tree_(face_count, memory) {
    static_assert(sizeof(Vec3) == sizeof(spatial::Point), "a point is three floats");
    spatial::MeshLayout& mesh = layout();
    mesh.points = field(points, point_count);
    mesh.indices = field(indices, 3 * face_count);
    mesh.face_lowers = tree_.lowers.data();
    mesh.face_uppers = tree_.uppers.data();
    mesh.num_points = point_count;
    mesh.num_faces = face_count;
    measure_faces();
    mesh.tree = tree_.build();
  }

  /// One for each point.
  template <class Vec3>
  void set_velocities(const Vec3* velocities) {
    static_assert(sizeof(Vec3) == sizeof(spatial::Point), "a velocity is three floats");
    layout().velocities = field(velocities, layout().num_points);
  }

  /// Call it after the points have moved.
  void refit() {
    measure_faces();
    tree_.refit();
  }

  /// As those of Bvh. The indices must not have changed.
  void refit(Cuda target) { fit(target, spatial::Fit::KeepOrder); }
  void rebuild(Cuda target) { fit(target, spatial::Fit::Sort); }

 private:
  void fit(Cuda target, spatial::Fit how);

  template <class T>
  static tilec_array_field field(const T* data, int32_t count) {
    return {const_cast<T*>(data), nullptr, {count}, {sizeof(T)}, 1, 0};
  }

  void measure_faces() {
    spatial::MeshLayout& mesh = layout();
    const auto corner = [&](int32_t face, int32_t k) {
      const int32_t index = static_cast<const int32_t*>(mesh.indices.data)[3 * face + k % 3];
      if (index < 0 || index >= mesh.num_points)
        throw std::invalid_argument("tilec::Mesh: an index names no point");
      return spatial::point_at(static_cast<const spatial::Point*>(mesh.points.data), index);
    };
    double edges = 0;
    for (int32_t face = 0; face < mesh.num_faces; ++face) {
      spatial::Box box;
      for (int32_t k = 0; k < 3; ++k) {
        const spatial::Point a = corner(face, k);
        const spatial::Point b = corner(face, k + 1);
        box.add(a, a);
        edges += std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
      }
      tree_.lowers[face] = box.low;
      tree_.uppers[face] = box.high;
    }
    mesh.average_edge_length = static_cast<float>(edges / std::max(3 * mesh.num_faces, 1));
  }

  spatial::Tree tree_;
};

/// `wp.HashGrid` of float32 points. Space wraps around after this many cells along each axis.
class HashGrid : public spatial::Handle<spatial::GridLayout, spatial::Kind::HashGrid> {
 public:
  HashGrid(int32_t x, int32_t y, int32_t z,
           std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : Handle(memory), extents_{x, y, z}, cells_(memory), ids_(memory), starts_(memory) {
    if (std::min({x, y, z}) < 1 || static_cast<double>(x) * y * z >= INT32_MAX)
      throw std::invalid_argument("tilec::HashGrid: it needs from 1 to 2^31 - 2 cells");
    layout().cells = extents_;
    starts_.resize(static_cast<size_t>(x) * y * z + 1);
  }

  /// Sorts the points into cells of this width, by counting.
  template <class Vec3>
  void build(const Vec3* points, int32_t count, float width) {
    const spatial::GridLayout& grid = layout() = make_room(count, width);
    std::fill(starts_.begin(), starts_.end(), 0);
    for (int32_t i = 0; i < count; ++i) {
      cells_[i] = spatial::cell_of(spatial::point_at(points, i).data(), extents_.data(),
                                   grid.inverse_width);
      ++starts_[cells_[i]];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (int32_t i = count; i-- > 0;) ids_[--starts_[cells_[i]]] = i;
  }

  /// The same on the GPU, from its own memory or managed memory. It waits for the stream if there
  /// are more points than ever before.
  void build(Cuda target, const void* points, int32_t count, float width);

 private:
  /// Gives the layout that a build will have.
  spatial::GridLayout make_room(int32_t count, float width) {
    if (count < 0 || !(width > 0))
      throw std::invalid_argument("tilec::HashGrid: the count or the width is out of range");
    cells_.resize(std::max<size_t>(count, cells_.size()));
    ids_.resize(cells_.size());
    return {cells_.data(),
            ids_.data(),
            nullptr,
            starts_.data(),
            starts_.data() + 1,
            extents_,
            count,
            count,
            0,
            0,
            nullptr,
            width,
            1 / width};
  }

  std::array<int32_t, 3> extents_;
  std::pmr::vector<int32_t> cells_;
  std::pmr::vector<int32_t> ids_;
  std::pmr::vector<int32_t> starts_;
};

}  // namespace tilec

#endif
