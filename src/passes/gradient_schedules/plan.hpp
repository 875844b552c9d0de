#pragma once

#include <set>

#include "analysis/integers.hpp"
#include "ir/kernel.hpp"
#include "passes/gradient_schedules/rewriting.hpp"
#include "passes/gradient_schedules/sums.hpp"

namespace tilec::passes::schedules {

/// A kernel that is being written, with what the host passes to it.
struct Launch {
  ir::Kernel kernel;
  ir::Values grid = {};
  ir::Values operands = {};  ///< for each parameter; null for marks

  /// The kernel's parameter for a value of the host. It is added if there is none yet.
  ir::Value* receive(ir::Value* of_host, ir::Parameter form);
  /// The same for a temporary, a bool, or a count, which becomes int32.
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
  /// The name of the parameter whose gradient this is.
  const std::string& name_of(const ir::Value* gradient) const;
  /// On the host, whether the caller has passed a gradient, and what LaunchFact will be.
  Count is_given(const ir::Value* gradient);
  Count launch_fact();
  /// On the host, whether no element of these gradients shares its memory. They are all that one
  /// launch writes; a fresh one must also be apart from those of the other launches.
  Count lie_apart(const ir::Values& gradients);

  /// Adds a tile to a gradient. If `is_alone` holds on the host, no other block has these elements.
  /// Otherwise it takes atomics, which `remark` describes.
  void add_owned(Launch& launch, ir::Builder& build, const ir::Value* gradient,
                 const ir::Values& offsets, ir::Value* tile, Count is_alone,
                 const std::string& remark);

  /// Where `condition` holds on the host, this launch's blocks store all of a fresh gradient. Gives
  /// the place for what they do otherwise.
  ir::Builder set_if(Count condition, Launch& launch, ir::Builder& build, const ir::Value* gradient,
                     const ir::Values& offsets, ir::Value* tile);

  /// Adds the launches to the host code, and to `kernels` those that it does not have yet. The
  /// `earlier` ones come before the first.
  void finish(std::vector<Launch> earlier, ir::Module& kernels);

  const bool for_cpu;
  const bool deterministic;
  const std::string name;
  ir::Builder host;
  const ir::Values arguments;
  ir::Values grid;  ///< the caller's, as int32
  Count blocks;     ///< in that grid, as int64
  Launch first;     ///< what is left of the backward kernel
  std::vector<Launch> later;
  ir::Values fresh;  ///< the gradients that are to be set, as parameters of the first launch
  /// For some of those, whether one launch sets every element, as a value of the host.
  ir::ValueMap set_whole;
  /// Temporaries of the first launch that are empty where LaunchFact holds.
  std::set<const ir::Value*> idle_under_fact;
};

/// On the host, whether a sum's box is all of its gradient along an axis.
Count spans(Plan& plan, const Sum& sum, int axis, const analysis::Integers& integers);

/// Computes a kernel's integer, of which `suits_host` holds, in host code for the block with these
/// ids.
ir::Value* on_host(Plan& plan, ir::Builder& build, const ir::Value* value, const ir::Values& ids);

}  // namespace tilec::passes::schedules
