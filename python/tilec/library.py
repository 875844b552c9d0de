"""Calls the entry points of a built library."""

import ctypes
import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tilec import arguments as convert
from tilec import launcher
from tilec.build import build_shared_library
from tilec.build_cuda import build_cuda_library
from tilec.errors import LaunchError, raise_unless_ok
from tilec.host_calls import HostEntry
from tilec.tensors import Tensor

__all__ = ["Entry", "LaunchError", "Library", "load", "open_library", "read_manifest"]


class Entry:
    """One kernel under one signature: `entry(grid, *arguments)`."""

    def __init__(
        self,
        handle_of: Callable[[str], ctypes.CDLL],
        description: dict[str, Any],
        plan: launcher.Plan | None = None,
    ) -> None:
        self._handle_of = handle_of
        self._plan = plan
        self._launch_natively = plan.launch if plan else lambda *arguments: None
        self.description = description
        self.constants: dict[str, Any] = description["constants"]

    def __call__(
        self, grid: int | Sequence[int], *arguments: Any, stream: Any = 0, target: str | None = None
    ) -> None:
        """Launches on `target`; by default, where the arrays are."""
        status = self._launch_natively(grid, arguments, stream, target)
        if status is None:
            status = self._launch(grid, arguments, stream, target)
        if status:
            raise_unless_ok(self._handle_of(min(self.description.keys() & {"cpu", "cuda"})), status)

    def _launch(self, grid: Any, arguments: Sequence[Any], stream: Any, target: str | None) -> int:
        """Takes every kind of argument, and says what is wrong with one."""
        name, parameters = self.description["name"], self.description["parameters"]
        if len(arguments) != len(parameters):
            names = ", ".join(parameter["name"] for parameter in parameters)
            raise TypeError(f"{name} takes a grid and then: {names}")
        tensors: list[Tensor] = []
        packed: list[object] = [convert.grid(grid)]
        for parameter, argument in zip(parameters, arguments, strict=True):
            with convert.blaming(name, parameter):
                packed += convert.argument(parameter, argument, tensors)
        target = convert.choose_target(self.description, target, tensors)
        if target == "cuda":
            packed.insert(0, ctypes.c_void_p(convert.stream_handle(stream)))
        function = getattr(self._handle_of(target), self.description[target]["symbol"])
        if self._plan:
            self._plan.learn(target, function, arguments)
        return int(function(*packed))


class Library:
    """A loaded library. Its entry points are its attributes."""

    def __init__(
        self, build: Callable[[str], Path], manifest: dict[str, Any], native: bool = False
    ) -> None:
        """`build` gives a target's shared object. A second target is built on first use."""

        @functools.cache
        def handle_of(target: str) -> ctypes.CDLL:
            handle = ctypes.CDLL(str(build(target)))
            handle.tilec_last_error.restype = ctypes.c_char_p
            return handle

        handle_of(min(manifest["targets"]))
        kernels = [entry for entry in manifest["entries"] if "host" not in entry]
        plans = iter(launcher.plans(kernels) if native and kernels else [None] * len(kernels))
        self.manifest, self._handle_of = manifest, handle_of
        self.entries: dict[str, Any] = {
            entry["name"]: HostEntry(handle_of, entry)
            if "host" in entry
            else Entry(handle_of, entry, next(plans))
            for entry in manifest["entries"]
        }

    def __getattr__(self, name: str) -> Any:
        entries: dict[str, Any] = vars(self).get("entries", {})
        if name not in entries:
            raise AttributeError(f"no entry point {name!r}; there are: {', '.join(entries)}")
        vars(self)[name] = entries[name]  # the next call then costs no search
        return entries[name]

    def last_variant(self) -> str:
        """The variant that this thread's last CUDA launch took, such as "hopper"."""
        ask = self._handle_of(min(self.manifest["targets"])).tilec_last_variant
        ask.restype = ctypes.c_char_p
        return str(ask().decode())


def read_manifest(folder: Path, name: str | None = None) -> dict[str, Any]:
    names = [name] if name else [header.stem for header in folder.glob("*.hpp")]
    if len(names) != 1:
        raise ValueError(f"{folder} holds {len(names)} libraries; name the one to load")
    manifest: dict[str, Any] = json.loads((folder / f"{names[0]}.json").read_bytes())
    return manifest


def open_library(folder: Path, name: str | None = None, native: bool = False) -> Library:
    """`native` builds the launcher too, which makes calls quicker."""
    manifest = read_manifest(folder, name)
    builders = {"cpu": build_shared_library, "cuda": build_cuda_library}
    path = folder.absolute()
    return Library(lambda target: builders[target](path, manifest), manifest, native)


def load(folder: str | os.PathLike[str], name: str | None = None) -> Library:
    """Builds and opens the library that tilec wrote into `folder`."""
    return open_library(Path(folder), name, native=True)
