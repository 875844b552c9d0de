"""The state of a recording in a built library, on the CPU."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

from tilec.entry import LaunchError
from tilec.tensors import as_tensor


class State:
    """Its named arrays are NumPy's, and attributes. The recording's function takes the whole."""

    def __init__(self, library: Callable[[str], ctypes.CDLL], description: dict[str, Any]) -> None:
        import numpy as np

        self._library, self._symbols = library("cpu"), description["cpu"]
        self._memory = np.zeros(description["size"], np.uint8)
        self.__array_interface__ = self._memory.__array_interface__
        for array in description["arrays"]:
            dtype = np.dtype(array["dtype"].replace("bfloat16", "uint16"))
            strides = [stride * dtype.itemsize for stride in array["strides"]]
            view: Any = np.ndarray(array["shape"], dtype, self._memory, array["offset"], strides)
            setattr(self, array["name"], view)
        self._call("load", None)

    def _call(self, action: str, path: str | os.PathLike[str] | None) -> None:
        function = getattr(self._library, self._symbols[action])
        name = None if path is None else os.fsencode(path)
        if status := function(ctypes.byref(as_tensor(self._memory)), name):
            raise LaunchError(status, self._library.tilec_last_error().decode(errors="replace"))

    def reset(self) -> None:
        self._call("load", None)

    def load(self, path: str | os.PathLike[str]) -> None:
        self._call("load", path)

    def save(self, path: str | os.PathLike[str]) -> None:
        self._call("save", path)
