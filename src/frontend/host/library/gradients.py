"""Gradients of host functions.

A backward entry runs the function again. Every array of floats then has a twin that holds its
gradient, and every launch defers its kernel's backward entry. What was deferred runs at the end,
in the opposite order.
"""

from dataclasses import replace
from typing import Any

import _tilec
from _tilec import arrays, known, require, views

Array = Any


def _gradient(x: Array) -> Array:
    return replace(views.scalars(x), memory=x.twin, twin=None)


def _check_given(x: Array, given: Array) -> bool:
    """Whether the caller passes a gradient for `x`."""
    is_given = _tilec.address(given.memory) != 0
    fits = (not is_given) | (given.shape == x.shape)
    require(fits, "a gradient has the shape ", given.shape, ", and its array ", x.shape)
    return is_given


def watch(x: Array, given: Array | None) -> Array:
    """An argument with its gradient. Both are copied unless both are compact."""
    flat = views.scalars(x)
    is_given = given is not None and _check_given(flat, given)
    theirs = flat if given is None else replace(given, shape=flat.shape)
    both = replace(flat, twin=theirs.memory)
    if not (is_given & views.is_compact(flat) & views.is_compact(theirs)):
        both = arrays.with_gradient(flat.clone())
        ours = _gradient(both)
        if is_given:
            ours.copy_(theirs)
            _tilec.defer(lambda: theirs.copy_(ours))
    steps = views.compact_steps(x.shape, views.count(x.inner))
    return replace(x, memory=both.memory, twin=both.twin, steps=steps)


def _add(x: Array, gradient: Array) -> None:
    if x.scalar.is_floating_point:
        _gradient(x).add_(gradient)
    else:
        _gradient(x).copy_(gradient)  # the bytes of structs


def seed(result: Array, given: Array, keeps: bool) -> None:
    """Moves the gradient that the caller passes for a result into its twin."""
    flat = views.scalars(result)
    theirs = replace(given, shape=flat.shape)
    if _check_given(flat, given):
        taken = theirs.clone()  # it may be the twin itself, if the result is an argument
        if not keeps:
            theirs.zero_()
        if result.twin is not None:
            _add(result, taken)


class Context:
    """The `ctx` of a `torch.autograd.Function`."""

    _is_complete_ = True  # so `hasattr` may say no

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        wanted = _tilec.surveys() or _tilec.differentiates()
        self.needs_input_grad = tuple(wanted and isinstance(x, arrays.Array) for x in arguments)
        self.saved_tensors = ()

    def save_for_backward(self, *saved: Array) -> None:
        self.saved_tensors = saved

    def _note(self, *arguments: Any) -> None:
        """Tells autograd what it cannot see, and a trace does."""

    mark_dirty = mark_non_differentiable = set_materialize_grads = _note


def _own_gradient(x: Any) -> Any:
    """A result of `forward`, with a gradient."""
    if not isinstance(x, arrays.Array) or not x.scalar.is_floating_point or x.twin is not None:
        return x
    return arrays.with_gradient(x if known(views.is_compact(x) & (x.offset == 0)) else x.clone())


def _take_gradient(x: Any) -> Any:
    if not isinstance(x, arrays.Array):
        return None
    if x.twin is None:
        return x.new_zeros(x.shape)
    taken = _gradient(x).clone()
    _gradient(x).zero_()
    return taken


class Function:
    """`torch.autograd.Function`: its `backward` takes the place of its kernels' gradients."""

    @classmethod
    def apply(cls, *arguments: Any, **options: Any) -> Any:
        context, differentiates = Context(arguments), _tilec.differentiates()
        if differentiates:
            _tilec.set_differentiates(False)
        if hasattr(cls, "setup_context"):
            given = cls.forward(*arguments, **options)
            cls.setup_context(context, arguments, given)
        else:
            given = cls.forward(context, *arguments, **options)
        results = given if isinstance(given, tuple) else (given,)
        if _tilec.surveys() and hasattr(cls, "backward"):
            cls.backward(context, *results)  # for its launches
        if not differentiates:
            return given
        if not hasattr(cls, "backward"):
            _tilec.refuse("`", cls.__name__, "` has no `backward`")
        results = tuple(_own_gradient(x) for x in results)
        _tilec.set_differentiates(True)

        def backward() -> None:
            found = cls.backward(context, *(_take_gradient(x) for x in results))
            gradients = found if isinstance(found, tuple) else (found,)
            for x, gradient in zip(arguments, gradients, strict=False):
                if gradient is not None and isinstance(x, arrays.Array) and x.twin is not None:
                    _add(x, gradient)

        _tilec.defer(backward)
        return results if isinstance(given, tuple) else results[0]


class NoGradients:
    """`torch.no_grad()`, as a context or a decorator."""

    def __enter__(self) -> None:
        self.resumes = _tilec.differentiates()
        if self.resumes:
            _tilec.set_differentiates(False)

    def __exit__(self, *error: Any) -> None:
        if self.resumes:
            _tilec.set_differentiates(True)

    def __call__(self, function: Any) -> Any:
        return function
