"""Random kernels whose gradients have schedules of their own, each with a grid and arguments.

Every program has four signatures: NAME as tilec likes, NAME_ordered deterministic, NAME_atomic in
one launch, and NAME_fresh, which sets its `inputs`' gradients and keeps that of `out`.
Several blocks add to the gradients of its `shared` arrays.
"""

import random
import textwrap

from harness import cdiv

HEADER = """import math

import cuda.tile as ct

F = ct.float64


def tile(array, index, shape):
    return ct.load(array, index, shape, padding_mode=ct.PaddingMode.ZERO).reshape(shape[-2:])


def count(n):
    return ct.arange(n, dtype=ct.int32)
"""
OPTIONS = {
    "": "",
    "_ordered": "deterministic=True",
    "_atomic": "one_launch=True",
    "_fresh": 'fresh_grads={}, keep_grads=["out"]',
}


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.name = f"{type(self).__name__.lower()}{seed}"
        self.body = self.write(seed)
        self.inputs = self.PARAMETERS.partition(", out")[0].split(", ")

    def pick(self, *choices):
        return self.random.choice(choices)

    def source(self, suffixes):
        lines = [
            f"# tilec: {self.name}{suffix} = {self.name}({self.TYPES}).options("
            f"{OPTIONS[suffix].format(self.inputs)})"
            for suffix in suffixes
        ]
        head = f"@ct.kernel\ndef {self.name}({self.PARAMETERS}):"
        return "\n".join(["", *lines, head, indented(self.body), ""])


def indented(text):
    return textwrap.indent(text, "    ")


class Product(Program):
    """out[h] = epilogue(a[h] b[h or h // 2 or 0]), under some mapping of blocks to tiles."""

    PARAMETERS = "a, b, bias, out"
    TYPES = "*[float64[:, :, :]] * 2, float64[:], float64[:, :, :]"

    def write(self, seed):
        self.m, self.n, self.k = m, n, k = self.pick((16, 32, 8), (32, 16, 16), (16, 16, 32))
        self.turned = self.pick(False, True), self.pick(False, True)
        self.mapping = ["plain", "persistent", "flat", "rows", "guarded", "split"][seed % 6]
        self.shared = "b" if self.mapping == "rows" else "ab"
        head = self.pick("h", "h // 2", "0")
        a = self.factor("a", "h", ("i", "k"), (m, k), self.turned[0])
        b = self.factor("b", head, ("k", "j"), (k, n), self.turned[1])
        a = self.pick(a, a, a, f"ct.sin({a})", f"{a} * ct.load(bias, 0, ())")
        trips = f"ct.cdiv(a.shape[{1 if self.turned[0] else 2}], {k})"
        bounds = self.pick(trips, trips, f"1, {trips} - 1", f"i, {trips}", f"min(j + 2, {trips})")
        bias = f"ct.load(bias, j, {n}, padding_mode=ct.PaddingMode.ZERO)"
        result = self.pick("total", f"total + {bias}", f"ct.tanh(0.2 * total + {bias})")
        store = f"ct.store(out, (h, i, j), ({result})[None])"
        if self.mapping == "split":
            bounds = f"part * 2, min(part * 2 + 2, {trips})"
            place = f"(h, i * {m} + count({m})[:, None], j * {n} + count({n}))"
            store = f"ct.atomic_add(out, {place}, total)"
        work = (
            f"total = ct.zeros(({m}, {n}), F)\nfor k in range({bounds}):\n"
            f"    total = ct.mma({a}, {b}, total)\n{store}"
        )
        sizes = f"rows, columns = ct.cdiv(out.shape[1], {m}), ct.cdiv(out.shape[2], {n})\n"
        decode = "h, i, j = t // (rows * columns), t % rows, (t // rows + t % rows) % columns\n"
        ids = "i, j, h = ct.bid(0), ct.bid(1), ct.bid(2)\n"
        every = "for t in range(ct.bid(0), out.shape[0] * rows * columns, ct.num_blocks(0)):\n"
        return sizes + {
            "plain": ids + work,
            "flat": "t = ct.bid(0)\n" + decode + work,
            "persistent": every + indented(decode + work),
            "rows": "h, i = ct.bid(0), ct.bid(1)\nfor j in range(columns):\n" + indented(work),
            "guarded": ids + "if j <= i:\n" + indented(work),
            "split": "i, j, h, part = ct.bid(0), ct.bid(1), ct.bid(2) // 3, ct.bid(2) % 3\n" + work,
        }[self.mapping]  # fmt: skip

    def factor(self, array, head, index, shape, turned):
        (row, column), (rows, columns) = (index[::-1], shape[::-1]) if turned else (index, shape)
        loaded = f"tile({array}, ({head}, {row}, {column}), (1, {rows}, {columns}))"
        gathered = (
            f"ct.gather({array}, ({head}, {row} * {rows} + count({rows})[:, None], "
            f"{column} * {columns} + count({columns})))"
        )
        return self.pick(loaded, loaded, gathered) + ".transpose()" * turned

    def launches(self, rng):
        """The last has a long sum for few owners, and a grid that leaves out a row of tiles."""
        for heads, m, n, k, missing in [(3, 37, 45, 50, 0), (1, 300, 20, 20, 1)]:
            a, b = rng.standard_normal((heads, m, k)), rng.standard_normal((heads, k, n))
            a = a.swapaxes(1, 2).copy() if self.turned[0] else a
            b = b.swapaxes(1, 2).copy() if self.turned[1] else b
            rows, columns = cdiv(m, self.m) - missing, cdiv(n, self.n)
            grid = {
                "flat": (heads * rows * columns,),
                "persistent": (5,),
                "rows": (heads, rows),
                "split": (rows, columns, 3 * heads),
            }.get(self.mapping, (rows, columns, heads))
            yield grid, [a, b, rng.standard_normal(n), rng.standard_normal((heads, m, n))]


class Attention(Program):
    """An online softmax, in some of the ways in which people write it."""

    shared = "kv"
    PARAMETERS = "q, k, v, bias, out, extra"
    TYPES = "*[float64[:, :, :]] * 3, float64[:, :], float64[:, :, :], float64[:, :]"

    def write(self, seed):
        head = self.pick("h", "h // 2")
        first, end, visible, guarded = [
            (0, "ct.cdiv(k.shape[1], 16)", "key < k.shape[1]", False),
            (0, "i + 1", "key <= query", False),
            ("max(i - 1, 0)", "i + 1", "(key <= query) & (query - key < 7)", True),
        ][seed % 3]
        guard = "ct.where(higher == -math.inf, 0.0, higher)" if guarded else "higher"
        scores = self.pick("s", "3 * ct.tanh(s / 3)", "s + tile(bias, (i, j), (16, 16))")
        peak = "ct.max(s, 1, keepdims=True)"
        candidate, shares, fade, lse = self.pick(
            (peak, "ct.exp(s - base)", "ct.exp(top - base)", "top + ct.log(weight)"),
            (
                f"{peak} * 0.7",
                "ct.exp2(s * 0.7 - base)",
                "ct.exp2(top - base)",
                "top + ct.log2(weight)",
            ),
            (
                peak,
                "ct.exp((s - base) * scale)",
                "ct.exp(scale * (top - base))",
                "top * scale + ct.log(weight)",
            ),
        )
        higher = self.pick(f"ct.maximum(top, {candidate})", f"ct.maximum({candidate}, top)")
        start = self.pick("zero - math.inf, zero", "zero + ct.load(bias, (0, h), ()), zero + 1")
        extra = self.pick("zero", lse, lse, "top * weight")
        values = f"tile(v, ({head}, j, 0), (1, 16, 16))"
        total = self.pick(
            f"ct.mma(shares, {values}, total * fade)", f"fade * total + shares @ {values}"
        )
        result = self.pick(
            "total / weight", "total * (2 / weight)", "ct.where(weight > 0, total / weight, 0)"
        )
        if seed % 4 == 1 and not guarded:
            total, result = f"(total * faded + shares @ {values}) / weight", "total"
        trip = f"""key = j * 16 + count(16)[None, :]
s = rows @ tile(k, ({head}, j, 0), (1, 16, 16)).transpose()
s = ct.where({visible}, {scores}, -math.inf)
higher = {higher}
base = {guard}
shares, fade, top = {shares}, {fade}, higher
faded = weight * fade
weight = faded + ct.sum(shares, 1, keepdims=True)
total = {total}"""
        loop = f"for j in range({first}, {end}):\n"
        steps = f"for at in range({first} * 16 + 3, ({end}) * 16, 16):\n    j = at // 16\n"
        loop = [
            loop + indented("if j + 1 != i:\n" + indented(trip)),
            steps + indented(trip),
            loop + indented(trip),
            loop + indented("if j + 2 == i:\n    continue\n" + trip),
        ][seed % 4]
        return f"""i, h = ct.bid(0), ct.bid(1)
scale = 1.5 + ct.sin(ct.load(bias, (1, 0), ()))
query, zero = i * 16 + count(16)[:, None], ct.zeros((16, 1), F)
rows, total = tile(q, (h, i, 0), (1, 16, 16)), ct.zeros((16, 16), F)
top, weight = {start}
{loop}
ct.store(out, (h, i, 0), ({result})[None])
ct.store(extra, (h, i), ({extra}).transpose())"""

    def launches(self, rng):
        q, k, v, out = rng.standard_normal((4, 3, 41, 7))
        yield (3, 3), [q, k, v, rng.standard_normal((41, 41)), out, rng.standard_normal((3, 41))]


class Norm(Program):
    """Rows that all use the same weights."""

    shared = "w"
    PARAMETERS = "x, w, b, out"
    TYPES = "float64[:, :], *[float64[:, :]] * 2, float64[:, :]"

    def write(self, seed):
        bias = self.pick("tile(b, (0, {j}), (1, 128))", "ct.load(b, (0, 1), ())")
        weights = self.pick(
            "tile(w, (0, {j}), (1, 128))",
            "ct.gather(w, (0, {j} * 128 + count(128)[None]), mask=count(128)[None] % 3 > 0)",
        )
        work = (
            "row = tile(x, (i, {j}), (1, 128))\n"
            f"row = row * ct.rsqrt(ct.sum(row * row) + 1) * {weights} + {bias}\n"
            "ct.store(out, (i, {j}), row)"
        )
        return "i = ct.bid(1) * ct.num_blocks(0) + ct.bid(0)\n" + [
            work.format(j=0),
            "for j in range(ct.cdiv(x.shape[1], 128)):\n" + indented(work.format(j="j")),
            "if i % 3 > 0:\n" + indented(work.format(j=0)),
        ][seed % 3]  # fmt: skip

    def launches(self, rng):
        """More blocks than any persistent grid has, and fewer."""
        for grid in [(101, 7), (3, 1)]:
            x, out = rng.standard_normal((2, grid[0] * grid[1], 140))
            yield grid, [x, *rng.standard_normal((2, 1, 140)), out]


def source(programs, suffixes=OPTIONS):
    return HEADER + "\n".join(program.source(suffixes) for program in programs)
