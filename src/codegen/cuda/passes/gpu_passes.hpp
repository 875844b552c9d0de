#pragma once

#include "codegen/cuda/passes/rewriting.hpp"
#include "ir/kernel.hpp"

// The passes that make one variant of a kernel. Each needs Kernel::gpu; pass_list.cpp has their
// order.

namespace tilec::codegen::cuda {

/// Leaves to the general variant the launches of a backward entry whose gradients share memory, or
/// whose grid has an axis that the kernel ignores. Sets `needs_launch_fact` if that made a
/// difference.
void assume_launch_fact(ir::Kernel& kernel);

/// Turns each Load and Store that has a memory order into accesses of single elements.
void index_ordered_boxes(ir::Kernel& kernel);

/// Turns each atomic addition to a box of a parameter, if nothing reads its result, into a Store
/// that accumulates. On Hopper, so is a product's update of a gradient, which then waits for no
/// load.
void accumulate_boxes(ir::Kernel& kernel);

/// Makes a loop's `total + a @ b`, or `scale * total + a @ b`, one product that accumulates.
void fold_accumulations(ir::Kernel& kernel);

/// Computes the transpose of a product, and of the element-wise work on it, if later products need
/// just that as their A.
void orient_products(ir::Kernel& kernel);

/// Shares a block's work among several, if its accumulators are more than two warpgroups hold and
/// its rows or its columns are independent of one another.
void split_blocks(ir::Kernel& kernel);

struct ProductSplit {
  int64_t most_factor_bytes = INT64_MAX;
  int least_depth_bytes = 32;  ///< what the tensor cores take

  /// Whether the parts are outer products in registers.
  bool is_outer() const { return most_factor_bytes == 0; }
};

/// Turns each MatMul that has too large a factor into a loop over parts of its depth.
void split_products(ir::Kernel& kernel, ProductSplit split);

/// Transposes each Gather of a matrix whose columns are neighbours in memory, so that its rows are.
void orient_gathers(ir::Kernel& kernel);

/// Chooses the size of a block from the registers that its tiles need.
void choose_threads(ir::Kernel& kernel);

/// Marks each atomic addition to one fixed element as one that `accumulates` in its thread, until
/// the block ends. The variant is then persistent, so that few blocks are left to add their sums.
void keep_partial_sums(ir::Kernel& kernel, Remarks& remarks);

/// Makes one access of those to each component of a tile of vectors, so that it is coalesced.
void merge_components(ir::Kernel& kernel);

/// Makes each box of a sub-array a box of the whole array, which a launch can check.
void widen_sub_arrays(ir::Kernel& kernel);

/// Moves each Load up to the one before it, as far as registers allow; beside products, only small
/// ones outside loops. On Hopper, moves those of a loop in front of its Gathers.
void start_loads_early(ir::Kernel& kernel);

/// On Hopper, moves each product of loaded tiles up to the first such one of its trip.
void start_products_early(ir::Kernel& kernel);

/// Lets the hardware approximate the exponential of a product of 16-bit floats, and any in a
/// backward entry that gives only such floats.
void relax_exponentials(ir::Kernel& kernel);

/// Turns each `1 / sqrt(x)` into an Rsqrt that rounds as the two do, and leaves any other Rsqrt to
/// the hardware's approximation. So are the divisions of a backward entry that gives only 16-bit
/// floats.
void choose_divisions(ir::Kernel& kernel);

/// Undoes the widening of sums and products of 16-bit floats, which the hardware does in pairs. A
/// quotient of bfloat16 takes the approximation, which rounds to the same.
void pair_arithmetic(ir::Kernel& kernel);

/// Sends the views that no layout can express through a buffer of the block.
/// Afterwards: no Insert or Concat is left. An Extract gives each lane its own element, or is a
/// part at constant offsets, which are multiples of its extents.
void buffer_views(ir::Kernel& kernel);

/// In a gradient with no loop and only the hardware's own functions, gives all that follows a sum
/// of slopes a copy without the guards against infinite ones, which runs if that sum is finite.
void skip_slope_guards(ir::Kernel& kernel);

/// Puts a branch around each large Select whose mask compares indices, so that the tiles in which
/// it makes no difference skip it. In a gradient, the same goes for a guard against one infinite
/// slope.
void skip_masks(ir::Kernel& kernel);

/// Keeps the elements that pad a tile out of reductions, products, memory and assertions.
void mask_padding(ir::Kernel& kernel);

/// Keeps the threads that are no lane from acting as one.
void guard_lanes(ir::Kernel& kernel);

/// Chooses a unit for each MatMul, and moves to shared memory the factors that it reads there.
/// Afterwards: no MatMul is left.
void place_products(ir::Kernel& kernel, Remarks& remarks);

/// On Hopper, sends each small 16-bit result that a loop stores through shared memory, where
/// stmatrix turns it into rows with a tenth of the instructions of shuffles.
void stage_stores(ir::Kernel& kernel);

/// Puts a branch around each loop with several wgmma products. If the accumulators of a loop that
/// made no trip met those of a running product, ptxas would make each wait for the one before.
void skip_empty_loops(ir::Kernel& kernel);

/// Replaces loads by pipelines whose stages are filled ahead: on Hopper by a Producer, and
/// otherwise by every thread, some trips of a loop early.
void pipeline_loads(ir::Kernel& kernel, Remarks& remarks);

/// Loads the other factors straight into shared memory, where they have no other use.
void load_directly(ir::Kernel& kernel);

/// Gives a loop of wgmma a second copy, which multiplies only the first half of the rows. A block
/// takes that if the rest would not be stored, as in the last tile of an expert or a ragged group.
void skip_dropped_rows(ir::Kernel& kernel);

/// Gives every tile in registers a layout, and converts or recomputes those that need two.
void assign_layouts(ir::Kernel& kernel);

/// Chooses how many neighbouring elements each access moves at once.
void choose_vectors(ir::Kernel& kernel);

/// In a gradient that memory bounds, gives each box that streams through the L2 cache an
/// `eviction`, and puts a StartLoads after several such Loads.
void choose_evictions(ir::Kernel& kernel);

/// Keeps accumulators in their loops' variables, waits for each wgmma as late as its accumulator
/// allows, and releases the stages that it has read.
void schedule_waits(ir::Kernel& kernel);

/// Places buffers by their live ranges, and gives the pipelines what is left.
void allocate_memory(ir::Kernel& kernel, Remarks& remarks);

/// Adds the barriers and fences that give a block's accesses their program order.
void insert_barriers(ir::Kernel& kernel);

/// Lets several blocks of one warp each run as one of CUDA's, if they need no memory of their own.
/// A GPU starts only about one block in a cycle, and holds half as many as it holds warps.
void pack_warps(ir::Kernel& kernel);

/// Turns `//` and `%` by a power of two into a shift and a mask, which nvcc does not find.
void shift_quotients(ir::Kernel& kernel);

/// Takes strides as int32 where threads compute addresses between their other work, and so spend
/// much of their time on them.
void narrow_strides(ir::Kernel& kernel);

}  // namespace tilec::codegen::cuda
