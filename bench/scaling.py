"""How tilec's own time and memory grow with the kernel, under --backward and for both targets.

    python bench/scaling.py [--tilec PATH] [--peer PATH] [SHAPE ...]

Each shape of kernel is compiled at one size and at ten times that. Time is the process's CPU time,
the least of some runs, and memory is its peak resident size.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

WARP = """import warp as wp
@wp.kernel
def k(x: wp.array2d(dtype=float), y: wp.array2d(dtype=float), n: int):
    i = wp.tid()
    a = x[i, 0]
{}
    y[i, 0] = a
"""
CUTILE = """import cuda.tile as ct
# tilec: k = k(x=float32[:, :], y=float32[:, :], n=int32)
@ct.kernel
def k(x, y, n):
    a = ct.load(x, (ct.bid(0), 0), (1, 64))
{}
    ct.store(y, (ct.bid(0), 0), a)
"""


def kernel(frame: str, lines: Iterable[str]) -> str:
    return frame.format("\n".join(f"    {line}" for line in lines))


def run_of(frame: str, *step: str, first: str = "pass") -> Callable[[int], str]:
    def source(count: int) -> str:
        return kernel(frame, [first, *(s.format(j=j + 1) for j in range(count) for s in step)])

    return source


def nest_of(head: str) -> Callable[[int], str]:
    def source(depth: int) -> str:
        levels = (
            [" " * j + head.format(j=j), " " * (j + 1) + "a = wp.sin(a)"] for j in range(depth)
        )
        return kernel(WARP, (line for level in levels for line in level))

    return source


# Each shape, and its smaller size.
SHAPES = {
    "statements": (run_of(WARP, "a = wp.sin(a) * {j}.5"), 200),
    "variables": (run_of(WARP, "v{j} = a * a", "if n > {j}:", "    a = wp.sin(v{j})"), 50),
    "accesses": (run_of(WARP, "y[i, {j}] = a * x[i, {j}]"), 50),
    "updates": (run_of(WARP, "y[i, {j}] = y[i, {j}] + a * x[i, {j}]"), 50),
    "tiles": (run_of(CUTILE, "a = ct.sin(a) * {j}.5"), 100),
    "tile accesses": (run_of(CUTILE, "a = a * ct.load(x, (ct.bid(0), {j}), (1, 64))"), 30),
    "branches": (run_of(WARP, "if n > {j}:", "    a = wp.sin(a)"), 100),
    "elifs": (run_of(WARP, "elif n == {j}:", "    a = wp.sin(a)", first="if n < 0: pass"), 50),
    "returns": (run_of(WARP, "if n == {j}:", "    return", "a = wp.sin(a)"), 50),
    "loops": (run_of(WARP, "for t in range(n):", "    a = wp.sin(a)"), 20),
    "tile loops": (run_of(CUTILE, "for t in range(n):", "    a = ct.sin(a)"), 10),
    "nested branches": (nest_of("if n > {j}:"), 10),
    "nested loops": (nest_of("for t{j} in range(n):"), 10),
}


def cost(tilec: str, source: str, runs: int) -> tuple[float, float]:
    """Seconds and MiB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.py").write_text(source)
        command = [tilec, f"{folder}/k.py", "-o", f"{folder}/out", "--backward", "--strict"]
        costs = []
        for _ in range(runs):
            _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
            if status != 0:
                raise SystemExit(f"{tilec} failed")
            costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
        return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), metavar="SHAPE")
    parser.add_argument("--tilec", default=os.environ.get("TILEC", "tilec"))
    parser.add_argument("--peer", help="another build, to be measured in turn")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| Shape | Sizes | Seconds | Ratio | MiB | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for shape in options.shapes:
        source, size = SHAPES[shape]
        for label, tilec in [(shape, options.tilec), (f"{shape}, peer", options.peer)]:
            if tilec is None:
                continue
            small, large = (cost(tilec, source(count), options.runs) for count in (size, 10 * size))
            print(
                f"| {label} | {size}, {10 * size} "
                f"| {small[0]:.3f}, {large[0]:.3f} | {large[0] / small[0]:.1f} "
                f"| {small[1]:.0f}, {large[1]:.0f} | {large[1] / small[1]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
