"""Calls the entry points of a built library."""

import ctypes
import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tilec.build import build_shared_library
from tilec.build_cuda import build_cuda_library
from tilec.tensors import CUDA, Tensor, as_tensor


class LaunchError(RuntimeError):
    """An entry point gave a status other than TILEC_OK."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Grid(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int32), ("extent", ctypes.c_int64 * 4))


def _scalar(dtype: str, value: Any) -> object:
    if "float" in dtype:
        return ctypes.c_double(value) if dtype == "float64" else ctypes.c_float(value)
    return getattr(ctypes, "c_" + dtype.rstrip("_"))(value)


def _record(parameter: dict[str, Any], value: Any) -> bytes:
    """A vector or a struct, from any buffer with its layout."""
    data = memoryview(value).tobytes()
    if len(data) != parameter["size"]:
        raise TypeError(f"{parameter['name']} takes the {parameter['size']} bytes of its type")
    return data


class Entry:
    """One kernel under one signature: `entry(grid, *arguments)`."""

    def __init__(
        self, handle_of: Callable[[str], ctypes.CDLL], description: dict[str, Any]
    ) -> None:
        self._handle_of = handle_of
        self.description = description
        self.constants: dict[str, Any] = description["constants"]

    def __call__(
        self, grid: int | Sequence[int], *arguments: Any, stream: int = 0, target: str | None = None
    ) -> None:
        """Launches on `target`; by default, where the arrays are."""
        parameters = self.description["parameters"]
        if len(arguments) != len(parameters):
            names = ", ".join(parameter["name"] for parameter in parameters)
            raise TypeError(f"{self.description['name']} takes a grid and then: {names}")
        extents = tuple(grid) if isinstance(grid, Sequence) else (grid,)
        packed: list[object] = [_Grid(len(extents), extents[:4])]
        tensors: list[Tensor] = []
        for parameter, argument in zip(parameters, arguments, strict=True):
            if parameter["kind"] == "scalar":
                packed.append(_scalar(parameter["dtype"], argument))
            elif parameter["kind"] == "record":
                packed.append(_record(parameter, argument))
            elif parameter["kind"] == "list":
                items = [as_tensor(item) for item in argument]
                tensors += items
                packed += [(Tensor * len(items))(*items), ctypes.c_int64(len(items))]
            elif argument is None:
                packed.append(None)
            else:
                tensors.append(as_tensor(argument))
                packed.append(ctypes.byref(tensors[-1]))
        if target is None:
            on_device = any(tensor.device_type == CUDA for tensor in tensors)
            target = "cuda" if on_device or "cpu" not in self.description else "cpu"
        if target == "cuda":
            packed.insert(0, ctypes.c_void_p(stream))
        if target not in self.description:
            raise ValueError(f"{self.description['name']} was not built for the target {target}")
        handle = self._handle_of(target)
        status = getattr(handle, self.description[target]["symbol"])(*packed)
        if status != 0:
            raise LaunchError(status, handle.tilec_last_error().decode(errors="replace"))


class Library:
    """A loaded library. Its entry points are its attributes."""

    def __init__(self, build: Callable[[str], Path], manifest: dict[str, Any]) -> None:
        """`build` gives a target's shared object. A second target is built on first use."""

        @functools.cache
        def handle_of(target: str) -> ctypes.CDLL:
            handle = ctypes.CDLL(str(build(target)))
            handle.tilec_last_error.restype = ctypes.c_char_p
            return handle

        handle_of(min(manifest["targets"]))
        self.manifest = manifest
        self.entries = {entry["name"]: Entry(handle_of, entry) for entry in manifest["entries"]}

    def __getattr__(self, name: str) -> Entry:
        if name not in self.entries:
            raise AttributeError(f"no entry point {name!r}; there are: {', '.join(self.entries)}")
        return self.entries[name]


def read_manifest(folder: Path, name: str | None = None) -> dict[str, Any]:
    names = [name] if name else [header.stem for header in folder.glob("*.hpp")]
    if len(names) != 1:
        raise ValueError(f"{folder} holds {len(names)} libraries; name the one to load")
    manifest: dict[str, Any] = json.loads((folder / f"{names[0]}.json").read_bytes())
    return manifest


def load(folder: str | os.PathLike[str], name: str | None = None) -> Library:
    """Builds and opens the library that tilec wrote into `folder`."""
    manifest = read_manifest(Path(folder), name)
    builders = {"cpu": build_shared_library, "cuda": build_cuda_library}
    path = Path(folder).absolute()
    return Library(lambda target: builders[target](path, manifest), manifest)
