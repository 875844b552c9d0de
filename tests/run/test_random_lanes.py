"""Seeded random per-thread programs against Python.

Lanes take their own branches, leave loops at different times, index their own vectors, and now and
then exchange values through tiles. The reference runs each lane as a generator that yields there.
"""

import os
import random
import re

import numpy as np
import pytest
from harness import laid_out

SEEDS = range(*map(int, os.environ.get("TILEC_TEST_SEEDS", "0:12").split(":")))
VARIABLES = ["a", "b", "c"]
THREADS = 45
# It never runs, but looks like enough arithmetic that the CPU takes the lanes around it as vectors.
BUSY = """
@wp.func
def busy(out: wp.array2d[int], i: int, n: int):
    for p in range(n - 3):
        total = float(i)
        for q in range(p):
            for r in range(q):
                total = wp.sin(total)
        out[i, 3] = int(total)

"""


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block_dim = self.random.choice([6, 12, 16, 32])
        self.loops = 0
        self.as_vectors = seed % 4 > 0

    def number(self, depth=2):
        """Never negative, so that Python's integers and Warp's agree."""
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.25:
            return pick([*VARIABLES, *VARIABLES, "i", "n"])
        p, q = self.number(depth - 1), self.number(depth - 1)
        return pick(
            [
                f"(({p} {pick('+*^')} {q}) & 1023)",
                f"({p} {pick(['//', '%'])} ({q} + 1))",
                f"({p} if {self.condition()} else {q})",
                f"x[{p} & 63]",
                f"x[i + {pick(['1', 'n'])}]",
                f"v[{p} & 3]",
                f"int(float({p}) * 0.5)",
            ]
        )

    def condition(self):
        pick = self.random.choice
        p, q = pick(VARIABLES), pick(VARIABLES)
        return pick([f"{p} < {q}", f"({p} & 3) == 0", "n > 2", f"i < 20 and {p} > 300"])

    def statements(self, depth, together, looping):
        """`together` says that every lane of the block gets here."""
        pick = self.random.choice
        kinds = ["assign"] * 3 + ["swap", "own", "count", "write"] + ["exchange"] * 2 * together
        kinds += ["if", "for", "while", "uniform"] * (depth > 0) + ["leave"] * looping
        for _ in range(3 if depth < 2 else 7):
            kind, (p, q) = pick(kinds), self.random.sample(VARIABLES, 2)
            lines = {
                "assign": f"{p} = {self.number()}",
                "swap": f"{p}, {q} = {q}, {p}",
                "own": f"v[{p} & 3] = {q}",
                "count": f"wp.atomic_add(counts, {p} & 7, {q})",
                "write": f"out[i, 3] = {p}",
                "exchange": pick(
                    [
                        f"{p} = wp.tile_sum(wp.tile({q}))[0] & 1023",
                        f"{p} = wp.tile({q})[{p} % {self.block_dim}]",
                    ]
                ),
                "leave": f"if {self.condition()}:\n    {pick(['break', 'continue'])}",
            }
            yield from (lines.get(kind) or self.control(kind, depth, together, looping)).split("\n")

    def control(self, kind, depth, together, looping):
        def body(together=False, looping=True):
            lines = self.statements(depth - 1, together, looping)
            return "".join(f"\n    {line}" for line in lines)

        pick = self.random.choice
        self.loops += 1
        k, p = f"k{self.loops}", pick(VARIABLES)
        if kind == "if":
            return f"if {self.condition()}:{body(False, looping)}\nelse:{body(False, looping)}"
        if kind == "while":
            return f"{k} = {p} & 7\nwhile {k} > 0:\n    {k} = {k} - 1{body()}"
        if kind == "uniform":
            return pick([f"for {k} in range(n):", "if n > 2:"]) + body(together, False)
        bounds = pick([f"{p} & 3", f"n, {p} & 15, 3", f"{p} & 7, 0, -2"])
        return f"for {k} in range({bounds}):\n    {p} = ({p} + {k}) & 1023{body()}"

    def sources(self, name):
        """For Warp, and for Python."""
        lines = ["a = x[i]", "b = x[i + 7]", "c = i", "v = wp.vec4i(1, 2, 3, 4)"]
        lines += self.statements(2, True, False)
        lines += [f"out[i, {column}] = {variable}" for column, variable in enumerate(VARIABLES)]
        body = "".join(f"\n    {line}" for line in lines) + "\n\n"
        busy = r"\g<0>\n\1busy(out, i, n)" if self.as_vectors else r"\g<0>"
        own = re.sub(r"^( +)(c = i$|.*wp\.tile.*)", busy, body, flags=re.MULTILINE)
        kernel = (
            f"# tilec: {name} = {name}.options(block_dim={self.block_dim}, tiled=False)\n"
            f"@wp.kernel\ndef {name}(x: wp.array[int], out: wp.array2d[int], "
            f"counts: wp.array[int], n: int):\n    i = wp.tid(){own}"
        )
        body = re.sub(r"wp.tile\((\w)\)", r"(yield \1)", body)
        return kernel, f"def {name}(i, x, out, counts, n):\n    yield 0{body}"


class PythonWarp:
    """The part of warp that the programs use."""

    vec4i = staticmethod(lambda *items: list(items))
    tile_sum = staticmethod(lambda tile: [sum(tile)])
    atomic_add = staticmethod(np.add.at)


def run_block(lanes, block_dim):
    tile = None
    while tile is None or tile:
        values = []
        for lane in lanes:
            try:
                values.append(lane.send(tile))
            except StopIteration:
                continue
        tile = values and values + [0] * (block_dim - len(values))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    kernels, python = zip(*(Program(seed).sources(f"lanes_{seed}") for seed in SEEDS), strict=True)
    path = tmp_path_factory.mktemp("random") / "lanes.py"
    path.write_text("import warp as wp\n" + BUSY + "".join(kernels))
    references = {"wp": PythonWarp}
    exec("".join(python), references)
    return path, references


@pytest.mark.parametrize("seed", SEEDS)
def test_random_lanes(build, programs, rng, seed):
    path, references = programs
    block_dim = Program(seed).block_dim
    for n, layout in [(2, "compact"), (3, "strided")]:
        expected = [rng.integers(0, 1024, 64, np.int32), np.zeros((THREADS, 4), np.int32)]
        expected.append(np.zeros(8, np.int32))
        arrays = [laid_out(array, layout) for array in expected]
        lanes = [references[f"lanes_{seed}"](i, *expected, n) for i in range(THREADS)]
        for first in range(0, THREADS, block_dim):
            run_block(lanes[first : first + block_dim], block_dim)
        build(path).entries[f"lanes_{seed}"](THREADS, *arrays, n)
        for array, reference in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(array, reference)
