// Winds a galaxy into a spiral, checks that each star keeps its energy, and writes particles.ppm.
#include "../common/picture.hpp"
#include "../common/sample.hpp"
#include "particles.hpp"

namespace {

constexpr int kStars = 50000;
constexpr int kSide = 256;
constexpr particles::Galaxy kGalaxy = {1.0F, 0.2F};

double energy(const particles::Star& star) {
  const double speed = std::hypot(star.velocity.x, star.velocity.y);
  const double distance = std::hypot(star.position.x, star.position.y, kGalaxy.core);
  return speed * speed / 2 + kGalaxy.speed * kGalaxy.speed * std::log(distance);
}

}  // namespace

int main() {
  std::vector<float> picture;
  const auto compute = [&](auto target) {
    sample::Buffer memory(target, std::vector<particles::Star>(kStars));
    sample::Buffer film(target, std::vector<particles::vec3>(kSide * kSide));
    const auto stars = tilec::view(memory.data(), {kStars});
    particles::seed(target, {kStars}, kGalaxy, stars);
    const std::vector<particles::Star> before = memory.read();
    particles::advance(target, {kStars}, kGalaxy, 0.01F, 300, stars);
    particles::expose(target, {kStars}, stars, 0.15F, tilec::view(film.data(), {kSide, kSide}));

    picture.clear();
    for (const particles::vec3& light : film.read()) {
      for (const float amount : {light.x, light.y, light.z})
        picture.push_back(1 - std::exp(-amount));
    }
    std::vector<float> drifts;
    for (const particles::Star& star : memory.read())
      drifts.push_back(static_cast<float>(energy(star) - energy(before[drifts.size()])));
    return drifts;
  };
  const int status = sample::run(compute, std::vector<double>(kStars), 1e-4);
  return sample::write_picture("particles.ppm", kSide, picture) ? status : 1;
}
