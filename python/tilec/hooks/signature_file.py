"""Keeps the file that `--record` writes.

A name stays with its signature from one recording to the next, since C++ calls it. A signature that
is no longer launched becomes a comment, which keeps its name for it.
"""

import ast
import contextlib
import fcntl
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_UNUSED = "# not launched: "

Signatures = dict[str, str]  # by name


def _calls(tree: ast.AST, *names: str) -> Iterator[ast.Call]:
    """The outermost calls of these functions of `tilec`."""
    if isinstance(tree, ast.Call) and ast.unparse(tree.func) in (f"tilec.{n}" for n in names):
        yield tree
    else:
        for child in ast.iter_child_nodes(tree):
            yield from _calls(child, *names)


def _captures(tree: ast.AST) -> list[tuple[ast.Call, ast.keyword]]:
    calls = _calls(tree, "definition", "module")
    return [(call, keyword) for call in calls for keyword in call.keywords]


def without_known_values(signature: str, meaning: Callable[[str], str | None]) -> str:
    """Leaves out each captured value that the compiler finds in the source by itself, so that a
    later edit there reaches the build. `meaning` gives the IR of a signature."""
    tree = ast.parse(signature, mode="eval")
    wanted = meaning(signature)

    def drop(captures: list[tuple[ast.Call, ast.keyword]]) -> None:
        before = {call: call.keywords for call, _ in captures}
        for call, keyword in captures:
            call.keywords = [other for other in call.keywords if other is not keyword]
        if not captures or meaning(ast.unparse(tree)) == wanted:
            return
        for call, keywords in before.items():
            call.keywords = keywords
        if len(captures) == 1:
            drop(_captures(captures[0][1]))
        else:
            drop(captures[: len(captures) // 2])
            drop(captures[len(captures) // 2 :])

    if wanted is not None:
        drop(_captures(tree))
    return ast.unparse(tree)


def _parse(text: str) -> Signatures:
    try:
        lines = [line for line in ast.parse(text).body if isinstance(line, ast.Assign)]
    except SyntaxError:
        return {}
    return {ast.unparse(line.targets[0]): ast.unparse(line.value) for line in lines}


@contextlib.contextmanager
def _editing(path: Path) -> Iterator[tuple[Signatures, Signatures]]:
    """The signatures that were launched, and the others. Child processes share the file."""
    with path.open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        text = file.read()
        launched = _parse(text)
        unused = _parse("\n".join(re.findall(f"^{_UNUSED}(.*)", text, re.MULTILINE)))
        yield launched, unused
        file.truncate(0)
        file.writelines(f"{name} = {line}\n" for name, line in launched.items())
        file.writelines(f"{_UNUSED}{name} = {line}\n" for name, line in unused.items())


def begin(path: Path) -> set[str]:
    """Starts a recording, and gives the names of the earlier ones."""
    with _editing(path) as (launched, unused):
        unused |= launched
        launched.clear()
        return set(unused)


def add(path: Path, function_name: str, signature: str) -> None:
    with _editing(path) as (launched, unused):
        if signature in launched.values():
            return
        stem = re.sub(r"\W", "", function_name)
        numbered = (stem if n == 1 else f"{stem}_{n}" for n in itertools.count(1))
        fresh = next(name for name in numbered if name not in launched and name not in unused)
        for name in [name for name, line in unused.items() if line == signature] or [fresh]:
            unused.pop(name, None)
            launched[name] = signature


def _outline(signature: str, level: int) -> str:
    """A signature without its line numbers; from level 1 its captures; from 2 its Constants."""
    tree = ast.parse(signature, mode="eval")
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "tilec.definition":
            node.args = node.args[:2]
            node.keywords = [] if level >= 1 else node.keywords
        elif level >= 2 and isinstance(node, ast.Subscript):
            is_constant = getattr(node.value, "attr", "") == "Constant"
            node.slice = ast.Constant(None) if is_constant else node.slice
    return ast.unparse(tree)


def finish(path: Path, earlier: set[str]) -> None:
    """Gives a new signature the name of the one that it replaces, as after an edit to the kernel:
    the only one that is no longer launched and has the same kernel and types."""
    with _editing(path) as (launched, unused):
        for level in range(3):
            new = {n: _outline(line, level) for n, line in launched.items() if n not in earlier}
            old = {name: _outline(line, level) for name, line in unused.items()}
            for name, outline in new.items():
                alike = [other for other in old if old[other] == outline]
                if len(alike) == 1 and list(new.values()).count(outline) == 1:
                    del unused[alike[0]]
                    launched[alike[0]] = launched.pop(name)
