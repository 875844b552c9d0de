// What the launcher hands to the thunk that launcher.py writes for each entry point.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

struct Grid {
  int32_t rank;
  int64_t extent[4];  // NOLINT(modernize-avoid-c-arrays)
};

union Slot {
  void* pointer;
  int64_t integer;
  double real;
};
