"""Input past a limit gets an error that names it, in bounded time and memory."""

import re
import resource
import subprocess

import pytest
from harness import TILEC

HEAD = "import cuda.tile as ct\n"
KERNEL = "@ct.kernel\ndef k(x):\n"
LOOP = "for i in ct.static_iter(range(1000)):"
CASES = {
    "file": ("#" * 5_000_000, "larger than the limit"),
    "brackets": ("x = " + "(" * 100_000, "nested more than"),
    "blocks": ("".join(" " * i + "if x:\n" for i in range(1000)), "nested more than"),
    "operators": ("x = " + "1 + " * 100_000 + "1", "operators deep"),
    "signs": ("x = " + "-" * 100_000 + "1", "operators deep"),
    "branches": ("if x: pass\n" + "elif x: pass\n" * 50_000, "has more than"),
    "recursion": (f"def f(x): return f(x)\n{KERNEL} f(x)", "calls are nested"),
    "tile": (f"{KERNEL} ct.store(x, 0, ct.zeros((1 << 40,), ct.float32))", "at most"),
    "broadcast": (
        f"{KERNEL} a = ct.arange(1 << 20, dtype=ct.int32)\n"
        " ct.store(x, (0, 0), (a[:, None] + a[None, :]).astype(x.dtype))",
        "at most",
    ),
    "vector": (
        "import warp as wp\n@wp.kernel\ndef k(a: wp.array(dtype=wp.types.vector(10**8, float))): 0",
        "from 1 to",
    ),
    "sequence": (f"T = (0,) * 10**9\n{KERNEL} ct.scatter(x, 0, len(T))", "at most"),
    "string": (f"T = 'ab' * 10**9\n{KERNEL} print(T)", "at most"),
    "power": (f"T = 9**9**9\n{KERNEL} ct.scatter(x, 0, T)", "too large|overflow|bits"),
    "unrolling": (
        f"{KERNEL} {LOOP}\n  {LOOP.replace('i ', 'j ')}\n   ct.scatter(x, i, ct.gather(x, j))",
        "more than",
    ),
    "static_iter": (f"{KERNEL} for i in ct.static_iter(range(1001)): pass", "at most 1000 items"),
    "doubling": (
        f"def f(x, n): return f(x, n - 1) + f(x, n - 1) if n else ct.gather(x, 0)\n"
        f"{KERNEL} ct.scatter(x, 0, f(x, 60))",
        "more than",
    ),
    "endless": (
        f"def f():\n while True: pass\nT = f()\n{KERNEL} ct.scatter(x, 0, T)",
        "more than",
    ),
    "memory": (
        f"{KERNEL} t = ct.static_eval([(i,) * 900_000 for i in range(1000)])",
        "more than 2 GiB",
    ),
}
SLOW = {"unrolling", "doubling", "memory"}


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))  # ample for a build without optimisation


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case in SLOW)) for case in CASES]
)
def test_limit(tmp_path, case):
    text, messages = CASES[case]
    (tmp_path / "k.py").write_text(HEAD + text)
    command = [TILEC, tmp_path / "k.py", "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=confine)
    assert done.returncode == 1, done.stderr[:1000]
    assert any(message in done.stderr for message in messages.split("|")), done.stderr[:1000]
    assert case == "file" or re.search(r"k\.py:\d+:\d+: error", done.stderr), done.stderr[:1000]
    assert len(done.stderr) < 10_000
