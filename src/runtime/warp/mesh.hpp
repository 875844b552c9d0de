// Meshes for a `wp.func_native` snippet, under the names of Warp's C++. A kernel's own queries are
// kernel code, in the compiler's library; these give the same results. They do not check a handle.
#ifndef TILEC_WARP_MESH_HPP
#define TILEC_WARP_MESH_HPP

#include "values.hpp"

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)
namespace wp {

/// Two of these are a node. `i` is a child or, if the lower one has `b`, an end of a leaf's items.
struct BVHPackedNodeHalf {
  float x, y, z;
  unsigned i : 31;
  unsigned b : 1;
};

struct BVH {
  BVHPackedNodeHalf *node_lowers, *node_uppers;
  int *node_parents, *node_counts, *primitive_indices;
  int max_depth, max_nodes, num_nodes, num_leaf_nodes;
  int* root;
  vec3 *item_lowers, *item_uppers;
  int* item_groups;
  int num_items, leaf_size, constructor;
  void* context;
};

struct Mesh {
  array_t<vec3> points, velocities;
  array_t<int> indices;
  vec3 *lowers, *uppers;
  void* solid_angle_props;
  int num_points, num_tris;
  BVH bvh;
  void* context;
  float average_edge_length;
};

struct mesh_query_point_t {
  bool result;
  float sign;
  int face;
  float u, v;
};

struct mesh_query_ray_t {
  bool result;
  float sign;
  int face;
  float t, u, v;
  vec3 normal;
};

TILEC_INLINE BVHPackedNodeHalf bvh_load_node(const BVHPackedNodeHalf* nodes, int index) {
  return nodes[index];
}

/// spatial/handles.hpp describes the ids that are not bare addresses.
TILEC_INLINE const Mesh& mesh_get(uint64 id) {
  if (id >> 48 != 0) id = reinterpret_cast<const uint64*>(id << 16 >> 16)[1];
  return *reinterpret_cast<const Mesh*>(id);
}

/// The watertight test of Woop, Benthin and Wald. `sign` is negative from behind.
TILEC_INLINE bool intersect_ray_tri_woop(const vec3& start, const vec3& direction, const vec3& a,
                                         const vec3& b, const vec3& c, float& t, float& u, float& v,
                                         float& sign, vec3* normal) {
  int z = abs(direction[1]) > abs(direction[0]) ? 1 : 0;
  if (abs(direction[2]) > abs(direction[z])) z = 2;
  const int x = (z + (direction[z] < 0 ? 2 : 1)) % 3;
  const vec3 corners[3] = {a - start, b - start, c - start};
  const auto flat = [&](int corner, int axis) -> double {
    const vec3& own = corners[corner % 3];
    return own[axis] - direction[axis] / direction[z] * own[z];
  };
  vec3 areas;
  for (int i = 0, y = 3 - x - z; i < 3; ++i)
    areas[i] =
        static_cast<float>(flat(i + 2, x) * flat(i + 1, y) - flat(i + 2, y) * flat(i + 1, x));
  const float whole = areas[0] + areas[1] + areas[2];
  const float when =
      dot(areas, vec3(corners[0][z], corners[1][z], corners[2][z])) / direction[z] / whole;
  const bool is_within =
      min(min(areas[0], areas[1]), areas[2]) >= 0 || max(max(areas[0], areas[1]), areas[2]) <= 0;
  if (!is_within || whole == 0 || !(when >= 0)) return false;
  t = when;
  u = areas[0] / whole;
  v = areas[1] / whole;
  sign = whole;
  if (normal != nullptr) *normal = cross(b - a, c - a);
  return true;
}

namespace meshes {

struct Triangle {
  vec3 corners[3];

  TILEC_METHOD Triangle(const Mesh& mesh, int face) {
    for (int i = 0; i < 3; ++i) corners[i] = mesh.points.data[mesh.indices.data[3 * face + i]];
  }
  TILEC_METHOD const vec3& operator[](int i) const { return corners[i % 3]; }
  TILEC_METHOD vec3 at(float u, float v) const {
    return corners[0] * u + corners[1] * v + corners[2] * (1 - u - v);
  }
  TILEC_METHOD vec3 area_normal() const {
    return cross(corners[1] - corners[0], corners[2] - corners[0]);
  }
  TILEC_METHOD bool is_sliver() const {
    float size = 0;
    for (int i = 0; i < 3; ++i) size += length_sq(corners[i] - (*this)[i + 1]);
    return length_sq(area_normal()) < 1e-12F * size * size;
  }

  /// The corners' weights in the closest point: the foot on the plane, or else the best on an edge.
  TILEC_METHOD vec3 closest_weights(const vec3& point) const {
    const vec3 normal = area_normal();
    vec3 weights;
    for (int i = 0; i < 3; ++i)
      weights[i] = dot(normal, cross((*this)[i + 2] - (*this)[i + 1], point - (*this)[i + 1]));
    if (min(min(weights[0], weights[1]), weights[2]) > 0)
      return weights / (weights[0] + weights[1] + weights[2]);
    float least = INFINITY;
    for (int i = 0; i < 3; ++i) {
      const vec3 edge = (*this)[i + 1] - corners[i];
      const float along = min(max(dot(point - corners[i], edge) / length_sq(edge), 0.0F), 1.0F);
      const float squared = length_sq(corners[i] + edge * along - point);
      if (!(squared < least)) continue;
      least = squared;
      weights = vec3();
      weights[i] = 1 - along;
      weights[(i + 1) % 3] = along;
    }
    return weights;
  }

  /// How much of the turn around one of its points it fills.
  TILEC_METHOD float angle_around(const vec3& point, float margin) const {
    constexpr float kPi = 3.14159265F;
    float angle = 2 * kPi;
    for (int i = 0; i < 3; ++i) {
      const vec3 edge = (*this)[i + 1] - corners[i];
      if (length(point - corners[i]) < margin)
        return acosf(
            min(max(dot(normalize(edge), normalize((*this)[i + 2] - corners[i])), -1.0F), 1.0F));
      if (length(cross(edge, point - corners[i])) < margin * length(edge)) angle = kPi;
    }
    return angle;
  }
};

/// Visits the faces in each box whose `bound(low, high)` is below `limit`, which a visit may lower.
template <class Bound, class Visit>
TILEC_INLINE void search(const Mesh& mesh, const float& limit, Bound bound, Visit visit) {
  constexpr int kDeepest = 64;
  const BVH& tree = mesh.bvh;
  const auto bound_of = [&](int node) {
    const BVHPackedNodeHalf low = tree.node_lowers[node];
    const BVHPackedNodeHalf high = tree.node_uppers[node];
    return bound(vec3(low.x, low.y, low.z), vec3(high.x, high.y, high.z));
  };
  int stack[kDeepest + 1];
  int waiting = 0;
  if (tree.num_items > 0) stack[waiting++] = *tree.root;
  while (waiting > 0) {
    const int node = stack[--waiting];
    if (!(bound_of(node) < limit)) continue;
    const int first = tree.node_lowers[node].i;
    const int second = tree.node_uppers[node].i;
    if (tree.node_lowers[node].b != 0) {
      for (int item = first; item < second; ++item)
        visit(tree.primitive_indices[item], Triangle(mesh, tree.primitive_indices[item]));
      continue;
    }
    assert(waiting < kDeepest);
    const bool is_first_nearer = bound_of(first) < bound_of(second);
    stack[waiting++] = is_first_nearer ? second : first;
    stack[waiting++] = is_first_nearer ? first : second;
  }
}

/// Calls `visit(face, triangle, weights, squared distance)` for the faces that are within `limit`.
template <class Visit>
TILEC_INLINE void around(uint64 id, const vec3& point, const float& limit, Visit visit) {
  const auto gap = [&](const vec3& low, const vec3& high) {
    vec3 apart;
    for (int i = 0; i < 3; ++i) apart[i] = point[i] - max(min(point[i], high[i]), low[i]);
    return length_sq(apart);
  };
  search(mesh_get(id), limit, gap, [&](int face, const Triangle& triangle) {
    if (triangle.is_sliver()) return;
    const vec3 weights = triangle.closest_weights(point);
    const float squared = length_sq(triangle.at(weights[0], weights[1]) - point);
    if (squared < limit) visit(face, triangle, weights, squared);
  });
}

/// Calls `visit(hit)` for the faces that a ray meets before `limit`.
template <class Visit>
TILEC_INLINE void along(uint64 id, const vec3& start, const vec3& direction, const float& limit,
                        Visit visit) {
  const auto entry = [&](const vec3& low, const vec3& high) {
    float enters = 0;
    float leaves = INFINITY;
    for (int i = 0; i < 3; ++i) {  // a ray that lies in a face gives NaN, which is passed over
      const float slowness = 1 / direction[i];
      enters = max(enters, ((slowness < 0 ? high : low)[i] - start[i]) * slowness);
      leaves = min(leaves, ((slowness < 0 ? low : high)[i] - start[i]) * slowness);
    }
    return leaves * 1.0000005F >= enters ? enters : INFINITY;
  };
  search(mesh_get(id), limit, entry, [&](int face, const Triangle& corners) {
    mesh_query_ray_t hit = {true, 0, face, 0, 0, 0, {}};
    if (intersect_ray_tri_woop(start, direction, corners[0], corners[1], corners[2], hit.t, hit.u,
                               hit.v, hit.sign, &hit.normal) &&
        hit.t < limit)
      visit(hit);
  });
}

}  // namespace meshes

TILEC_INLINE vec3 mesh_eval_position(uint64 id, int face, float u, float v) {
  return meshes::Triangle(mesh_get(id), face).at(u, v);
}

TILEC_INLINE vec3 mesh_eval_face_normal(uint64 id, int face) {
  return normalize(meshes::Triangle(mesh_get(id), face).area_normal());
}

TILEC_INLINE mesh_query_ray_t mesh_query_ray(uint64 id, const vec3& start, const vec3& direction,
                                             float max_t) {
  mesh_query_ray_t first = {};
  meshes::along(id, start, direction, max_t, [&](const mesh_query_ray_t& hit) {
    first = hit;
    max_t = hit.t;
  });
  first.normal = normalize(first.normal);
  return first;
}

TILEC_INLINE int mesh_query_ray_count_intersections(uint64 id, const vec3& start,
                                                    const vec3& direction) {
  int count = 0;
  meshes::along(id, start, direction, INFINITY, [&](const mesh_query_ray_t& /*hit*/) { ++count; });
  return count;
}

/// -1 if at least half of some rays near `direction` cross the mesh an odd number of times, else 1.
TILEC_INLINE float mesh_query_inside_parity(uint64 id, const vec3& point, const vec3& direction,
                                            int n_sample, float perturbation_scale) {
  int votes = 0;
  uint32 state = rand_init(42);
  for (int sample = 0; sample < n_sample; ++sample) {
    vec3 own = direction;
    for (float& part : own.c) part += (2 * randf(state) - 1) * perturbation_scale;
    votes += mesh_query_ray_count_intersections(id, point, own) % 2;
  }
  return 2 * votes >= n_sample ? -1 : 1;
}

TILEC_INLINE mesh_query_point_t mesh_query_point_no_sign(uint64 id, const vec3& point,
                                                         float max_dist) {
  mesh_query_point_t closest = {};
  float limit = max_dist * max_dist;
  meshes::around(
      id, point, limit,
      [&](int face, const meshes::Triangle& /*own*/, const vec3& weights, float squared) {
        closest = {true, 0, face, weights[0], weights[1]};
        limit = squared;
      });
  return closest;
}

TILEC_INLINE mesh_query_point_t mesh_query_point_sign_parity(uint64 id, const vec3& point,
                                                             float max_dist, int n_sample = 1,
                                                             float perturbation_scale = 0.1F) {
  mesh_query_point_t hit = mesh_query_point_no_sign(id, point, max_dist);
  if (hit.result)
    hit.sign = mesh_query_inside_parity(id, point, vec3(1.0F), n_sample, perturbation_scale);
  return hit;
}

TILEC_INLINE mesh_query_point_t mesh_query_point_sign_normal(uint64 id, const vec3& point,
                                                             float max_dist,
                                                             float epsilon = 1e-3F) {
  mesh_query_point_t hit = mesh_query_point_no_sign(id, point, max_dist);
  if (!hit.result) return hit;
  const vec3 away = point - mesh_eval_position(id, hit.face, hit.u, hit.v);
  const float margin = mesh_get(id).average_edge_length * epsilon;
  const float reach = length(away) + margin;
  vec3 normal;
  meshes::around(
      id, point, reach * reach * 1.000001F,
      [&](int /*face*/, const meshes::Triangle& own, const vec3& weights, float /*squared*/) {
        normal +=
            normalize(own.area_normal()) * own.angle_around(own.at(weights[0], weights[1]), margin);
      });
  hit.sign = dot(normal, away) > 0 ? 1 : -1;
  return hit;
}

}  // namespace wp
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)

#endif
