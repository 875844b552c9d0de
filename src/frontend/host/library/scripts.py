"""The little of `argparse`, `os`, `pytest` and `triton` that leads to a launch."""

from types import SimpleNamespace as _Namespace
from typing import Any as _Any

import _tilec


class ArgumentParser:
    """Gives what a run with no arguments would. Only the search for launches follows it."""

    def __init__(self, *arguments: _Any, **options: _Any) -> None:
        _tilec.runtime.only_in_survey("reading the command line")
        self.defaults = {}

    def add_argument(self, *flags: str, **options: _Any) -> None:
        long = [flag for flag in flags if flag.startswith("--")]
        name = options.get("dest", "_".join((long or flags)[0].split("-")[2 if long else 0 :]))
        if "default" in options:
            value = options["default"]
            self.defaults[name] = (
                options.get("type", str)(value) if isinstance(value, str) else value
            )
        elif flags[0].startswith("-") and not options.get("required"):
            self.defaults[name] = {"store_true": False, "store_false": True}.get(
                options.get("action")
            )

    def parse_args(self) -> _Any:
        return _Namespace(**self.defaults)

    def parse_known_args(self) -> _Any:
        return self.parse_args(), []


def getenv(key: str, default: _Any = None) -> _Any:
    """No search is ever run, so a variable that would switch one on or off does not matter."""
    _tilec.runtime.nothing()
    if "AUTOTUN" not in key.upper():
        _tilec.refuse("the environment variable ", key, " is not known; make it a parameter")
    _tilec.note("taking ", key, " to be unset")
    return default


class environ:
    get = getenv

    def __class_getitem__(cls, key: str) -> None:
        _tilec.refuse("the environment variable ", key, " is not known; make it a parameter")


def param(*values: _Any, **options: _Any) -> _Any:
    return values[0] if len(values) == 1 else values


class testing:
    class Benchmark:
        def __init__(
            self,
            x_names: list[str],
            x_vals: _Any,
            line_arg: str,
            line_vals: _Any,
            args: _Any = None,
            **looks: _Any,
        ) -> None:
            self.names, self.sizes, self.fixed = x_names, x_vals, args or {}
            self.line_arg, self.lines = line_arg, line_vals

        def cases(self) -> list[dict[str, _Any]]:
            rows = [
                x if isinstance(x, (tuple, list)) else [x] * len(self.names) for x in self.sizes
            ]
            return [
                {**dict(zip(self.names, row, strict=True)), self.line_arg: line, **self.fixed}
                for row in rows
                for line in self.lines
            ]


cdiv = _tilec.numbers.cdiv_
next_power_of_2 = _tilec.numbers.next_power_of_2
