// Takes the two steps of structures.py on the twin, whose memory the host can read, and prints what
// the queries have seen after each.
#include <cstdio>

#include "structures.hpp"

int main() {
  structures::step_state state(tilec::cuda());
  for (int step = 0; step < 2; ++step) {
    structures::step(tilec::cuda(), state);
    for (size_t i = 0; i < state.seen.size(); ++i) std::printf("%d ", state.seen.data()[i]);
  }
}
