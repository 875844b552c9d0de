"""Which dtype an operation on arrays gives. PyTorch and NumPy have different rules."""

from typing import Any

import _tilec
import torch

DType = Any
_FLOATS = {16: torch.float16, 32: torch.float32, 64: torch.float64}
_INTEGERS = {16: torch.int16, 32: torch.int32, 64: torch.int64}


def named(given: Any, library: str) -> DType:
    """A dtype from any of its spellings: an object, a name, or one of Python's types."""
    if isinstance(given, str):
        return getattr(torch, given)
    if given is float:
        return torch.float32 if library == "warp" else torch.float64
    if given is int:
        return torch.int32 if library == "warp" else torch.int64
    return torch.bool if given is bool else given


def kind(dtype: DType) -> int:
    """0 for bool, 1 for integers and 2 for floats."""
    return 0 if dtype == torch.bool else (2 if dtype.is_floating_point else 1)


def default_float(library: str) -> DType:
    return torch.float64 if library in ("numpy", "host") else torch.float32


def of_number(number: Any, library: str) -> DType:
    if isinstance(number, bool):
        return torch.bool
    if isinstance(number, float):
        return default_float(library)
    return named(int, library) if isinstance(number, int) else number.dtype


def promoted(a: DType, b: DType, library: str) -> DType:
    if a == b:
        return a
    low, high = (a, b) if (kind(a), a.bitwidth) < (kind(b), b.bitwidth) else (b, a)
    if kind(low) == 2:
        return torch.float32 if low.bitwidth == high.bitwidth else high
    if kind(low) == 1 and kind(high) == 2 and library != "torch":
        return _FLOATS[max(high.bitwidth, min(2 * low.bitwidth, 64))]
    if kind(low) != 1 or kind(high) != 1 or low.name[0] == high.name[0]:
        return high
    signed, unsigned = (low, high) if low.name[0] == "i" else (high, low)
    if unsigned.bitwidth == 64:
        _tilec.refuse("no integer dtype holds both ", a, " and ", b)
    return _INTEGERS[max(signed.bitwidth, 2 * unsigned.bitwidth)]


def common(operands: tuple[Any, ...], library: str) -> DType:
    """Numbers, and PyTorch's arrays of no axes, count only where they are of a higher kind."""
    strong, weak = None, None
    for operand in operands:
        is_array = isinstance(operand, _tilec.arrays.Array)
        own = operand.scalar if is_array else of_number(operand, library)
        if is_array and (operand.shape or library != "torch"):
            strong = own if strong is None else promoted(strong, own, library)
        elif weak is None or kind(own) > kind(weak) or (is_array and kind(own) == kind(weak)):
            weak = own
    if strong is None or (weak is not None and kind(weak) > kind(strong)):
        return weak
    return strong


def computed_in(dtype: DType) -> DType:
    return torch.float32 if dtype.is_floating_point and dtype.bitwidth < 32 else dtype


def summed_in(dtype: DType) -> DType:
    return dtype if dtype.is_floating_point else torch.int64


def real(dtype: DType, library: str) -> DType:
    """Of a quotient or an exponential."""
    return dtype if dtype.is_floating_point else default_float(library)
