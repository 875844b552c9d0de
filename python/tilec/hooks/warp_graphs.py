"""Records launches in the graphs that Warp captures on the CPU.

Warp replays such a graph by calling the address of each kernel in turn, among its own copies, fills
and conditions. A launch of ours is recorded as a kernel without parameters, which is a callback.
"""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tilec.hooks.warp_spelling import internal

_Kernel = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_LAUNCHES = "_tilec_launches"  # of a graph, with all that they need to stay alive
_errors: list[BaseException] = []  # of the replay in progress, since a callback cannot raise


def capturing() -> Any:
    """The graph that is being captured on the CPU, if any."""
    runtime = internal("context").runtime
    graph = getattr(runtime, "_apic_graph", None)
    if graph is None or not graph.device.is_cpu:
        return None
    return graph if runtime.core.wp_apic_get_recording_state() else None


def _held(values: Iterable[Any]) -> Iterator[Any]:
    """The arguments and the arrays in them, which may be replaced before the graph runs."""
    for value in values:
        yield value, getattr(value, "grad", None)
        if isinstance(value, internal("codegen").StructInstance):
            yield from _held(getattr(value, name) for name in value._cls.vars)


def record(graph: Any, run: Callable[[], None], arguments: Iterable[Any]) -> None:
    def replay(*_: Any) -> None:
        try:
            if not _errors:
                run()
        except BaseException as error:
            _errors.append(error)

    kernel = _Kernel(replay)
    address = ctypes.cast(kernel, ctypes.c_void_p)
    key = f"tilec_{address.value}".encode()
    info = internal("apic.types").APICLaunchInfo(key, b"tilec", is_forward=1, kernel_dim=1)
    vars(graph).setdefault(_LAUNCHES, []).append((kernel, list(_held(arguments))))
    core, bounds = internal("context").runtime.core, internal("types").launch_bounds_t((1,))
    core.wp_apic_register_cpu_kernel(graph.apic_state, key, b"tilec", address, None)
    core.wp_cpu_launch_kernel(address, ctypes.byref(bounds), None, None, ctypes.byref(info))


def install() -> None:
    context = internal("context")
    if not hasattr(context, "capture_save"):  # this release captures on a GPU alone
        return
    launch, save = context.capture_launch, context.capture_save

    @functools.wraps(launch)
    def capture_launch(*arguments: Any, **named: Any) -> None:
        _errors.clear()
        launch(*arguments, **named)
        if _errors:
            raise _errors.pop()

    @functools.wraps(save)
    def capture_save(graph: Any, *arguments: Any, **named: Any) -> None:
        if _LAUNCHES in vars(graph) or not graph.device.is_cpu:
            raise RuntimeError("a graph of launches that tilec compiled cannot be saved")
        save(graph, *arguments, **named)

    for module in (sys.modules["warp"], context):
        vars(module).update(capture_launch=capture_launch, capture_save=capture_save)
