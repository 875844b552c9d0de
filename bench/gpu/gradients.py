"""Times generated backward entries beside PyTorch's: python bench/gpu/gradients.py [CASE ...]

Both sides start from a finished forward pass, keep the output's gradient, and end with fresh
gradients of the inputs, which must agree. A ratio is the peer's time over tilec's, so above 1 is
faster.
"""

import argparse
import signal
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import tilec
import torch
from backward_cases import CASES, Case
from processes import Answer, in_a_process
from tilec.hooks import builds
from turns import Turns

TOLERANCE = 0.03  # of the relative distance between the two sides' gradients
FLUSHES = 16  # autograd takes longer to start its kernels than a plain launch


def build(case: Case, arguments: list[Any], options: argparse.Namespace, constants: str) -> Any:
    kinds = [
        f"{str(value.dtype).removeprefix('torch.')}[{', '.join(':' * value.ndim)}]"
        if isinstance(value, torch.Tensor)
        else "float32"
        for value in arguments
    ]
    line = f"entry = {case.kernel}({', '.join(kinds)}, {constants})"
    fresh = [] if options.add else case.differentiated.split()
    line += f".options(backward=True, fresh_grads={fresh}, deterministic={options.deterministic})"
    with tempfile.TemporaryDirectory() as folder:
        builds.generate(case.source, line, Path(folder), "--keep-output-grads")
        return tilec.load(folder).entries["entry_backward"]


def launches_of(run: Callable[[], object]) -> list[str]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() if event.device_type.name == "CUDA"]
    names = [event.name.replace("(anonymous namespace)::", "").split("(")[0] for event in kernels]
    return [
        f"{e.device_time:12.1f} us  {name[:80]}" for e, name in zip(kernels, names, strict=True)
    ]


def run_case(answer: Answer, name: str, options: argparse.Namespace) -> None:
    signal.alarm(options.timeout)
    turns = Turns()
    turns.share()
    torch.manual_seed(0)
    case = CASES[name]()
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in case.inputs]
    leaves = [x for x in inputs if x.requires_grad]
    out = case.forward(*inputs).detach()
    seed, gradients = torch.randn_like(out), [torch.empty_like(x) for x in leaves]
    arguments = [*case.inputs, out, *case.scalars]
    with ThreadPoolExecutor() as pool:
        entries = pool.map(partial(build, case, arguments, options), case.grids)
        forward = torch.compile(case.forward) if case.peer == "torch.compile" else case.forward
        results = []

        def start() -> None:
            results.append(forward(*inputs))

        def theirs() -> tuple[torch.Tensor, ...]:
            return torch.autograd.grad(results.pop(), leaves, seed)

        start()
        expected = theirs()
        with turns.released():
            pool.shutdown()

    def ours(entry: Any, grid: tuple[int, ...]) -> None:
        if options.add:
            for gradient in gradients:
                gradient.zero_()
        entry(grid, *arguments, *gradients, seed)

    runs = {
        text: partial(ours, entry, grid)
        for (text, grid), entry in zip(case.grids.items(), entries, strict=True)
    }
    for text, run in runs.items():
        for gradient in gradients:
            gradient.fill_(torch.nan)
        run()
        for found, right in zip(gradients, expected, strict=True):
            distance = float((found - right).float().norm() / right.float().norm())
            assert distance < TOLERANCE, f"{name}, {text}: the distance is {distance}"
    times = {text: turns.microseconds(run, flushes=FLUSHES) for text, run in runs.items()}
    peer = turns.microseconds(theirs, start, FLUSHES)
    best = min(times, key=times.__getitem__)
    lines = [f"{name:22} {times[best]:8.1f} us  {peer / times[best]:.2f} of {case.peer}  ({best})"]
    if options.launches:
        for text, run in runs.items():
            lines += [f"  {text}: {times[text]:.1f} us", *launches_of(run)]
        start()
        lines += [f"  {case.peer}: {peer:.1f} us", *launches_of(theirs)]
    answer.send(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--add", action="store_true", help="zero the gradients, and add to them")
    parser.add_argument("--deterministic", action="store_true")
    parser.add_argument("--launches", action="store_true", help="also time each launch")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for each case")
    options = parser.parse_args()
    names = options.cases or list(CASES)
    with ThreadPoolExecutor(len(names)) as pool:
        reports = pool.map(lambda name: in_a_process(run_case, name, options), names)
        for name, lines in zip(names, reports, strict=True):
            print("\n".join(lines or [f"{name}: failed"]), flush=True)


if __name__ == "__main__":
    main()
