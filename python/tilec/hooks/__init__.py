"""Puts tilec in the place of NVIDIA's compilers, as their packages are imported."""

import importlib
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# A module, and the function of this package to call as soon as it has been imported.
HOOKS = {
    "cuda.tile._cext": "cutile.install_launcher",
    "cuda.tile._compile": "cutile.install_compiler",
    "torch": "torch_on_cpu.install",
    "warp": "warp.install",
}


def _run_hook(name: str) -> None:
    module, function = HOOKS[name].split(".")
    getattr(importlib.import_module(f"{__name__}.{module}"), function)()


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in HOOKS or fullname in self._searching:
            return None
        self._searching.add(fullname)
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._searching.remove(fullname)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            _run_hook(fullname)

        spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


def are_installed() -> bool:
    return any(isinstance(finder, _Finder) for finder in sys.meta_path)


def install() -> None:
    """Takes effect for the packages that are imported from now on."""
    if not are_installed():
        sys.meta_path.insert(0, _Finder())
        importlib.import_module(f"{__name__}.host_functions").watch()


def pass_to_child_processes() -> None:
    """Makes every Python interpreter that this one starts call `install` too."""
    startup = str(Path(__file__).parent / "startup")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, os.getenv("PYTHONPATH")]))
