"""What cuTile forbids is an error of the right kind, at its own line."""

import json
import textwrap

import pytest
from harness import run_tilec

HEADER = """\
import contextlib
import dataclasses
import cuda.tile as ct

@dataclasses.dataclass
class Thawed:
    field: int

@contextlib.contextmanager
def silent():
    pass

# tilec: k = k(x=float32[:], m=int32[:, :], h=float16[:], n=int32)
@ct.kernel
def k(x, m, h, n):
    f, i = ct.load(x, 0, 8), ct.load(m, (0, 0), (4, 8))
"""

# The kind of error, a phrase of its message, and statements whose last line is at fault.
CASES = [
    ("type", "powers of two", "ct.zeros(6, ct.int32)"),
    ("type", "integer constant", "ct.zeros(x.shape[0], ct.int32)"),
    ("type", "no common type", "i + i.astype(ct.uint8)"),
    ("type", "no common type", "f.astype(ct.float16) * f.astype(ct.bfloat16)"),
    ("type", "no arithmetic", "f.astype(ct.tfloat32) + 1"),
    ("value", "out of range for int8", "i.astype(ct.int8) + 300"),
    ("value", "64 bits", "(1 << 64) - 1"),
    ("value", "division by zero", "1 // 0"),
    ("value", "cannot hold", "ct.full(4, -1.0, ct.float8_e8m0fnu)"),
    ("type", "implicitly", "ct.store(h, 0, f)"),
    ("type", "implicitly", "ct.scatter(m, (0, 0), 0.5)"),
    ("type", "needs floats", "i ** i"),
    ("type", "needs integers", "divmod(f, 2)"),
    ("type", "no rounding mode APPROX", "ct.add(f, f, rounding_mode=ct.RoundingMode.APPROX)"),
    ("type", "no rounding mode RZ", "ct.exp(f, rounding_mode=ct.RoundingMode.RZ)"),
    ("type", "needs float32", "ct.sqrt(f.astype(ct.float64), flush_to_zero=True)"),
    ("type", "rounding mode RN", "f.astype(ct.float8_e8m0fnu)"),
    ("type", "between floats", "f.astype(ct.int32, rounding_mode=ct.RoundingMode.RZ)"),
    ("type", "bits of", "ct.unpack_from_bytes(ct.zeros(2, ct.uint8), ct.float32)"),
    ("type", "differ in shape", "ct.astile(((1, 2), 3), dtype=ct.int32)"),
    ("type", "subscript", "f[0]"),
    ("type", "cannot be assigned", "x[0] = 1"),
    ("value", "latency", "ct.load(x, 0, 8, latency=11)"),
    ("type", "needs a `memory_scope`", "ct.load(x, 0, 8, memory_order=ct.MemoryOrder.ACQUIRE)"),
    ("type", "memory order WEAK", "ct.atomic_add(x, 0, 1, memory_order=ct.MemoryOrder.WEAK)"),
    ("type", "array of float32", "ct.atomic_max(x, 0, 1)"),
    ("type", "like the array", "ct.atomic_or(m, (0, 0), ct.int8(1))"),
    ("type", "start <= stop", "x.slice(0, 4, 2)"),
    ("type", "must be positive", "x.tiled_view(4, traversal_steps=0)"),
    ("type", "0 are tiles", "ct.load_advanced_indexing(m, (ct.Slice(0, 2), ct.Slice(0, 2)))"),
    ("type", "cannot scale", "ct.mma_scaled(i, i, i, i, i)"),
    ("type", "not divisible", "ct.assume_divisible_by(6, 4)"),
    ("type", "one constant", "ct.reduce(f, 0, lambda a, b: a + b, n)"),
    ("syntax", "loop or branch", "ct.reduce(f, 0, lambda a, b: a if a < b else b, 0)"),
    ("syntax", "touch memory", "ct.scan(f, 0, lambda a, b: a + ct.gather(x, 0), 0)"),
    ("type", "cannot print float32", 'ct.printf("%d", f)'),
    ("type", "cannot print int32", 'ct.printf("%n", n)'),
    ("type", "more conversions", 'ct.printf("%d %d", n)'),
    ("type", "does not apply to tuple", 'print(f"{x.shape:4}")'),
    ("type", "Step must be positive, got -2", "range(9, 0, -2)"),
    ("type", "Expected a scalar or a 0D tile", "range(x)"),
    ("type", "Expected a signed integer", "range(1.5)"),
    ("type", "not assigned on every path", "if n:\n    a = 1\nprint(a)"),
    ("type", "depends on the path", "a = 1\nif n:\n    a = f\nprint(a)"),
    ("type", "not frozen", "Thawed(1)"),
    ("type", "`with` takes", "with f: pass"),
    ("syntax", "a list", "if False:\n    a = [1]"),
    ("syntax", "`assert`", "assert n"),
    ("syntax", "starred target", "a, *b = 1, 2"),
    ("syntax", "`return` under", "for a in ct.static_iter((1, 2)):\n    return"),
    ("syntax", "any `raise` but", "raise ValueError()"),
    ("syntax", "after `raise`", "ct.static_exception(ValueError())"),
    ("static-eval", "(KeyError: 8)", "raise ct.static_exception(KeyError(f.shape[0]))"),
    ("type", "integers of one dtype", "ct.wrapping_add(i, i.astype(ct.int8))"),
    ("type", "integers of one dtype", "ct.wrapping_mul(i, 1.0)"),
    ("type", "operand with a dtype", "ct.wrapping_sub(1, 2)"),
    ("unsupported", "multicast_store", "ct.multicast_store(x, 0, f)"),
    ("syntax", "under `static_iter`", "for a in ct.static_iter(range(2)):\n    break"),
    ("syntax", "static_iter", "tuple(a for a in range(2))"),
    ("syntax", "its own name", "g = ct.static_eval\ng(1)"),
    ("static-eval", "only by kernel code", "ct.static_eval(ct.bid(0))"),
    ("static-eval", "at most 1000", "for a in ct.static_iter(range(1001)): pass"),
    ("static-assert", "failed: got (8,)", 'ct.static_assert(f.ndim == 2, f"got {f.shape}")'),
    ("static-assert", "not a constant", "ct.ensure_constant(n)"),
    ("recursion", "nested more than", "g = lambda: g(); g()"),
]


def first_error(tmp_path, source):
    (tmp_path / "k.py").write_text(source)
    done = run_tilec(tmp_path / "k.py", "--emit", "ir", "--strict", "--diagnostics", "json")
    assert done.returncode == 1, done.stderr
    return json.loads(done.stderr.splitlines()[0])


@pytest.mark.parametrize(("kind", "phrase", "body"), CASES, ids=[case[2] for case in CASES])
def test_refusal(tmp_path, kind, phrase, body):
    source = HEADER + textwrap.indent(body, "    ") + "\n"
    error = first_error(tmp_path, source)
    assert phrase in error["message"]
    assert (error["kind"], error["line"]) == (kind, source.count("\n"))


def test_a_context_manager_must_yield(tmp_path):
    error = first_error(tmp_path, HEADER + "    with silent(): pass\n")
    assert "never reaches a `yield`" in error["message"]


@pytest.mark.parametrize("hint", ["num_ctas=3", "occupancy=ct.ByTarget(sm_90=33)", "speed=1"])
def test_hints_are_checked(tmp_path, hint):
    error = first_error(tmp_path, f"import cuda.tile as ct\n@ct.kernel({hint})\ndef k(): pass\n")
    assert f"`{hint.partition('=')[0]}`" in error["text"]


def test_a_static_extent_needs_a_signature(tmp_path):
    static = "Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=(0,))]"
    source = "from typing import Annotated\nimport cuda.tile as ct\n"
    error = first_error(
        tmp_path, f"{source}@ct.kernel\ndef k(x: {static}): ct.load(x, 0, x.shape)\n"
    )
    assert "only if a signature gives them" in error["notes"][0]


def test_an_annotation_of_the_empty_tuple_says_nothing(tmp_path):
    source = "from typing import Annotated\nimport cuda.tile as ct\n@ct.kernel\n"
    error = first_error(
        tmp_path, source + "def k(x: Annotated[()]):\n    ct.static_assert(False)\n"
    )
    assert "static_assert" in error["text"]


def test_an_array_keeps_its_index_width_in_a_loop(tmp_path):
    source = """\
import cuda.tile as ct
@ct.kernel
def k(x, wide: ct.IndexedWithInt64):
    for i in range(2):
        ct.store(x, (i,), ct.astype(x.shape[0], ct.float32) + ct.load(wide, (0,), ()))
        x = wide
# tilec: k = k(float32[:], float32[:])
"""
    error = first_error(tmp_path, source)
    assert "cannot become one with 64-bit indices" in error["message"]
    assert error["line"] == 4
