"""Checks and times launches on the GPU."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

Launch = Callable[..., object]
ROUNDS = 7
REST_SECONDS = 0.03


@dataclass
class Contest:
    """Ways to fill `out`. Each side is a set of configurations, of which its best competes."""

    out: torch.Tensor
    expected: torch.Tensor
    tolerance: float
    work: float
    unit: str
    sides: dict[str, dict[str, Launch]] = field(default_factory=dict)
    copied_bytes: int = 0  # of a device copy that is timed too, as the ceiling


def choices(**options: Iterable[Any]) -> list[dict[str, Any]]:
    return [dict(zip(options, row, strict=True)) for row in itertools.product(*options.values())]


def milliseconds(launch: Launch, warm_ups: int = 3, launches: int = 10) -> float:
    """After a rest, so that every launch starts from the same clock rate."""
    time.sleep(REST_SECONDS)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for i in range(-warm_ups, launches):
        if i == 0:
            start.record()
        launch()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / launches


def error(contest: Contest, launch: Launch) -> float:
    """The relative error of what a launch returns, or else leaves in a poisoned output."""
    contest.out.fill_(float("nan"))
    result = launch()
    found = (result if isinstance(result, torch.Tensor) else contest.out).float()
    return float((found - contest.expected).norm() / contest.expected.norm())


def settle(contest: Contest, verbose: bool) -> dict[str, tuple[str, float]]:
    """Each side's best configuration, and its median time over interleaved rounds."""
    best: dict[str, tuple[str, Launch]] = {}
    for side, configurations in contest.sides.items():
        times = {}
        for label, launch in configurations.items():
            found = error(contest, launch)
            if found < contest.tolerance:
                times[label] = milliseconds(launch)
            elif side == "tilec":
                raise AssertionError(f"{label} is wrong: its relative error is {found}")
            if verbose:
                print(f"    {side} {label}: error {found:.1e}, {times.get(label)} ms")
        winner = min(times, key=times.__getitem__)
        best[side] = winner, configurations[winner]
    if contest.copied_bytes:
        source, target = torch.randint(
            256, (2, contest.copied_bytes), dtype=torch.uint8, device="cuda"
        )
        best["copy"] = "", lambda: target.copy_(source)
    rounds = [
        {side: milliseconds(launch) for side, (_, launch) in best.items()} for _ in range(ROUNDS)
    ]
    return {side: (best[side][0], statistics.median(row[side] for row in rounds)) for side in best}
