// The twin's threads and their barriers. A warp runs for as long as it can before the next one
// starts, in an order that flips from block to block, so a missing barrier gives wrong values.
#undef _FORTIFY_SOURCE  // which forbids jumps between stacks
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>

#include "machine.hpp"

namespace twin {

Index thread_index;
Index block_index;

namespace {

constexpr unsigned kLanes = 32;
constexpr size_t kStackBytes = size_t{8} << 20U;

struct Meeting {
  int arrived = 0;
  unsigned passed = 0;
  std::array<bool, 2> votes = {true, true};
};

struct Warp {
  Meeting meeting;
  int alive = 0;
  std::array<std::array<char, size_t{kLanes} * kSlotBytes>, 2> slots = {};
};

struct Fiber {
  jmp_buf place;
  bool ended = true;
  const Meeting* waits_at = nullptr;
  unsigned waits_since = 0;
};

// The machine is one, as a GPU is.
struct Machine {
  std::deque<Fiber> fibers;
  std::array<Warp, 32> warps;
  std::array<Meeting, 2> barriers;
  jmp_buf scheduler;
  void (*body)(void*) = nullptr;
  void* closure = nullptr;
  int alive = 0;
  bool trapped = false;
  alignas(1024) std::array<char, kSharedBytes> shared;
} machine;

void pass(Meeting& meeting) {
  meeting.arrived = 0;
  meeting.votes[++meeting.passed % 2] = true;
}

void meet(Meeting& meeting, int count) {
  if (++meeting.arrived == count) return pass(meeting);
  Fiber& fiber = machine.fibers[thread_index.x];
  fiber.waits_at = &meeting;
  fiber.waits_since = meeting.passed;
  pause();
  fiber.waits_at = nullptr;
}

void fiber_main() {
  while (true) {
    pause();
    machine.body(machine.closure);
    machine.fibers[thread_index.x].ended = true;
    Warp& warp = machine.warps[thread_index.x / kLanes];
    if (--warp.alive == warp.meeting.arrived) pass(warp.meeting);
    if (--machine.alive == machine.barriers[0].arrived) pass(machine.barriers[0]);
  }
}

void add_fiber() {
  thread_index.x = static_cast<unsigned>(machine.fibers.size());
  machine.fibers.emplace_back();
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                      0, kStackBytes};
  makecontext(&context, fiber_main, 0);
  if (_setjmp(machine.scheduler) == 0) setcontext(&context);
}

/// Gives a thread its turn, and tells whether it came to a meeting or to its end.
bool resume(unsigned thread) {
  Fiber& fiber = machine.fibers[thread];
  if (machine.trapped || fiber.ended ||
      (fiber.waits_at != nullptr && fiber.waits_at->passed == fiber.waits_since))
    return false;
  thread_index.x = thread;
  if (_setjmp(machine.scheduler) == 0) _longjmp(fiber.place, 1);
  return fiber.ended || fiber.waits_at != nullptr;
}

void run_block(unsigned threads) {
  constexpr int kMostIdleRounds = 5000;
  machine.barriers = {};
  machine.alive = static_cast<int>(threads);
  const unsigned warps = (threads + kLanes - 1) / kLanes;
  for (unsigned warp = 0; warp < warps; ++warp) {
    machine.warps[warp].meeting = {};
    machine.warps[warp].alive = static_cast<int>(std::min(kLanes, threads - warp * kLanes));
  }
  for (unsigned thread = 0; thread < threads; ++thread) machine.fibers[thread].ended = false;
  const auto flipped = [](unsigned i, unsigned count) {
    return block_index.x % 2 == 0 ? i : count - 1 - i;
  };
  for (int idle = 0; machine.alive > 0 && !machine.trapped; ++idle) {
    for (unsigned i = 0; i < warps; ++i) {
      for (bool moved = true; moved;) {
        moved = false;
        for (unsigned lane = 0; lane < kLanes; ++lane) {
          const unsigned thread = flipped(i, warps) * kLanes + flipped(lane, kLanes);
          moved = (thread < threads && resume(thread)) || moved;
        }
        if (moved) idle = 0;
      }
    }
    if (idle < kMostIdleRounds) continue;
    std::fputs("twin: every thread is waiting\n", stderr);
    machine.trapped = true;
  }
}

}  // namespace

char* shared_memory() { return machine.shared.data(); }

bool run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, void (*body)(void*),
              void* closure) {
  constexpr size_t kGuardBytes = 4096;
  if (machine.trapped) machine.fibers.clear();
  machine.trapped = false;
  while (machine.fibers.size() < threads) add_fiber();
  machine.body = body;
  machine.closure = closure;
  char* const end = shared_memory() + std::min<size_t>(shared_bytes + kGuardBytes, kSharedBytes);
  for (block_index.x = 0; block_index.x < blocks && !machine.trapped; ++block_index.x) {
    std::fill(shared_memory(), end, '\xFF');
    run_block(threads);
    if (std::all_of(shared_memory() + shared_bytes, end, [](char byte) { return byte == '\xFF'; }))
      continue;
    std::fputs("twin: a write past the end of shared memory\n", stderr);
    machine.trapped = true;
  }
  return !machine.trapped;
}

void trap(const char* why) {
  std::fprintf(stderr, "twin: %s\n", why);
  machine.trapped = true;
  _longjmp(machine.scheduler, 1);
}

void pause() {
  if (_setjmp(machine.fibers[thread_index.x].place) == 0) _longjmp(machine.scheduler, 1);
}

bool barrier(int name, int count, bool vote) {
  Meeting& meeting = machine.barriers[name];
  bool& all = meeting.votes[meeting.passed % 2];
  all = all && vote;
  meet(meeting, count == 0 ? machine.alive : count);
  return all;
}

const char* meet_warp(const void* offer, size_t bytes) {
  Warp& warp = machine.warps[thread_index.x / kLanes];
  char* slots = warp.slots[warp.meeting.passed % 2].data();
  std::memcpy(slots + size_t{thread_index.x % kLanes} * kSlotBytes, offer, bytes);
  meet(warp.meeting, warp.alive);
  return slots;
}

}  // namespace twin
