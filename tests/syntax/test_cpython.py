"""Our syntax trees agree with CPython's."""

import ast
import importlib.util
import json
import subprocess
import sysconfig
from pathlib import Path

import pytest
from cpython_tree import block, difference
from harness import TILEC

pytestmark = pytest.mark.filterwarnings("ignore:invalid", "ignore::SyntaxWarning")

# We do not normalise names, and these files of the standard library test that Python does.
NEED_NFKC = ["test_traceback.py", "test_unicode_identifiers.py"]
AWKWARD = [
    "x = a ^ b & c | d & e ^ f << 1 + 2 * -3 ** -4",
    "x = *a[1:], c\ny = [*r(a), *b.c]",
    "def f(p: A[:, :], q: A[N][M] | None = 1, /, *r: T[2] + 1, s, **t) -> A[1::2]: pass",
    "if a:\n    x = (a +\nb)\n# comment\n    y = g(a=\n1)",
    "x = a[b,], a[b], a[::], a[*b[0]], a[()], not a == b, a if b else c if d else e",
    "x = a or b and c or d, a < b is not c not in d",
    "x = f'{a!r:>{w}} {{}} {b=}' 'c\\n\\x41\\u00e9' r'\\d'",
    "x = 0x_FF, 1_0.0e-1, 0o17, 0b11, 00, .5, 5.",
    "with a as b, (c), d as (e, f): pass\nwith (a as b, c as d): pass",
    "with (a as b): pass\nx = f'{y:=10}'",
    "from .. import a as b\nfrom ...c.d import (e, f)\nimport g.h as i, j",
    "if a:\n\tb = 1; c = 2\nelif d: pass\nelse:\n\tx = \\\n1",
    "größe = 1\nprint(a, file=b)\nmatch = type = 2\nmatch(x)\nmatch[x] = 1",
]
INVALID = [
    "if a:\nb",
    "a\n  b",
    "if a:\n    b\n  c",
    "x = 1 +\n2",
    "print 'a'",
    "x = 0777",
    "f(a=1, b)",
    "def f(a=1, b): pass",
    "a += b += c",
    "a, b += c",
    "x = else",
    "x = (1",
    "x = 'a",
]


def our_trees(paths):
    listing = "".join(f"{path}\n" for path in paths)
    tool = Path(TILEC).with_name("dump_ast")
    with subprocess.Popen(tool, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        return map(json.loads, process.communicate(listing.encode())[0].splitlines())


def disagreements(paths):
    for path, ours in zip(paths, our_trees(paths), strict=True):
        theirs = block(ast.parse(path.read_bytes()).body)
        if found := ours if type(ours) is str else difference(ours, theirs):
            yield f"{path}: {found}"


def is_python(path):
    try:
        ast.parse(path.read_text("utf-8-sig"))
        return bool(compile(path.read_bytes(), path, "exec", dont_inherit=True))
    except (SyntaxError, ValueError):
        return False


def corpus(name):
    if name == "warp":
        return sorted(Path(importlib.util.find_spec("warp").origin).parent.rglob("*.py"))
    files = Path(sysconfig.get_path("stdlib")).rglob("*.py")
    return sorted(path for path in files if "site-packages" not in path.parts)


@pytest.mark.parametrize("text", AWKWARD)
def test_what_the_grammar_misreads(tmp_path, text):
    (tmp_path / "a.py").write_text(text)
    assert not list(disagreements([tmp_path / "a.py"]))


@pytest.mark.parametrize("text", INVALID)
def test_what_the_grammar_lets_through(tmp_path, text):
    (tmp_path / "a.py").write_text(text)
    assert not is_python(tmp_path / "a.py")
    assert "error: " in next(our_trees([tmp_path / "a.py"]))


@pytest.mark.parametrize("step", [60, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["warp", "stdlib"])
def test_corpus(name, step):
    paths = list(filter(is_python, corpus(name)[::step]))
    assert len(paths) > 3
    found = list(disagreements(paths))
    print(f"{len(paths) - len(found)} of {len(paths)} files agree", *found, sep="\n")
    assert all(any(name in text for name in NEED_NFKC) for text in found)
