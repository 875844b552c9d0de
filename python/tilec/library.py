"""Builds and opens a library that tilec wrote."""

import ctypes
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilec import launcher
from tilec.build import build_shared_library
from tilec.build_cuda import build_cuda_library
from tilec.entry import Entry, LaunchError
from tilec.host_function import HostFunction, c_functions
from tilec.state import State

__all__ = ["Entry", "HostFunction", "LaunchError", "Library", "load", "read_manifest"]


class Library:
    """A loaded library. Its entry points are its attributes."""

    def __init__(
        self, build: Callable[[str], Path], manifest: dict[str, Any], native: bool = False
    ) -> None:
        """`build` gives a target's shared object. A second target is built on first use."""

        @functools.cache
        def handle_of(target: str) -> ctypes.CDLL:
            if target not in manifest["targets"]:
                raise ValueError(f"{manifest['name']} was not built for the target {target}")
            handle = ctypes.CDLL(str(build(target)))
            handle.tilec_last_error.restype = ctypes.c_char_p
            return handle

        handle_of(min(manifest["targets"]))
        groups = [c_functions(entry) for entry in manifest["entries"]]
        described = [function for group in groups for function in group]
        plans = iter(launcher.plans(described) if native else [None] * len(described))

        def made(function: dict[str, Any]) -> Entry:
            if function.get("tells_shapes"):  # it is in the first target's library alone
                return Entry(lambda _: handle_of(manifest["targets"][0]), function, next(plans))
            return Entry(handle_of, function, next(plans))

        self.manifest, self._handle_of = manifest, handle_of
        self.entries: dict[str, Any] = {}
        for entry, group in zip(manifest["entries"], groups, strict=True):
            parts = [made(function) for function in group]
            self.entries[entry["name"]] = (
                HostFunction(entry, *parts) if "host" in entry else parts[0]
            )
            if state := entry.get("host", {}).get("state"):
                setattr(self, f"{entry['name']}_state", functools.partial(State, handle_of, state))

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


def load(folder: str | os.PathLike[str], name: str | None = None) -> Library:
    """Builds and opens the library that tilec wrote into `folder`."""
    manifest = read_manifest(Path(folder), name)
    builders = {"cpu": build_shared_library, "cuda": build_cuda_library}
    path = Path(folder).absolute()
    return Library(lambda target: builders[target](path, manifest), manifest, native=True)
