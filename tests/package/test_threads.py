"""The CPU runtime, under ThreadSanitizer, with launches from several host threads."""

from projects import RULES, Project

KERNEL = """\
import cuda.tile as ct

# tilec: count = count(x=int32[:], total=int32[:])
@ct.kernel
def count(x, total, TILE: ct.Constant[int]):
    tile = ct.load(x, (ct.bid(0),), (TILE,)) + 1
    ct.store(x, (ct.bid(0),), tile)
    ct.atomic_add(total, 0, ct.sum(tile))
"""
HOST = """\
#include <cstdio>
#include <thread>
#include "first.hpp"
int main() {
  int total = 0;
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back([&] {
    std::vector<int> x(40000);
    for (int launch = 0; launch < 10; ++launch) {
      first::count(tilec::cpu, {10000}, tilec::view(x.data(), {40000}), tilec::view(&total, {1}));
      first_count_cpu(tilec_grid1(1), nullptr, nullptr);
    }
  });
  for (std::thread& thread : threads) thread.join();
  std::printf("%d", total);
}
"""


def test_launches_from_several_threads(tmp_path, prefix, monkeypatch):
    monkeypatch.setenv("TILEC_NUM_THREADS", "4")
    project = Project(tmp_path, RULES, files={"kernel.py": KERNEL, "main.cpp": HOST})
    project.configure(f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-fsanitize=thread")
    assert project.output() == str(4 * 40000 * sum(range(1, 11)))
