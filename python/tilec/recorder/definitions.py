"""The top of a recording's source: its imports, and a name for each kernel and type.

A kernel is imported if the compiler, reading its file, builds what the program launched. Any other
is named by its place, with the values that only the run could know.
"""

import ast
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from tilec import cache
from tilec.hooks import builds
from tilec.recorder import layout
from tilec.recorder.trace import Kernel

_ALIASES = {"warp": "wp", "cuda.tile": "ct"}
_NAMED = {"wp.func", "wp.struct", "wp.int_enum"}
_CHECKED = "checked_by_tilec_"


def _callee(node: ast.AST) -> str:
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    owner = getattr(node.func.value, "id", "") if is_method else ""  # type: ignore[attr-defined]
    return f"{owner}.{node.func.attr}" if owner else ""  # type: ignore[attr-defined]


def _text(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ""


def _aliased(expression: str) -> str:
    for module, alias in _ALIASES.items():
        expression = expression.replace(f"tilec.module({module!r})", alias)
    return expression


def _file_calls(tree: ast.AST) -> list[ast.Call]:
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    named = [call for call in calls if _callee(call) in ("tilec.definition", "tilec.module")]
    return [call for call in named if _text(call.args[0]).endswith(".py")]


def _root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _drop_code(node: ast.AST) -> bool:
    """Leaves out the globals that are only code, which the compiler finds in the source. Tells
    whether `node` is one: whether no value is left in it."""
    if not isinstance(node, ast.Call):
        is_typed = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
        return is_typed or isinstance(node, ast.Name)
    callee = _callee(node)
    if callee in ("tilec.definition", "tilec.module"):
        is_nested = callee == "tilec.definition" and "." in _text(node.args[1])
        is_code = {k: _drop_code(k.value) for k in node.keywords}
        node.keywords = [
            k
            for k in node.keywords
            if not is_code[k] or (is_nested and isinstance(k.value, ast.Call))
        ]
        return not node.keywords and not is_nested
    parts = [*node.args, *(k.value for k in node.keywords if k.arg not in ("types", "returns"))]
    is_all_code = all([_drop_code(part) for part in parts])  # a list, so that each is visited
    is_type = callee in ("wp.struct", "wp.vector", "wp.matrix", "wp.quaternion")
    return is_type or (callee == "wp.func" and is_all_code)


class Definitions(ast.NodeTransformer):
    def __init__(self, folder: Path, name: str, roots: list[Path]) -> None:
        self.names = layout.Names(name, "tilec", "state", "STATE", *_ALIASES.values())
        self.files: dict[Path, Path] = {}  # to copy into the folder, from the cache
        self._folder, self._name, self._roots = folder, name, roots
        self._imports: dict[tuple[str, str], str] = {}
        self._named: dict[str, str] = {}
        self.lines: list[str] = []

    def expression(self, text: str) -> ast.expr:
        """From the signature language. Its functions and types get names of their own."""
        tree: ast.expr = self.visit(layout.parsed(_aliased(text)))
        return tree

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if _callee(node) not in _NAMED:
            return node
        first = node.args[0]
        wanted = _text(first.args[1] if isinstance(first, ast.Call) else first)
        return ast.Name(self._define(wanted.rpartition(".")[2], node))

    def _define(self, wanted: str, value: ast.expr) -> str:
        text = ast.unparse(value)
        if text not in self._named:
            self._named[text] = self.names.fresh(wanted)
            self.lines += layout.assignment(self._named[text], value)
        return self._named[text]

    def _path(self, file: Path) -> str:
        """From the folder that imports find it in, unless that would give another file."""
        if file.parent == cache.folder().resolve():
            self.files[self._folder / file.name] = file
            return file.name
        short = file.relative_to(_root(file))
        found = next(
            root / short for root in [self._folder, *self._roots] if (root / short).exists()
        )
        is_own = short == Path(f"{self._name}.py")
        return str(short) if found == file and not is_own else self._from_folder(file)

    def _from_folder(self, path: Path) -> str:
        """Relative within one project, so that the project can move."""
        is_apart = os.path.commonpath([path, self._folder]) == path.anchor
        is_installed = any(part in ("site-packages", "dist-packages") for part in path.parts)
        return str(path) if is_apart or is_installed else os.path.relpath(path, self._folder)

    def _finish(self, kernel: Kernel, inner: ast.expr, is_typed: bool) -> str:
        if not is_typed and isinstance(inner, ast.Name):
            return inner.id
        form = kernel.typed_form if is_typed else "{}"
        value = self.expression(form.replace("{}", ast.unparse(inner), 1))
        *outer, name = [part for part in kernel.name.split(".") if part.isidentifier()]
        return self._define(outer[-1] if outer and name.strip("_") == "kernel" else name, value)

    def imported(self, kernel: Kernel) -> str | None:
        file = Path(kernel.file).resolve()
        parts = Path(self._path(file)).with_suffix("").parts
        if kernel.attribute is None or not all(part.isidentifier() for part in parts):
            return None
        key = ".".join(parts).removesuffix(".__init__"), kernel.attribute
        if key not in self._imports:
            self._imports[key] = self.names.fresh(kernel.attribute)
        return self._finish(kernel, ast.Name(self._imports[key]), kernel.is_generic)

    def _placed(self, kernel: Kernel, prune: Callable[[ast.Call], object], is_typed: bool) -> str:
        tree = layout.parsed(_aliased(kernel.definition))
        assert isinstance(tree, ast.Call)
        prune(tree)
        for call in _file_calls(tree):
            file = (Path(kernel.file).parent / _text(call.args[0])).resolve()
            call.args[0] = ast.Constant(self._path(file))
        text = kernel.kernel_form.replace("{}", ast.unparse(tree), 1)
        return self._finish(kernel, layout.parsed(_aliased(text)), is_typed)

    def with_cells(self, kernel: Kernel) -> str | None:
        def keep_cells(call: ast.Call) -> None:
            call.keywords = [k for k in call.keywords if k.arg in kernel.cells]

        return self._placed(kernel, keep_cells, kernel.is_generic) if kernel.cells else None

    def with_values(self, kernel: Kernel) -> str:
        return self._placed(kernel, _drop_code, kernel.is_generic)

    def with_everything(self, kernel: Kernel) -> str:
        return self._placed(kernel, lambda call: None, True)

    def heading(self, body: list[str]) -> list[str]:
        """`body` is the rest of the source, which decides what else is imported."""
        used = "\n".join([*self.lines, *body])
        text = ["import tilec"]
        text += [f"import {m} as {alias}" for m, alias in _ALIASES.items() if f"{alias}." in used]
        releases = ", ".join(f"{name}={number!r}" for name, number in builds.releases().items())
        text += ["", f"tilec.release({releases})"]
        if folders := [self._from_folder(root) for root in self._roots if root != self._folder]:
            text += layout.lines(layout.parsed(f"tilec.search_path({repr(folders)[1:-1]})"))
        text += [""] * bool(self._imports)
        for module, group in itertools.groupby(sorted(self._imports), lambda key: key[0]):
            pairs = [(key[1], self._imports[key]) for key in group]
            text += layout.import_from(module, [a if a == b else f"{a} as {b}" for a, b in pairs])
        return text


Form = Callable[[Definitions, Kernel], str | None]


def _meanings(blank: Definitions, forms: dict[Kernel, Form]) -> dict[Kernel, str]:
    """The IR of each kernel in its form, if it builds so. One run of the compiler does them all."""
    named = {kernel: name for kernel, form in forms.items() if (name := form(blank, kernel))}
    if not named:
        return {}
    lines = [f"{_CHECKED}{i} = {named[k]}{_aliased(k.call)}" for i, k in enumerate(named)]
    for copy, file in blank.files.items():
        copy.write_bytes(file.read_bytes())
    with tempfile.NamedTemporaryFile("w", dir=blank._folder, suffix=".py") as draft:
        print(*blank.heading(lines), *blank.lines, sep="\n", file=draft, flush=True)
        printed = builds.meanings(draft.name, "\n".join(lines))
    pieces = re.split(rf"^kernel {_CHECKED}(\d+)\b", printed, flags=re.MULTILINE)
    return {[*named][int(i)]: text for i, text in zip(pieces[1::2], pieces[2::2], strict=True)}


def define(
    folder: Path, name: str, launched: Iterable[Kernel]
) -> tuple[Definitions, dict[Kernel, str]]:
    """Gives each kernel the plainest form that means what the program launched."""
    kernels = list(dict.fromkeys(launched))
    files = [
        (Path(kernel.file).parent / _text(call.args[0])).resolve()
        for kernel in kernels
        for call in _file_calls(layout.parsed(kernel.definition))
    ]
    roots = [
        *dict.fromkeys(
            _root(f) for f in dict.fromkeys(files) if f.parent != cache.folder().resolve()
        )
    ]
    chosen: dict[Kernel, Form] = dict.fromkeys(kernels, Definitions.with_everything)
    wanted = _meanings(Definitions(folder, name, roots), chosen)
    for form in (Definitions.imported, Definitions.with_cells, Definitions.with_values):
        found = _meanings(Definitions(folder, name, roots), dict.fromkeys(wanted, form))
        for kernel in [kernel for kernel, text in found.items() if text == wanted[kernel]]:
            chosen[kernel] = form
            del wanted[kernel]
    definitions = Definitions(folder, name, roots)
    return definitions, {kernel: str(form(definitions, kernel)) for kernel, form in chosen.items()}
