"""Importing this module registers the library's operators under `torch.ops`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree

_HERE = Path(__file__).resolve()
_NAME = _HERE.stem.removesuffix("_torch")
torch.ops.load_library(_HERE.with_name(f"lib{_HERE.stem}.so"))
ops = getattr(torch.ops, _NAME)
_library = torch.library.Library(_NAME, "FRAGMENT")


def _register_fake(name: str, results: Callable[..., Any] = lambda *arguments: None) -> None:
    torch.library.register_fake(f"{_NAME}::{name}", results, lib=_library)


def _tensors(value: Any) -> list[torch.Tensor]:
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if isinstance(item, torch.Tensor)]


def _each(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, function, value)


def _start(tensor: torch.Tensor) -> tuple[int, Any]:
    return id(tensor if tensor._base is None else tensor._base), tensor.storage_offset()


def _differentiate(name: str, gradients: Sequence[str | None], kept: Sequence[str] = ()) -> None:
    """Gives an operator the gradient that its backward entry computes.

    `gradients` names the argument to which each gradient of that entry belongs. Of the `kept` ones,
    the entry does not give the gradient of the value that was overwritten.
    """
    forward = getattr(ops, name).default
    backward = getattr(ops, f"{name}_backward").default
    parameters = forward._schema.arguments
    names = [parameter.name for parameter in parameters]
    written = [parameter.name for parameter in parameters if parameter.is_write]

    def run(arguments: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return forward(*arguments)

    def changed(arguments: dict[str, Any]) -> list[torch.Tensor]:
        return [tensor for key in written for tensor in _tensors(arguments[key])]

    class Function(torch.autograd.Function):
        # Autograd looks for a changed tensor among the first inputs, so those lead.
        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> tuple[torch.Tensor, ...]:
            *tensors, arguments = inputs
            run([arguments[key] for key in names])
            ctx.mark_dirty(*changed(arguments))
            ctx.save_for_backward(*tensors)
            count = iter(range(len(tensors)))
            ctx.arguments = _each(lambda tensor: _Saved(next(count)), arguments)
            return tuple(changed(arguments))

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx: Any, *seeds: torch.Tensor) -> tuple[Any, ...]:
            tensors = ctx.saved_tensors
            found: list[torch.Tensor | None] = [None] * len(tensors)

            def gradient(saved: _Saved) -> torch.Tensor:
                index = saved.index
                made = found[index] = torch.zeros_like(tensors[index])
                return made.copy_(seeds[index]) if index < len(seeds) else made

            def needed(key: str | None) -> Any:
                value = ctx.arguments.get(key)
                if isinstance(value, _Saved) and key not in written:
                    return gradient(value) if ctx.needs_input_grad[value.index] else None
                return _pytree.tree_map_only(_Saved, gradient, value)

            given = [ctx.arguments[key] for key in names]
            given = _pytree.tree_map_only(_Saved, lambda saved: tensors[saved.index], given)
            backward(*given, *map(needed, gradients))
            return *found, None

    def with_autograd(*given: Any) -> Any:
        if not torch.is_grad_enabled() or not torch._C._any_requires_grad(*given):
            return run(given)
        by_name = dict(zip(names, given, strict=True))
        arguments = {key: by_name[key] for key in written} | by_name
        tensors = [tensor for value in arguments.values() for tensor in _tensors(value)]
        starts = [_start(tensor) for tensor in tensors]
        for key in written:
            for tensor in _tensors(arguments[key]):
                if starts.count(_start(tensor)) > 1:
                    raise RuntimeError(
                        f"{name}: `{key}` is another argument too, so has no gradient"
                    )
                if key in kept and tensor.requires_grad:
                    raise RuntimeError(f"{name}: `{key}` keeps its gradient, so cannot require one")
        Function.apply(*tensors, arguments)

    Function.__name__ = f"{_NAME}_{name}"
    _library.impl(name, with_autograd, "Autograd")


class _Saved:
    """Stands for a tensor that autograd keeps."""

    def __init__(self, index: int) -> None:
        self.index = index
