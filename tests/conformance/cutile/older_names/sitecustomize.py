"""Gives cuda-tile 1.9 the private names that the tests of 1.6 import, in child processes too."""

from types import SimpleNamespace

from cuda.tile import _cext, _datatype
from cuda.tile._bytecode import float as floats

if not hasattr(_cext, "cconv_v3_enabled"):
    _cext.cconv_v3_enabled = lambda: True
    _datatype._DTypePromotionImpl = SimpleNamespace(_order=_datatype._promotion_table_short_names)
    floats.float_to_bits = floats.float_from_bits = None  # only tests for Rubin call them
