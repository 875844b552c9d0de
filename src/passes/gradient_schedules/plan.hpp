#pragma once

#include "ir/kernel.hpp"
#include "passes/gradient_schedules/rewriting.hpp"

namespace tilec::passes::schedules {

/// A kernel that is being written, with what the host passes to it.
struct Launch {
  ir::Kernel kernel;
  ir::Values grid = {};
  ir::Values operands = {};  ///< for each parameter; null for marks

  /// The kernel's parameter for a value of the host. It is added if there is none yet.
  ir::Value* receive(ir::Value* of_host, ir::Parameter form);
  /// The same for a temporary, or for a count, which becomes int32.
  ir::Value* receive(ir::Value* of_host);
};

/// The launches that take the place of one backward kernel, and the host code that makes them.
struct Plan {
  /// Writes to `code`, where `parameters` are those of the kernel. Starts with the kernel alone.
  Plan(const ir::Kernel& backward, ir::Region& code, ir::Values parameters, bool is_cpu);

  /// A launch with an empty kernel, which has the backward kernel's name and this suffix.
  Launch start(const std::string& suffix) const;
  /// One of the backward kernel's parameters, in another launch.
  ir::Value* share(Launch& launch, const ir::Value* parameter) const;
  /// A compact array that holds anything, or zeros if it is `cleared`.
  ir::Value* temporary(const std::string& name, ir::DType dtype, const ir::Values& extents,
                       bool cleared = false);
  Count extent(const ir::Value* parameter, int axis);
  Count processors();

  /// Adds a tile to a gradient of which no other block has these elements, unless the launch finds
  /// that its LaunchFact fails, or that gradients overlap. Then it takes atomics, which `remark`
  /// describes.
  void add_owned(Launch& launch, ir::Builder& build, const ir::Value* gradient,
                 const ir::Values& offsets, ir::Value* tile, const std::string& remark);

  /// Adds the launches to the host code, and to `kernels` those that it does not have yet.
  void finish(ir::Module& kernels);

  const bool for_cpu;
  const bool deterministic;
  const std::string name;
  ir::Builder host;
  const ir::Values arguments;
  ir::Values grid;  ///< the caller's, as int32
  Count blocks;     ///< in that grid, as int64
  Launch first;     ///< what is left of the backward kernel
  std::vector<Launch> later;
};

/// Has LaunchFact also need a condition that `test` builds among the requirements.
void strengthen_launch_fact(ir::Kernel& kernel,
                            const std::function<ir::Value*(ir::Builder&)>& test);

}  // namespace tilec::passes::schedules
