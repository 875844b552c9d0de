"""Complex numbers and arrays, each as its real and imaginary parts."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import _tilec
import torch
from _tilec import require


@dataclass(frozen=True)
class Declared:
    """The type of a parameter: `complex64[:, 512]` is passed as `float32[:, 512, 2]`."""

    pairs: Any


@dataclass(frozen=True)
class DType:
    part: Any

    is_complex = True
    is_floating_point = False

    def __getitem__(self, axes: Any) -> Declared:
        return Declared(self.part[(*(axes if isinstance(axes, tuple) else (axes,)), 2)])


complex64, complex128 = DType(torch.float32), DType(torch.float64)


def _parts(x: Any) -> tuple[Any, Any]:
    return (x.real, x.imag) if isinstance(x, Complex) else (x, 0.0)


@dataclass(frozen=True, eq=False)
class Complex:
    real: Any
    imag: Any
    pairs: Any = None  # the array of which both are views, if there is one

    is_cuda = True
    shape = property(lambda self: self.real.shape)
    ndim = property(lambda self: self.real.ndim)
    device = property(lambda self: self.real.device)
    dtype = property(lambda self: DType(self.real.dtype))

    def __add__(self, other: Any) -> "Complex":
        real, imag = _parts(other)
        return Complex(self.real + real, self.imag + imag)

    def __mul__(self, other: Any) -> "Complex":
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Complex":
        return self * -1

    def __sub__(self, other: Any) -> "Complex":
        return self + other * -1

    def __rsub__(self, other: Any) -> "Complex":
        return -self + other

    def __truediv__(self, other: Any) -> "Complex":
        if isinstance(other, Complex):
            return self * other.conj() / (other.real * other.real + other.imag * other.imag)
        return Complex(self.real / other, self.imag / other)

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def exp(self) -> "Complex":
        return polar(self.real.exp(), self.imag)

    def contiguous(self) -> "Complex":
        return view_as_complex(view_as_real(self).contiguous())

    def as_result(self) -> Any:
        return replace(view_as_real(self), library="complex")


def with_real(function: Any, array: Any, other: Complex, reflected: bool) -> Complex:
    """An operator between an array of real numbers and something complex."""
    if function is operator.mul or reflected:
        return function(other, array)
    return function(Complex(array, array.new_zeros(array.shape)), other)


def imaginary(size: float) -> Complex:
    """A literal such as `2j`."""
    return Complex(0.0, size)


def polar(abs: Any, angle: Any) -> Complex:
    return Complex(abs * angle.cos(), abs * angle.sin())


def view_as_real(input: Complex) -> Any:
    if input.pairs is not None:
        return input.pairs
    real = input.real
    pairs = real.new_empty(*_tilec.views.broadcast_shape(real.shape, _shape(input.imag)), 2)
    pairs[..., 0], pairs[..., 1] = real, input.imag
    return pairs


def _shape(x: Any) -> tuple[int, ...]:
    return x.shape if isinstance(x, _tilec.arrays.Array) else ()


def view_as_complex(input: Any) -> Complex:
    require(input.shape[-1] == 2, "an array of shape ", input.shape, " does not hold pairs")
    return Complex(input[..., 0], input[..., 1], input)
