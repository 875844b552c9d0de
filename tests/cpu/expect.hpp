// These programs are also cross-compiled, so they use no test framework.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) \
  ((condition)            \
       ? (void)0          \
       : (printf("%s:%d: %s is false\n", __FILE__, __LINE__, #condition), exit(EXIT_FAILURE)))
