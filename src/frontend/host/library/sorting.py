"""A stable merge sort of pairs. Each thread merges a short piece, so it is in Warp's language."""

from dataclasses import replace
from typing import Any

import _tilec
import warp as wp

_PIECE = 16  # the most pairs that one thread writes in a pass


def _precedes(a: Any, b: Any) -> Any:
    return (a < b) | ((b != b) & (a == a))  # NaN comes last


@wp.kernel
def merge_runs(
    keys: wp.array[Any],
    values: wp.array[Any],
    new_keys: wp.array[Any],
    new_values: wp.array[Any],
    width: int,
    piece: int,
) -> None:
    """Merges each two sorted runs of `width`. A binary search finds how many of the pairs before
    a thread's piece come from the first run."""
    length, start = keys.shape[0], wp.tid() * piece
    first = start / width / 2 * 2 * width
    second = first + wp.min(width, length - first)
    end, earlier = second + wp.min(width, length - second), start - first
    low, high = wp.max(earlier - (end - second), 0), wp.min(earlier, second - first)
    while low < high:
        middle = low + (high - low) / 2
        is_past = _precedes(keys[second + (earlier - middle - 1)], keys[first + middle])
        low, high = wp.where(is_past, (low, middle), (middle + 1, high))
    left, right = first + low, second + (earlier - low)
    for place in range(start, start + wp.min(piece, end - start)):
        is_less = _precedes(keys[wp.min(right, end - 1)], keys[wp.min(left, end - 1)])
        takes_right = (left == second) | ((right < end) & is_less)
        taken = wp.where(takes_right, right, left)
        new_keys[place], new_values[place] = keys[taken], values[taken]
        left, right = left + int(~takes_right), right + int(takes_right)


def sort_pairs(keys: Any, values: Any) -> tuple[Any, Any]:
    """Both in the rising order of the keys. They are overwritten, and may be what is returned."""
    if len(keys.shape) != 1:
        _tilec.refuse("only an array of one axis can be sorted")
    if _tilec.differentiates() and (keys.twin is not None or values.twin is not None):
        _tilec.refuse("sorting has no gradient")
    old, new = (keys, values), (keys.new_empty(keys.shape), values.new_empty(keys.shape))
    length, width = keys.shape[0], 1
    while not _tilec.surveys() and width < length:
        piece = min(2 * width, _PIECE)
        arrays = [replace(array, library="warp") for array in (*old, *new)]
        wp.launch(merge_runs, (length + piece - 1) // piece, [*arrays, width, piece])
        old, new, width = new, old, 2 * width
    return old
