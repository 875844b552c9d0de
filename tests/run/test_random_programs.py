"""Seeded random tile programs against NumPy.

They mix views, loops that permute their variables, branches, products and stores over what was
loaded: all that decides whether a tile is fused, borrowed or overwritten in place. Arithmetic is
on integers, so any difference is a fault.
"""

import os
import random

import numpy as np
import pytest
from harness import laid_out

SEEDS = range(*map(int, os.environ.get("TILEC_TEST_SEEDS", "0:12").split(":")))
SHAPES = [(8, 8), (4, 16), (16, 16), (2, 32), (32, 2)]
VARIABLES = ["a", "b", "c", "d"]


class NumPyTiles:
    """The part of cuda.tile that the programs use."""

    int8, int16, int32, int64, float32 = np.int8, np.int16, np.int32, np.int64, np.float32
    where, minimum, maximum = map(staticmethod, (np.where, np.minimum, np.maximum))
    full, arange, broadcast_to = map(staticmethod, (np.full, np.arange, np.broadcast_to))
    max, min = map(staticmethod, (np.max, np.min))

    class PaddingMode:
        ZERO = None

    @staticmethod
    def kernel(function):
        return function

    @staticmethod
    def window(array, index, shape):
        return array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, shape, strict=True))]

    @classmethod
    def load(cls, array, index, shape, padding_mode):
        part = cls.window(array, index, shape)
        return np.pad(part, [(0, n - m) for n, m in zip(shape, part.shape, strict=True)])

    @classmethod
    def store(cls, array, index, tile):
        part = cls.window(array, index, tile.shape)
        part[...] = tile[: part.shape[0], : part.shape[1]]

    extract = window

    @staticmethod
    def gather(array, indices):
        rows, columns = indices
        inside = (rows < array.shape[0]) & (columns < array.shape[1])
        return array[rows * inside, columns * inside] * inside

    @staticmethod
    def sum(tile, axis, keepdims):
        return tile.sum(axis, tile.dtype, keepdims=keepdims)

    @staticmethod
    def cumsum(tile, axis, reverse):
        flip = (lambda t: np.flip(t, axis)) if reverse else (lambda t: t)
        return flip(flip(tile).cumsum(axis, tile.dtype))

    @staticmethod
    def mma(a, b, c):
        return a.astype(c.dtype) @ b.astype(c.dtype) + c

    @staticmethod
    def cat(tiles, axis):
        return np.concatenate(tiles, axis)


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = self.random.choice(SHAPES)

    def load(self):
        pick = self.random.choice
        index = (pick([0, 1]), pick([0, 1]))
        return f"ct.load({pick('xy')}, {index}, {self.shape}, padding_mode=ct.PaddingMode.ZERO)"

    def tile(self, depth=2):
        pick, shape, (m, n) = self.random.choice, self.shape, self.shape
        if depth == 0 or self.random.random() < 0.2:
            return pick(VARIABLES)
        p, q, r = (self.tile(depth - 1) for _ in range(3))
        axis, small = pick([0, 1]), pick(["int8", "int16", "int64"])
        half = (m // 2, n) if axis == 0 else (m, n // 2)
        first, second = (
            f"ct.extract({t}, {(i, 0) if axis == 0 else (0, i)}, {half})"
            for t, i in ((p, 1), (q, 0))
        )
        a, b = (f"{t}.astype(ct.int8)" for t in (p, q))
        choices = [
            f"({p} {pick('+-*^')} {q})",
            f"({p} * 3 + {q} // 5)",
            f"ct.{pick(['minimum', 'maximum'])}({p}, {q})",
            f"ct.where({p} < {q}, {r}, {p})",
            f"{p}.transpose().reshape({shape})",
            f"{p}.reshape({shape[::-1]}).transpose()",
            f"({p}.astype(ct.{small}) * 7).astype(ct.int32)",
            f"(({p} & 255).astype(ct.float32) * 0.5).astype(ct.int32)",
            f"({p} - ct.{pick(['sum', 'max', 'min'])}({q}, axis={axis}, keepdims=True))",
            f"ct.cumsum({p}, axis={axis}, reverse={pick([True, False])})",
            f"({p} + ct.arange({n}, dtype=ct.int32)[None, :])",
            f"ct.cat(({first}, {second}), {axis})",
            f"ct.mma(ct.mma({a}, {b}.transpose(), ct.full({m, m}, 0, ct.int32)).astype(ct.int8),"
            f" {b}, {r})",
            f"ct.gather({pick('xy')}, ({p} & 7, ct.arange({n}, dtype=ct.int32)[None, :]))",
            self.load(),
        ]
        return pick(choices)

    def statements(self, count, depth):
        pick = self.random.choice
        for _ in range(count):
            kind = pick(["assign"] * 4 + ["swap", "store"] + ["for", "while", "if"] * (depth > 0))
            if kind == "assign":
                yield f"{pick(VARIABLES)} = {self.tile()}"
            elif kind == "swap":
                p, q = self.random.sample(VARIABLES, 2)
                yield f"{p}, {q} = {q}, {pick([p, self.tile(1)])}"
            elif kind == "store":
                yield f"ct.store({pick('xy')}, {pick([0, 1]), pick([0, 1])}, {self.tile(1)})"
            else:
                yield from self.control(kind, depth)

    def control(self, kind, depth):
        def body():
            return [f"    {line}" for line in self.statements(3, depth - 1)]

        i = f"{kind}_{depth}"
        if kind == "for":
            return [f"for {i} in range(n):", *body()]
        if kind == "while":
            return [f"{i} = n", f"while {i} > 0:", *body(), f"    {i} = {i} - 1"]
        return [f"if n > {self.random.choice([1, 2])}:", *body(), "else:", *body()]

    def source(self, name):
        lines = [f"{variable} = {self.load()}" for variable in VARIABLES]
        lines += self.statements(6, 2)
        lines += [f"ct.store(out, ({i}, 0), {variable})" for i, variable in enumerate(VARIABLES)]
        head = f"# tilec: {name} = {name}(*[int32[:, :]] * 3, n=int32)\n@ct.kernel\n"
        return head + "\n    ".join([f"def {name}(x, y, out, n):", *lines]) + "\n\n"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    text = "".join(Program(seed).source(f"program_{seed}") for seed in SEEDS)
    path = tmp_path_factory.mktemp("random") / "programs.py"
    path.write_text("import cuda.tile as ct\n\n" + text)
    references = {"ct": NumPyTiles}
    exec(text, references)
    return path, references


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(build, programs, rng, seed):
    path, references = programs
    m, n = Program(seed).shape
    for trips, layout in [(0, "compact"), (2, "padded"), (3, "transposed")]:
        expected = [rng.integers(-99, 99, (2 * m, 2 * n - 1), np.int32) for _ in range(2)]
        expected.append(np.zeros((4 * m, n), np.int32))
        arrays = [laid_out(array, layout) for array in expected]
        references[f"program_{seed}"](*expected, trips)
        build(path).entries[f"program_{seed}"](1, *arrays, trips)
        for array, reference in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(array, reference)
