#pragma once

#include <array>
#include <map>
#include <set>
#include <unordered_set>

#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/layout.hpp"
#include "ir/builder.hpp"
#include "ir/kernel.hpp"

namespace tilec::codegen::cuda {

/// What a variant of a kernel may count on. A launch takes the last whose conditions hold.
enum class Tier : uint8_t {
  General,    ///< nothing
  Aligned,    ///< aligned rows
  Pipelined,  ///< those, and the asynchronous copies of sm_80
  Hopper,     ///< tensor maps, and the instructions of sm_90a
};

/// How one MatMul is done; each unit is a template of the runtime.
struct Product {
  enum class Unit : uint8_t { Scalar, Warp, Warpgroup };

  Unit unit = Unit::Scalar;
  int64_t batch = 1, m = 1, n = 1, k = 1;  ///< padded
  int split_m = 1;                         ///< the threads, or the warps, along each axis
  int split_n = 1;
  int run = 1;  ///< of a thread's neighbouring columns, for the scalar unit
  /// The loop's variable in which the product is summed, if it needs no registers of its own.
  const ir::Value* target = nullptr;
};

/// A matrix in the runtime's swizzled form.
struct SharedTile {
  ir::DType dtype;
  int64_t height;
  int64_t width;

  static SharedTile of(const ir::Value* tile);
  int64_t bytes() const { return height * width * ir::byte_size(dtype); }
  bool operator==(const SharedTile&) const = default;
};

/// Tiles of one parameter that are copied into shared memory ahead of their use.
struct Queue {
  std::string name;
  SharedTile tile;
  int parameter;
  int row_axis;
  bool rounds;         ///< float32 to tfloat32
  bool deep;           ///< it has the plan's `stages` slots, and otherwise one
  bool pairs = false;  ///< blocks that differ along axis 0 alone want the same tiles
  int64_t offset = 0;  ///< of its tiles in shared memory
  int64_t barriers = 0;
};

/// How a Load or a Store moves a thread's elements.
struct Vectors {
  int count = 1;
  bool aligned = false;  ///< known to be, so that none needs a test
};

/// The memory of an Alloc or a shared tile, or that through which an operation's threads meet.
struct Place {
  int64_t offset = 0;
  int64_t bytes = 0;
  bool in_workspace = false;  ///< global memory instead of shared
};

/// One variant of a kernel, and everything that is decided about it. The passes of steps.hpp fill
/// it in, and the printer only reads it.
struct Plan {
  ir::Kernel kernel;
  Tier tier = Tier::General;
  Architecture architecture = {};  ///< the smallest of those that it is for
  bool checked = false;
  std::vector<bool> written = {};  ///< for each parameter

  int threads = 0;  ///< that hold tiles
  int blocks_per_processor = 1;
  bool lanes_are_independent = false;  ///< so that idle ones can return at once
  std::vector<std::string> block_order = {};

  std::unordered_map<const ir::Op*, Product> products = {};
  /// The tiles that are in shared memory: a staging Reshape's, a queue's, a Permute of either, or
  /// a step on the way from a direct Load.
  std::unordered_set<const ir::Value*> shared = {};
  std::unordered_set<const ir::Op*> stagings = {};
  std::vector<Queue> queues = {};
  std::unordered_map<const ir::Op*, size_t> takes = {};  ///< the queue of each Intrinsic that takes
  int stages = 0;
  /// On Hopper, what the thread that fills the queues runs.
  std::optional<ir::Kernel> producer = {};

  std::unordered_map<const ir::Value*, Layout> layouts = {};
  std::unordered_set<const ir::Op*> accumulations = {};  ///< the Stores that add, atomically
  std::unordered_map<const ir::Op*, Vectors> vectors = {};
  std::unordered_map<const ir::Op*, Place> places = {};
  int64_t shared_bytes = 0;
  int64_t workspace_bytes = 0;

  /// What a launch must check: the length of vector that each parameter's rows must be aligned
  /// for, and the pairs of parameters that must not overlap.
  std::map<int, int> aligned = {};
  std::set<std::pair<int, int>> apart = {};
  std::vector<std::string> too_large_for = {};  ///< the architectures that lack its shared memory
  std::vector<Diagnostic> remarks = {};

  bool in_registers(const ir::Value* value) const {
    return value->type.is_tile() && value->rank() > 0 && !shared.contains(value);
  }
  /// A scalar's has no bits.
  Layout layout(const ir::Value* value) const;
  /// Whether the operation is a Reshape that moves a tile from one layout to another.
  bool converts(const ir::Op& op) const;
  void remark(const ir::Op& op, std::string message, std::vector<std::string> notes = {});
};

/// The tile in shared memory that an operand of a MatMul is, or is the transpose of.
const ir::Value* shared_source(const ir::Value* operand);

/// The Load that a staging Reshape takes straight from memory, with no stop in registers.
const ir::Op* direct_load(const Plan& plan, const ir::Op& staging);
/// The axis of a box that, with the last, makes it a matrix.
int row_axis(const ir::Op& load);

/// Adds a statement of the runtime, or with `result` an expression.
ir::Op& intrinsic(ir::Builder& build, std::string text, ir::Values operands = {},
                  const std::vector<ir::Type>& result = {});
inline constexpr std::string_view kBarrier = "Block::sync()";

/// Moves an operation into a new branch, which takes over its results and otherwise gives these.
void make_conditional(ir::Op& op, ir::Value* condition, ir::Values otherwise);

/// Builds at the first place where a value exists.
ir::Builder after_definition(const ir::Value* value);

/// The operations that use each value, once for each use; for a yield, the region's own.
using Users = std::unordered_map<const ir::Value*, std::vector<ir::Op*>>;
Users find_users(const ir::Region& root);
/// The operation of `region` that is `op` or holds it, if any.
ir::Op* ancestor_in(const ir::Region& region, ir::Op* op);
/// The nearest loop around an operation, if any.
ir::Op* enclosing_loop(const ir::Op& op);

}  // namespace tilec::codegen::cuda
