/* Takes one step of record.py, and prints the last number of its table. */
#include <stdio.h>

#include "robot.h"

int main(void) {
  robot_step_state state;
  if (robot_step_state_create_cpu(NULL) != TILEC_BAD_ARGUMENT) return 1;
  if (robot_step_state_create_cpu(&state) != TILEC_OK) return 2;
  if (robot_step_cpu(&state.table) != TILEC_BAD_ARGUMENT) return 3;
  if (robot_step_cpu(&state.memory) != TILEC_OK) return 4;
  printf("%.9g", ((float*)state.table.data)[state.table.shape[0] * state.table.strides[0] - 1]);
  robot_step_state_destroy_cpu(&state);
  robot_step_state_destroy_cpu(&state);
  return robot_step_state_save_cpu(&state.memory, "none.state") != TILEC_BAD_ARGUMENT;
}
