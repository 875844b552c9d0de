"""Writes random cuTile kernels, and runs their text under NumPy for the expected results.

Floats only ever hold small whole numbers, so every result is exact in any order of evaluation.
"""

import math
import random
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint32"]
FLOATS = ["float16", "float32", "float64"]
INPUTS = {"ints": "int32", "bytes_": "uint8", "halves": "float16", "floats": "float32"}
INPUT_SHAPE = (37, 70)
MOST_ELEMENTS = 2048
BLOCKS = 3
RESULTS = 4


@dataclass(frozen=True)
class Tile:
    name: str
    dtype: str
    shape: tuple

    def __str__(self):
        return self.name


class Writer:
    """One kernel. Each `step_*` method adds a statement about the tile `a`, if it applies."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.tiles = []

    def kernel(self, name, steps):
        self.step_load(None)
        kinds = [getattr(self, kind) for kind in dir(self) if kind.startswith("step_")]
        while len(self.tiles) < steps:
            self.random.choice(kinds)(self.random.choice(self.tiles[-4:]))
        for row, tile in enumerate(self.tiles[-RESULTS:]):
            flat = f"ct.reshape(ct.astype({tile}, ct.int64), (1, 1, -1))"
            self.lines.append(f"ct.store(out, (ct.bid(0), {row}, 0), {flat})")
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"@ct.kernel\ndef {name}({', '.join(INPUTS)}, out):\n{body}"

    def define(self, text, dtype, shape, grows=False):
        if math.prod(shape) <= MOST_ELEMENTS:
            self.tiles.append(Tile(f"t{len(self.tiles)}", dtype, tuple(shape)))
            small = f"({text}) % 7 - 3" if grows and dtype in FLOATS else text
            self.lines.append(f"{self.tiles[-1]} = {small}")

    def extent(self):
        return self.random.choice([1, 2, 4, 8, 16, 32, 64])

    def loaded(self, shape, dtype, row="ct.bid(0)"):
        """An expression for fresh data, some of it from past the end of its array."""
        array = self.random.choice(list(INPUTS))
        box = (math.prod(shape[:-1]), shape[-1] if shape else 1)
        index = f"({row} % {-(-INPUT_SHAPE[0] // box[0])}, {(INPUT_SHAPE[1] - 1) // box[1]})"
        tile = f"ct.load({array}, {index}, {box}, padding_mode=ct.PaddingMode.ZERO)"
        return f"ct.reshape(ct.astype({tile}, ct.{dtype}), {shape})"

    def partner(self, a):
        """An expression of a's dtype that broadcasts to its shape."""
        alike = [b for b in self.tiles if b != a and (b.dtype, b.shape) == (a.dtype, a.shape)]
        if alike and self.random.random() < 0.6:
            return self.random.choice(alike)
        return self.loaded(tuple(self.random.choice([n, n, 1]) for n in a.shape), a.dtype)

    def step_load(self, _):
        shape = (self.random.choice([4, 16, 32]), self.extent())
        dtype = self.random.choice(INTEGERS + FLOATS)
        self.define(self.loaded(shape, dtype), dtype, shape)

    def step_gather(self, a):
        array = self.random.choice(list(INPUTS))
        index = f"ct.astype({a}, ct.int32) % 50 - 5"
        text = f"ct.gather({array}, ({index}, ct.bid(0)), padding_value=2)"
        self.define(text, INPUTS[array], a.shape)

    def step_arithmetic(self, a):
        operator = self.random.choice("+-*" if a.dtype in FLOATS else "+-*&|^")
        self.define(f"{a} {operator} {self.partner(a)}", a.dtype, a.shape, grows=True)

    def step_divide(self, a):
        divisor = self.random.choice([3, 4] if a.dtype[0] == "u" else [-4, -3, 2, 5])
        self.define(f"{a} {self.random.choice(['//', '%'])} {divisor}", a.dtype, a.shape)

    def step_choose(self, a):
        b, test = self.partner(a), self.random.choice(["<", ">=", "==", "!="])
        self.define(f"ct.where({a} {test} {b}, {a}, ct.maximum({b}, 1))", a.dtype, a.shape)

    def step_convert(self, a):
        dtype = self.random.choice(INTEGERS + FLOATS)
        exact = a.dtype in INTEGERS and dtype in INTEGERS
        self.define(f"ct.astype({a}{'' if exact else ' % 7'}, ct.{dtype})", dtype, a.shape)

    def step_reshape(self, a):
        shape = [1] * self.random.randint(1, 3)
        for _ in range(math.prod(a.shape).bit_length() - 1):
            shape[self.random.randrange(len(shape))] *= 2
        self.define(f"ct.reshape({a}, {tuple(shape)})", a.dtype, shape)

    def step_permute(self, a):
        axes = tuple(self.random.sample(range(len(a.shape)), len(a.shape)))
        self.define(f"ct.permute({a}, {axes})", a.dtype, [a.shape[axis] for axis in axes])

    def step_extract(self, a):
        part = tuple(min(n, self.extent()) for n in a.shape)
        index = "".join(f"ct.bid(0) % {n // m}, " for n, m in zip(a.shape, part, strict=True))
        self.define(f"ct.extract({a}, ({index}), {part})", a.dtype, part)

    def step_join(self, a):
        axis = self.random.randrange(len(a.shape))
        shape = [n * 2 if i == axis else n for i, n in enumerate(a.shape)]
        self.define(f"ct.cat(({a}, {self.loaded(a.shape, a.dtype)}), {axis})", a.dtype, shape)

    def step_collect(self, a):
        axis = self.random.randrange(len(a.shape))
        kind = self.random.choice(["sum", "max", "min", "argmax", "cumsum"])
        if a.shape[axis] > 128:
            return
        if kind == "cumsum":
            text = f"ct.cumsum({a}, {axis}, reverse={self.random.random() < 0.5})"
        else:
            text = f"ct.astype(ct.{kind}({a}, {axis}, keepdims=True), ct.{a.dtype})"
            text += f" + {a}" * (a.shape[axis] > 1)
        self.define(text, a.dtype, a.shape, grows=True)

    def step_multiply(self, a):
        if len(a.shape) == 2 and a.shape[1] <= 64:
            dtype, shape = self.random.choice(FLOATS[:2]), (a.shape[0], self.extent())
            b = self.loaded((a.shape[1], shape[1]), dtype)
            left = f"ct.astype({a} % 7, ct.{dtype})"
            text = f"ct.mma({left}, {b}, {self.loaded(shape, 'float32')})"
            self.define(text, "float32", shape, grows=True)

    def step_control(self, a):
        self.define(str(a), a.dtype, a.shape)
        b = self.tiles[-1]
        self.lines += [
            "for i in range(ct.bid(0) + 2):",
            f"    if (i + ct.bid(0)) % 3 == {self.random.randrange(3)}:",
            f"        {self.random.choice(['continue', 'break', f'{b} = {b} % 2'])}",
            f"    {b} = ({b} * 2 + {self.loaded(a.shape, a.dtype, 'i')}) % 7",
        ]


def numpy_cutile(block):
    """The part of `cuda.tile` that the kernels use, for one block."""

    def part(index, shape):
        return tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, shape, strict=True))

    def load(array, index, shape, padding_mode):
        return np.pad(array, [(0, n) for n in shape])[part(index, shape)]

    def store(array, index, tile):
        array[part(index, tile.shape)] = tile

    def gather(array, indices, padding_value):
        inside = (indices[0] >= 0) & (indices[0] < len(array))
        return np.where(inside, array[indices[0] % len(array), indices[1]], padding_value)

    def cumsum(x, axis, reverse):
        turn = (lambda y: np.flip(y, axis)) if reverse else (lambda y: y)
        return turn(turn(x).cumsum(axis, x.dtype))

    same = [*INTEGERS, *FLOATS, "reshape", "where", "maximum", "sum", "max", "min", "argmax"]
    return SimpleNamespace(
        **{name: getattr(np, name) for name in same},
        **{function.__name__: function for function in (load, store, gather, cumsum)},
        kernel=lambda function: function,
        bid=lambda axis: block,
        PaddingMode=SimpleNamespace(ZERO=None),
        astype=lambda x, dtype: x.astype(dtype),
        permute=np.transpose,
        cat=np.concatenate,
        extract=lambda x, index, shape: x[part(index, shape)],
        mma=lambda a, b, c: a.astype("f4") @ b.astype("f4") + c,
    )


def expected_output(source, name, inputs):
    out = np.zeros((BLOCKS, RESULTS, MOST_ELEMENTS), np.int64)
    for block in range(BLOCKS):
        scope = {"ct": numpy_cutile(block)}
        exec(source, scope)
        scope[name](*inputs, out)
    return out
