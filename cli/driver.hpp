#pragma once

#include "options.hpp"

namespace tilec::cli {

/// Does what the options ask, reports what goes wrong, and gives the exit status.
int run(Options options);

}  // namespace tilec::cli
