"""Times what stands between a user and a running CPU kernel: tilec, the C++ compiler, a launch.

    python bench/cpu_latency.py

Times are the least processor time of a few runs. Use a release build of tilec.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tilec

ROOT = Path(__file__).resolve().parents[1]
TILEC = os.environ.get("TILEC", "tilec")
LANES = ROOT / "bench/cpu_kernels/lanes.py"

# Each takes the kernel's name and a folder that is empty.
FIRST_LAUNCH = """
import sys, numpy as np
name, folder = sys.argv[1:]
a = np.ones((64, 64), np.float32)
arguments = [2.0, a[0], a[1]] if name == "saxpy" else [a, a, a.copy()]
grid = (64,) if name == "saxpy" else (1, 1)
"""
WITH_TILEC = f"""
import os, subprocess, tilec
library = os.path.basename(folder)  # a new name, as an edit would make the cache miss
options = ["--name", library, "--target", "cpu", "--sig", f"entry = {{name}}"]
subprocess.run([{TILEC!r}, {str(LANES)!r}, "-o", folder, *options], check=True)
tilec.load(folder).entry(grid, *arguments)
"""
WITH_WARP = f"""
import warp as wp
wp.config.kernel_cache_dir = folder
sys.path.append({str(LANES.parent)!r})
import lanes
kernel = wp.kernel(getattr(lanes, name).func, module="unique")  # the others are not compiled
arguments = [value if isinstance(value, float) else wp.array(value) for value in arguments]
wp.launch(kernel, grid, arguments, device="cpu")
"""


def measure(command: Callable[[str], list[str]], runs: int = 5) -> tuple[float, float]:
    """Seconds, with the command's children, and megabytes. Each run gets a new folder."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            process = subprocess.Popen(command(folder), stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = status
        if status != 0:
            sys.exit(f"{command(folder)} failed")
        results.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(results)


def generate(source: Path, runs: int = 5) -> tuple[float, float]:
    return measure(lambda folder: [TILEC, str(source), "-o", folder, "--target", "cpu"], runs)


def synthetic(kernels: int, statements: int) -> str:
    steps = ["t = t * 1.5 + u", "u = ct.exp(u - ct.max(t))", "ct.store(x, (ct.bid(0),), t)"]
    body = ["t = ct.load(x, (ct.bid(0),), (64,))", "u = t"]
    body += [steps[line % 3] for line in range(statements)]
    head = "@ct.kernel\n# tilec: k{0} = k{0}(x=float32[:])\ndef k{0}(x):"
    texts = ("\n    ".join([head.format(number), *body]) for number in range(kernels))
    return "\n\n".join(["import cuda.tile as ct", *texts]) + "\n"


def compiler_rows(folder: Path) -> None:
    for sample in ["vector_add", "softmax", "matmul", "attention"]:
        seconds, _ = generate(ROOT / f"samples/{sample}/{sample}.py")
        print(f"| tilec on the {sample} sample | {seconds * 1e3:.0f} ms |")
    print(f"| tilec on {LANES.name} | {generate(LANES)[0] * 1e3:.0f} ms |")
    for kernels, statements in [(100, 9), (1000, 9), (1, 1000), (1, 10000)]:
        source = folder / "synthetic.py"
        source.write_text(synthetic(kernels, statements))
        seconds, megabytes = generate(source, 3)
        work = f"tilec on {kernels} x {statements} statements"
        print(f"| {work} | {seconds * 1e3:.0f} ms, {megabytes:.0f} MB |", flush=True)


def first_launch(script: str, name: str) -> float:
    return measure(lambda folder: [sys.executable, "-c", FIRST_LAUNCH + script, name, folder], 3)[0]


def launch_row(folder: Path) -> None:
    signature = "add = add(*[float32[:]] * 3, TILE=16)"
    source = ROOT / "samples/vector_add/vector_add.py"
    subprocess.run([TILEC, source, "-o", folder, "--target", "cpu", "--sig", signature], check=True)
    runtime = [path for path in tilec.build.runtime_sources(folder) if path.suffix == ".cpp"]
    sources = [ROOT / "bench/cpu_kernels/launch.cpp", folder / "vector_add_cpu.cpp", *runtime]
    program = folder / "launch"
    flags = [*tilec.build.KERNEL_FLAGS, "-pthread", f"-I{folder}"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, *sources, "-o", program], check=True)
    nanoseconds, allocations = subprocess.check_output([program], text=True).split()
    print(f"| a launch of one block from C++ | {nanoseconds} ns, {allocations} allocations |")


def main() -> None:
    print("| Work | Cost |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        compiler_rows(Path(folder))
        launch_row(Path(folder))
    for name in ["saxpy", "gemm"]:
        ours, warp = first_launch(WITH_TILEC, name), first_launch(WITH_WARP, name)
        print(f"| from an edit to the first launch of {name} | {ours:.2f} s; Warp {warp:.2f} s |")


if __name__ == "__main__":
    main()
