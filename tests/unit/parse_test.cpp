#include <doctest/doctest.h>

#include <filesystem>
#include <set>

#include "../fuzz/ir_text.hpp"
#include "../fuzz/mutate.hpp"
#include "support/files.hpp"

namespace tilec::fuzz {
namespace {

std::set<std::string> snapshot_inputs() {
  namespace fs = std::filesystem;
  const fs::path tests = fs::path(__FILE__).parent_path().parent_path();
  std::set<std::string> texts;
  for (const auto& entry : fs::recursive_directory_iterator(tests / "passes/snapshots")) {
    if (entry.path().extension() == ".ir") texts.insert(read_file(entry.path()));
  }
  return texts;
}

}  // namespace

TEST_CASE("mutated IR text gets an error at a line, or prints as a fixed point") {
  constexpr int kTries = 60;
  std::minstd_rand random(
      1);  // NOLINT(bugprone-random-generator-seed, cert-msc32-c, cert-msc51-cpp)
  std::array<int, 2> outcomes = {};
  for (const std::string& original : snapshot_inputs()) {
    REQUIRE(check_ir_text(original));
    for (int i = 0; i < kTries; ++i) {
      std::string text = original;
      i % 10 == 0 ? text.resize(random() % text.size()) : replace_piece(text, kAwkwardIr, random);
      CAPTURE(text);
      ++outcomes[check_ir_text(text) ? 1 : 0];
    }
  }
  CHECK(outcomes[0] > kTries);
  CHECK(outcomes[1] > kTries);
}

}  // namespace tilec::fuzz
