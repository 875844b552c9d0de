"""Calls one C function of a built library."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tilec import arguments as convert
from tilec import launcher, structs
from tilec.tensors import CUDA, Tensor


class LaunchError(RuntimeError):
    """An entry point gave a status other than TILEC_OK."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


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
            status = self._call(grid, arguments, stream, target)()
        if status:
            raise self.failure(status)

    def function(self, target: str) -> Any:
        """The C function, as ctypes has it."""
        if target not in ("cpu", "cuda") or target not in self.description:
            raise ValueError(f"{self.description['name']} was not built for the target {target}")
        return getattr(self._handle_of(target), self.description[target]["symbol"])

    def failure(self, status: int) -> LaunchError:
        """For the status that this thread's last call gave."""
        handle = self._handle_of(min(self.description.keys() & {"cpu", "cuda"}))
        return LaunchError(status, handle.tilec_last_error().decode(errors="replace"))

    def bound(self, grid: Any, arguments: Sequence[Any], target: str) -> Callable[[], None]:
        """A launch that can be repeated with no work on its arguments."""
        call = self._call(grid, arguments, 0, target)

        def launch() -> None:
            if status := call():
                raise self.failure(status)

        return launch

    def _call(
        self, grid: Any, arguments: Sequence[Any], stream: Any, target: str | None
    ) -> Callable[[], int]:
        """Takes every kind of argument, and says what is wrong with one."""
        name, parameters = self.description["name"], self.description["parameters"]
        leaves = [leaf for parameter in parameters for leaf in structs.leaves(parameter)]
        if len(arguments) != len(leaves):
            names = ", ".join(leaf["name"] for leaf in leaves)
            raise TypeError(f"{name} takes a grid and then: {names}")
        tensors: list[Tensor] = []
        converted: list[list[object]] = []
        for leaf, argument in zip(leaves, arguments, strict=True):
            try:
                converted.append(convert.argument(leaf, argument, tensors))
            except (TypeError, ValueError, OverflowError, BufferError) as error:
                raise type(error)(f"{name}: `{leaf['name']}`: {error}") from None
        packed: list[object] = [convert.grid(grid)] if "launch" in self.description else []
        remaining = iter(converted)
        for parameter in parameters:
            own = [item for _ in structs.leaves(parameter) for item in next(remaining)]
            packed += [structs.pack(parameter, own)] if parameter["kind"] == "struct" else own
        if target is None:
            on_device = any(tensor.device_type == CUDA for tensor in tensors)
            target = "cuda" if on_device or "cpu" not in self.description else "cpu"
        if convert.takes_stream(self.description, target):
            packed.insert(0, ctypes.c_void_p(convert.stream_handle(stream)))
        function = self.function(target)
        if self._plan:
            self._plan.learn(target, function, arguments)
        call = functools.partial(function, *packed)
        vars(call).update(tensors=tensors)  # a struct holds only their addresses
        return call
