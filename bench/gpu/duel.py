"""Stands in for cuTile's launcher, so that tilec and NVIDIA's compiler run each launch in turn."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cuda.tile as ct
import torch
from cuda.tile import tune
from cuda.tile.tune import _tune
from tilec.library import Entry
from tilec.tuning import build_entry
from turns import TRIALS, Turns

TOLERANCE = 0.03  # of the relative distance between the two sides' outputs
# A kernel, its grid and its arguments.
Launch = tuple[Any, tuple[int, ...], Sequence[Any]]


@dataclass
class Result:
    """The best time of each side on one kernel, in microseconds."""

    kernel: str
    times: dict[str, float] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)


def tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list):
            yield from value


def is_constant(kernel: Any) -> list[bool]:
    parameters = inspect.signature(kernel._pyfunc).parameters.values()
    return ["Const" in str(parameter.annotation) for parameter in parameters]


def spelt(value: Any, constant: bool) -> str:
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}[{', '.join(':' * value.ndim)}]"
    if isinstance(value, list):
        return f"list[{spelt(value[0], False)}]"
    return repr(value) if constant else {int: "int32", float: "float32", bool: "bool_"}[type(value)]


def signature(kernel: Any, arguments: Sequence[Any], hints: str = "") -> str:
    spelling = ", ".join(map(spelt, arguments, is_constant(kernel)))
    return f"{kernel._pyfunc.__name__}{hints}({spelling})"


def build(launch: Launch) -> Entry:
    kernel, _, arguments = launch
    source = Path(kernel._pyfunc.__code__.co_filename)
    root = source.parents[kernel._pyfunc.__module__.count(".")]
    occupancy = kernel._compiler_options.occupancy
    hints = f".replace_hints(occupancy={occupancy})" if isinstance(occupancy, int) else ""
    line = f"entry = {signature(kernel, arguments, hints)}"
    return build_entry(source, line, f"-I{root}", "--target=cuda", "--arch=90")


def distance(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    a, b = (t.detach().float().nan_to_num(0, 1e4, -1e4).clamp(-1e15, 1e15) for t in (ours, theirs))
    return float((a - b).norm() / (b.norm() + 1e-30))


class Duel(Turns):
    """Many processes may each have one. They take turns on the GPU, and compile meanwhile."""

    def __init__(self, configurations: int) -> None:
        super().__init__()
        self.configurations = configurations
        self.results: list[Result] = []
        self.settled: set[str] = set()
        self.their_launch = ct.launch
        their_compile = ct.kernel._compile

        def compile_aside(*arguments: Any, **named: Any) -> Any:
            with self.released():
                return their_compile(*arguments, **named)

        ct.launch, ct.kernel._compile, tune.exhaustive_search = (
            self.launch,
            compile_aside,
            self.search,
        )
        ct.compiler_timeout = lambda seconds: contextlib.nullcontext()
        self.take()

    def race(self, launches: list[Launch]) -> list[dict[str, Any]]:
        """Times configurations of one kernel, and leaves the arguments as they were."""
        with self.released(), ThreadPoolExecutor() as pool:
            entries = [pool.submit(build, launch) for launch in launches]
        result = Result(launches[0][0]._pyfunc.__name__)
        for launch, entry in zip(launches, entries, strict=True):
            trial: dict[str, Any] = {"signature": signature(launch[0], launch[2])}
            try:
                self.run_both(launch, entry.result(), trial)
            except (ValueError, ct.TileError) as refusal:
                trial["refused"] = str(refusal)[:300]
            self.settled.add(trial["signature"])
            result.trials.append(trial)
        for side in ("tilec", "cuTile"):
            if times := [trial[side] for trial in result.trials if side in trial]:
                result.times[side] = min(times)
        self.results.append(result)
        return result.trials

    def run_both(self, launch: Launch, entry: Entry, trial: dict[str, Any]) -> None:
        kernel, grid, arguments = launch
        passed = [a for a, fixed in zip(arguments, is_constant(kernel), strict=True) if not fixed]
        passed = [a.detach() if isinstance(a, torch.Tensor) else a for a in passed]
        described = zip(passed, entry.description["parameters"], strict=True)
        outputs = list(tensors(value for value, about in described if about.get("written")))
        before = [output.clone() for output in outputs]

        def restore() -> None:
            for output, old in zip(outputs, before, strict=True):
                output.copy_(old)

        def theirs() -> None:
            self.their_launch(torch.cuda.current_stream(), grid, kernel, arguments)

        def ours() -> None:
            entry(grid, *passed, stream=torch.cuda.current_stream().cuda_stream)

        theirs()
        expected = [output.clone() for output in outputs]
        trial["cuTile"] = self.microseconds(theirs, restore)
        restore()
        ours()
        trial["distance"] = max(map(distance, outputs, expected))
        if trial["distance"] < TOLERANCE:
            trial["tilec"] = self.microseconds(ours, restore)
        restore()

    def launch(self, stream: Any, grid: Any, kernel: Any, arguments: Any, **unused: Any) -> None:
        if signature(kernel, arguments) not in self.settled:
            self.race([(kernel, grid, arguments)])
        self.their_launch(stream, grid, kernel, arguments)

    def search(
        self,
        space: Iterable[Any],
        stream: Any,
        grid_fn: Callable[[Any], Any],
        kernel: Any,
        args_fn: Callable[[Any], Any],
        hints_fn: Callable[[Any], Any] = lambda configuration: {},
        **unused: Any,
    ) -> Any:
        """An autotuner's search, cut to some evenly spaced configurations."""
        space = list(space)
        step = (len(space) - 1) / (self.configurations - 1)
        chosen = [space[i] for i in sorted({round(i * step) for i in range(self.configurations)})]
        kernels = [kernel if isinstance(kernel, ct.kernel) else kernel(each) for each in chosen]
        launches = [
            (one.replace_hints(**hints_fn(each)), grid_fn(each), args_fn(each))
            for one, each in zip(kernels, chosen, strict=True)
        ]
        timed = [
            _tune.Measurement(
                config=each, mean_us=trial["cuTile"], num_samples=TRIALS, error_margin_us=0
            )
            for each, trial in zip(chosen, self.race(launches), strict=True)
            if "cuTile" in trial
        ]
        best = min(timed, key=lambda measurement: measurement.mean_us)
        return _tune.TuningResult(best=best, successes=timed, failures=[])
