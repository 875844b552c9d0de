"""Tells a recording of cuTile's launches, and of what PyTorch does between them."""

import contextlib
import ctypes
import gc
import importlib
import sys
import zlib
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from tilec.hooks.cutile_arguments import CUTILE
from tilec.hooks.spelling import Speller, plain_value
from tilec.recorder.memory import Region, Unrecordable, View, read_host, region_of
from tilec.recorder.trace import Kernel, Part, Trace, current, joined, nothing
from tilec.tensors import CPU, as_tensor, dtype_name, is_array

_EMPTY = {"empty", "empty_like", "empty_strided", "new_empty"}
_FILLED = {
    f"{before}{value}{after}"
    for value in ("zeros", "ones", "full")
    for before, after in [("", ""), ("", "_like"), ("new_", "")]
}
_READS = {"numpy", "tolist", "__array__", "__repr__", "__format__"}


def _read_cuda(address: int, length: int) -> bytes:
    driver, buffer = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(length)
    source, size = ctypes.c_uint64(address), ctypes.c_size_t(length)
    if driver.cuCtxSynchronize() or driver.cuMemcpyDtoH_v2(buffer, source, size):
        raise Unrecordable("CUDA cannot copy an array to the host")
    return buffer.raw


def described(array: Any, label: str) -> tuple[View, Region]:
    if not is_array(array):
        raise Unrecordable(f"`{label}` must be an array, not {type(array).__name__}")
    tensor = as_tensor(array)
    size, name = tensor.bits // 8, dtype_name(tensor).replace("bool", "bool_")
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(size * stride for stride in tensor.strides[: tensor.ndim])
    address = (tensor.data or 0) + tensor.byte_offset
    view = View(address, f"{CUTILE}.{name}", size, shape, strides, label)
    return view, region_of(view, read_host if tensor.device_type == CPU else _read_cuda, array)


def live_arrays() -> Iterator[Region]:
    """Those of PyTorch. NumPy keeps no list of its own."""
    torch = sys.modules.get("torch")
    for array in gc.get_objects() if torch else []:
        if (
            torch
            and type(array) in (torch.Tensor, torch.nn.Parameter)
            and array.layout == torch.strided
        ):
            storage = array.untyped_storage()
            if storage.device.type in ("cpu", "cuda") and storage.nbytes():
                start, is_host = storage.data_ptr(), storage.device.type == "cpu"
                region = Region(
                    start, start + storage.nbytes(), read_host if is_host else _read_cuda, [storage]
                )
                region.checksum = zlib.crc32(region.contents()) if is_host else None
                yield region


def _argument(speller: Speller, value: Any, label: str) -> list[Part]:
    if is_array(value):
        return [described(value, label)[0]]
    if type(value) not in (tuple, list):
        return [speller.value(value)]
    items = joined(_argument(speller, item, label) for item in value)
    return ["[", *items, "]"] if isinstance(value, list) else ["(", *items, "," * bool(items), ")"]


def launch(
    trace: Trace,
    speller: Speller,
    kernel: Any,
    types: str,
    grid: Any,
    arguments: Any,
    run: Callable[[], None],
) -> None:
    """`types` are the arguments of the launch's signature."""
    function: FunctionType = kernel._pyfunc
    spelt = Kernel(
        name=function.__qualname__,
        file=function.__code__.co_filename,
        definition=speller.function(function),
        cells=function.__code__.co_freevars,
        attribute=function.__name__
        if function.__globals__.get(function.__name__) is kernel
        else None,
        kernel_form=f"{CUTILE}.kernel({{}})",
        typed_form="{}",
        is_generic=False,
        call=f"({types})",
    )
    pairs = zip(arguments, kernel._annotated_function.pysig.parameters, strict=True)
    items = joined(_argument(speller, value, label) for value, label in pairs)
    opening = f"{CUTILE}.launch(None, {tuple(map(int, grid))}, "
    trace.perform([[opening, spelt, ", (", *items, "," * bool(items), "))"]], run)


def _new_tensor(trace: Trace, tensor: Any) -> View:
    view, region = described(tensor, "")
    if not view.is_empty:
        trace.temporary(view, region)
    return view


def _operate(trace: Trace, operation: Any, arguments: Any, named: Any) -> Any:
    """One of PyTorch's operators."""
    torch, name = sys.modules["torch"], operation.overloadpacket.__name__
    leaves = importlib.import_module("torch.utils._pytree").tree_leaves((arguments, named))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    followed = [t for t in tensors if t.numel() and trace.memory.at(t.data_ptr())]

    def run() -> Any:
        return operation(*arguments, **named)

    if name in _EMPTY | _FILLED or (name == "clone" and followed):
        made = run()
        view = _new_tensor(trace, made)
        if name == "clone":
            trace.perform([[view, ".copy_(", described(tensors[0], "")[0], ")"]], nothing)
        elif name in _FILLED and made.numel():
            value = plain_value(made.reshape(-1)[0].item())
            trace.perform([[view, ".zero_()" if "zeros" in name else f".fill_({value})"]], nothing)
        return made
    if operation.is_view or not followed:
        return run()
    views = [described(tensor, "")[0] for tensor in tensors]
    if name == "_local_scalar_dense":
        trace.note_read(views[0])
        return run()
    if name not in ("zero_", "fill_", "copy_"):
        raise Unrecordable(
            f"of PyTorch's operations only copies and fills can be recorded, not `{name}`"
        )
    operand: list[Part] = [] if name == "zero_" else [*views[1:]] or [plain_value(arguments[1])]
    if len(tensors) > len(followed) and tensors[1].dim() == 0:  # a number, as in `x[0] = 1`
        operand = [plain_value(tensors[1].item())]
    trace.perform([[views[0], f".{name}(", *operand, ")"]], run)
    return arguments[0]


@contextlib.contextmanager
def hooked(trace: Trace) -> Iterator[None]:
    if "torch" not in sys.modules:
        yield
        return
    dispatch = importlib.import_module("torch.utils._python_dispatch")

    class Operators(dispatch.TorchDispatchMode):  # type: ignore[misc,name-defined]
        _should_skip_dynamo = classmethod(lambda cls: False)  # which would take seconds to import

        def __torch_dispatch__(
            self, operation: Any, _: Any, arguments: Any = (), named: Any = None
        ) -> Any:
            if current() is not trace:
                return operation(*arguments, **(named or {}))
            with trace.operation():
                return _operate(trace, operation, arguments, named or {})

    class Reads(sys.modules["torch"].overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, _: Any, arguments: Any = (), named: Any = None
        ) -> Any:
            if current() is not trace or getattr(function, "__name__", "") not in _READS:
                return function(*arguments, **(named or {}))
            with trace.operation():
                trace.note_read(described(arguments[0], "")[0])
                return function(*arguments, **(named or {}))

    with Operators(), Reads():
        yield
