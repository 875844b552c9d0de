"""Writes Warp's types, functions and values as expressions of the signature language."""

import ast
import contextlib
import copy
import ctypes
import enum
import functools
import hashlib
import sys
import typing
from collections.abc import Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tilec import cache
from tilec.hooks.spelling import Speller, Unspellable, free_values

WARP = "tilec.module('warp')"
DEFINITIONS = "_tilec_definitions"  # of a module, until Warp would read its constants again
_ANY = "tilec.module('typing').Any"
_PACKED = {"vec_t": "vector", "mat_t": "matrix", "quat_t": "quaternion"}
_PACKED["transform_t"] = "transformation"


def internal(name: str) -> Any:
    """One of Warp's own modules, which its versions keep in different places."""
    return sys.modules.get(f"warp._src.{name}") or sys.modules[f"warp.{name}"]


def _deferred_functions(owner: Any) -> dict[str, Any]:
    """Those in `wp.static(make())(...)` that Warp has left until it compiles, as it does if `make`
    is defined further down."""
    function, found = owner.func, {}
    for node in ast.walk(owner.adj.tree):
        static = node.func if isinstance(node, ast.Call) else None
        if not isinstance(static, ast.Call) or not ast.unparse(static.func).endswith("static"):
            continue
        for text in map(ast.unparse, static.args):
            code = compile(text, "<static>", "eval")
            if set(code.co_names).isdisjoint(function.__code__.co_varnames):
                with contextlib.suppress(Exception):  # the compiler reports it, if it is reached
                    found["".join(text.split())] = eval(code, free_values(function))
    return found


def _statics(owner: Any) -> dict[str, Any]:
    """What the calls in `wp.static` gave. Warp keeps one value for each text, which holds for all
    its places if it is a function."""
    source = "".join(owner.adj.source.split())
    found = _deferred_functions(owner) if "static(" in source and ")(" in source else {}
    for code, value in getattr(owner.adj, "resolved_static_expressions", {}).items():
        text = "".join(code.split())
        is_sure = isinstance(value, sys.modules["warp"].Function) or source.count(f"({text})") == 1
        found |= {text: value} if "(" in text and is_sure else {}
    return found


def source_function(owner: Any) -> FunctionType:
    """The function of a kernel or a `wp.func`, which also captures `_statics` if it has any."""
    function: FunctionType = owner.func
    if getattr(owner.adj, "transformers", None):  # as `warp.fem` has for its integrands
        own = _rewritten(owner)
    else:
        code = function.__code__
        if code.co_filename == "<string>":  # as those of `wp.map` and of arithmetic on arrays are
            line = ast.parse(owner.adj.source).body[0].lineno
            code = code.replace(co_filename=_kept(owner.adj.source), co_firstlineno=line)
        own = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        own.__qualname__ = function.__qualname__
    statics = _statics(owner)
    own.__kwdefaults__ = (function.__kwdefaults__ or {}) | (
        {"_statics": statics} if statics else {}
    )
    return own


def _rewritten(owner: Any) -> FunctionType:
    """The function whose source is the tree that Warp would compile."""
    function: FunctionType = owner.func
    definition = copy.copy(owner.adj.tree.body[0])
    definition.decorator_list = []
    origin = f"# {function.__code__.co_filename}:{function.__code__.co_firstlineno}, rewritten"
    text = f"{origin}\n{ast.unparse(ast.fix_missing_locations(definition))}\n"
    codes = compile(text, _kept(text), "exec").co_consts
    code = next(each for each in codes if isinstance(each, CodeType))
    return FunctionType(
        code, function.__globals__ | free_values(function), None, function.__defaults__
    )


def _kept(text: str) -> str:
    """The path of a file in the cache that holds this source."""
    path = cache.folder() / f"source_{hashlib.sha256(text.encode()).hexdigest()[:24]}.py"
    if not path.exists():  # or else it would look changed
        cache.made_once(path, lambda draft: draft.write_text(text, encoding="utf-8"))
    return str(path)


def _packed_type(cls: Any) -> str:
    family = _PACKED[cls._wp_generic_type_str_]
    size = {"vector": f"{cls._length_}, ", "matrix": f"{tuple(cls._shape_)}, "}.get(family, "")
    return f"{WARP}.{family}({size}{type_text(cls._wp_scalar_type_)})"


def type_text(kind: Any) -> str:
    """What cannot be spelt is `Any`, so that the compiler's own reading of the source decides."""
    warp, types = sys.modules["warp"], internal("types")
    name = getattr(kind, "__name__", "")
    if isinstance(kind, type | typing.TypeVar) and getattr(warp, name, None) is kind:
        return f"{WARP}.{name}"
    if kind is int or kind is float or kind is bool:
        return name
    if hasattr(kind, "_wp_generic_type_str_"):
        return _packed_type(kind)
    if isinstance(kind, internal("codegen").Struct):
        fields = ", ".join(f"{name!r}: {type_text(var.type)}" for name, var in kind.vars.items())
        return f"{WARP}.struct({kind.cls.__name__!r}, {{{fields}}})"
    if types.is_array(kind):
        concrete = getattr(types, "concrete_array_type", type)(kind)
        rank = f", {kind.ndim}" if isinstance(kind.ndim, int) else ", 0"
        return f"{WARP}.{concrete.__name__}[{type_text(kind.dtype)}{rank}]"
    if isinstance(kind, internal("codegen").Reference):
        return f"{WARP}.ref[{type_text(kind.value_type)}]"
    if type(kind).__name__ == "tile" and isinstance(kind.shape, tuple):
        extents = "".join(f", {n if isinstance(n, int) else 0}" for n in kind.shape)
        return f"{WARP}.tile[{type_text(kind.dtype)}{extents}]"
    return _ANY


@functools.cache
def _function_fields() -> set[str]:
    """The names that every `wp.func` has, or that are taken in a signature."""
    plain = sys.modules["warp"].norm_l2
    return {*vars(plain), "f", "types", "returns", "earlier", "grad", "replay"}


def _is_plain_int_enum(cls: Any) -> bool:
    is_int_enum = isinstance(cls, enum.EnumMeta) and issubclass(cls, int)
    kinds = (FunctionType, property, classmethod, staticmethod)
    own = [vars(base) for base in cls.__mro__ if base.__module__ != "enum"] if is_int_enum else []
    return is_int_enum and not any(
        isinstance(member, kinds)
        for names in own
        for name, member in names.items()
        if name[0] != "_"
    )


class WarpSpeller:
    """Spells a kernel, with everything that it captures."""

    def __init__(self, kernel: FunctionType) -> None:
        self.speller = Speller(kernel, lambda _, value: self._special(value))
        self._overloads: dict[int, str | None] = {}  # so far, of the functions being spelt
        self._open: list[Any] = []  # what is being spelt: a gradient may call its own function
        self._objects: list[tuple[Any, list[str]]] = []  # likewise, with the attributes wanted

    def _overload(self, func: Any, earlier: str | None = None) -> str:
        types = ", ".join(map(type_text, func.input_types.values()))
        arguments = [self.speller.function(source_function(func)), f"types=[{types}]"]
        if "return" in func.adj.arg_types:
            arguments.append(f"returns={type_text(func.adj.arg_types['return'])}")
        used = (vars(func).keys() & self.speller._attribute_names) - _function_fields()
        arguments += self.speller.keywords({name: vars(func)[name] for name in sorted(used)})
        if earlier is not None:
            arguments.append(f"earlier={earlier}")
        if not any(func is other for other in self._open):
            self._open.append(func)
            for name in ("grad", "replay"):
                if attached := getattr(func, f"custom_{name}_func"):
                    arguments.append(f"{name}={self._overload(attached)}")
            self._open.pop()
        spelt = f"{WARP}.func({', '.join(arguments)})"
        if func.native_snippet is None:
            return spelt
        snippets = (func.native_snippet, func.adj_native_snippet, func.replay_snippet)
        return f"{WARP}.func_native{snippets!r}({spelt})"

    def _function(self, func: Any) -> str:
        if func.func is None or func.func.__module__ == "warp._src.math":
            return f"{WARP}.{func.key}"
        if id(func) not in self._overloads:  # else this is a call from one overload to the others
            self._overloads[id(func)] = None
            try:
                for own in [*func.user_overloads.values(), *func.user_templates.values()] or [func]:
                    self._overloads[id(func)] = self._overload(own, self._overloads[id(func)])
                return str(self._overloads[id(func)])
            finally:
                del self._overloads[id(func)]
        if any(func is other for other in self._open) and self._overloads[id(func)] is None:
            return self._overload(func)  # its gradient calls it
        if self._overloads[id(func)] is None:
            raise Unspellable("it calls itself")
        return str(self._overloads[id(func)])

    def _packed_value(self, value: Any) -> str:
        rows = list(value) if len(value._shape_) == 2 else [value]
        return (
            f"{type_text(type(value))}({', '.join(self.speller.value(x) for r in rows for x in r)})"
        )

    def _attributes(self, value: Any) -> str:
        """Any other object, as far as the function in hand may read it."""
        wanted = self.speller._attribute_names  # a list for each function
        if any(value is other and wanted is names for other, names in self._objects):
            raise Unspellable("it refers to itself")
        self._objects.append((value, wanted))
        try:
            found = {}
            for name in wanted:
                with contextlib.suppress(Exception):  # the name may be meant for another object
                    found[name] = getattr(value, name)
            spelt = self.speller.keywords(found)
        finally:
            self._objects.pop()
        return f"tilec.instance({', '.join(['object', *spelt])})"

    def _type(self, kind: Any) -> str:
        """With the functions of a subclass of a vector or a matrix, if any are used."""
        named = {name: getattr(kind, name, None) for name in self.speller._attribute_names}
        function = sys.modules["warp"].Function
        own = self.speller.keywords({k: v for k, v in named.items() if isinstance(v, function)})
        return type_text(kind) + f"._derive_({', '.join(own)})" * bool(own)

    def _special(self, value: Any) -> str | None:
        warp, types, codegen = sys.modules["warp"], internal("types"), internal("codegen")
        if isinstance(value, warp.Function):
            return self._function(value)
        if _is_plain_int_enum(value):
            members = [f"{name}={int(member)}" for name, member in value.__members__.items()]
            return f"{WARP}.int_enum({', '.join([repr(value.__name__), *members])})"
        if isinstance(value, enum.Enum) and type(value).__module__.startswith("warp."):
            return repr(int(value) if isinstance(value, int) else repr(value))
        if isinstance(value, enum.Flag) and value.name not in type(value).__members__:
            return repr(value.value)
        if hasattr(type(value), "__members__") and not isinstance(value, enum.Enum | type):
            return repr(int(value))  # of an enum in an extension module
        if isinstance(value, ModuleType):
            if value.__name__ in ("warp.types", "warp._src.types"):
                return WARP
            return self._attributes(value) if value.__name__.startswith("warp.") else None
        if isinstance(value, ctypes.Array) and hasattr(value, "_wp_generic_type_str_"):
            return self._packed_value(value)
        if type(value) in (*types.scalar_types, warp.bool):
            return f"{type_text(type(value))}({self.speller.value(value.value)})"
        if isinstance(value, codegen.StructInstance):
            fields = {name: getattr(value, name) for name in value._cls.vars}
            return f"{type_text(value._cls)}({', '.join(self.speller.keywords(fields))})"
        if isinstance(value, type | codegen.Struct) and type_text(value) != _ANY:
            return self._type(value)
        name = getattr(value, "__name__", None)
        if isinstance(name, str) and any(getattr(m, name, None) is value for m in (warp, types)):
            return f"{WARP}.{name}"
        if isinstance(value, type) and value.__module__.startswith("warp."):
            return self._attributes(value)  # such as those of `warp.fem`, which hold functions
        is_plain = hasattr(value, "__dict__") and not callable(value)
        return self._attributes(value) if is_plain and not isinstance(value, enum.Enum) else None


def definition(kernel: Any, options: str) -> str:
    """A kernel's function, with what it captured when it was first launched with these options."""
    known = vars(kernel.module).setdefault(DEFINITIONS, {})
    if (kernel, options) not in known:
        source = source_function(kernel)
        known[kernel, options] = WarpSpeller(source).speller.function(source)
    return str(known[kernel, options])


def _promised(kind: Any, axes: str) -> str:
    element = type_text(kind.dtype) if axes else _ANY
    return type_text(kind) if _ANY in element else f"{element}[{axes}]"


def signature(kernel: Any, options: str, axes: Sequence[str] = ()) -> str:
    """The signature of a Warp kernel that is not generic. `axes` has, for each argument, what is
    promised of an array's axes, or nothing."""
    function = definition(kernel, options)
    pairs = zip(kernel.adj.args, axes or [""] * len(kernel.adj.args), strict=True)
    types = ", ".join(f"{var.label}={_promised(var.type, own)}" for var, own in pairs)
    return f"{WARP}.kernel({function}, retyped=True)({types}).options({options})"
