"""Stands in for the launcher and the compiler of NVIDIA's `warp` package."""

import functools
import operator
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from tilec.hooks import builds, warp_graphs, warp_recording
from tilec.hooks.spelling import Unspellable
from tilec.hooks.warp_adjoint import backward_options, find_gradients, in_order
from tilec.hooks.warp_arguments import Launcher, argument_for, fixed_axes, is_contiguous, tensor_for
from tilec.hooks.warp_spelling import DEFINITIONS, internal, signature, source_function
from tilec.hooks.warp_tape import TapedLaunch
from tilec.hooks.warp_textures import is_texture
from tilec.library import Entry

DEFAULT_BLOCK_DIM = 256
_KNOWN = "_tilec_entries"  # of a module, until Warp would read its kernels' constants again
_built: dict[object, dict[str, Entry]] = {}


class KernelError(RuntimeError):
    """tilec cannot compile a kernel. `kind` is that of the compiler's diagnostic."""

    def __init__(self, kernel: Any, cause: Exception) -> None:
        super().__init__(f"tilec cannot compile {kernel.key}: {cause}")
        self.kind = cause.kind if isinstance(cause, builds.CompileError) else "signature"


class TiledDim(list[int]):
    """The extents of `wp.launch_tiled`, and then the lanes. A tape keeps it for the way back."""


def _extents(dim: Any) -> list[int]:
    if isinstance(dim, TiledDim):
        return dim
    extents = [*map(operator.index, dim)] if hasattr(dim, "__iter__") else [int(dim)]
    if not 1 <= len(extents) <= 4:
        raise ValueError("a launch has one to four dimensions")
    return extents


def _lanes(block_dim: int | None) -> int:
    return DEFAULT_BLOCK_DIM if block_dim is None or block_dim <= 0 else block_dim


def launch_options(dim: list[int], block_dim: int, contiguous: bool = False) -> str:
    """A file of signatures is not to hold a promise that only this run's arrays keep."""
    form = f"tiled=True, grid_rank={len(dim) - 1}" if isinstance(dim, TiledDim) else "tiled=False"
    promise = ", contiguous=True" * (contiguous and not builds.records_signatures())
    return f"{form}, block_dim={block_dim}{promise}"


def _grid(dim: list[int]) -> list[int]:
    return dim[:-1] if isinstance(dim, TiledDim) else dim


def _target_flags(device: Any) -> tuple[str, ...]:
    return "--target", "cpu" if device.is_cpu else "cuda"


def _build(function: FunctionType, text: str, flags: tuple[str, ...]) -> dict[str, Entry]:
    key = (function.__code__, text, flags)
    if key not in _built:
        _built[key] = builds.build(function, text, *flags).entries
    return _built[key]


def entries_for(
    kernel: Any, options: str, *flags: str, axes: tuple[str, ...] = ()
) -> dict[str, Entry]:
    """The entry points of a kernel that is not generic; the forward one is called `kernel`."""
    known = vars(kernel.module).setdefault(_KNOWN, {})
    key = (kernel, options, flags, axes)
    if key not in known:
        try:
            known[key] = _build(source_function(kernel), signature(kernel, options, axes), flags)
        except (Unspellable, builds.CompileError) as error:
            known[key] = error
    if isinstance(known[key], Exception):
        raise KernelError(kernel, known[key])
    entries: dict[str, Entry] = known[key]
    return entries


def _counts_on_one_lane(kernel: Any, dim: list[int], block_dim: int) -> bool:
    """Whether a snippet's version for the CPU needs the single lane that Warp has there."""
    known = vars(kernel.module).setdefault(_KNOWN, {})
    key = (kernel, type(dim) is TiledDim and len(dim), block_dim)
    if key not in known:
        known[key] = False
        try:
            entries_for(kernel, launch_options(dim, block_dim, True), "--target", "cpu")
        except KernelError as error:
            known[key] = error.kind == "needs-one-lane"
    return bool(known[key])


def _launches_at_once(device: Any) -> bool:
    """Not if a launch is to be kept for later, or Warp is asked to check its arrays' devices."""
    mode = getattr(sys.modules["warp"].config, "launch_array_access_mode", None)
    checks = mode is not None and mode.name != "RELAXED"
    return not (checks or warp_recording.recorder() or (device.is_cpu and warp_graphs.capturing()))


def _launcher(kernel: Any, dim: list[int], block_dim: int, device: Any) -> Launcher:
    known = vars(kernel.module).setdefault(_KNOWN, {})
    key = (kernel, type(dim) is TiledDim and len(dim), block_dim, device.alias)

    def entry(contiguous: bool) -> Entry:
        options = launch_options(dim, block_dim, contiguous)
        return entries_for(kernel, options, *_target_flags(device))["kernel"]

    if key not in known:
        known[key] = Launcher(kernel, entry, device)
    launcher: Launcher = known[key]
    return launcher


def _default_argument(kind: Any) -> Any:
    if internal("types").is_array(kind) or is_texture(kind):
        return None
    return kind() if isinstance(kind, internal("codegen").Struct) else kind(0)


class Command:
    """The part of `wp.Launch` that prepares and runs. Warp's own methods change the arguments."""

    def __init__(
        self,
        kernel: Any,
        device: Any,
        block_dim: int | None = None,
        adjoint: bool = False,
        fwd_args: list[Any] | None = None,
        adj_args: list[Any] | None = None,
        **_: Any,
    ) -> None:
        context, variables = internal("context"), kernel.adj.args
        self.kernel, self.device = kernel, context.runtime.get_device(device)
        self.block_dim, self.adjoint, self.dim = _lanes(block_dim), adjoint, [0]
        self.fwd_args = fwd_args or [_default_argument(var.type) for var in variables]
        self.adj_args = adj_args or [None] * (len(variables) if adjoint else 0)
        self.params_addr = None
        self.params: list[Any] = [None]  # Warp keeps the bounds in front of the arguments
        for values in (self.fwd_args, self.adj_args):
            for var, value in zip(variables, values, strict=False):
                if values is self.adj_args and value is None:
                    value = _default_argument(var.type)
                is_adjoint = values is self.adj_args
                self.params.append(
                    context.pack_arg(kernel, var.type, var.label, value, self.device, is_adjoint)
                )

    def set_dim(self, dim: Any) -> None:
        self.dim = _extents(dim)

    @property
    def grid(self) -> list[int]:
        return _grid(self.dim)

    def _arguments(self, entry: Entry) -> list[Any]:
        """The forward ones, as they are now."""
        count = len(self.kernel.adj.args)
        pairs = zip(entry.description["parameters"], self.params[1 : count + 1], strict=False)
        return [argument_for(parameter, packed, self.device) for parameter, packed in pairs]

    def launch(self, stream: Any = None) -> None:
        if min(self.dim) <= 0:
            return
        if recorder := warp_recording.recorder():
            with recorder.trace.operation():
                options = launch_options(self.dim, self.block_dim)
                recorder.launch(self, options, functools.partial(self.launch, stream))
            return
        entry, arguments = self._prepared()
        if not self.device.is_cpu:
            with self.device.context_guard:
                handle = (stream or self.device.stream).cuda_stream or 0
                entry(self.grid, *arguments, stream=handle, target="cuda")
        elif graph := warp_graphs.capturing():
            held = [*self.fwd_args, *self.adj_args]
            warp_graphs.record(graph, entry.bound(self.grid, arguments, "cpu"), held)
        else:
            entry(self.grid, *arguments, target="cpu")

    def _prepared(self) -> tuple[Entry, list[Any]]:
        pairs = list(zip(self.kernel.adj.args, self.params[1:], strict=False))
        contiguous = all(is_contiguous(var.type, packed) for var, packed in pairs)
        options = launch_options(self.dim, self.block_dim, contiguous)
        flags = _target_flags(self.device)
        is_fixed = builds.fixes_graphs() and self.device.is_cpu and warp_graphs.capturing()
        fixed = pairs if is_fixed and not self.adjoint else []
        axes = tuple(fixed_axes(var.type, packed) for var, packed in fixed)
        forward = entries_for(self.kernel, options, *flags, axes=axes)["kernel"]
        if not self.adjoint:
            return forward, self._arguments(forward)
        parameters = forward.description["parameters"]
        count = len(parameters)
        found = find_gradients(parameters, self.params[1 : count + 1], self.params[count + 1 :])
        options += f", {backward_options(found)}"
        backward = entries_for(self.kernel, options, *flags)["kernel_backward"]
        gradients = [
            tensor_for(given.parameter, given.array, self.device) if given else None
            for given in in_order(backward.description["parameters"], found)
        ]
        return backward, [*self._arguments(backward), *gradients]


def launch(
    kernel: Any,
    dim: Any,
    inputs: Sequence[Any] = (),
    outputs: Sequence[Any] = (),
    adj_inputs: Sequence[Any] = (),
    adj_outputs: Sequence[Any] = (),
    device: Any = None,
    stream: Any = None,
    adjoint: bool = False,
    record_tape: bool = True,
    record_cmd: bool = False,
    max_blocks: int = 0,
    block_dim: int | None = None,
) -> Any:
    context = internal("context")
    context.init()
    device = stream.device if stream is not None else context.runtime.get_device(device)
    if not isinstance(kernel, context.Kernel):
        raise RuntimeError("only a function decorated with @wp.kernel can be launched")
    dim, arguments = _extents(dim), [*inputs, *outputs]
    block_dim, taped = _lanes(block_dim), None
    if min(dim) > 0 or record_cmd:
        if len(arguments) != len(kernel.adj.args):
            wanted = len(kernel.adj.args)
            raise RuntimeError(f"{kernel.key} takes {wanted} arguments, but got {len(arguments)}")
        if kernel.is_generic:
            kernel = kernel.add_overload(kernel.infer_argument_types(arguments))
        if device.is_cpu and min(dim) > 0 and _counts_on_one_lane(kernel, dim, block_dim):
            dim, block_dim = TiledDim([*dim[:-1], 1]) if type(dim) is TiledDim else dim, 1
        if not (adjoint or record_cmd) and _launches_at_once(device):
            launcher = _launcher(kernel, dim, block_dim, device)
            if context.runtime.tape and record_tape:
                taped = TapedLaunch(arguments, launcher.entry, device)
            launcher(_grid(dim), arguments, stream)
        else:
            adjoints = [*adj_inputs, *adj_outputs]
            command = context.Launch(kernel, device, block_dim, adjoint, arguments, adjoints)
            command.set_dim(dim)
            if record_cmd:
                return command
            command.launch(stream)
    if context.runtime.tape and record_tape:
        if taped and (kept := taped.changed_arguments()):
            inputs, outputs = kept[: len(inputs)], kept[len(inputs) :]
        frame = sys._getframe(1)
        code = frame.f_code
        caller = {"file": code.co_filename, "lineno": frame.f_lineno, "func": code.co_name}
        context.runtime.tape.record_launch(
            kernel, dim, max_blocks, inputs, outputs, device, block_dim, metadata={"caller": caller}
        )
        context.runtime.tape.launches[-1][6] = block_dim  # Warp 1.20 would make it 1 on the CPU
    return None


def launch_tiled(*arguments: Any, dim: Any, block_dim: int, **named: Any) -> Any:
    """Unlike Warp's, it keeps the block's lanes on the CPU too."""
    blocks = _extents(dim)
    if len(blocks) > 3:
        raise RuntimeError("a tiled launch has at most three dimensions")
    named |= {"dim": TiledDim([*blocks, _lanes(block_dim)]), "block_dim": block_dim}
    return launch(*arguments, **named)


def get_suggested_block_size(kernel: Any, device: Any = None) -> tuple[int, int]:
    """A block's size, and how many fill the device. A kernel is not built until its launch says
    how, so this supposes one that takes 64 registers."""
    device = internal("context").get_device(device)
    return (1, 1) if device.is_cpu else (DEFAULT_BLOCK_DIM, 4 * device.sm_count)


def install() -> None:
    context = internal("context")
    command = type("Launch", (Command, context.Launch), {})
    for module in (sys.modules["warp"], context):
        vars(module).update(launch=launch, launch_tiled=launch_tiled, Launch=command)
        if hasattr(module, "get_suggested_block_size"):
            vars(module).update(get_suggested_block_size=get_suggested_block_size)
    if builds.target() == "cpu":  # where PyTorch's streams are only pretended
        vars(sys.modules["warp"]).update(stream_from_torch=lambda stream_or_device=None: None)
    warp_graphs.install()
    warp_recording.install()
    # Kernels are compiled one by one as they are launched, and never by Warp.
    context.Module.load = lambda module, *arguments, **named: module
    mark_modified = context.Module.mark_modified

    def forget_entries(module: Any) -> None:
        vars(module).pop(_KNOWN, None)
        vars(module).pop(DEFINITIONS, None)
        mark_modified(module)

    context.Module.mark_modified = forget_entries
