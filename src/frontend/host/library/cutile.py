"""The host side of cuTile, beside `launch`. An autotuning search picks without measuring."""

from types import SimpleNamespace as _Namespace
from typing import Any as _Any

import _tilec
import cuda.tile as _ct

compiler_timeout = _tilec.runtime.Scope


def _search(search_space: _Any, grid_fn: _Any, kernel: _Any, args_fn: _Any) -> tuple[_Any, _Any]:
    """The chosen configuration, and a function that launches the kernel with one."""

    def launch_with(config: _Any) -> None:
        chosen = kernel if hasattr(kernel, "replace_hints") else kernel(config)
        _ct.launch(None, grid_fn(config), chosen, args_fn(config))

    return _tilec.search(search_space, launch_with), launch_with


class _Measurement:
    def __init__(self, config: _Any) -> None:
        self.config = config

    @property
    def mean_us(self) -> float:
        """The same for every search."""
        return _tilec.search_time()


class tune:
    @staticmethod
    def exhaustive_search(
        search_space: _Any,
        stream: _Any,
        grid_fn: _Any,
        kernel: _Any,
        args_fn: _Any,
        hints_fn: _Any = None,
        **options: _Any,
    ) -> _Any:
        config, _ = _search(search_space, grid_fn, kernel, args_fn)
        return _Namespace(best=_Measurement(config))


def autotune_launch(
    stream: _Any,
    grid_fn: _Any,
    kernel: _Any,
    args_fn: _Any,
    launch_args_fn: _Any = None,
    *,
    search_space: _Any,
    **options: _Any,
) -> _Any:
    space = search_space() if callable(search_space) else search_space
    final_args = args_fn if launch_args_fn is None else launch_args_fn
    config, launch_with = _search(space, grid_fn, kernel, final_args)
    launch_with(config)
    return _Namespace(tuned_config=config)
