// Makes a four-legged robot trot, with a recorded step of mujoco_warp as its physics. Checks that
// it stays on its feet and gets somewhere, and draws its way in robot.ppm.
#include <array>
#include <cstring>

#include "../common/picture.hpp"
#include "../common/sample.hpp"
#include "robot.hpp"

namespace {

constexpr float kTimeStep = 0.002F;  // as in walker.xml
constexpr int kSteps = 3001;
constexpr int kStepsPerPose = 550;
constexpr int kWidth = 1200;
constexpr int kHeight = 220;
constexpr float kPixelsPerMetre = 240;

using Floats = std::vector<float>;

void copy(tilec::Cpu /*target*/, float* to, const float* from, size_t count) {
  std::memcpy(to, from, count * sizeof(float));
}

#ifdef TILEC_HAS_CUDA
void copy(tilec::Cuda /*target*/, float* to, const float* from, size_t count) {
  sample::check(cudaMemcpy(to, from, count * sizeof(float), cudaMemcpyDefault));
}
#endif

/// Each leg follows a cycle, half a cycle apart from its neighbours. The joints come after the
/// trunk's 7 positions and 6 velocities.
Floats torques(float time, const Floats& qpos, const Floats& qvel) {
  Floats torque(8);
  const float effort = std::min(time, 1.0F);
  for (int leg = 0; leg < 4; ++leg) {
    const float phase = static_cast<float>(M_PI) * (5 * time + (leg == 0 || leg == 3 ? 0 : 1));
    const float lift = effort * 0.25F * std::max(std::sin(phase), 0.0F);
    const std::array goal = {0.5F + effort * 0.2F * std::cos(phase) + lift, -1 - 2 * lift};
    for (int part = 0; part < 2; ++part) {
      const int joint = 2 * leg + part;
      torque[joint] = 80 * (goal[part] - qpos[7 + joint]) - qvel[6 + joint];
    }
  }
  return torque;
}

/// Draws the capsules from the side, the far legs first. Geometry 0 is the floor.
void draw(Floats& picture, const Floats& centres, const Floats& turns, const Floats& sizes) {
  for (const int geom : {2, 3, 6, 7, 1, 4, 5, 8, 9}) {
    const float shade = geom == 1 ? 0.8F : (geom % 4 < 2 ? 0.5F : 1.4F);
    const float length = sizes[3 * geom + 1];
    const float* q = &turns[4 * geom];  // w, x, y, z; the capsule lies along its own z
    const float dx = length * 2 * (q[1] * q[3] + q[0] * q[2]);
    const float dz = length * (1 - 2 * (q[1] * q[1] + q[2] * q[2]));
    for (int pixel = 0; pixel < kWidth * kHeight; ++pixel) {
      const float x = (pixel % kWidth - 120) / kPixelsPerMetre - centres[3 * geom];
      const float z = (kHeight - 30 - pixel / kWidth) / kPixelsPerMetre - centres[3 * geom + 2];
      const float along = std::clamp((x * dx + z * dz) / (dx * dx + dz * dz + 1e-9F), -1.0F, 1.0F);
      const float depth = sizes[3 * geom] - std::hypot(x - along * dx, z - along * dz);
      const float cover = std::clamp(depth * kPixelsPerMetre + 0.5F, 0.0F, 1.0F);
      const std::array colour = {0.25F * shade, 0.45F * shade, 0.7F * shade};
      for (int i = 0; i < 3; ++i)
        picture[3 * pixel + i] += cover * (colour[i] - picture[3 * pixel + i]);
    }
  }
}

template <class Target>
bool trot(Target target, const char* device, Floats& picture) {
  robot::step_state state(target);
  const auto read = [&](const auto& array) {
    Floats values(array.size());
    copy(target, values.data(), array.data(), values.size());
    return values;
  };
  picture.assign(3 * kWidth * (kHeight - 30), 1.0F);
  picture.resize(3 * kWidth * kHeight, 0.8F);
  bool stands = true;
  for (int i = 0; i < kSteps; ++i) {
    const Floats qpos = read(state.qpos);
    stands = stands && qpos[2] > 0.25F;
    const Floats torque = torques(i * kTimeStep, qpos, read(state.qvel));
    copy(target, state.ctrl.data(), torque.data(), torque.size());
    robot::step(target, state);
    if (i % kStepsPerPose == 0 && i != kStepsPerPose)
      draw(picture, read(state.centres), read(state.turns), read(state.sizes));
  }
  const float distance = read(state.qpos)[0];
  const bool right = stands && distance > 2;
  std::printf("%s: went %.2f m in 6 s: %s\n", device, distance, right ? "ok" : "WRONG");
  return right;
}

}  // namespace

int main() {
  Floats picture;
  bool right = trot(tilec::cpu, "cpu", picture);
#ifdef TILEC_HAS_CUDA
  if (sample::has_gpu()) right = trot(tilec::cuda(), "cuda", picture) && right;
#endif
  return sample::write_picture("robot.ppm", kWidth, picture) && right ? 0 : 1;
}
