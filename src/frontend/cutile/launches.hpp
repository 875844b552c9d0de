#pragma once

#include "frontend/eval/builtin.hpp"

namespace tilec::cutile {

/// `ct.launch`, for host code.
eval::Object launch(eval::Call& call);

}  // namespace tilec::cutile
