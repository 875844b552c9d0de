"""Writes the signatures of the host functions that `--function` names, from the calls of a run."""

import atexit
import dataclasses
import functools
import gc
import inspect
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from tilec.hooks import builds, cutile, warp_spelling
from tilec.hooks.cutile_arguments import array_type
from tilec.hooks.spelling import Speller, Unspellable
from tilec.tensors import as_tensor, dtype_name, is_array


class Freedom(NamedTuple):
    """What a signature leaves to run time."""

    numbers: tuple[type, ...]
    free_axes: slice


# The first of these that builds is recorded.
_FREEDOMS = [
    Freedom(numbers, axes)
    for axes in (slice(None), slice(-1), slice(1), slice(0))
    for numbers in ((int, float), (float,), ())
]
# cuTile's autotuners, and where the best configuration is in what each returns.
_WINNERS = {
    "exhaustive_search": operator.attrgetter("best.config"),
    "autotune_launch": operator.attrgetter("tuned_config"),
}


def _type_text(value: Any, freedom: Freedom, spell: Callable[[Any], str]) -> str:
    def text(inner: Any) -> str:
        return _type_text(inner, freedom, spell)

    if type(value) in freedom.numbers:
        return "float64" if type(value) is float else f"int{32 if abs(value) < 2**31 else 64}"
    warp = sys.modules.get("warp")
    if warp is not None and (isinstance(value, warp.array) or hasattr(value, "_wp_scalar_type_")):
        return warp_spelling.type_text(value if is_array(value) else type(value))
    if hasattr(value, "_cls") and hasattr(value, "__ctype__"):  # a Warp struct
        return warp_spelling.type_text(value._cls)
    if is_array(value):
        tensor = as_tensor(value)
        extents = dict(enumerate(tensor.shape[: tensor.ndim]))
        for axis in range(tensor.ndim)[freedom.free_axes]:
            del extents[axis]
        return array_type(dtype_name(tensor).replace("bool", "bool_"), tensor.ndim, extents, {})
    if type(value) in (list, tuple):
        items = "".join(f"{text(item)}, " for item in value)
        return f"[{items}]" if type(value) is list else f"({items})"
    if type(value) is dict:
        return f"{{{', '.join(f'{key!r}: {text(item)}' for key, item in value.items())}}}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [f"{f.name}={text(getattr(value, f.name))}" for f in dataclasses.fields(value)]
        return f"tilec.instance({', '.join([spell(type(value)), *fields])})"
    return spell(value)


def _special(function: FunctionType, speller: Speller, value: Any) -> str | None:
    """A host function may use either dialect. A Warp kernel is left for the compiler to find."""
    package = type(value).__module__.partition(".")[0]
    if package != "warp":
        return cutile.special(speller, value) if "cuda.tile" in sys.modules else None
    if isinstance(value, sys.modules["warp"].Kernel):
        raise Unspellable("it is a kernel")
    return warp_spelling.WarpSpeller(function).speller.value(value)


def _signatures(function: FunctionType, given: dict[str, Any]) -> Iterator[str]:
    speller = Speller(function, functools.partial(_special, function))
    callee = speller.function(function)
    for freedom in _FREEDOMS:
        arguments = [f"{k}={_type_text(v, freedom, speller.value)}" for k, v in given.items()]
        yield f"{callee}({', '.join(arguments)})"


def _complain(function: FunctionType, problem: str) -> None:
    print(f"tilec: cannot record a call of {function.__name__}: {problem}", file=sys.stderr)


def _plain(configuration: Any) -> Any:
    """A search's configuration as `tuned` takes it: an object by its simple attributes."""
    if isinstance(configuration, int | float | str | tuple):
        return configuration._asdict() if hasattr(configuration, "_asdict") else configuration
    members = configuration if isinstance(configuration, dict) else vars(configuration)
    return {k: v for k, v in members.items() if isinstance(v, int | float | str | tuple | None)}


def _arguments(function: FunctionType, variables: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            given |= variables[name]
        elif variables[name] is not parameter.default:
            given[name] = variables[name]
    return given


class _Recorder:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._last_parts = {name.rpartition(".")[2] for name in names}
        self._called: set[str] = set()
        self._builds: dict[tuple[FunctionType, str], bool] = {}
        self._functions: dict[object, FunctionType] = {}  # by their code
        self._running: dict[FrameType, list[str]] = {}  # with the signatures that may fit the call
        self._tuned: dict[object, dict[str, Any]] = {}  # for a function's code, by kernel

    def trace(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if event == "call" and code.co_name in self._last_parts:
            self._enter(frame)
        elif event == "return" and frame in self._running:
            self._note(self._functions[code], self._running.pop(frame))
        elif event == "return" and code.co_name in _WINNERS and argument is not None:
            is_tuner = frame.f_globals["__name__"].startswith("cuda.")
            if is_tuner and self._running:
                self._keep(frame.f_locals["kernel"], _WINNERS[code.co_name](argument))

    def _enter(self, frame: FrameType) -> None:
        code = frame.f_code
        if code not in self._functions:
            users = gc.get_referrers(code)
            self._functions[code] = next(user for user in users if isinstance(user, FunctionType))
        function = self._functions[code]
        path = f".{function.__module__}.{function.__qualname__}"
        if named := [name for name in self._names if path.endswith(f".{name}")]:
            self._called.update(named)
            try:
                given = _arguments(function, frame.f_locals)
                self._running[frame] = list(_signatures(function, given))
            except (Unspellable, TypeError, ValueError) as error:
                _complain(function, f"an argument cannot be written in a signature: {error}")

    def _keep(self, kernel: Any, configuration: Any) -> None:
        """The first winner stands, since a program that caches it does not search again."""
        chosen = kernel if hasattr(kernel, "replace_hints") else kernel(configuration)
        name = chosen._annotated_function.pyfunc.__name__
        for frame in self._running:
            self._tuned.setdefault(frame.f_code, {}).setdefault(name, _plain(configuration))

    def _note(self, function: FunctionType, signatures: list[str]) -> None:
        tuned = self._tuned.get(function.__code__)
        options = f".options(tuned={tuned!r})" if tuned else ""
        problem = None
        for signature in (text + options for text in signatures):
            known = self._builds.get((function, signature))
            if known is None:
                problem = self._try(function, signature)
                known = self._builds[function, signature] = problem is None
            if known:
                return
        if problem:
            _complain(function, problem)

    @staticmethod
    def _try(function: FunctionType, signature: str) -> str | None:
        """Records a signature, or gives the reason why it does not build."""
        try:
            builds.intermediate_code(function, signature)
        except builds.CompileError as error:
            return error.text
        builds.record(function, signature)
        return None

    def report(self) -> None:
        sys.setprofile(None)  # this module is about to be cleared
        for name in self._names:
            if name not in self._called:
                print(f"tilec: this process never called {name}", file=sys.stderr)


def watch() -> None:
    if names := os.getenv(builds.FUNCTIONS, "").split():
        recorder = _Recorder(names)
        atexit.register(recorder.report)
        threading.setprofile(recorder.trace)
        sys.setprofile(recorder.trace)
