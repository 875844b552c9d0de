"""Tells a recording of Warp's launches, copies, fills and conditions."""

import contextlib
import functools
import gc
import inspect
import math
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tilec.hooks import warp_graphs
from tilec.hooks.spelling import plain_value
from tilec.hooks.warp_memory import Addresses, Typed, array_view, view_of
from tilec.hooks.warp_spelling import WARP, definition, internal, source_function, type_text
from tilec.hooks.warp_structures import grid_sizes, mesh_sizes, reader, rebuilt_sizes, tree_sizes
from tilec.hooks.warp_textures import is_texture
from tilec.recorder.memory import Region, Unrecordable, View, read_host, region_of
from tilec.recorder.trace import Kernel, Part, Statement, Trace, caller, current, joined, nothing

# Warp's native functions that work on arrays. Any that is reached by no hook is an error.
_NATIVE = re.compile(
    r"wp_(?!.*(_destroy_|_get_|_size$))(memcpy|memset|memtile|array_|bsr_|bvh_|mesh_|hash_grid_"
    r"|volume_|texture_|radix_|segmented_|runlength_|graph_coloring|balance_coloring)"
)
Hook = Callable[..., Any]  # takes the recorder, what it stands in for, and the arguments


def _number(value: Any) -> str:
    """With the fewest digits that give a float32 again."""
    if isinstance(value, np.floating):
        short = float(str(value))
        value = short if type(value)(short) == value else float(value)
    return plain_value(value)


def _scalar(kind: Any, data: bytes) -> Any:
    if kind.__name__ == "bfloat16":
        return np.frombuffer(bytes(2) + data[:2], np.float32)[0]
    value = np.frombuffer(data, internal("types").warp_type_to_np_dtype[kind], 1)[0]
    return value if isinstance(value, np.floating) else value.item()


class Recorder:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.addresses = Addresses(trace.memory)
        self._kernels: dict[tuple[Any, str, str], Kernel] = {}
        self._reached: list[Typed] = []  # by the operation in hand

    # ---- Arguments

    def array(self, array: Any, label: str = "") -> View:
        if not isinstance(array, sys.modules["warp"].array):
            raise Unrecordable(f"a recording cannot hold a {type(array).__name__}")
        self._reached.append((view_of(array, label), array.dtype))
        return self._reached[-1][0]

    def value(self, kind: Any, data: bytes, label: str) -> list[Part]:
        """The source of an argument, from its bytes."""
        warp, types = sys.modules["warp"], internal("types")
        kind = types.type_to_warp(kind)
        if types.is_array(kind):
            if not types.matches_array_class(kind, warp.array):
                raise Unrecordable(f"`{label}` is indexed, which a recording cannot hold")
            view = array_view(kind, data, label)
            self._reached.append((view, kind.dtype))
            return [view if view.address or any(view.shape) else "None"]
        if isinstance(kind, internal("codegen").Struct):
            fields = [
                [f"{name}=", *self.value(var.type, data[getattr(kind.ctype, name).offset :], name)]
                for name, var in kind.vars.items()
            ]
            return ["tilec.struct(", *joined([[type_text(kind)], *fields]), ")"]
        if is_texture(kind):
            return self._texture(kind, data)
        if hasattr(kind, "_wp_scalar_type_"):
            size = types.type_size_in_bytes(kind._wp_scalar_type_)
            starts = range(0, size * kind._length_, size)
            parts = (self.value(kind._wp_scalar_type_, data[at:], label) for at in starts)
            return [f"{type_text(kind)}(", *joined(parts), ")"]
        number = _scalar(kind, data)
        if kind in (warp.int64, warp.uint64):
            word = np.frombuffer(data, np.uint64, 1)
            if self.addresses.structures.among(word).any():
                reached = self.addresses.structures.parts(number)
                self._reached += [(part, None) for part in reached]
                return [reached[0], ".data_ptr()"]
            self.addresses.refuse_among(word, f"`{label}` is")
        return [_number(number)]

    def _texture(self, kind: Any, data: bytes) -> list[Part]:
        fields, reached = self.addresses.textures.saved(kind, data)
        if not reached:
            return [f"{type_text(kind)}()"]
        self._reached += [(part, None) for part in reached]
        rest = ", ".join(f"{name}={number}" for name, number in fields.items() if name != "tex")
        return [f"tilec.struct({type_text(kind)}, tex=", reached[0], f".data_ptr(), {rest})"]

    def perform(self, run: Callable[[], Any], *lines: Sequence[Part]) -> None:
        reached, self._reached = self._reached, []
        self.trace.perform(lines, run, self.addresses.follow(reached))
        self.addresses.follow(reached, again=True)

    # ---- Launches

    def _kernel(self, kernel: Any, options: str) -> Kernel:
        text = definition(kernel, options)
        if (kernel, options, text) not in self._kernels:
            constants = [int(digits) for digits in re.findall(r"(?<![\w.])\d{7,19}(?![\w.])", text)]
            self.addresses.refuse_among(np.array(constants, np.uint64), f"`{kernel.key}` captures")
            function, parent = kernel.func, getattr(kernel, "generic_parent", None)
            types = ", ".join(f"{var.label!r}: {type_text(var.type)}" for var in kernel.adj.args)
            is_global = function.__globals__.get(function.__name__) is (parent or kernel)
            self._kernels[kernel, options, text] = Kernel(
                name=function.__qualname__,
                file=source_function(kernel).__code__.co_filename,
                definition=text,
                cells=function.__code__.co_freevars,
                attribute=function.__name__ if is_global else None,
                kernel_form=f"{WARP}.kernel({{}}, retyped=True)",
                typed_form=f"{WARP}.overload({{}}, {{{types}}})",
                is_generic=parent is not None,
                call=f".options({options})",
            )
        return self._kernels[kernel, options, text]

    def launch(self, command: Any, options: str, run: Callable[[], None]) -> None:
        if command.adjoint:
            raise Unrecordable("an adjoint launch cannot be recorded")
        pairs = zip(command.kernel.adj.args, command.params[1:], strict=False)
        inputs = joined([self.value(var.type, bytes(packed), var.label) for var, packed in pairs])
        is_tiled = len(command.grid) < len(command.dim)
        lanes = f", block_dim={command.block_dim}" * (is_tiled or command.block_dim != 256)
        kernel = self._kernel(command.kernel, options)
        opening = f"{WARP}.launch{'_tiled' * is_tiled}("
        middle = f", dim={tuple(command.grid)}, inputs=["
        self.perform(run, [opening, kernel, middle, *inputs, f"]{lanes})"])

    # ---- New arrays, copies and fills

    def allocate(self, original: Hook, array: Any, *arguments: Any, **named: Any) -> None:
        original(array, *arguments, **named)
        if array.size and array.deleter is not None:
            view = view_of(array, "")
            self.trace.temporary(view, region_of(view, reader(array.device), array))

    def _constant(self, array: Any) -> View:
        flat = array.contiguous()
        view = view_of(flat, "values")
        constant = self.trace.constant(
            view, reader(flat.device)(view.address, view.span[1] - view.address)
        )
        self._reached.append((constant, array.dtype))
        return constant

    def _note_source(self, data: Any) -> None:
        """Values for an array may themselves come from one."""
        for part in data if isinstance(data, list | tuple) else [data]:
            if isinstance(part, sys.modules["warp"].array):
                self.trace.note_read(view_of(part, ""))
            elif isinstance(part, np.ndarray) and part.size:
                self.trace.note_read(View(part.ctypes.data, "", 1, (1,), (1,), ""))

    def upload(self, original: Hook, array: Any, data: Any, *arguments: Any, **named: Any) -> None:
        self.allocate(original, array, data, *arguments, **named)
        if array.size and array.deleter is not None:
            self._note_source(data)
            self.perform(nothing, self._copy(self.array(array), self._constant(array), 0, 0, 0))

    def assign(self, original: Hook, array: Any, src: Any) -> None:
        warp = sys.modules["warp"]
        if internal("types").is_array(src):
            self.copy(warp.copy, array, src)
            return
        self._note_source(src)
        values = warp.array(src, dtype=array.dtype, device="cpu")
        if values.size:
            line = self._copy(self.array(array), self._constant(values), 0, 0, 0)
            self.perform(lambda: original(array, src), line)

    def _copy(self, to: View, source: View, at: int, start: int, count: int) -> list[Part]:
        if to.itemsize != source.itemsize:
            raise Unrecordable("the elements of a copy must have one size")
        source = replace(source, dtype=to.dtype)
        if at or start or source.shape != to.shape or count not in (0, math.prod(source.shape)):
            count = count or math.prod(source.shape)
            to, source = _run_of(to, at, count), _run_of(source, start, count)
        return [f"{WARP}.copy(", to, ", ", source, ")"]

    def copy(self, original: Hook, *arguments: Any, **named: Any) -> None:
        bound = inspect.signature(original).bind(*arguments, **named)
        bound.apply_defaults()
        dest, src, at, start, count = bound.args[:5]
        if not src.size:
            return
        pairs = [(dest, src)]
        if getattr(dest, "grad", None) is not None and getattr(src, "grad", None) is not None:
            pairs.append((dest.grad, src.grad))  # Warp copies those too
        numbers = int(at), int(start), int(count)
        lines = [self._copy(self.array(to), self.array(own), *numbers) for to, own in pairs]
        self.perform(lambda: original(*arguments, **named), *lines)

    def zero(self, original: Hook, array: Any) -> None:
        if array.size:
            self.perform(lambda: original(array), [self.array(array), ".zero_()"])

    def fill(self, original: Hook, array: Any, value: Any) -> None:
        if not array.size:
            return
        one = sys.modules["warp"].empty(1, dtype=array.dtype, device="cpu")
        original(one, value)
        data, view = read_host(one.ptr, one.capacity), self.array(array)
        parts: list[Part] = [view, ".zero_()"]
        if any(data) and isinstance(array.dtype, internal("codegen").Struct):
            repeated = replace(self._constant(one), shape=view.shape, strides=(0,) * array.ndim)
            parts = [f"{WARP}.copy(", view, ", ", repeated, ")"]
        elif any(data):
            parts = [view, ".fill_(", *self.value(array.dtype, data, "the value"), ")"]
        self.perform(lambda: original(array, value), parts)

    def utility(self, original: Hook, *arguments: Any, **named: Any) -> Any:
        """A scan, a sort or a sum of `wp.utils`. The compiler says if it lacks an option."""
        signature = inspect.signature(original)
        given = signature.bind(*arguments, **named).arguments
        arrays = {n: a for n, a in given.items() if internal("types").is_array(a)}
        if "out" in signature.parameters and "out" not in arrays:
            if given.get("axis") is not None:
                raise Unrecordable(f"give `{original.__name__}` its `out`")
            for name, array in arrays.items():
                self.trace.note_read(view_of(array, name))
            return original(*arguments, **named)
        parts = [
            [f"{name}=", self.array(value, name) if name in arrays else _number(value)]
            for name, value in given.items()
            if name != "temp_storage" and value is not signature.parameters[name].default
        ]
        if "temp_storage" in arrays:
            self.array(arrays["temp_storage"], "temp_storage")
        call = [f"{WARP}.utils.{original.__name__}(", *joined(parts), ")"]
        self.perform(lambda: original(*arguments, **named), call)
        return arrays.get("out")

    def read(self, original: Hook, array: Any, *arguments: Any, **named: Any) -> Any:
        self.trace.note_read(view_of(getattr(array, "data", array), ""))
        return original(array, *arguments, **named)

    def refuse(self, original: Hook, *arguments: Any, **named: Any) -> None:
        raise Unrecordable(f"Warp's `{original.__name__.removeprefix('wp_')}` cannot be recorded")

    # ---- Spatial structures

    def _structure(self, owner: Any) -> tuple[list[Part], bytes]:
        """The source of its id, and the bytes that this points to."""
        source = self.value(sys.modules["warp"].uint64, np.uint64(owner.id).tobytes(), "id")
        head = source[0]
        if not isinstance(head, View):
            raise Unrecordable(f"make this {type(owner).__name__} before the recording")
        return source, reader(owner.device)(head.address, head.shape[0])

    def refit(self, original: Hook, owner: Any) -> None:
        is_mesh = isinstance(owner, sys.modules["warp"].Mesh)
        handle, data = self._structure(owner)
        name, sizes = ("mesh", mesh_sizes(data)) if is_mesh else ("tree", tree_sizes(data))
        self.perform(lambda: original(owner), [f"tilec.refit_{name}(", *handle, f", {sizes})"])

    def rebuild(self, _: Hook, tree: Any, *_constructor: Any, **_named: Any) -> None:
        """Warp's own could move the tree's memory, so this run only refits it."""
        handle, data = self._structure(tree)
        self.perform(tree.refit, ["tilec.rebuild_tree(", *handle, f", {rebuilt_sizes(data)})"])

    def build_grid(
        self, original: Hook, grid: Any, points: Any, radius: float, groups: Any = None
    ) -> None:
        if groups is not None:
            raise Unrecordable("building a grid with `groups` cannot be recorded")
        handle, data = self._structure(grid)
        flat = _run_of(self.array(points, "points"), 0, points.size)
        rest = f", width={_number(radius)}, {grid_sizes(data, points.size)})"
        line = ["tilec.build_grid(", *handle, ", ", flat, rest]
        self.perform(lambda: original(grid, points, radius), line)

    # ---- Conditions

    def _condition(self, array: Any, *bodies: Any) -> tuple[View, Callable[[], bool]]:
        if not all(body is None or callable(body) for body in bodies):
            raise Unrecordable("the body of a condition must be a function, not a graph")
        if getattr(array, "dtype", None) is not sys.modules["warp"].int32 or not array.size:
            raise TypeError("a condition is a Warp array of int32 with a single element")
        view = view_of(array, "condition")
        if view.shape != (1,):
            view = replace(view, shape=(1,), strides=(4,))

        def holds() -> bool:
            self.trace.perform([], nothing, [view])
            return any(reader(array.device)(view.address, 4))

        return view, holds

    def capture_while(
        self, _: Hook, /, condition: Any, while_body: Any, stream: Any = None, **named: Any
    ) -> None:
        view, holds = self._condition(condition, while_body)
        holds()
        blocks = {"while_body": self.trace.loop_body(lambda: while_body(**named), holds)}
        self.trace.block.append(Statement([f"{WARP}.capture_while(", view, ")"], caller(), blocks))

    def capture_if(
        self,
        _: Hook,
        /,
        condition: Any,
        on_true: Any = None,
        on_false: Any = None,
        stream: Any = None,
        **named: Any,
    ) -> None:
        view, holds = self._condition(condition, on_true, on_false)
        taken = holds()
        blocks = {
            keyword: self.trace.inner_block(functools.partial(body, **named), runs)
            for keyword, body, runs in [
                ("on_true", on_true, taken),
                ("on_false", on_false, not taken),
            ]
            if body is not None
        }
        self.trace.block.append(Statement([f"{WARP}.capture_if(", view, ")"], caller(), blocks))


def _run_of(view: View, start: int, count: int) -> View:
    """Some elements of an array that is compact or has one axis."""
    if min(start, count) < 0 or start + count > math.prod(view.shape):
        raise Unrecordable("this copy does not fit its arrays")
    if not view.is_compact and len(view.shape) > 1:
        raise Unrecordable("a strided copy needs arrays of one shape")
    step = view.strides[-1]
    return replace(view, address=view.address + start * step, shape=(count,), strides=(step,))


_recorders: dict[Trace, Recorder] = {}


def recorder() -> Recorder | None:
    trace = current()
    return _recorders.get(trace) if trace else None


def wrapped(original: Hook, hook: Hook) -> Hook:
    """`original`, but for the thread that records."""

    @functools.wraps(original)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        if (active := recorder()) is None:
            return original(*arguments, **named)
        with active.trace.operation():
            return hook(active, original, *arguments, **named)

    return wrapper


def _hooks() -> Iterator[tuple[Any, str, Hook]]:
    """Each attribute to replace, with its owner. A function may have been imported anywhere."""
    warp, context, types = sys.modules["warp"], internal("context"), internal("types")
    methods = {"_init_new": Recorder.allocate, "_init_from_data": Recorder.upload}
    methods |= {"assign": Recorder.assign, "zero_": Recorder.zero, "fill_": Recorder.fill}
    reads = ["numpy", "cptr", "__dlpack__", "__array_interface__", "__cuda_array_interface__"]
    for name, hook in (methods | dict.fromkeys(reads, Recorder.read)).items():
        yield warp.array, name, hook
    yield warp.Bvh, "refit", Recorder.refit
    yield warp.Bvh, "rebuild", Recorder.rebuild
    yield warp.Mesh, "refit", Recorder.refit
    yield warp.HashGrid, "build", Recorder.build_grid
    yield from ((warp.Texture, name, Recorder.refuse) for name in ("copy_from", "copy_to"))
    yield types.noncontiguous_array_base, "numpy", Recorder.read
    for name in filter(_NATIVE.match, list(vars(context.runtime.core))):
        yield context.runtime.core, name, Recorder.refuse
    functions: dict[int, Hook] = {id(warp.copy): Recorder.copy, id(warp.to_dlpack): Recorder.read}
    for name in ("array_scan", "array_sum", "array_inner", "radix_sort_pairs"):
        functions[id(getattr(warp.utils, name))] = Recorder.utility
    functions |= {id(f): Recorder.refuse for f in (warp.capture_begin, warp.capture_launch)}
    for module in list(sys.modules.values()):
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if id(value) in functions:
                yield module, name, functions[id(value)]


@contextlib.contextmanager
def hooked(trace: Trace) -> Iterator[None]:
    warp = sys.modules["warp"]
    if warp.get_device().is_capturing or warp_graphs.capturing():
        trace.refuse("a recording cannot begin while a graph is captured")
    with contextlib.ExitStack() as stack:
        _recorders[trace] = Recorder(trace)
        stack.callback(_recorders.pop, trace)
        for owner, name, hook in list(_hooks()):
            original = vars(owner)[name]
            stack.callback(setattr, owner, name, original)
            is_property = isinstance(original, property)
            wrapper = wrapped(original.fget if is_property else original, hook)
            setattr(owner, name, property(wrapper) if is_property else wrapper)
        yield


def install() -> None:
    """A condition that a recording missed would leave no sign, so these are replaced for good."""
    context = internal("context")
    for name in {"capture_if", "capture_while"} & vars(context).keys():
        wrapper = wrapped(getattr(context, name), getattr(Recorder, name))
        for module in (sys.modules["warp"], context):
            setattr(module, name, wrapper)


def described(array: Any, label: str) -> tuple[View, Region] | None:
    if not isinstance(array, sys.modules["warp"].array):
        return None
    view = view_of(array, label)
    return view, region_of(view, reader(array.device), array)


def live_arrays() -> Iterator[Region]:
    warp = sys.modules["warp"]
    warp.init()
    for array in gc.get_objects():
        if issubclass(type(array), warp.array) and getattr(array, "ptr", None) and array.size:
            region = region_of(view_of(array, "", typed=False), reader(array.device), array)
            if array.deleter is not None and array.device.is_cpu:
                region.checksum = zlib.crc32(region.contents())
            yield region
