#pragma once

#include <set>

#include "ir/named_enum.hpp"

namespace tilec::ir {

/// What a variant of a kernel may count on:
///   General    nothing
///   Aligned    aligned rows
///   Pipelined  those, and the cp.async of sm_80
///   Hopper     those, and the TMA and wgmma of sm_90a
TILEC_NAMED_ENUM(Tier, General, Aligned, Pipelined, Hopper)

/// In lower case, as generated code and remarks have it.
std::string to_string(Tier tier);

/// What holds for the whole of one variant of a kernel on CUDA.
struct GpuVariant {
  Tier tier = Tier::General;
  int architecture = 0;  ///< the number of the smallest that it is built for
  bool checked = false;  ///< a failed Assert is reported to the launch
  int threads = 0;       ///< that hold tiles; a Producer has a warpgroup besides
  int blocks_per_processor = 1;
  bool needs_launch_fact = false;      ///< it has no code for launches where that is false
  bool lanes_are_independent = false;  ///< so that idle ones can return at once
  bool is_persistent = false;          ///< each of its blocks runs several of the grid's in turn
  bool packs_warps = false;            ///< each of its warps may run one of the grid's blocks
  std::set<int> narrow_strides = {};   ///< the parameters whose strides it holds as int32
};

}  // namespace tilec::ir
