"""Makes a host function's results with the library of its first array, and on its device."""

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilec.arguments import Parameter

Maker = Callable[[Any, Sequence[int]], Any]  # from the first array and a shape


def _package(array: Any) -> str:
    """The library of an array's class, or of the class that it derives from."""
    packages = [kind.__module__.partition(".")[0] for kind in type(array).__mro__]
    return next((name for name in packages if name in ("torch", "cupy", "warp")), "numpy")


def _numpy_dtype(name: str) -> Any:
    numpy = importlib.import_module("numpy")
    return getattr(numpy, name, None) or getattr(importlib.import_module("ml_dtypes"), name)


def _warp_maker(result: Parameter, name: str) -> Maker:
    warp = sys.modules["warp"]
    element = getattr(warp, result.get("element", ""), None)
    if element is None:  # numbers, or the components of a type that has no name in Warp
        return lambda like, shape: warp.empty(shape, getattr(warp, name), device=like.device)
    rank = result["rank"] - len(element._shape_)
    return lambda like, shape: warp.empty(shape[:rank], element, device=like.device)


def maker(array: Any, result: Parameter) -> Maker:
    """For arrays of this one's class. Any but PyTorch's, CuPy's and Warp's give NumPy arrays."""
    package, name = _package(array), result["dtype"].rstrip("_").replace("tfloat", "float")
    if package == "warp":
        return _warp_maker(result, name)
    if result.get("element", "").startswith("complex"):  # C has its parts as one more axis
        whole = maker(array, {"dtype": result["element"]})
        return lambda like, shape: whole(like, shape[:-1])
    if package == "torch":
        dtype = getattr(sys.modules["torch"], name)
        return lambda like, shape: like.new_empty(shape, dtype=dtype)
    dtype, empty = (
        _numpy_dtype(name.replace("bool", "bool_")),
        importlib.import_module(package).empty,
    )
    return lambda like, shape: empty(shape, dtype)


def current_stream(array: Any) -> Callable[[Any], int]:
    """For arrays of this one's class: the stream on which their library would use the results."""
    package = _package(array)
    library: Any = sys.modules.get(package)
    if package == "torch":
        return lambda like: (
            library.cuda.current_stream(like.device).cuda_stream if like.get_device() >= 0 else 0
        )
    if package == "warp":
        return lambda like: (like.device.stream.cuda_stream or 0) if like.device.is_cuda else 0
    return lambda like: library.cuda.get_current_stream().ptr if package == "cupy" else 0
