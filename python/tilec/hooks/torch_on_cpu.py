"""Lets a PyTorch program that asks for a CUDA device run on the CPU."""

import contextlib
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from tilec.hooks import builds
from tilec.hooks.cutile import CPU_CAPABILITY

_MARK = "_tilec_on_device"


def _nothing(*arguments: Any, **keywords: Any) -> None:
    """All work is done by the time that it has been enqueued."""


class _Stream(contextlib.nullcontext[None]):
    cuda_stream = 0
    synchronize = wait_stream = wait_event = _nothing

    def is_capturing(self) -> bool:
        return False

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__()


class _Event:
    synchronize = wait = _nothing

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return (end._time - self._time) * 1e3


def _constant(value: object) -> Callable[..., object]:
    return lambda *arguments, **keywords: value


def _flattened(values: Iterable[Any]) -> list[Any]:
    groups = (value if isinstance(value, tuple | list) else [value] for value in values)
    return [item for group in groups for item in group]


class _Devices:
    """Runs every operation on the CPU. Tensors that would be on the device are marked, so that
    moving one copies it exactly when it would on a GPU."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch

    def kind(self, value: Any) -> str | None:
        names_device = isinstance(value, str | self.torch.device)
        kind = str(value).partition(":")[0] if names_device else None
        return kind if kind in ("cpu", "cuda") else None

    def on_cpu(self, device: Any) -> Any:
        return "cpu" if self.kind(device) or isinstance(device, int) else device

    def run(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        tensor = self.torch.Tensor
        given = [value for value in _flattened(arguments) if isinstance(value, tensor)]
        was_on_device = any(_MARK in vars(value) for value in given)
        wanted = self.kind(keywords.get("device"))
        if function in (tensor.cuda, tensor.cpu):
            wanted, function, arguments, keywords = function.__name__, tensor.to, arguments[:1], {}
        if function is tensor.to:
            wanted = next(filter(None, map(self.kind, arguments)), wanted)
            arguments = list(map(self.on_cpu, arguments))
            if wanted and (wanted == "cuda") != was_on_device:
                keywords["copy"] = True
        if "device" in keywords:
            keywords["device"] = self.on_cpu(keywords["device"])
        keywords.pop("pin_memory", None)
        result = self.compute(function, arguments, keywords)
        if wanted == "cuda" or (was_on_device and not wanted):
            for made in _flattened([result]):
                if isinstance(made, tensor) and not any(made is value for value in given):
                    vars(made)[_MARK] = True
        return result

    def compute(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Stands in for what PyTorch has only on CUDA."""
        torch = self.torch
        if function in (torch.mm, torch.bmm) and "out_dtype" in keywords:
            dtype = keywords.pop("out_dtype")
            return function(*(x.double() for x in arguments), **keywords).to(dtype)
        if function is torch.abs and arguments[0].dtype == torch.bool:
            return arguments[0].clone()
        if function is torch.nn.functional.scaled_dot_product_attention:
            attention = importlib.import_module("torch.nn.attention")
            on_cpu = [attention.SDPBackend.FLASH_ATTENTION, attention.SDPBackend.MATH]
            with attention.sdpa_kernel(on_cpu):
                return function(*arguments, **keywords)
        if function is torch.Tensor.pin_memory:
            return arguments[0]
        return function(*arguments, **keywords)


def _redirect_devices(torch: Any) -> None:
    devices = _Devices(torch)
    set_default_device = torch.set_default_device

    class Redirection(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            return devices.run(function, list(arguments), dict(keywords or {}))

    class Generator(torch.Generator):  # type: ignore[misc]
        def __new__(cls, device: Any = "cpu") -> Any:
            return super().__new__(cls, devices.on_cpu(device))

    Redirection().__enter__()
    torch.Tensor.is_cuda = True
    torch.Generator = Generator
    torch.set_default_device = lambda device: set_default_device(devices.on_cpu(device))


def install() -> None:
    if builds.target() != "cpu":
        return
    torch = sys.modules["torch"]
    _redirect_devices(torch)
    stream = _Stream()
    major, minor = CPU_CAPABILITY
    properties = SimpleNamespace(
        name="CPU", major=major, minor=minor, multi_processor_count=os.cpu_count()
    )
    if hasattr(torch, "accelerator"):
        torch.accelerator.current_stream = _constant(stream)
    vars(torch.cuda).update(
        Stream=_Stream,
        Event=_Event,
        stream=_Stream,
        device=_Stream,
        current_stream=_constant(stream),
        default_stream=_constant(stream),
        synchronize=_constant(None),  # PyTorch's optimisers fail if two of these are one object
        set_device=_constant(None),
        empty_cache=_constant(None),
        is_available=_constant(True),
        is_current_stream_capturing=_constant(False),
        device_count=_constant(1),
        current_device=_constant(0),
        get_device_name=_constant(properties.name),
        get_device_capability=_constant(CPU_CAPABILITY),
        get_device_properties=_constant(properties),
    )
