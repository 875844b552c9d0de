// Spreads a stencil over the ranks by rows: mpiexec -n 3 mpi_demo
#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "heat.hpp"

namespace {

constexpr int kRows = 101;  // inside the plate's fixed border
constexpr int kWidth = 66;  // with the border
constexpr int kSteps = 50;

struct Strip {
  int first_row;
  std::vector<float> cells;  ///< its own rows, between two halo rows
};

/// This rank's share of the plate, after all the steps.
Strip simulate(MPI_Comm world) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  const int first_row = kRows * rank / ranks;
  const int rows = kRows * (rank + 1) / ranks - first_row;
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;

  std::vector<float> now((rows + 2) * kWidth);
  for (size_t i = 0; i < now.size(); ++i)
    now[i] = static_cast<float>((first_row * kWidth + i) * 37 % 101);
  std::vector<float> next = now;
  const auto exchange = [&](int sent_row, int to, int received_row, int from) {
    MPI_Sendrecv(&now[sent_row * kWidth], kWidth, MPI_FLOAT, to, 0, &now[received_row * kWidth],
                 kWidth, MPI_FLOAT, from, 0, world, MPI_STATUS_IGNORE);
  };
  for (int step = 0; step < kSteps; ++step) {
    heat::step(tilec::cpu, {rows, kWidth - 2}, tilec::view(now.data(), {rows + 2, kWidth}),
               tilec::view(next.data(), {rows + 2, kWidth}), 0.2F);
    now.swap(next);
    exchange(1, above, rows + 1, below);
    exchange(rows, below, 0, above);
  }
  return {first_row, now};
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  const Strip mine = simulate(MPI_COMM_WORLD);
  const Strip whole = simulate(MPI_COMM_SELF);
  int same = std::equal(mine.cells.begin(), mine.cells.end(),
                        whole.cells.begin() + mine.first_row * kWidth);
  MPI_Allreduce(MPI_IN_PLACE, &same, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  std::printf("from row %d: %s\n", mine.first_row, same ? "as on one rank" : "WRONG");
  MPI_Finalize();
  return same ? 0 : 1;
}
