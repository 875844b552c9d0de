"""Random kernels whose gradients exist: their values stay bounded, and no input is overwritten.

Each takes matrices x, y, out and total of float64, and a trip count n.
"""

import random
import textwrap


class Program:
    """The statements that both dialects share. A subclass adds its own, and the expressions."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def pick(self, *makers):
        """One of some templates, with {e}, {f}, {v}, {w}, {k} and {i} filled in."""
        return self.random.choice(makers).format_map(self)

    def __getitem__(self, field):
        if field in "ef":
            return self.expression()
        if field in "vw":
            return self.random.choice("abc")
        return self.number() if field == "k" else self.index()

    def expression(self):
        self.depth += 1
        deep = self.depth > 2 or self.random.random() < 0.25
        text = self.pick(*(self.LEAVES if deep else self.OPERATIONS))
        self.depth -= 1
        return text

    depth = 0
    counters = ("n",)

    def index(self):
        return f"({self.random.choice(self.counters)} + {self.random.randrange(4)})"

    def block(self, levels):
        count = self.random.randint(1, 3)
        return "\n".join(self.statement(levels) for _ in range(count))

    def inner(self, levels):
        return textwrap.indent(self.block(levels - 1), "    ")

    def statement(self, levels):
        kinds = [self.simple] * 2 + [self.branch, self.loop] * (levels > 0)
        return self.random.choice(kinds)(levels)

    def simple(self, _levels):
        return self.pick(*self.STATEMENTS)

    def branch(self, levels):
        text = f"if {self.pick(*self.CONDITIONS)}:\n{self.inner(levels)}"
        return text + f"\nelse:\n{self.inner(levels)}" * self.random.randint(0, 1)

    def loop(self, levels):
        self.loops += 1
        counter, outer = f"t{self.loops}", self.counters
        stop = self.pick("{i} % 4", "n" if len(outer) == 1 else "2")
        self.counters = (*outer, counter)
        body = self.loop_body(levels)
        self.counters = outer
        if self.random.random() < 0.3:
            return f"{counter} = n - n\nwhile {counter} < {stop}:\n    {counter} += 1\n{body}"
        return (
            f"for {counter} in range({self.pick('0', '1')}, {stop}, {self.pick('1', '2')}):\n{body}"
        )

    def loop_body(self, levels):
        return self.inner(levels)

    def source(self, name):
        body = "\n".join(self.block(2) for _ in range(2))
        return self.FRAME.format(name=name, body=textwrap.indent(body, "    "))


class CuTile(Program):
    HEADER = "import cuda.tile as ct\n"
    GRID = 3
    FRAME = """
# tilec: {name} = {name}(*[float64[:, :]] * 4, n=int32)
@ct.kernel
def {name}(x, y, out, total, n):
    row = ct.bid(0)
    columns = ct.arange(8, dtype=ct.int32)[None, :]
    rows = ct.arange(4, dtype=ct.int32)[:, None]
    a = ct.load(x, (row, 0), (4, 8), padding_mode=ct.PaddingMode.ZERO)
    b = ct.load(y, (row, 0), (4, 8), padding_mode=ct.PaddingMode.ZERO)
    c = a * b
{body}
    ct.store(out, (row, 0), a + b * c)
"""
    LEAVES = (
        *["{v}"] * 4,
        "ct.load(x, ({i} % 3, 0), (4, 8), padding_mode=ct.PaddingMode.ZERO)",
        "ct.gather(y, (rows + row, columns * {i} % 7))",
    )
    OPERATIONS = (
        *["({e} + {f})", "({e} - {f})", "({e} * {f})", "({e} / (2 + ct.cos({f})))", "({e} * {k})"],
        *["ct.sin({e})", "ct.maximum({e}, {k})", "ct.where({v} > {k}, {e}, {f})"],
        "({e} * ct.max({v}, axis=1, keepdims=True))",
        "({e} + 0.2 * ct.sum({f}, axis=0, keepdims=True))",
        "({e} + ct.prod(ct.cos({f}), axis=1, keepdims=True))",
        "(0.2 * ct.cumsum({e}, axis=1))",
        "(0.1 * ({e} @ {v}.transpose()) @ {f})",
        "{e}.transpose().reshape((4, 8))",
    )
    STATEMENTS = (
        *["{v} = ct.tanh({e})", "{v} += 0.1 * ct.sin({e})", "a, b = b, ct.cos({e})"],
        "ct.atomic_add(total, (rows, (columns + {i}) % 5), {e})",
        "ct.store(out, (row, 0), {e})",
    )
    CONDITIONS = ("ct.sum({e}) > {k}", "({i} + row) % 2 == 0")

    def number(self):
        return f"{self.random.uniform(-1, 1):.3f}"


class WarpThreads(Program):
    HEADER = """import warp as wp

F = wp.float64
Matrix = wp.array2d(dtype=F)


@wp.func
def bend(u: F, v: F):
    if u > v + F(0.3):
        return u * v
    return wp.sin(u) - v
"""
    GRID = (11, 7)
    FRAME = """
# tilec: {name} = {name}().options(tiled=False, block_dim=32)
@wp.kernel
def {name}(x: Matrix, y: Matrix, out: Matrix, total: Matrix, n: int):
    row, own = wp.tid()
    a = x[row, own]
    b = y[row, own]
    c = a * b
    u = wp.vec3d(a, b, c)
    local = wp.zeros(4, dtype=F)
{body}
    out[row, own] = a + b * c + wp.length_sq(u) + local[own % 4]
"""
    LEAVES = (*["{v}"] * 4, "x[row, own]", "y[{i} % 11, 2]", "u[({i} + own) % 3]", "local[{i} % 4]")
    OPERATIONS = (
        *["({e} + {f})", "({e} - {f})", "({e} * {f})", "({e} / (F(2.0) + wp.cos({f})))"],
        *["wp.sin({e})", "wp.max({e}, {k})", "wp.where({v} > {k}, {e}, {f})", "bend({e}, {f})"],
        "wp.dot(u, wp.vec3d({e}, {k}, {v}))",
    )
    STATEMENTS = (
        *["{v} = wp.tanh({e})", "{v} += F(0.1) * wp.sin({e})", "a, b = b, wp.cos({e})"],
        "u[({i} + own) % 3] = wp.sin({e})",
        "u = wp.normalize(wp.cross(u, wp.vec3d({v}, {k}, {k})) + wp.vec3d({k}))",
        "local[({i} + row) % 4] = wp.sin({e})",
        "wp.atomic_add(total, row, {i} % 5, {e})",
        "out[row, own] = {e}",
    )
    CONDITIONS = ("{e} > {k}", "({i} + own) % 2 == 0", "{i} % 2 == 0")

    def number(self):
        return f"F({self.random.uniform(-1, 1):.3f})"

    def loop_body(self, levels):
        body = self.inner(levels)
        if self.random.random() < 0.5:
            return body
        jump = f"    if {self.pick(*self.CONDITIONS)}:\n        {self.pick('break', 'continue')}"
        return f"{body}\n{jump}\n{self.inner(1)}"


class WarpTiles(WarpThreads):
    """Seven lanes and a tile that they share. They part ways only within one statement."""

    GRID = 11
    FRAME = """
# tilec: {name} = {name}().options(tiled=True, block_dim=7, grid_rank=1)
@wp.kernel
def {name}(x: Matrix, y: Matrix, out: Matrix, total: Matrix, n: int):
    row, own = wp.tid()
    a = x[row, own]
    b = y[row, 0]
    c = a * b
    u = wp.vec3d(a, b, c)
    shared = wp.tile_load(y[row], shape=7)
{body}
    wp.tile_store(out[row], wp.tile(a + b * c) + shared)
"""
    LEAVES = (
        *["{v}"] * 3,
        *["x[row, own]", "y[row, {i} % 7]", "shared[own]", "shared[(own + {i}) % 7]"],
        "shared[{i} % 7]",
    )
    STATEMENTS = (
        *WarpThreads.STATEMENTS[:3],
        "{v} = wp.tanh(F(0.2) * wp.tile_sum(wp.tile({e}))[0])",
        "{v} = wp.untile(wp.tile_map(wp.sin, shared + wp.tile({e})))",
        "shared = wp.tile_map(wp.tanh, shared * wp.tile_max(wp.tile({v}))[0] + wp.tile({e}))",
        "c = wp.sin({e})\nshared[own] = c",
        "if {e} > {k}:\n    {v} = wp.sin({f})",
        "for step in range(own % 3):\n    {v} = wp.sin({e})",
        "wp.tile_atomic_add(total[0], shared)",
        "wp.atomic_add(total, row, {i} % 5, {e})",
    )
    CONDITIONS = ("({i} + row) % 2 == 0", "wp.tile_sum(shared)[0] > {k}")
    loop_body = Program.loop_body


def source(kind, seeds):
    return kind.HEADER + "\n".join(kind(seed).source(f"program{seed}") for seed in seeds)
