#include <stdio.h>

#include "saxpy.h"

enum { N = 1000 };

static tilec_tensor vector_of(float* data, int64_t* length) {
  const tilec_tensor tensor = {.data = data,
                               .device = {TILEC_CPU, 0},
                               .ndim = 1,
                               .dtype = {TILEC_FLOAT, 32, 1},
                               .shape = length};
  return tensor;
}

int main(void) {
  static float x[N];
  static float y[N];
  for (int i = 0; i < N; ++i) {
    x[i] = (float)i;
    y[i] = 1;
  }

  int64_t length = N;
  const tilec_tensor xs = vector_of(x, &length);
  const tilec_tensor ys = vector_of(y, &length);
  if (saxpy_run_cpu(tilec_grid1(N), 2, &xs, &ys) != TILEC_OK) {
    puts(tilec_last_error());
    return 1;
  }

  int wrong = 0;
  for (int i = 0; i < N; ++i) wrong += y[i] != (float)(2 * i + 1);
  printf("%d of %d values are wrong\n", wrong, N);
  return wrong != 0;
}
