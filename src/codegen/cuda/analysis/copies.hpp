#pragma once

#include <set>
#include <unordered_set>

#include "ir/kernel.hpp"

// Finds the loads that can be started ahead of the products that use them.

namespace tilec::codegen::cuda {

/// What some scalars are computed from, if that can be done again at another time or by another
/// thread: from no tile, no lane, and no memory that the kernel writes.
class Origins {
 public:
  /// `written` says of each parameter whether the kernel writes to it.
  explicit Origins(std::vector<bool> written) : written_(std::move(written)) {}

  void add(const ir::Values& values);
  /// Adds what decides whether, and how often, the regions of an operation run.
  void add_conditions(ir::Op& op);
  /// Adds an array whose elements are read.
  void add_memory(ir::Value* array);
  bool uses_block_id(int axis) const;

  bool ok = true;
  std::unordered_set<const ir::Value*> found;
  std::set<int> arrays;  ///< the parameters whose elements are read

 private:
  void follow(ir::Value* value);

  std::vector<bool> written_;
};

/// A Load that goes straight to shared memory.
struct Copy {
  ir::Op* load;
  ir::Op* staging;
  Origins origins;
  /// Its array is a parameter and its columns are aligned, so a launch can vouch for its rows.
  bool provable = false;
  ir::Value* pipeline = nullptr;
};

struct Copies {
  bool by_producer;  ///< with TMA; otherwise every thread issues cp.async
  std::vector<Copy> all = {};
  std::vector<std::pair<const ir::Op*, std::string>> missed = {};  ///< the loads in loops, and why
};

Copies find_copies(const ir::Kernel& kernel, bool by_producer);

/// Whether no product in a loop is in another loop inside it.
bool is_innermost(const ir::Op& loop);

}  // namespace tilec::codegen::cuda
