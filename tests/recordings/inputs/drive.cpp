// Takes the four steps of record.py on TARGET, by way of a file, and prints two arrays.
#include <cstdio>
#include <utility>

#include "robot.hpp"

int main() {
  robot::step_state made(TARGET);
  robot::step(TARGET, made);
  made.save("saved.state");
  robot::step_state loaded(TARGET, "saved.state");
  robot::step_state state = std::move(loaded);
  for (const auto& [trips, choice] : {std::pair{0, 1}, {5, 1}, {2, 0}}) {
    state.trips.data()[0] = trips;
    state.choice.data()[0] = choice;
    robot::step(TARGET, state);
  }
  for (size_t i = 0; i < state.x.size(); ++i) std::printf("%.9g ", state.x.data()[i]);
  for (size_t i = 0; i < state.table.size(); ++i) std::printf("%.9g ", state.table.data()[i]);
  try {
    state.load("missing.state");
  } catch (const tilec::Error& error) {
    return error.status() == TILEC_BAD_FILE ? 0 : 1;
  }
  return 1;
}
