#pragma once

#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/slices.hpp"

// Finds the loads that can be started ahead of their use.

namespace tilec::codegen::cuda {

/// A Load or a Gather that goes to a stage of a pipeline.
struct Copy {
  ir::Op* load;
  BackwardSlice slice;                        ///< of its place, and of whether it happens
  ir::OpKind method = ir::OpKind::AsyncLoad;  ///< or TmaLoad, or AsyncGather
  /// The ToShared that is its only use, and that the stage can stand in for.
  ir::Op* staging = nullptr;
  /// Its array is a parameter and its columns are aligned, so a launch can vouch for its rows.
  bool aligned = false;
  bool deep = false;  ///< it is in an innermost loop, and so wants many stages

  SharedTile tile() const { return SharedTile::of(load->result()); }
  /// TMA rounds to tfloat32 as it copies. After cp.async, the product does.
  SharedTile stage() const {
    const bool rounds = method == ir::OpKind::TmaLoad && staging != nullptr;
    return SharedTile::of((rounds ? staging : load)->result());
  }
};

/// Loops that follow one another can share the pipeline of an array.
bool can_share(const Copy& a, const Copy& b);

struct Copies {
  bool by_producer;  ///< otherwise every thread issues cp.async
  std::vector<Copy> all = {};
  std::vector<std::pair<const ir::Op*, std::string>> missed = {};  ///< factors in loops, and why
};

Copies find_copies(const ir::Kernel& kernel, bool by_producer);

/// Whether find_copies might find any, as far as a kernel shows that before the passes.
bool may_have_copies(const ir::Kernel& kernel);

}  // namespace tilec::codegen::cuda
