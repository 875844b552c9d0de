"""Calls a host function of a built library, and makes its results."""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tilec import arguments as convert
from tilec import results, structs
from tilec.entry import Entry


def _address(name: str) -> convert.Parameter:
    return {"name": name, "kind": "scalar", "dtype": "int64"}


def c_functions(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """An entry point as C has it. After a host function's comes the one that tells its shapes."""
    if "host" not in entry:
        return [entry]
    given, made = entry["parameters"], entry["results"]
    outputs = [result if result["kind"] == "array" else _address(result["name"]) for result in made]
    functions = [entry | {"parameters": given + outputs}]
    if symbol := entry["host"].get("results_symbol"):
        shapes = [_address(result["name"]) for result in made if result["kind"] == "array"]
        targets = {target: {"symbol": symbol} for target in ("cpu", "cuda")}
        functions.append(entry | targets | {"parameters": given + shapes, "tells_shapes": True})
    return functions


class HostFunction:
    """A host function: `function(*arguments)` gives its results.

    They are made like its first array, unless `out` lists arrays for them.
    """

    def __init__(
        self, description: dict[str, Any], run: Entry, shapes: Entry | None = None
    ) -> None:
        self.description, self.constants = description, run.constants
        self._run, self._shapes = run, shapes
        self._parameters = description["parameters"]
        self._arrays = [result for result in description["results"] if result["kind"] == "array"]
        self._numbers = [
            (position, convert.scalar_type(result["dtype"]))
            for position, result in enumerate(description["results"])
            if result["kind"] == "scalar"
        ]
        leaves = [leaf for parameter in self._parameters for leaf in structs.leaves(parameter)]
        self._is_flat = leaves == self._parameters
        self._first = next((i for i, leaf in enumerate(leaves) if leaf["kind"] == "array"), None)
        ends = list(itertools.accumulate((result["rank"] for result in self._arrays), initial=0))
        self._extents = ctypes.c_int64 * ends[-1]
        self._axes = [slice(*pair) for pair in itertools.pairwise(ends)]
        self._libraries: dict[type, tuple[Callable[[Any], int], list[results.Maker]]] = {}

    def result_shapes(self, *arguments: Any) -> list[tuple[int, ...]]:
        """The shape of each array that a call with these arguments would give."""
        return list(map(tuple, self._shapes_for(self._flattened(arguments))))

    def __call__(
        self,
        *arguments: Any,
        out: Sequence[Any] | None = None,
        stream: Any = None,
        target: str | None = None,
    ) -> Any:
        """By default it runs where the arrays are, on the current stream of their library."""
        values = self._flattened(arguments)
        like = None if self._first is None else values[self._first]
        current_stream, makers = self._libraries.get(type(like)) or self._learn(like)
        if out is None:
            out = [makers[i](like, shape) for i, shape in enumerate(self._shapes_for(values))]
        elif not isinstance(out, list | tuple) or len(out) != len(makers):
            raise TypeError(f"{self.description['name']}: `out` is a list of {len(makers)} arrays")
        outputs, returned = list(out), list(out)
        for position, kind in self._numbers:
            returned.insert(position, kind())
            outputs.insert(position, ctypes.addressof(returned[position]))
        stream = current_stream(like) if stream is None else stream
        self._run(0, *values, *outputs, stream=stream, target=target)
        for position, _ in self._numbers:
            returned[position] = returned[position].value
        return returned[0] if len(returned) == 1 else tuple(returned) or None

    def _shapes_for(self, values: Sequence[Any]) -> list[list[int]]:
        if self._shapes is None:
            return []
        extents = self._extents()
        start = ctypes.addressof(extents)
        self._shapes(0, *values, *[start + 8 * axes.start for axes in self._axes])
        return [extents[axes] for axes in self._axes]

    def _flattened(self, arguments: Sequence[Any]) -> Sequence[Any]:
        if len(arguments) != len(self._parameters):
            names = ", ".join(parameter["name"] for parameter in self._parameters)
            raise TypeError(f"{self.description['name']} takes: {names}")
        if self._is_flat:
            return arguments
        values: list[Any] = []
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            structs.flatten(parameter, argument, values)
        return values

    def _learn(self, like: Any) -> tuple[Callable[[Any], int], list[results.Maker]]:
        makers = [results.maker(like, result) for result in self._arrays]
        return self._libraries.setdefault(type(like), (results.current_stream(like), makers))
