"""Writes the objects that a kernel captures as expressions of the signature language."""

import contextlib
import dataclasses
import dis
import enum
import functools
import inspect
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, cast

# The compiler has its own model of these, and reads no file of theirs.
_MODELLED = {"builtins", "contextlib", "dataclasses", "enum", "functools", "itertools", "math"}
_MODELLED |= {"operator", "typing", "numpy", "torch", "cuda", "cuda.tile", "warp"}
_MEMBER = "_member_"  # before a keyword of `tilec.definition` that sets an attribute of a class


class Unspellable(Exception):
    """The object has no counterpart in the compiler."""


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    return package in _MODELLED or (package in sys.stdlib_module_names and package != "test")


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@functools.cache
def _global_names(outer: CodeType) -> list[str]:
    steps = (step for code in _codes(outer) for step in dis.get_instructions(code))
    return [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]


def free_values(function: FunctionType) -> dict[str, Any]:
    """The globals and closure cells that a function reads."""
    known = function.__globals__
    values = {name: known[name] for name in _global_names(function.__code__) if name in known}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def _defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()), strict=False)
    return dict(positional) | (function.__kwdefaults__ or {})


def _position(code: CodeType) -> list[int]:
    """A line of the definition, and for a lambda a column too, since a line may hold several."""
    if code.co_name == "<lambda>" and hasattr(code, "co_positions"):
        for line, _, column, end in code.co_positions():
            if line and column and end:
                return [line, column + 1]
    return [code.co_firstlineno]


def _methods(cls: type) -> Iterator[FunctionType]:
    for member in vars(cls).values():
        inner = getattr(member, "fget", None) or getattr(member, "__func__", member)
        inner = inspect.unwrap(inner) if isinstance(inner, FunctionType) else inner
        if isinstance(inner, FunctionType) and os.path.isfile(inner.__code__.co_filename):
            yield from [] if _is_library(inner.__globals__.get("__name__")) else [inner]


def _class_data(cls: type) -> dict[str, Any]:
    """The settings that a class holds, which the program may have changed since it was made."""
    own = [base for base in reversed(cls.__mro__) if not _is_library(base.__module__)]
    return {
        name: value
        for base in own
        for name, value in vars(base).items()
        if isinstance(value, int | float | str | tuple | list | dict | None)
        and name.isidentifier()
        and not name.startswith("_")
    }


class Speller:
    """Spells objects for one kernel. `special` is asked first, and gives None to decline."""

    def __init__(
        self, kernel: FunctionType, special: Callable[["Speller", Any], str | None]
    ) -> None:
        self._folder = os.path.dirname(os.path.abspath(kernel.__code__.co_filename))
        self._special = special
        self._open: list[object] = []  # what is being spelt, so that cycles end
        self._attribute_names: list[str] = []  # that the function in hand mentions

    def value(self, value: Any) -> str:
        special = self._special(self, value)
        if special is not None:
            return special
        with self._entered(value):
            return self._data(value) or self._code(value)

    def function(self, function: FunctionType) -> str:
        """The function as written, without decorators, with what it captures."""
        code = function.__code__
        name = getattr(code, "co_qualname", function.__qualname__)
        values = free_values(function) | _defaults(function)
        return self._definition(code.co_filename, name, _position(code), [function], values)

    def keywords(self, values: dict[str, Any]) -> list[str]:
        """`name=value` for each that can be spelt. The compiler looks for the rest by itself."""
        spelt = []
        for name, value in values.items():
            with contextlib.suppress(Unspellable):
                spelt.append(f"{name}={self.value(value)}")
        return spelt

    @contextlib.contextmanager
    def _entered(self, value: object) -> Iterator[None]:
        if any(value is other for other in self._open):
            raise Unspellable(value)
        self._open.append(value)
        try:
            yield
        finally:
            self._open.pop()

    def _path(self, file: str | None) -> str:
        if file is None or not file.endswith(".py") or not os.path.isfile(file):
            raise Unspellable(f"its source, {file}, is not a Python file")
        return repr(os.path.relpath(file, self._folder))

    def _items(self, items: Iterable[Any]) -> str:
        return ", ".join(map(self.value, items))

    def _data(self, value: Any) -> str | None:
        if isinstance(value, enum.Enum):
            return f"{self.value(type(value))}.{value.name}"
        if value is None or value is ... or isinstance(value, bool):
            return repr(value)
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{float(value)}')"
        if isinstance(value, int | str):
            return repr(int(value) if isinstance(value, int) else str(value))
        if isinstance(value, tuple | list):
            items = self._items(value)
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if type(value) is dict:
            return f"dict([{self._items(value.items())}])"
        if type(value) is SimpleNamespace:
            attributes = ", ".join(self.keywords(vars(value)))
            return f"tilec.module('types').SimpleNamespace({attributes})"
        if type(value) is range:
            return repr(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return f"tilec.instance({', '.join([self.value(type(value)), *self.keywords(fields)])})"
        return self._array_library_object(value)

    def _array_library_object(self, value: Any) -> str | None:
        numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.dtype):
            return f"tilec.module('torch').{str(value).removeprefix('torch.')}"
        if numpy is not None and isinstance(value, numpy.dtype):
            return f"tilec.module('numpy').{value.name}"
        if numpy is not None and isinstance(value, numpy.number | numpy.bool_):
            return f"tilec.module('numpy').{value.dtype.name}({self.value(value.item())})"
        return None

    def _code(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, MethodType):
            return self._partial(value.__func__, [value.__self__], {})
        if isinstance(value, functools.partial):
            return self._partial(value.func, value.args, value.keywords)
        if hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):
            return self.value(value.__wrapped__)
        if isinstance(value, FunctionType):
            home = value.__globals__.get("__name__")
            if home == "contextlib" and hasattr(value, "__wrapped__"):
                return f"tilec.module('contextlib').contextmanager({self.value(value.__wrapped__)})"
            return self._library_member(value) if _is_library(home) else self.function(value)
        if isinstance(value, type) and not _is_library(value.__module__):
            return self._class(value)
        if isinstance(value, type | BuiltinFunctionType):
            return self._library_member(value)
        if hasattr(value, "__dict__") and not _is_library(type(value).__module__):
            used = {name: own for name, own in vars(value).items() if name.isidentifier()}
            return f"tilec.instance({', '.join([self.value(type(value)), *self.keywords(used)])})"
        raise Unspellable(f"it is a {type(value).__name__}")

    def _library_member(self, value: Any) -> str:
        module = (value.__module__ or "").lstrip("_")
        if module not in _MODELLED or not value.__name__.isidentifier():
            raise Unspellable(f"it is from {module}")
        return f"tilec.module({module!r}).{value.__name__}"

    def _partial(self, callee: Any, positional: Iterable[Any], named: dict[str, Any]) -> str:
        parts = [self._items([callee, *positional])]
        parts += [f"{name}={self.value(value)}" for name, value in named.items()]
        return f"tilec.module('functools').partial({', '.join(parts)})"

    def _module(self, module: ModuleType) -> str:
        if module.__name__ in _MODELLED:
            return f"tilec.module({module.__name__!r})"
        if _is_library(module.__name__):
            raise Unspellable(f"it is the module {module.__name__}")
        path = self._path(getattr(module, "__file__", None))
        used = {name: vars(module)[name] for name in self._attribute_names if name in vars(module)}
        return f"tilec.module({', '.join([path, *self.keywords(used)])})"

    def _class(self, cls: type) -> str:
        methods = list(_methods(cls))
        if methods:
            file: str | None = methods[0].__code__.co_filename
        else:
            file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        values: dict[str, Any] = {}
        for method in [] if issubclass(cls, enum.Enum) else methods:
            values |= free_values(method)
        if not issubclass(cls, enum.Enum) and not dataclasses.is_dataclass(cls):
            values |= {f"{_MEMBER}{name}": value for name, value in _class_data(cls).items()}
        line = [methods[0].__code__.co_firstlineno] if methods else []
        # Whatever leads here, a class must be spelt alike, or it would become two.
        outer, self._open = self._open, [item for item in self._open if isinstance(item, type)]
        try:
            return self._definition(file, cls.__qualname__, line, methods, values)
        finally:
            self._open = outer

    def _definition(
        self,
        file: str | None,
        qualified_name: str,
        position: list[int],
        functions: list[FunctionType],
        values: dict[str, Any],
    ) -> str:
        parts = qualified_name.split(".")
        name = ".".join(part for part in parts if part == "<lambda>" or part[0] != "<")
        arguments = [self._path(file), repr(name), *map(str, position)]
        codes = [code for function in functions for code in _codes(function.__code__)]
        outer = self._attribute_names
        self._attribute_names = sorted({name for code in codes for name in code.co_names})
        try:
            return f"tilec.definition({', '.join(arguments + self.keywords(values))})"
        finally:
            self._attribute_names = outer


def plain_value(value: Any) -> str:
    """For a value that holds no function."""
    return Speller(cast(FunctionType, plain_value), lambda *_: None).value(value)
