#include "grid.hpp"

#include "vec_arithmetic.hpp"

namespace tilec::cpu {

const int32_t* thread_ids(const tilec_grid& grid, int axis, int64_t first, int count,
                          int32_t* ids) {
  using Ids = Vec<int32_t, 4>;
  int64_t repeats = 1;  // how many threads in a row share an id
  for (int faster = axis + 1; faster < 4; ++faster) repeats *= grid.extent[faster];
  const int64_t extent = grid.extent[axis];
  const bool counts = repeats == 1 && extent > 1;
  int64_t id = first / repeats % extent;
  int64_t run = counts ? extent - id : repeats - first % repeats;
  for (int done = 0; done < count;) {
    const int end = extent == 1 ? count : static_cast<int>(min<int64_t>(done + run, count));
    Ids next = add(Ids::all(static_cast<int32_t>(id)), counts ? Ids::iota() : Ids{});
    for (const Ids step = Ids::all(counts ? 4 : 0); done < end; done += 4, next = add(next, step))
      next.store(ids + done);
    done = end;
    id = counts || id + 1 == extent ? 0 : id + 1;
    run = counts ? extent : repeats;
  }
  return ids;
}

}  // namespace tilec::cpu
