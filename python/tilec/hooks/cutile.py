"""Stands in for the launcher and the compiler of NVIDIA's `cuda.tile` package."""

import ast
import contextlib
import functools
import importlib
import linecache
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, SimpleNamespace
from typing import Any

from tilec.arguments import stream_handle
from tilec.hooks import array_recording, builds, timing
from tilec.hooks.cutile_arguments import CUTILE, ArgumentReader
from tilec.hooks.spelling import Speller, Unspellable
from tilec.library import Entry, LaunchError
from tilec.recorder.trace import current

_EXCEPTIONS = {
    "syntax": "TileSyntaxError",
    "value": "TileValueError",
    "unsupported": "TileUnsupportedFeatureError",
    "limit": "TileUnsupportedFeatureError",
    "recursion": "TileRecursionError",
    "static-eval": "TileStaticEvalError",
    "static-assert": "TileStaticAssertionError",
    "internal": "TileInternalError",
}
_ASSERTION_FAILED = 3  # TILEC_CHECK_FAILED
# What programs see on the CPU, where every dtype and operation is available.
CPU_CAPABILITY = (10, 0)


def special(speller: Speller, value: Any) -> str | None:
    cutile = sys.modules["cuda.tile"]
    if isinstance(value, cutile.kernel):
        return f"{CUTILE}.kernel({speller.function(value._pyfunc)})"
    if isinstance(value, cutile.DType):
        return f"{CUTILE}.{value.name}"
    name = getattr(value, "__name__", None) if isinstance(value, type | FunctionType) else None
    if name is not None and getattr(cutile, name, None) is value:
        return f"{CUTILE}.{name}"
    if isinstance(value, FunctionType):
        if value.__globals__.get("__name__") == "cuda.tile._execution":  # from `ct.function`
            return speller.value(vars(value).get("__wrapped__"))
        if vars(value).get("_cutile_python_static_def"):
            return f"{CUTILE}.static_def({speller.function(value)})"
    return None


def _location(errors: Any, at: dict[str, Any], caller: Any) -> Any:
    """cuTile's `Loc`, which names the innermost function around its line."""
    file, line = at["file"], at["line"]
    tree = ast.parse("".join(linecache.getlines(file)) if file.endswith(".py") else "")
    around = [
        (node.lineno, node.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or line)
    ]
    first, name = max(around, default=(line, "<module>"))
    function = errors.FunctionDesc(name, file, first, 0)
    return errors.Loc(line, at["column"] - 1, file, function=function, call_site=caller)


@contextlib.contextmanager
def cutile_errors() -> Iterator[None]:
    """Turns tilec's diagnostics into cuTile's exceptions."""
    errors = sys.modules["cuda.tile._exception"]
    try:
        yield
    except Unspellable as error:
        raise errors.TileUnsupportedFeatureError(f"tilec cannot compile this: {error}") from None
    except builds.CompileError as error:
        place = None
        for at in reversed([at for at in error.places if "file" in at]):
            place = _location(errors, at, place)
        name = _EXCEPTIONS.get(error.kind, "TileTypeError")
        if error.kind == "static-eval" and hasattr(errors, "StaticException"):
            name = "StaticException"  # which derives from TileStaticEvalError
        raised = getattr(errors, name)("")
        raised.message, raised.loc = error.message, place or errors.Loc.unknown()
        raise raised from None


def speller(function: FunctionType) -> Speller:
    return Speller(function, special)


def signature(function: FunctionType, arguments: str, occupancy: object = None) -> str:
    hint = f", occupancy={occupancy}" if isinstance(occupancy, int) else ""
    return f"{CUTILE}.kernel({speller(function).function(function)}{hint})({arguments})"


def compile_tile(
    function: FunctionType, arguments: str, *unused: Any, compiler_options: Any = None, **named: Any
) -> Entry:
    """Builds one specialisation, given the arguments of its signature."""
    if not isinstance(arguments, str):
        raise NotImplementedError("under tilec, export kernels with the tilec command")
    line = signature(function, arguments, getattr(compiler_options, "occupancy", None))
    entry: Entry = builds.build(function, line).entries["kernel"]
    return entry


def _prepare(stream: Any, grid: Any, kernel: Any, arguments: Any) -> Callable[[], None]:
    """Compiles if need be, and gives the function that launches."""
    if not isinstance(kernel, sys.modules["cuda.tile"].kernel):
        raise TypeError(f"expected a kernel to launch, not {type(kernel).__name__}")
    if not isinstance(grid, tuple) or not 1 <= len(grid) <= 3:
        raise TypeError("a grid is a tuple of one to three integers")
    if stream is None:
        raise TypeError("a launch needs a stream, not None")
    function = kernel._annotated_function
    with cutile_errors():
        reader = ArgumentReader(speller(function.pyfunc).value)
        text = reader.read_all(function, arguments)
        entries = vars(kernel).setdefault("_tilec_entries", {})
        if text not in entries:
            compiler = importlib.import_module("cuda.tile._compile")  # programs may patch it
            entries[text] = compiler.compile_tile(
                function.pyfunc, text, compiler_options=kernel._compiler_options
            )
    return functools.partial(
        entries[text], grid, *reader.values, stream=stream_handle(stream), target=builds.target()
    )


def launch(
    stream: Any,
    grid: Any,
    kernel: Any,
    arguments: Any,
    /,
    *,
    programmatic_dependent_launch: bool = False,
) -> None:
    if trace := current():
        with trace.operation(), cutile_errors():
            run = _prepare(stream, grid, kernel, arguments)
            own = speller(kernel._pyfunc)
            types = ArgumentReader(own.value).read_all(kernel._annotated_function, arguments)
            array_recording.launch(trace, own, kernel, types, grid, arguments, run)
        return
    run = _prepare(stream, grid, kernel, arguments)
    try:
        run()
    except LaunchError as error:
        if error.status == _ASSERTION_FAILED:
            print(error, flush=True)  # as a GPU does
        raise


def _benchmark(
    stream: Any, grid: Any, kernel: Any, arguments: Any, flush_l2: bool = True, /
) -> float:
    run = _prepare(stream, grid, kernel, arguments)
    return timing.microseconds(run, stream_handle(stream), flush_l2)


def install_launcher() -> None:
    native = vars(sys.modules["cuda.tile._cext"])
    native.update(launch=launch, _benchmark=_benchmark)
    native.update(_export_ipc_benchmark_payload=lambda *arguments: None)  # so: time it here
    if builds.target() == "cpu":
        native.update(get_compute_capability=lambda device_id=0: CPU_CAPABILITY)


def install_compiler() -> None:
    module = sys.modules["cuda.tile._compile"]
    vars(module).update(
        compile_tile=compile_tile,
        _find_compiler_bin=lambda: SimpleNamespace(path=builds.compiler()),
        _get_max_supported_bytecode_version=lambda *a, **k: max(module._SUPPORTED_VERSIONS),
    )
