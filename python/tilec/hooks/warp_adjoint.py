"""Turns the arguments of Warp's adjoint launches into those of a backward entry."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tilec.hooks.warp_spelling import internal

Parameter = dict[str, Any]
_RETAIN_GRAD = 1  # in the flags of an `array_t`


@dataclass
class Gradient:
    """The gradient of an array parameter, as an `array_t`, and whether a store leaves it alone."""

    parameter: Parameter
    array: Any
    kept: bool


def _never_consumes() -> bool:
    major, minor, *_ = sys.modules["warp"].config.version.split(".")
    return (int(major), int(minor)) < (1, 13)


def _gradient(parameter: Parameter, argument: Any, adjoint: Any) -> Gradient:
    """A null adjoint stands for the array's own gradient. Only that one is ever consumed."""
    own, given = (
        internal("types").array_t.from_buffer_copy(bytes(packed), parameter.get("offset", 0))
        for packed in (argument, adjoint)
    )
    kept = _never_consumes() or bool(getattr(own, "flags", 0) & _RETAIN_GRAD)
    if given.data:
        return Gradient(parameter, given, kept or given.data != own.grad)
    own.data = own.grad
    return Gradient(parameter, own, kept)


def find_gradients(
    parameters: Sequence[Parameter], arguments: Sequence[Any], adjoints: Sequence[Any]
) -> dict[str, Gradient]:
    """The gradients that exist, from a forward entry's parameters and Warp's packed arguments."""
    gradients = [
        _gradient(part, argument, adjoint)
        for parameter, argument, adjoint in zip(parameters, arguments, adjoints, strict=True)
        for part in parameter.get("parts", [parameter])
        if part["kind"] == "array" and ("float" in part["dtype"] or "element" in part)
    ]
    return {gradient.parameter["name"]: gradient for gradient in gradients if gradient.array.data}


def backward_options(found: dict[str, Gradient]) -> str:
    """Asks for these gradients alone: one that nobody wants must not get the kernel refused."""
    kept = [name for name, given in found.items() if given.kept and given.parameter["written"]]
    return f"backward=True, wrt={list(found)}, keep_grads={kept}"


def in_order(
    parameters: Sequence[Parameter], found: dict[str, Gradient]
) -> Iterator[Gradient | None]:
    """What a backward entry with these parameters takes after the forward arguments."""
    return (found.get(each["gradient_of"]) for each in parameters if "gradient_of" in each)
