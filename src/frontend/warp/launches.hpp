#pragma once

#include "frontend/eval/signature.hpp"

namespace tilec::warp {

/// The options `tiled`, `block_dim` and `grid_rank`. Those that a signature leaves out come from
/// the launches of the kernel in its own file, where these agree.
struct LaunchOptions {
  std::optional<bool> tiled = {};
  std::optional<int> block_dim = {};
  std::optional<int> grid_rank = {};
  std::optional<Location> doubt = {};  ///< a launch, if they do not give one known `block_dim`
};

LaunchOptions launch_options(eval::Program& program, const eval::Signature& signature);

}  // namespace tilec::warp
