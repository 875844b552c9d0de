#pragma once

#include <functional>
#include <variant>

#include "ir/kernel.hpp"

namespace tilec::passes {

/// One named step, on a whole module, or on each of its kernels but the host functions.
struct Pass {
  using OnKernel = std::function<void(ir::Kernel&)>;
  using OnModule = std::function<void(ir::Module&)>;

  std::string_view name;  ///< unique among the passes of all lists
  std::variant<OnKernel, OnModule> run;
  ir::Stage leaves = ir::Stage::Source;  ///< a kernel that is at an earlier stage moves on to it
};

using PassList = std::vector<Pass>;

/// Runs passes in order, and verifies what each leaves.
struct Runner {
  /// If set, sees each kernel after each pass, before it is verified.
  std::function<void(std::string_view pass, const ir::Kernel&)> observer = {};

  void run(const PassList& passes, ir::Module& module) const;
  /// For a list that has no pass on a module.
  void run(const PassList& passes, ir::Kernel& kernel) const;

 private:
  void finish(const Pass& pass, ir::Kernel& kernel) const;
};

}  // namespace tilec::passes
