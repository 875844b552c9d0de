"""Prepares launcher.cpp, which calls an entry point without ctypes.

It takes only what it has been shown: after `Entry` has converted and checked an array, `learn`
tells the launcher how to read others of that class and dtype. For anything else it gives None,
and `Entry` does the work, and words any error.
"""

import ctypes
import functools
import itertools
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tilec import arguments, build, structs, tensors

# The enumerators of launcher.cpp.
_KINDS = ["array", "list", "record", "integer", "bool_", "float32", "float64"]
_NUMPY, _DLPACK, _INTERFACE = range(3)
_TARGETS = ["cpu", "cuda"]
_BUFFER_FORMATS = {"float32": b"f", "float64": b"d", "int32": b"i", "uint32": b"I"}

_readers: dict[type, tuple[Any, ...]] = {}  # by an array's class
_dtypes: dict[Any, int] = {}  # by NumPy's dtype, or an interface's typestr


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("written", ctypes.c_bool),
        ("format", ctypes.c_char),
        ("least", ctypes.c_int64),
        ("most", ctypes.c_int64),
    )


class _Plan(ctypes.Structure):
    _fields_ = (
        ("thunks", ctypes.c_void_p * 2),
        ("functions", ctypes.c_void_p * 2),
        ("default_target", ctypes.c_int64),
        ("count", ctypes.c_int64),
        ("parameters", ctypes.POINTER(_Parameter)),
    )


def _dtype_number(name: str) -> int:
    code, bits = tensors.DTYPES.get(name.rstrip("_"), (0, 0))
    return code | bits << 8


def _describe(parameter: dict[str, Any]) -> _Parameter:
    kind, dtype = parameter["kind"], parameter.get("dtype", "")
    if kind == "record":
        dtypes = {part["dtype"] if part["kind"] == "scalar" else "" for part in parameter["parts"]}
        format_ = _BUFFER_FORMATS.get(dtypes.pop(), b"\0") if len(dtypes) == 1 else b"\0"
        return _Parameter(_KINDS.index(kind), format=format_, most=parameter["size"])
    if kind != "scalar":
        return _Parameter(_KINDS.index(kind), _dtype_number(dtype), parameter["written"])
    if "int" in dtype:
        span = arguments.integer_range(dtype)
        return _Parameter(_KINDS.index("integer"), least=span[0], most=min(span[-1], 2**63 - 1))
    return _Parameter(_KINDS.index(dtype if dtype in _KINDS else "float32"))


def _slots(parameter: dict[str, Any]) -> list[tuple[str, str]]:
    """The C type of each argument that stands for a parameter, and its member of a slot."""
    kind, dtype = parameter["kind"], parameter.get("dtype", "")
    if kind != "scalar":
        return [("void*", "pointer"), *[("int64_t", "integer")] * (kind == "list")]
    if "float" in dtype:
        return [("double" if dtype == "float64" else "float", "real")]
    return [("bool" if dtype == "bool_" else f"{dtype}_t", "integer")]


def _thunk(index: int, entry: dict[str, Any], target: str) -> str:
    """C++ that spreads an array of slots over the parameters of an entry point."""
    passed = [("void*", "(void*)stream")] * arguments.takes_stream(entry, target)
    passed += [("Grid", "*grid")] * ("launch" in entry)
    numbers, lines = itertools.count(), []
    for parameter in entry["parameters"]:
        leaves = structs.leaves(parameter)
        slots = [(c, f"slots[{next(numbers)}].{m}") for leaf in leaves for c, m in _slots(leaf)]
        if parameter["kind"] != "struct":
            passed += slots
            continue
        name, (size, _, offsets) = f"struct_{len(passed)}", structs.layout(parameter)
        lines.append(f"alignas(8) char {name}[{size}];")
        for leaf, offset, (kind, value) in zip(leaves, offsets, slots, strict=True):
            if leaf["kind"] == "record":
                lines.append(f"__builtin_memcpy({name} + {offset}, {value}, {leaf['size']});")
            else:
                lines.append(f"*({kind}*)({name} + {offset}) = {value};")
        passed.append(("void*", name))
    kinds, values = (", ".join(pair[side] for pair in passed) for side in (0, 1))
    return (
        f'extern "C" int {target}_{index}(int (*entry)({kinds}), int64_t stream, const Grid* grid,'
        f" const Slot* slots) {{ {' '.join(lines)} return entry({values}); }}\n"
    )


def _build_thunks(entries: Sequence[dict[str, Any]]) -> ctypes.CDLL:
    header = Path(__file__).with_name("launcher.hpp")
    thunks = [_thunk(i, e, t) for i, e in enumerate(entries) for t in _TARGETS if t in e]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "thunks.cpp"
        source.write_text(header.read_text().replace("#pragma once", "") + "".join(thunks))
        command = [*build.compiler_command(), "-O0"]
        return ctypes.CDLL(str(build.cached_library("thunks", command, [source], [])))


@functools.cache
def _binder() -> Callable[[object], Any]:
    sources = sorted(Path(__file__).parent.glob("launcher.?pp"))
    links = ["-Wl,-undefined,dynamic_lookup"] * (sys.platform == "darwin")
    library = build.cached_library("launcher", build.compiler_command(), sources, links)
    native = ctypes.PyDLL(str(library))
    shared = (_readers, _dtypes, "is_neg", "data", "shape", "strides", "typestr", "mask")
    constants = (None, True, False, tuple, list, bytes, dict, *_TARGETS)
    native.tilec_start_launcher(ctypes.py_object(shared + constants), object.__basicsize__)
    native.tilec_bind_launcher.restype = ctypes.py_object
    return lambda plan: native.tilec_bind_launcher(ctypes.py_object(plan))


def _learn_array(array: Any) -> None:
    kind, name = type(array), tensors.interface_name(array)
    exchange = getattr(kind, "__dlpack_c_exchange_api__", None)
    if kind.__module__ == "numpy" and array.dtype.name in tensors.DTYPES:
        _readers[kind] = (_NUMPY,)
        _dtypes[array.dtype] = _dtype_number(array.dtype.name)
    elif name is not None and kind.__module__ != "numpy":
        typestr = getattr(array, name)["typestr"]
        _readers[kind] = (_INTERFACE, name, tensors.INTERFACES[name])
        _dtypes[typestr] = _dtype_number(tensors.name_of_typestr(typestr)) or -1
    elif exchange and kind.__module__ in ("torch", "torch.nn.parameter"):  # others may lack memory
        _readers[kind] = (_DLPACK, tensors.capsule_pointer(exchange, b"dlpack_exchange_api"))


class Plan:
    """What the launcher knows of one entry point."""

    def __init__(self, entry: dict[str, Any], thunks: list[Any]) -> None:
        leaves = [leaf for parameter in entry["parameters"] for leaf in structs.leaves(parameter)]
        self._kinds = [leaf["kind"] for leaf in leaves]
        described = [_describe(leaf) for leaf in leaves]
        self._plan = _Plan(default_target="cpu" not in entry, count=len(described))
        self._plan.parameters = (_Parameter * len(described))(*described)
        self._plan.thunks[:] = [ctypes.cast(thunk, ctypes.c_void_p) for thunk in thunks]
        self.launch = _binder()(ctypes.addressof(self._plan))

    def learn(self, target: str, function: Any, values: Sequence[Any]) -> None:
        self._plan.functions[_TARGETS.index(target)] = ctypes.cast(function, ctypes.c_void_p)
        for kind, value in zip(self._kinds, values, strict=True):
            for array in {"array": [value], "list": value}.get(kind, ()):
                if tensors.is_array(array):
                    _learn_array(array)


def plans(entries: Sequence[dict[str, Any]]) -> Sequence[Plan | None]:
    thunks = _build_thunks(entries)
    return [
        Plan(entry, [thunks[f"{t}_{index}"] if t in entry else None for t in _TARGETS])
        for index, entry in enumerate(entries)
    ]
