// A GPU on the CPU: the threads of one block at a time, as fibers that switch only when they wait.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "cuda.h"

namespace twin {

struct Index {
  unsigned x;
};
extern Index thread_index;
extern Index block_index;

constexpr int kSharedBytes = 227 * 1024;
constexpr int kProcessors = 4;
constexpr int kSlotBytes = 32;
/// Filled with ones before each block, so that a read of what nobody wrote gives NaN.
char* shared_memory();

/// Runs each block with `body` as every thread. False if a thread trapped or all were stuck.
bool run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, void (*body)(void*),
              void* closure);
[[noreturn]] void trap(const char* why);

/// Lets other threads run.
void pause();
/// Waits for `count` threads, or with 0 for all that have not ended. Tells whether all voted true.
bool barrier(int name, int count, bool vote = true);
/// Waits for the warp, and gives the kSlotBytes that each of its lanes has offered.
const char* meet_warp(const void* offer, size_t bytes);

/// Work that happens only when the thread waits for its group. `run` gets a copy of `closure`.
enum class Unit : uint8_t { Copies, Products };
void defer(Unit unit, void (*run)(const void*), const void* closure, size_t bytes);
void commit(Unit unit);
void wait(Unit unit, int pending);

/// Barriers in shared memory. A TMA copy happens only when someone waits for its barrier.
void init_phases(const void* barrier, int arrivals);
void arrive(const void* barrier, int expected_bytes);
/// Arrives once the thread's uncommitted cp.async have happened.
void arrive_after_copies(const void* barrier);
void wait_for_phase(const void* barrier, unsigned parity);
void start_tma(char* to, const void* barrier, const CUtensorMap& map, int rank, const int* corner);

}  // namespace twin
