"""Compares signatures of one kernel, such as its tile sizes, on the caller's arrays."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from tilec.hooks import builds, timing
from tilec.library import Entry, load

Grid = int | Sequence[int]
_REPEATS = 9


def build_entry(source: str | os.PathLike[str], signature: str, *options: str) -> Entry:
    """The entry point of one signature line. A refusal is a ValueError with tilec's message."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            builds.generate(source, signature, Path(folder), *options)
        except builds.CompileError as refusal:
            raise ValueError(refusal.text) from None
        entry: Entry = next(iter(load(Path(folder)).entries.values()))
        return entry


def tune(
    source: str | os.PathLike[str],
    signatures: Iterable[str],
    grid: Grid | Callable[[dict[str, Any]], Grid],
    *arguments: Any,
    stream: int = 0,
) -> str:
    """Times each signature line, prints the times, and prints and returns the fastest line.

    `grid` may be a function of a signature's constants. The kernel runs several times on the
    arguments, on the GPU if there is one and TILEC_TARGET does not say `cpu`.
    """
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = {line: pool.submit(build_entry, source, line) for line in signatures}
    times: dict[str, float] = {}
    for line, future in built.items():
        try:
            entry = future.result()
        except ValueError as refusal:
            print(f"# refused: {line}\n#   {str(refusal).splitlines()[0]}")
            continue
        extents = grid(entry.constants) if callable(grid) else grid
        launch = partial(entry, extents, *arguments, stream=stream)
        launch()
        times[line] = statistics.median(
            timing.microseconds(launch, stream) for _ in range(_REPEATS)
        )
        print(f"# {times[line]:10.1f} us  {line}")
    if not times:
        raise ValueError("no signature could be built")
    best = min(times, key=times.__getitem__)
    print(best)
    return best
