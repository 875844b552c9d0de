#pragma once

#include "codegen/cuda/plan.hpp"

// The passes that make a Plan. variants.cpp has their order.

namespace tilec::codegen::cuda {

/// Chooses the size of a block from the registers that its tiles need.
void choose_threads(Plan& plan);

/// Turns each Load and Store that has a memory order into accesses of single elements.
void index_ordered_boxes(Plan& plan);

/// Turns each atomic addition to a box of a parameter, if nothing reads its result, into a Store
/// that adds.
void accumulate_boxes(Plan& plan);

/// Makes each box of a sub-array a box of the whole array, which a launch can check.
void widen_sub_arrays(Plan& plan);

/// Sends the views that no layout can express through a buffer of the block.
/// Afterwards: no Insert or Concat is left; an Extract only gives each lane its own element.
void buffer_views(Plan& plan);

/// Keeps the elements that pad a tile out of reductions, products, memory and assertions.
void mask_padding(Plan& plan);

/// Keeps the threads that are no lane from acting as one.
void guard_lanes(Plan& plan);

/// Puts a branch around each large Select whose mask compares indices, so that the tiles in which
/// it makes no difference skip it.
void skip_masks(Plan& plan);

/// Lets the hardware approximate the exponential of a product of 16-bit floats.
void relax_exponentials(Plan& plan);

/// Chooses a unit for each MatMul, and stages its operands in shared memory.
void place_products(Plan& plan);
/// The layout of a product's sums, or of a matrix as high as they are and `width` wide.
Layout product_layout(const Plan& plan, const Product& product, int64_t width);

/// Puts a branch around each loop with several wgmma products. If the sums of a loop that made no
/// trip met those of a running product, ptxas would make every product wait for the one before.
void skip_empty_loops(Plan& plan);

/// Replaces the staging of loaded operands by queues that are filled ahead.
void queue_operands(Plan& plan);

/// Keeps the other loaded operands out of registers too, where they have no other use.
void load_directly(Plan& plan);

/// Gives every tile in registers a layout, and converts or recomputes those that need two.
void assign_layouts(Plan& plan);

/// Whether an access is a box, or else its elements are neighbours along its last axis.
bool has_runs(const ir::Op& access);
/// Chooses how wide each such access is.
void choose_vectors(Plan& plan);

/// Waits for each wgmma as late as its sums allow, and gives back the slots that it has read.
void schedule_waits(Plan& plan);

/// Places buffers by their live ranges, and gives the queues what is left.
void allocate_memory(Plan& plan);
/// These give the forms that allocate_memory has made room for.
Exchange exchange_of(const Plan& plan, const ir::Op& op);
struct Meeting {
  unsigned registers = 0;  ///< the bits of each number in which combined elements differ
  unsigned threads = 0;
  int64_t batch = 1;
  int64_t bytes = 0;
};
Meeting meeting_of(const Plan& plan, const ir::Op& collective);
/// Whether only the first of the threads that share an element does the access.
bool is_led(const Plan& plan, const ir::Op& access);

/// Adds the barriers and fences that give a block's accesses their program order.
void insert_barriers(Plan& plan);

/// The variants that are worth having, from the fastest to one that has no conditions.
std::vector<Plan> plan_variants(const ir::Kernel& kernel,
                                const std::vector<std::string>& architectures, bool checked);

}  // namespace tilec::codegen::cuda
