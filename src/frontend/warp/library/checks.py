"""Printing, and the expectations, which only print when they fail."""

from typing import Any

import warp as wp


def _print_tile(tile: Any) -> None:
    width = tile.shape[-1]
    rows = wp.tile_reshape(tile, (-1, width))
    for row in range(wp.int32(rows.shape[0])):
        wp._print("[", once=True)
        for column in range(wp.int32(width - 1)):
            wp._print(rows[row, column], " ", once=True)
        wp._print(rows[row, width - 1], "]\n", once=True)


@wp.func
def print(value: Any) -> None:
    if wp._is(value, wp.tile):
        _print_tile(value)
    elif not wp._is(value, wp.bool):
        wp._print(value, "\n")
    elif value:
        wp._print("True\n")
    else:
        wp._print("False\n")


def _report(name: str, actual: Any, expected: Any) -> None:
    wp._print("Error, ", name, "() failed:\n\t Expected: ", expected, "\n\t Actual: ", actual, "\n")


def _require_alike(name: str, a: Any, b: Any) -> None:
    wp._require(type(a) is type(b), "`", name, "` cannot compare ", type(a), " with ", type(b))


@wp.func
def expect_eq(a: Any, b: Any) -> None:
    _require_alike("expect_eq", a, b)
    if a != b:
        _report("expect_eq", a, b)


@wp.func
def expect_neq(a: Any, b: Any) -> None:
    _require_alike("expect_neq", a, b)
    if a == b:
        _report("expect_neq", a, b)


@wp.func
def expect_near(a: Any, b: Any, tolerance: Any = 1.0e-6) -> None:
    _require_alike("expect_near", a, b)
    if wp._any(lambda difference: abs(difference) > tolerance, a - b):
        _report("expect_near", a, b)
