// Renders a knotted tube, checks the depths of one row of pixels against every triangle, and writes
// raycast.ppm.
#include "../common/picture.hpp"
#include "../common/sample.hpp"
#include "raycast.hpp"
#include "tilec_runtime/spatial.hpp"

namespace {

constexpr int kSide = 256;
constexpr int kRow = 100;
constexpr int kRings = 240;
constexpr int kSectors = 16;
using Vector = std::array<double, 3>;

std::pmr::memory_resource* memory_for(tilec::Cpu /*target*/) {
  return std::pmr::get_default_resource();
}

#ifdef TILEC_HAS_CUDA
/// Memory that the host and the GPU can both reach.
class ManagedMemory : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* memory = nullptr;
    sample::check(cudaMallocManaged(&memory, bytes));
    return memory;
  }
  void do_deallocate(void* memory, size_t /*bytes*/, size_t /*alignment*/) override {
    cudaFree(memory);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* memory_for(tilec::Cuda /*target*/) {
  static ManagedMemory memory;
  return &memory;
}
#endif

/// A point on a tube around a trefoil knot.
raycast::vec3 on_tube(int ring, int sector) {
  const double along = 2 * M_PI * ring / kRings;
  const double around = 2 * M_PI * sector / kSectors;
  const double radius = 1 + 0.4 * std::cos(3 * along) + 0.2 * std::cos(around);
  return {static_cast<float>(radius * std::cos(2 * along)),
          static_cast<float>(radius * std::sin(2 * along)),
          static_cast<float>(0.4 * std::sin(3 * along) + 0.2 * std::sin(around))};
}

double volume(const Vector& a, const Vector& b, const Vector& c) {
  return a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) +
         a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/// How far the eye sees through a pixel of the row, or 0 if it sees nothing.
double depth_at(int column, const std::vector<raycast::vec3>& points,
                const std::vector<int32_t>& indices) {
  const Vector ray = {(column + 0.5) / kSide - 0.5, 0.5 - (kRow + 0.5) / kSide, -1};
  double nearest = INFINITY;
  for (size_t i = 0; i < indices.size(); i += 3) {
    const auto corner = [&](size_t k) {
      const raycast::vec3& point = points[indices[i + k]];
      return Vector{point.x, point.y, point.z - 4.0};
    };
    const Vector a = corner(0), b = corner(1), c = corner(2);
    const Vector sides = {volume(ray, b, c), volume(a, ray, c), volume(a, b, ray)};
    if (sides[0] * sides[1] >= 0 && sides[1] * sides[2] >= 0 && sides[0] * sides[2] >= 0)
      nearest = std::min(nearest, volume(a, b, c) / (sides[0] + sides[1] + sides[2]));
  }
  return std::isinf(nearest) ? 0 : nearest * std::hypot(ray[0], ray[1], ray[2]);
}

}  // namespace

int main() {
  std::vector<raycast::vec3> points;
  std::vector<int32_t> indices;
  for (int ring = 0; ring < kRings; ++ring) {
    for (int sector = 0; sector < kSectors; ++sector) {
      const auto at = [&](int i, int j) {
        return (ring + i) % kRings * kSectors + (sector + j) % kSectors;
      };
      points.push_back(on_tube(ring, sector));
      indices.insert(indices.end(), {at(0, 0), at(1, 0), at(1, 1), at(0, 0), at(1, 1), at(0, 1)});
    }
  }
  std::vector<double> expected(kSide);
  for (int column = 0; column < kSide; ++column)
    expected[column] = depth_at(column, points, indices);

  std::vector<float> picture;
  const auto compute = [&](auto target) {
    std::pmr::memory_resource* memory = memory_for(target);
    const std::pmr::vector<raycast::vec3> vertices(points.begin(), points.end(), memory);
    const std::pmr::vector<int32_t> faces(indices.begin(), indices.end(), memory);
    const tilec::Mesh mesh(target, vertices.data(), kRings * kSectors, faces.data(),
                           2 * kRings * kSectors, memory);
    sample::Buffer depths(target, sample::not_a_number<float>(kSide * kSide));
    sample::Buffer colours(target, sample::not_a_number<float>(kSide * kSide * 3));
    raycast::render(target, {kSide, kSide}, mesh.id(), tilec::view(depths.data(), {kSide, kSide}),
                    tilec::view(colours.data(), {kSide, kSide, 3}));
    picture = colours.read();
    const std::vector<float> all = depths.read();
    return std::vector<float>(all.begin() + kRow * kSide, all.begin() + (kRow + 1) * kSide);
  };
  const int status = sample::run(compute, expected, 1e-4);
  return sample::write_picture("raycast.ppm", kSide, picture) ? status : 1;
}
