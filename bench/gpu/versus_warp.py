"""Races ordinary Warp kernels under Warp's compiler and under tilec's, and checks that they agree.

    python bench/gpu/versus_warp.py [--build] [WORD ...]

runs the cases whose names hold one of the words, or all. `--build` only fills both caches, in
parallel. Each side is a process, and the two take turns. A kernel's time is the median of fifteen
launches between CUDA events, each after the L2 cache was overwritten. A cloth's is the least of
three, by the wall clock. Without a GPU, the cases shrink and only try the script out.
"""

import argparse
import contextlib
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp

BENCH = Path(__file__).resolve().parents[1]
sys.path += [str(BENCH), str(BENCH / "gpu/kernels")]

import cloth_gradient  # noqa: E402
import warp_cases  # noqa: E402

SIDES = {"Warp": [], "tilec": ["-m", "tilec"]}
CLOTHS = {"cloth_64": 64, "cloth_512": 512}
# The times of a case by the ways of running it, a sample of its output, and its bytes of memory.
Outcome = tuple[dict[str, float], Any, int]


def wall_microseconds(run: Callable[[], object]) -> float:
    def once() -> float:
        wp.synchronize()
        start = time.perf_counter()
        run()
        wp.synchronize()
        return (time.perf_counter() - start) * 1e6

    return min(once() for _ in range(3))


def kernel_microseconds(run: Callable[[], object]) -> float:
    if wp.get_device().is_cpu:
        return wall_microseconds(run)
    flush, times = wp.empty(256 << 20, dtype=wp.uint8), []
    for _ in range(15):
        start, end = (wp.Event(enable_timing=True) for _ in range(2))
        for _ in range(8):  # the launch is queued before these end
            flush.zero_()
        wp.record_event(start)
        run()
        wp.record_event(end)
        times.append(wp.get_event_elapsed_time(start, end) * 1e3)
    return float(np.median(times))


def sample_of(array: Any) -> Any:
    values = array.numpy().ravel()
    return values[:: values.size >> 18 | 1].astype(np.float64)


def prepare_kernel(name: str) -> Callable[[], Outcome]:
    run, output = warp_cases.CASES[name][0]()
    run()
    sample = sample_of(output)
    return lambda: ({"": kernel_microseconds(run)}, sample, 0)


def bytes_allocated(run: Callable[[], object], folder: Path) -> int:
    """The most that a call asks of tilec's allocator."""
    from tilec.build import build_runtime

    blocks: list[Any] = []
    pointer, kind = ctypes.c_void_p, ctypes.c_int32

    @ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_size_t, kind, pointer)
    def allocate(_context: Any, size: int, *_: Any) -> int:
        blocks.append(wp.empty(((size >> 20) + 1, 1 << 20), dtype=wp.uint8))
        held[blocks[-1].ptr] = size
        totals.append(sum(held.values()))
        return int(blocks[-1].ptr)

    @ctypes.CFUNCTYPE(None, pointer, pointer, kind, pointer)
    def release(_context: Any, memory: int, *_: Any) -> None:
        del held[memory]

    held: dict[int, int] = {}
    totals = [0]
    runtime = ctypes.CDLL(str(build_runtime(folder)))
    runtime.tilec_set_allocator(
        (pointer * 3)(*(ctypes.cast(f, pointer) for f in (allocate, release)))
    )
    run()
    wp.synchronize()
    runtime.tilec_set_allocator(None)
    return max(totals)


def prepare_cloth(name: str, side: str, folder: Path) -> Callable[[], Outcome]:
    is_cuda = wp.get_device().is_cuda
    size = (CLOTHS[name], 1000) if is_cuda else (8, 100)
    if side == "Warp":
        cloth: Any = cloth_gradient.ByTape(*size)
        memory = cloth.bytes
    else:
        import tilec

        command = [os.environ["TILEC"], str(BENCH / "cloth.py"), "-o", str(folder)]
        target = "cuda" if is_cuda else "cpu"
        subprocess.run([*command, "--target", target, *cloth_gradient.OPTIONS], check=True)
        cloth = cloth_gradient.ByEntry(tilec.load(folder), *size)
        memory = bytes_allocated(cloth.run, folder)
    cloth.run()

    def finish() -> Outcome:
        times = {"": wall_microseconds(cloth.run)}
        if is_cuda:
            with wp.ScopedCapture() as capture:
                cloth.run()
            times[", as a graph"] = wall_microseconds(lambda: wp.capture_launch(capture.graph))
        return times, np.concatenate([sample_of(x) for x in cloth.gradients]), memory

    return finish


def serve(side: str, driver: Connection) -> None:
    """Prepares each case that the driver names, and times it when told to."""
    wp.config.log_level = wp.LOG_WARNING
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(EOFError):
        while name := driver.recv():
            finish = (
                prepare_cloth(name, side, Path(folder)) if name in CLOTHS else prepare_kernel(name)
            )
            wp.synchronize()
            driver.send(None)
            driver.recv()
            driver.send(finish())


def start(side: str) -> Connection:
    ours, theirs = Pipe()
    command = [sys.executable, *SIDES[side], __file__, "--serve", side, str(theirs.fileno())]
    subprocess.Popen(command, pass_fds=[theirs.fileno()])
    theirs.close()
    return ours


def ask(workers: list[Connection], name: str) -> list[Any]:
    for worker in workers:
        worker.send(name)
    return [worker.recv() for worker in workers]


def build(side: str, name: str) -> None:
    with start(side) as worker:
        ask([worker], name)
    print(f"built {name} for {side}\n", end="", flush=True)


def race(names: list[str]) -> bool:
    workers = [start(side) for side in SIDES]
    print(
        "| Work | tilec, µs | Warp, µs | Speed | Difference | Memory |\n|---|--:|--:|--:|--:|--:|"
    )
    agree = True
    for name in names:
        ask(workers, name)
        outcomes = [ask([worker], "time")[0] for worker in workers]
        (theirs, expected, their_bytes), (ours, found, our_bytes) = outcomes
        difference = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        is_right = difference <= (1e-2 if name in CLOTHS else warp_cases.CASES[name][1])
        agree = agree and is_right
        memory = f"{our_bytes / their_bytes:.2f} of {their_bytes >> 20} MiB" if their_bytes else ""
        for way in ours:
            times = f"{ours[way]:.1f} | {theirs[way]:.1f} | {theirs[way] / ours[way]:.2f}"
            verdict = f"{difference:.0e}{'' if is_right else ', WRONG'}"
            print(f"| {name}{way} | {times} | {verdict} | {memory} |", flush=True)
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", action="store_true")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("words", nargs="*")
    given = parser.parse_args()
    if given.serve:
        return serve(given.serve[0], Connection(int(given.serve[1])))
    cases = [*warp_cases.CASES, *CLOTHS]
    names = [name for word in given.words or [""] for name in cases if word in name]
    if not given.build:
        sys.exit(0 if race(names) else 1)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for job in [pool.submit(build, side, name) for name in names for side in SIDES]:
            job.result()


if __name__ == "__main__":
    main()
