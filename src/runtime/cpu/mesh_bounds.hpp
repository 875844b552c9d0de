// What a mesh is searched for. Each gives the least that some boxes hold, and some triangles.
#ifndef TILEC_CPU_MESH_BOUNDS_HPP
#define TILEC_CPU_MESH_BOUNDS_HPP

#include "vec_arithmetic.hpp"
#include "wide_tree.hpp"

namespace tilec::cpu {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in vec.hpp

constexpr int kBoundsAtOnce = kVectorBytes / sizeof(float);
using Bounds = Vec<float, kBoundsAtOnce>;
using Triangles = Bounds[3][3];  ///< by corner and axis
using SomeChildren = Group<kBoundsAtOnce>;

TILEC_FLATTEN Bounds never() { return Bounds::all(__builtin_inff()); }

/// Bounds the squared distance.
class NearPoint {
 public:
  NearPoint(float x, float y, float z) : point_{x, y, z} {}

  TILEC_FLATTEN Bounds in_boxes(const WideNode& node, SomeChildren some) const {
    const auto squared_gap = [&](int axis) {
      const Bounds own = Bounds::all(point_[axis]);
      const Bounds gap = own - greater(some.load(node.planes[0][axis]),
                                       lesser(some.load(node.planes[1][axis]), own));
      return gap * gap;
    };
    return squared_gap(0) + squared_gap(1) + squared_gap(2);
  }

  /// No part of a triangle is nearer than its nearest corner is along the line to its centre.
  TILEC_FLATTEN Bounds on_triangles(const Triangles& corners) const {
    Bounds depths[3] = {};
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const auto offset = [&](int i) { return corners[i][axis] - Bounds::all(point_[axis]); };
      const Bounds centre = offset(0) + offset(1) + offset(2);
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) depths[i] = depths[i] + offset(i) * centre;
    }
    const Bounds least = greater(lesser(lesser(depths[0], depths[1]), depths[2]), Bounds{});
    const Bounds share = lesser(least / (depths[0] + depths[1] + depths[2]), Bounds::all(1));
    const Bounds bound = least * share * Bounds::all(1 - 0x1p-16F);
    return select(bound < never(), bound, Bounds{});
  }

 private:
  float point_[3];
};

/// Bounds the time of a hit.
class AlongRay {
 public:
  /// The ray's start and direction, and then the order of the axes and the shear with which the
  /// kernel tests a triangle.
  TILEC_FLATTEN AlongRay(float x, float y, float z, float dx, float dy, float dz, int32_t first,
                         int32_t second, int32_t third, float first_shear, float second_shear)
      : axes_{first, second, third}, shear_{first_shear, second_shear}, start_{x, y, z} {
    const float direction[] = {dx, dy, dz};
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      // A box is taken to be a rounding larger, so that no ray lies in a face of it.
      const float margin = copysign(abs(start_[axis]) * 0x1p-23F + 1e-30F, direction[axis]);
      const int is_backward = margin < 0;
      const float slowness = 1 / direction[axis];
      fronts_[axis] = {is_backward, start_[axis] + margin, slowness * (1 - 0x1p-21F)};
      backs_[axis] = {1 - is_backward, start_[axis] - margin, slowness};
    }
  }

  TILEC_FLATTEN Bounds in_boxes(const WideNode& node, SomeChildren some) const {
    const auto when = [&](const Side(&sides)[3], int axis) {
      const Side& side = sides[axis];
      return (some.load(node.planes[side.corner][axis]) - Bounds::all(side.start)) *
             Bounds::all(side.slowness);
    };
    const Bounds enters =
        greater(greater(Bounds{}, when(fronts_, 0)), greater(when(fronts_, 1), when(fronts_, 2)));
    const Bounds leaves = lesser(lesser(when(backs_, 0), when(backs_, 1)), when(backs_, 2));
    return {enters.raw <= leaves.raw ? enters.raw : never().raw};
  }

  /// The kernel compares the same products exactly. Rounding them can only make them equal, so no
  /// triangle that it would hit is passed over.
  TILEC_FLATTEN Bounds on_triangles(const Triangles& corners) const {
    Bounds x[3];
    Bounds y[3];
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      const auto moved = [&](int k) {
        return corners[i][axes_[k]] - Bounds::all(start_[axes_[k]]);
      };
      x[i] = moved(0) - Bounds::all(shear_[0]) * moved(2);
      y[i] = moved(1) - Bounds::all(shear_[1]) * moved(2);
    }
    const auto area = [&](int i, int j) { return x[i] * y[j] - y[i] * x[j]; };
    const Bounds least = lesser(lesser(area(0, 1), area(1, 2)), area(2, 0));
    const Bounds most = greater(greater(area(0, 1), area(1, 2)), area(2, 0));
    return {lesser(-least, most).raw > 0 ? never().raw : Bounds{}.raw};
  }

 private:
  /// Of a box, on one axis.
  struct Side {
    int corner;
    float start;
    float slowness;
  };

  int32_t axes_[3];
  float shear_[2];
  float start_[3];
  Side fronts_[3];
  Side backs_[3];
};

}  // namespace
}  // namespace tilec::cpu

#endif
