"""Lets a PyTorch program that asks for a CUDA device run on the CPU."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tilec.hooks import builds
from tilec.hooks.cutile import CPU_CAPABILITY


def _nothing(*arguments: Any, **keywords: Any) -> None:
    """All work is done by the time that it has been enqueued."""


class _Stream(contextlib.nullcontext[None]):
    cuda_stream = 0
    synchronize = wait_stream = wait_event = _nothing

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


def _redirect_devices(torch: Any) -> None:
    def on_cpu(value: Any) -> Any:
        is_device = isinstance(value, str | torch.device)
        return torch.device("cpu") if is_device and str(value).split(":")[0] == "cuda" else value

    class Redirection(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            keywords = dict(keywords or {})
            if function is torch.Tensor.cuda:
                return arguments[0].clone()
            if isinstance(keywords.get("device"), int):
                keywords["device"] = "cpu"
            if function is torch.Tensor.to:
                arguments = [on_cpu(argument) for argument in arguments]
            if "device" in keywords:
                keywords["device"] = on_cpu(keywords["device"])
            if function in (torch.mm, torch.bmm) and "out_dtype" in keywords:  # only on CUDA
                dtype = keywords.pop("out_dtype")
                return function(*(x.double() for x in arguments), **keywords).to(dtype)
            if function is torch.abs and arguments[0].dtype == torch.bool:  # likewise
                return arguments[0].clone()
            return function(*arguments, **keywords)

    Redirection().__enter__()
    torch.Tensor.is_cuda = True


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
    vars(torch.cuda).update(
        Stream=_Stream,
        Event=_Event,
        stream=_Stream,
        device=_Stream,
        current_stream=_constant(stream),
        default_stream=_constant(stream),
        synchronize=_nothing,
        set_device=_nothing,
        empty_cache=_nothing,
        is_available=_constant(True),
        is_current_stream_capturing=_constant(False),
        device_count=_constant(1),
        current_device=_constant(0),
        get_device_name=_constant(properties.name),
        get_device_capability=_constant(CPU_CAPABILITY),
        get_device_properties=_constant(properties),
    )
