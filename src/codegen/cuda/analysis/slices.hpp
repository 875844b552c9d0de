#pragma once

#include <set>
#include <unordered_set>

#include "ir/kernel.hpp"

namespace tilec::codegen::cuda {

/// What some values are computed from, and whether that can be done again at another time or by
/// other threads: element by element, from no lane, and from no memory that the kernel writes.
class BackwardSlice {
 public:
  /// `written` says of each parameter whether the kernel writes to it. With a `loop`, only what is
  /// inside it has to be computed again.
  explicit BackwardSlice(std::vector<bool> written, const ir::Op* loop = nullptr)
      : written_(std::move(written)), loop_(loop) {}

  void add(const ir::Values& values);
  /// Adds what decides whether, and how often, the regions of an operation run.
  void add_conditions(const ir::Op& op);
  /// Adds an array whose elements are read.
  void add_memory(ir::Value* array);

  bool is_repeatable() const { return repeatable_; }
  bool contains(const ir::Value* value) const { return found_.contains(value); }
  bool uses_block_id(int axis) const;
  /// The parameters whose elements are read again.
  const std::set<int>& arrays() const { return arrays_; }

 private:
  void follow(ir::Value* value);

  std::vector<bool> written_;
  const ir::Op* loop_;
  bool repeatable_ = true;
  std::unordered_set<const ir::Value*> found_;
  std::set<int> arrays_;
};

/// Whether a loop starts from the id of its block, as one does that walks many tiles.
bool is_persistent(const ir::Kernel& kernel, const ir::Op& loop);

}  // namespace tilec::codegen::cuda
