#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "codegen/cuda/analysis/layout.hpp"

using namespace tilec::codegen::cuda;

namespace {

unsigned combine(const Bits& bits, unsigned number, const std::vector<unsigned>& images) {
  unsigned total = 0;
  for (size_t i = 0; i < bits.size(); ++i)
    total ^= (number >> i & 1U) != 0 && bits[i] != kNoBit ? images[bits[i]] : 0;
  return total;
}

}  // namespace

TEST_CASE("a layout gives each register of each thread its element") {
  const Layout layout{5, {1, 3, kNoBit}};
  const std::vector<unsigned> index = {1, 2, 4, 8, 16};
  for (const unsigned thread : {0b110U, 0b010U})
    CHECK((combine(layout.threads, thread, index) | combine(layout.registers(), 0b001, index)) ==
          0b01001);
  CHECK(layout.duplicates() == 0b100);
  CHECK(layout.run(4) == 1);
}

TEST_CASE("an exchange gives each element a place, and the lanes of a warp their own banks") {
  constexpr int kBits = 10;
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  Bits all(kBits);
  std::iota(all.begin(), all.end(), 0);
  const auto any_layout = [&] {
    Bits bits = all;
    std::ranges::shuffle(bits, random);
    return Layout{kBits, {bits.begin(), bits.begin() + 7}};
  };
  for (int trial = 0; trial < 100; ++trial) {
    const Layout from = any_layout();
    const Layout to = any_layout();
    const Exchange exchange = plan_exchange(from, to, 4, 1 << 20);
    std::set<unsigned> places;
    for (unsigned element = 0; element < 1U << kBits; ++element)
      places.insert(combine(all, element, exchange.addresses));
    CHECK(places.size() == 1U << kBits);
    for (const Layout& layout : {from, to}) {
      std::set<unsigned> banks;
      const unsigned together = 32U >> exchange.run;
      for (unsigned lane = 0; lane < together; ++lane)
        banks.insert(combine(layout.threads, lane, exchange.addresses) % 32);
      CHECK(banks.size() == together);
    }
  }
}
