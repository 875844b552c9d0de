"""Lets many processes prepare launches side by side, and then time them one at a time."""

import contextlib
import fcntl
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

TRIALS = 7
LOCK = Path(tempfile.gettempdir()) / "tilec-gpu.lock"


class Turns:
    """One process's claim on the GPU: none, one that others may share, or the only one."""

    def __init__(self) -> None:
        self.flush = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
        self.lock = LOCK.open("a")

    def share(self) -> None:
        fcntl.flock(self.lock, fcntl.LOCK_SH)

    def take(self) -> None:
        fcntl.flock(self.lock, fcntl.LOCK_EX)

    @contextlib.contextmanager
    def released(self) -> Iterator[None]:
        torch.cuda.synchronize()
        fcntl.flock(self.lock, fcntl.LOCK_UN)
        try:
            yield
        finally:
            self.take()

    def microseconds(
        self, run: Callable[[], object], restore: Callable[[], object] = list, flushes: int = 6
    ) -> float:
        times = []
        for _ in range(TRIALS):
            restore()
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            for _ in range(flushes):  # empties the L2 cache, and hides the host's time
                self.flush.zero_()
            start.record()
            run()
            stop.record()
            stop.synchronize()
            times.append(start.elapsed_time(stop) * 1e3)
        return float(statistics.median(times))
