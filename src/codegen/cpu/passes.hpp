#pragma once

#include "ir/kernel.hpp"

// The CPU's passes after split_lanes, in order. Each leaves what it decides in the operations that
// it makes or in the attributes that it names; ir/attributes.def says what those mean.

namespace tilec::codegen::cpu {

/// Makes `a[i][j]` into `a[i, j]`, and leaves indices as narrow as they were computed, so that a
/// vector of lanes can carry out the access. Afterwards an Atomic has the scope Block just if it is
/// on the block's own memory, where it needs no lock.
void flatten_accesses(ir::Kernel& kernel);

/// As merge_trips, for the MatMuls that will be FusedMmas, so that they read long runs of memory.
void merge_few_row_trips(ir::Kernel& kernel);

/// Chooses how each MatMul runs, and converts its factors to suit.
/// - With at most 8 rows it becomes a StreamedMma, or a FusedMma if the large factor is computed.
///   With at most 8 columns, its transpose does, and a loop then carries the sum transposed.
/// - Of bfloat16 or of bytes, it becomes a NarrowMma.
/// - Otherwise it stays, with three operands of one dtype, of 32 or 64 bits.
void choose_products(ir::Kernel& kernel);

/// Where the large factor of a FusedMma is computed in rows that are shorter than a vector and then
/// reshaped, reshapes its inputs instead. Only a group's repeated scale then passes through memory.
void lengthen_rows(ir::Kernel& kernel);

/// Where small tiles are multiplied in a loop, and a block's place only picks its rows and columns,
/// lets the first of a group of neighbouring blocks do the work of all with larger tiles. A block
/// checks that its group is whole, so any grid and any order of blocks stay right.
void merge_blocks(ir::Kernel& kernel);

/// Puts a loop with deeper tiles before each For that only adds shallow MatMuls to its sums.
void merge_trips(ir::Kernel& kernel);

/// Marks `accumulates` on each NarrowMma whose sum nothing else sees until its For ends, so that it
/// may multiply the factors of several trips at once, and `from_zero` if that sum starts as zeros.
/// Such a StreamedMma `accumulates` if its right factors follow one another in an array that the
/// loop leaves alone.
void merge_product_steps(ir::Kernel& kernel);

/// Marks `fused` the tiles that need no memory: those that are read once, or are cheap to compute
/// again. Marks `regroups` on the reshapes that a FusedMma can see through.
/// Afterwards no pass may change what reads a tile.
void fuse_tiles(ir::Kernel& kernel);

/// Marks `borrows` on each Load whose tile may be read from its array for as long as it lives, with
/// `any_strides` and `overlaps`.
void borrow_loads(ir::Kernel& kernel);

/// Marks `ahead` on the borrowed loads whose next tile is worth asking for, `share` and `shares` on
/// the loops that ask, and `streams` on the stores of long rows. A wrong guess costs only time.
/// If `ahead` has two distances for each axis, the second applies at the end of the array. If
/// those are all zero, the tiles are one sequence in memory.
void plan_prefetches(ir::Kernel& kernel);

/// Gives `buffers` to each operation that needs memory, or lets it work `in_place`, and begins the
/// kernel with a ReserveScratch. Adds a Copy where a loop would overwrite a tile that it still has
/// to hand to its next trip.
void allocate_scratch(ir::Kernel& kernel);

/// Gives `lane_bytes` to each operation whose loops take vectors, lane loops included, and `steps`
/// to the accesses that have a tile of indices. Any other lane loop gets the reason as its `text`.
void choose_lane_widths(ir::Kernel& kernel);

/// Where lanes run one at a time, and all that they do depends on their id being below a bound,
/// ends their loop with a NextLaneIf.
void skip_idle_lanes(ir::Kernel& kernel);

/// Where each block or row of threads has its own row of an array of fixed shape, as each world of
/// a simulation does, adds a PrefetchRow for the next.
void prefetch_rows(ir::Kernel& kernel);

/// Where lanes run one at a time, adds a Prefetch for each array that is accessed at the index of a
/// Foresee. Then drops every Foresee.
void follow_hints(ir::Kernel& kernel);

/// Writes out the loops that those decisions describe, over vectors where there are `lane_bytes`.
/// Afterwards a tile is a Buffer, a Load or a view of one. Only an Element, a SetElement, an
/// Extract or a product touches it, and a product adds to its third operand in place.
void make_loops(ir::Kernel& kernel);

/// Marks `keeps_lock` on each atomic operation that another follows closely. Among vectors, gives
/// an access the `axes` whose index counts the lanes, and marks those that `picks` from a short
/// row.
void plan_accesses(ir::Kernel& kernel);

}  // namespace tilec::codegen::cpu
