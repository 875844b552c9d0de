"""Importing this module registers the library's operators under `torch.ops`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves, tree_map_only

_HERE = Path(__file__).resolve()
_NAME = _HERE.stem.removesuffix("_torch")
torch.ops.load_library(_HERE.with_name(f"lib{_HERE.stem}.so"))
ops = getattr(torch.ops, _NAME)
_library = torch.library.Library(_NAME, "FRAGMENT")

# An argument's name, that and an index for an item of a list, or the position of a result.
_Key = str | tuple[str, int] | int


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _cdiv(a: int, b: int) -> int:
    return (a + b - 1) // b if b > 0 else -(-a // b)


def _select(condition: bool, a: int, b: int) -> int:
    return a if condition else b


def _unknown() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size()


def _register_fake(name: str, *results: tuple[torch.dtype, Callable[..., Any] | None]) -> None:
    """Each result has a dtype and a function that gives its shape, or None if it is a number."""
    names = [parameter.name for parameter in getattr(ops, name).default._schema.arguments]

    def fake(*given: Any) -> Any:
        arguments = dict(zip(names, given, strict=True))
        device = next((tensor.device for tensor in _tensors(given)), "cpu")
        made = tuple(
            torch.empty(
                shape(arguments) if shape else (), dtype=dtype, device=device if shape else "cpu"
            )
            for dtype, shape in results
        )
        return made[0] if len(made) == 1 else made or None

    torch.library.register_fake(f"{_NAME}::{name}", fake, lib=_library)


class _Saved:
    """Stands for a tensor that autograd keeps."""

    def __init__(self, index: int) -> None:
        self.index = index


def _start(tensor: torch.Tensor) -> tuple[int, Any]:
    return id(tensor if tensor._base is None else tensor._base), tensor.storage_offset()


def _differentiate(
    name: str,
    gradients: Sequence[_Key | None],
    kept: Sequence[str] = (),
    fresh: Sequence[_Key | None] = (),
    replays: bool = False,
) -> None:
    """Gives an operator the gradient that its backward entry computes.

    `gradients` says to what each gradient of that entry belongs. For the `kept` arguments, it does
    not give the gradient of the value that was overwritten. It sets the `fresh` gradients, and adds
    to the others. If it `replays` the forward entry, it takes the arguments from before that.
    """
    forward = getattr(ops, name).default
    backward = getattr(ops, f"{name}_backward").default
    names = [parameter.name for parameter in forward._schema.arguments]
    written = [parameter.name for parameter in forward._schema.arguments if parameter.is_write]
    written_at = [names.index(key) for key in written]
    types = [str(parameter.type) for parameter in backward._schema.arguments]

    def run(arguments: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return forward(*arguments)

    class Function(torch.autograd.Function):
        """Its inputs are the tensors among the arguments, led by those that it changes. Its outputs
        are those, and then the results."""

        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> tuple[torch.Tensor, ...]:
            *tensors, arguments = inputs
            changed = _tensors([arguments[key] for key in written])
            if replays:
                tensors[: len(changed)] = [tensor.clone() for tensor in changed]
            results = _tensors(run([arguments[key] for key in names]))
            ctx.mark_dirty(*changed)
            ctx.save_for_backward(*tensors, *results)
            numbers = iter(range(len(tensors) + len(results)))
            values = arguments | dict(enumerate(results))
            ctx.values = tree_map_only(torch.Tensor, lambda _: _Saved(next(numbers)), values)
            ctx.outputs = [*range(len(changed)), *range(len(tensors), len(tensors) + len(results))]
            return *changed, *results

        @staticmethod
        def backward(ctx: Any, *output_gradients: torch.Tensor) -> tuple[Any, ...]:
            # once_differentiable would let a gradient penalty count as a constant.
            if torch.is_grad_enabled():
                raise NotImplementedError(f"{name} has no second derivative, for create_graph=True")
            tensors, seeds = (
                ctx.saved_tensors,
                dict(zip(ctx.outputs, output_gradients, strict=True)),
            )
            found: dict[int, torch.Tensor] = {}

            def gradient(saved: _Saved, is_set: bool = False) -> torch.Tensor:
                made = found[saved.index] = torch.empty_like(tensors[saved.index])
                if saved.index in seeds:
                    return made.copy_(seeds[saved.index])
                return made if is_set else made.zero_()

            def needed(key: _Key | None) -> Any:
                value = (
                    ctx.values[key[0]][key[1]] if isinstance(key, tuple) else ctx.values.get(key)
                )
                if not isinstance(value, _Saved):
                    return tree_map_only(_Saved, gradient, value)
                wanted = value.index in seeds or ctx.needs_input_grad[value.index]
                return gradient(value, key in fresh) if wanted else None

            keys = [*names, *range(len(ctx.values) - len(names))]
            given = tree_map_only(_Saved, lambda s: tensors[s.index], [ctx.values[k] for k in keys])
            for position in range(len(names), len(keys)):
                if types[position] != "Tensor":
                    given[position] = given[position].item()
            backward(*given, *map(needed, gradients))
            inputs = range(len(ctx.needs_input_grad) - 1)
            return *(found.get(index) for index in inputs), None

    def with_autograd(*given: Any) -> Any:
        if forward_ad._current_level >= 0:
            for tensor in _tensors(given):
                if forward_ad.unpack_dual(tensor).tangent is not None:
                    raise NotImplementedError(f"{name} has no forward-mode gradient")
        if not torch.is_grad_enabled() or not torch._C._any_requires_grad(*given):
            for position in written_at:  # an earlier operation may have saved these tensors
                if given[position] is not None:
                    torch.autograd.graph.increment_version(given[position])
            return run(given)
        by_name = dict(zip(names, given, strict=True))
        arguments = {key: by_name[key] for key in written} | by_name
        tensors = _tensors(arguments)
        starts = [_start(tensor) for tensor in tensors] if written else []
        for key in written:
            for tensor in _tensors(arguments[key]):
                if starts.count(_start(tensor)) > 1:
                    raise RuntimeError(
                        f"{name}: `{key}` is another argument too, so has no gradient"
                    )
                if key in kept and tensor.requires_grad:
                    raise RuntimeError(f"{name}: `{key}` keeps its gradient, so cannot require one")
        outputs = Function.apply(*tensors, arguments)
        results = outputs[len(outputs) - len(forward._schema.returns) :]
        return results[0] if len(results) == 1 else results or None

    Function.__name__ = f"{_NAME}_{name}"
    _library.impl(name, with_autograd, "Autograd")
