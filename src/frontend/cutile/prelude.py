"""The part of `cuda.tile` that is written in Python. The compiler reads it; Python never does."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any

from cuda.tile import int32, int64


class PaddingMode(Enum):
    UNDETERMINED = "undetermined"
    ZERO = "zero"
    NEG_ZERO = "neg_zero"
    NAN = "nan"
    POS_INF = "pos_inf"
    NEG_INF = "neg_inf"


class RoundingMode(Enum):
    RN = "nearest_even"
    RZ = "zero"
    RM = "negative_inf"
    RP = "positive_inf"
    RA = "nearest_away"
    FULL = "full"
    APPROX = "approx"
    RZI = "nearest_int_to_zero"


class MemoryOrder(Enum):
    WEAK = "weak"
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"


class MemoryScope(Enum):
    NONE = "none"
    BLOCK = "block"
    CLUSTER = "cluster"
    DEVICE = "device"
    SYS = "sys"


@dataclass(frozen=True)
class Slice:
    start: Any
    length: Any


Scalar = Any


class ConstantAnnotation:
    """Marks a parameter whose value is part of the signature."""


@dataclass(frozen=True)
class ArrayAnnotation:
    index_dtype: Any = int32
    static_shape_dims: tuple[int, ...] = ()
    static_stride_dims: tuple[int, ...] = ()


@dataclass(frozen=True)
class ScalarAnnotation:
    dtype: Any


@dataclass(frozen=True)
class ListAnnotation:
    element: Any


Constant = Annotated[Any, ConstantAnnotation()]
IndexedWithInt64 = Annotated[Any, ArrayAnnotation(index_dtype=int64)]
ScalarInt64 = Annotated[Any, ScalarAnnotation(int64)]
