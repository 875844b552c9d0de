"""Keeps a launch on Warp's tape."""

import sys
from collections.abc import Sequence
from typing import Any

from tilec.entry import Entry


class TapedLaunch:
    """Made before a launch runs, and asked afterwards which arguments the tape is to keep.

    A backward entry refuses an input that was also an output, since the values that it needs may be
    gone. If the launch turns out to have left them as they were, the tape gets a copy as the input.
    """

    def __init__(self, arguments: Sequence[Any], entry: Entry, device: Any) -> None:
        warp = sys.modules["warp"]
        self._arguments, self._copies = arguments, {}
        arrays = {i: x for i, x in enumerate(arguments) if type(x) is warp.array and x.ptr}
        if len({x.ptr for x in arrays.values()}) == len(arrays) or device.is_capturing:
            return
        parameters = entry.description["parameters"]
        outputs = {x.ptr for i, x in arrays.items() if parameters[i].get("written")}
        for i, array in arrays.items():
            if array.ptr in outputs and array.is_contiguous and not parameters[i].get("written"):
                self._copies[i] = warp.clone(array, requires_grad=False)

    def changed_arguments(self) -> list[Any] | None:
        kept = list(self._arguments)
        for i, copy in self._copies.items():
            if copy.numpy().tobytes() == kept[i].numpy().tobytes():
                copy.grad, kept[i] = kept[i].grad, copy
        return kept if self._copies else None
