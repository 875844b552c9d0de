"""Writes Python's expressions within the width of a page."""

import ast
import builtins
import keyword
import re

_WIDTH = 100
INDENT = "    "


class Names:
    """Hands out identifiers, each once."""

    def __init__(self, *taken: str) -> None:
        self._taken = {*taken, *keyword.kwlist, *vars(builtins)}

    def fresh(self, wanted: str) -> str:
        stem = name = re.sub(r"\W|^(?=\d)", "_", wanted) or "array"
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


def lines(node: ast.expr, indent: str = "", before: str = "", after: str = "") -> list[str]:
    """A call or a container that is too long gets rows of items, or a line for each."""
    whole = f"{indent}{before}{ast.unparse(node)}{after}"
    inner = indent + INDENT
    if len(whole) <= _WIDTH:
        return [whole]
    if isinstance(node, ast.Call):
        brackets = f"{ast.unparse(node.func)}(", ")"
        items = [*(("", a) for a in node.args), *((f"{k.arg}=", k.value) for k in node.keywords)]
    elif isinstance(node, ast.Dict):
        brackets = "{", "}"
        pairs = zip(node.keys, node.values, strict=True)
        items = [(f"{ast.unparse(key)}: ", value) for key, value in pairs if key]
    elif isinstance(node, ast.List):
        brackets, items = ("[", "]"), [("", item) for item in node.elts]
    else:
        return [whole]
    texts = [f"{label}{ast.unparse(item)}," for label, item in items]
    if isinstance(node, ast.Dict) or any(len(inner + text) > _WIDTH for text in texts):
        body = [line for label, item in items for line in lines(item, inner, label, ",")]
    else:
        body = []
        for text in texts:
            if body and len(body[-1]) + len(text) < _WIDTH:
                body[-1] += f" {text}"
            else:
                body.append(inner + text)
    return [f"{indent}{before}{brackets[0]}", *body, f"{indent}{brackets[1]}{after}"]


def assignment(name: str, value: ast.expr, indent: str = "") -> list[str]:
    return lines(value, indent, f"{name} = ")


def import_from(module: str, names: list[str]) -> list[str]:
    whole = f"from {module} import {', '.join(names)}"
    if len(whole) <= _WIDTH:
        return [whole]
    return [f"from {module} import (", *(f"{INDENT}{name}," for name in names), ")"]


def parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body
