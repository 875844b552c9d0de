// Lists the faces of a mesh that a ray may hit, or that may be closest to a point, about the
// nearest first. The kernel tests each, and gives the limit beyond which it wants no more.
#ifndef TILEC_CPU_MESH_SEARCH_HPP
#define TILEC_CPU_MESH_SEARCH_HPP

#include <new>

#include "../array.hpp"
#include "launch.hpp"
#include "mesh_bounds.hpp"
#include "vec_fours.hpp"

namespace tilec::cpu {

constexpr int32_t kNoMoreFaces = -1;
constexpr int32_t kSearchFailed = -2;  ///< the tree is too deep, or memory is short

namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

/// A priority queue of up to 16 bounds. Each is held as an integer, with its place in its low bits.
class BoundQueue {
 public:
  /// What no key under this limit exceeds.
  static int32_t last_key(float limit) {
    return limit > 0 ? bitcast<int32_t>(limit < __FLT_MAX__ ? limit : __FLT_MAX__) | kPlace : -1;
  }

  TILEC_FLATTEN void set(SomeChildren some, Bounds bounds) {
    keys_[some.first / kBoundsAtOnce] =
        (bitcast<int32_t>(bounds) & Keys::all(kNone - kPlace)) | some.index();
  }
  TILEC_FLATTEN void clear() {
#pragma GCC unroll 4
    for (Keys& own : keys_) own = Keys::all(kNone);
  }

  TILEC_FLATTEN bool has_any(int32_t last) const {
    return at_most_bits(least(), Keys::all(last)) != 0;
  }

  /// Removes the least bound, and gives its place.
  TILEC_FLATTEN int pop() {
    const auto lesser_of = [](Keys a, Keys b) { return lesser(a, b); };
    const int32_t key = combine_lanes<kBoundsAtOnce / 2>(least(), lesser_of);
#pragma GCC unroll 4
    for (Keys& own : keys_) own.raw = own.raw == key ? Keys::all(kNone).raw : own.raw;
    return key & kPlace;
  }

 private:
  using Keys = Ints<kBoundsAtOnce>;
  static constexpr int32_t kNone = INT32_MAX;
  static constexpr int32_t kPlace = kChildren - 1;

  TILEC_FLATTEN Keys least() const {
    Keys found = keys_[0];
#pragma GCC unroll 4
    for (int i = 1; i < kChildren / kBoundsAtOnce; ++i) found = lesser(found, keys_[i]);
    return found;
  }

  Keys keys_[kChildren / kBoundsAtOnce];
};

template <class Target>
class MeshSearch {
 public:
  template <class... Numbers>
  TILEC_FLATTEN MeshSearch(WideNodes& nodes, const spatial::MeshLayout& mesh, int32_t root,
                           Numbers... numbers)
      : nodes_(nodes), mesh_(mesh), target_(numbers...), root_(root) {
    faces_.clear();
  }

  __attribute__((noinline)) int32_t next(float limit) {
    const int32_t last = BoundQueue::last_key(limit);
    if (last < 0) return kNoMoreFaces;
    while (!faces_.has_any(last)) {
      done_ += kChildren;
      if (done_ >= leaf_.count) {
        if (const int32_t status = find_leaf(last); status < 0) return status;
        done_ = 0;
      }
      bound_faces();
    }
    return face_numbers_[faces_.pop()];
  }

 private:
  static constexpr int kDeepest = 80;

  /// The child at which the search starts.
  TILEC_FLATTEN Child open_root(int32_t root) {
    Child own = {};
    Child* const place = nodes_.find_root(mesh_.tree, root);
    const Child child = place != nullptr ? acquire(*place) : own;
    if (TILEC_LIKELY(child.kind != Child::Binary)) return child;
    return nodes_.open(mesh_, WideNodes::binary_root(mesh_.tree, root),
                       place != nullptr ? *place : own, spare_nodes_[0]);
  }

  TILEC_FLATTEN int32_t find_leaf(int32_t last) {
    int depth = depth_;
    Child child = root_ >= 0 ? open_root(std::exchange(root_, -1)) : Child{0, 0, Child::Items};
    while (child.kind == Child::Wide || child.count == 0) {
      BoundQueue queue;
      WideNode* node = nullptr;
      if (child.kind == Child::Wide) {
        node = &nodes_.node(child, spare_nodes_[depth]);
        __builtin_prefetch(&node->children[0]);
        __builtin_prefetch(&node->children[kChildren - 1]);
#pragma GCC unroll 4
        for (int first = 0; first < kChildren; first += kBoundsAtOnce)
          queue.set({first}, target_.in_boxes(*node, {first}));
      } else {
        queue.clear();
      }
      while (!queue.has_any(last)) {
        if (depth == 0) return kNoMoreFaces;
        queue = waiting_[--depth];
        node = path_[depth];
      }
      Child& place = node->children[queue.pop()];
      waiting_[depth] = queue;
      path_[depth] = node;
      depth += queue.has_any(last);
      if (rarely(depth == kDeepest)) return kSearchFailed;
      child = acquire(place);
      if (rarely(child.kind == Child::Binary))
        child = nodes_.open(mesh_, child, place, spare_nodes_[depth]);
    }
    leaf_ = child;
    return depth_ = depth;
  }

  /// Queues the leaf's next faces.
  TILEC_FLATTEN void bound_faces() {
    const auto* const points = static_cast<const float*>(mesh_.points.data);
    const auto* const indices = static_cast<const int32_t*>(mesh_.indices.data);
    const int count = min(leaf_.count - done_, kChildren);
    const bool is_copied = TILEC_LIKELY(leaf_.kind == Child::Copied);
    if (!is_copied) copy_faces(mesh_, leaf_.first + done_, count, spare_rows_);
    const int32_t* const rows = is_copied ? nodes_.rows(leaf_) + done_ : spare_rows_;
    const int64_t pitch = is_copied ? leaf_.count : count;
    face_numbers_ = rows + 3 * pitch;
    if (done_ == 0) {
      for (unsigned line = 0; line < 8; ++line)
        prefetch<3>(reinterpret_cast<uintptr_t>(rows) + uintptr_t{line} * kLineBytes);
    }
    // The kernel reads a face's indices for itself, and a leaf's faces mostly lie in a few runs.
    for (int i = 2; i < kChildren; i += 4)
      __builtin_prefetch(indices + int64_t{3} * face_numbers_[min(i, count - 1)]);
    if (kBoundsAtOnce < kChildren) faces_.clear();
    for (SomeChildren some; some < count; ++some) {
      Triangles corners;
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) {
        const auto vertices = some.load(rows + i * pitch) & bitcast<int32_t>(some.below(count));
        gather_triples(points, mesh_.num_points, vertices, corners[i]);
      }
      faces_.set(some, select(some.below(count), target_.on_triangles(corners), never()));
    }
  }

  WideNodes& nodes_;
  const spatial::MeshLayout& mesh_;
  Target target_;
  int32_t root_;  ///< -1 once the search has begun
  Child leaf_ = {};
  int done_ = 0;  ///< of the leaf's faces, before those in the queue
  int depth_ = 0;
  const int32_t* face_numbers_;
  BoundQueue faces_;
  BoundQueue waiting_[kDeepest];
  WideNode* path_[kDeepest];
  int32_t spare_rows_[4 * kChildren];
  WideNode spare_nodes_[kDeepest];
};

}  // namespace

// NOLINTBEGIN(performance-no-int-to-ptr)

/// A thread has one search at a time, whose address `search` gets. The numbers are the Target's.
template <class Target, class... Numbers>
TILEC_VECTOR void start_search(Array<uint64_t, 1> search, uint64_t mesh, int32_t root,
                               Numbers... numbers) {
  const LaunchMemory memory =
      launch_memory(sizeof(WideNodes), WideNodes::zeroed_bytes(), sizeof(MeshSearch<AlongRay>));
  static_assert(sizeof(MeshSearch<Target>) <= sizeof(MeshSearch<AlongRay>));
  *search.data = 0;
  if (memory.shared == nullptr) return;
  *search.data = reinterpret_cast<uintptr_t>(new (memory.own) MeshSearch<Target>(
      *static_cast<WideNodes*>(memory.shared), *reinterpret_cast<const spatial::MeshLayout*>(mesh),
      root, numbers...));
}

template <class Target>
TILEC_VECTOR int32_t next_face(Array<uint64_t, 1> search, float limit) {
  auto* const own = reinterpret_cast<MeshSearch<Target>*>(*search.data);
  return own == nullptr ? kSearchFailed : own->next(limit);
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace tilec::cpu

#endif
