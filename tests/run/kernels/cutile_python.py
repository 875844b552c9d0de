"""Each `program_*` runs both as kernel code and as plain Python, and must log the same numbers."""

import contextlib
import dataclasses
import enum
import functools
import itertools
import operator
from typing import Any, NamedTuple

import cuda.tile as ct


def program_loops(log, n):
    total = 0
    for i in range(n, -3, -n + 1):
        if i % 3 == 1:
            continue
        for j in range(10):
            if j > i:
                break
            total += j
        log(total)
    while True:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        log(n)
        if n < 5:
            return


def first_square_above(n):
    i = 0
    while i < 100:
        if i * i > n:
            return i, i * i
        i += 1
    return -1, -1


def program_helpers(log, n):
    while True:
        n += 1
        if n % 4 == 0:
            found, index = (n, n + 1), 1
            break
    log(found[index])
    n -= 1

    def power(base, exponent=3):
        return 1 if exponent == 0 else base * power(base, exponent - 1)

    def weigh(*values, **weights):
        return values[-1] * weights["last"] + weights.get("bias", len(values))

    root, (square,) = first_square_above(n)[0], first_square_above(n)[1:]
    log(root + square)
    log(power(n))
    log(weigh(*(1, 2), n, last=4))
    log(1 if n in (3, 7) or 0 < n < 3 else 2)
    log(3 if (n, 1) == (7, 1) else 4)
    log(functools.reduce(operator.sub, (n, 2, root)))


def adder(amount):
    def add(x, twice=amount * 2):
        return x + amount + twice

    return add


def program_closures(log, n):
    late = 1
    read = lambda: late  # noqa: E731
    late = n
    log(read())
    add = adder(n) if n % 2 == 0 else adder(n * 10)
    log(add(1))
    for i in range(n % 4):
        add = adder(add(i))
    log(add(0))


class Mode(enum.Enum):
    SUM = 1
    DIFFERENCE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Pair:
    first: Any
    second: Any = dataclasses.field(default=5, repr=False)

    @property
    def total(self):
        return self.first + self.second

    def __call__(self, mode):
        return self.total if mode == Mode.SUM else self.first - self.second


@dataclasses.dataclass(frozen=True)
class Cells:
    log: Any

    def __setitem__(self, index, value):
        self.log(index * 100 + value)


def program_records(log, n):
    pair = Pair(1)
    for i in range(n):
        pair = dataclasses.replace(pair, first=pair.second, second=pair.total + i)
    log(pair(Mode.SUM))
    log(pair(Mode(2)) * Mode.DIFFERENCE.value)
    Cells(log)[n] = 3


@contextlib.contextmanager
def bracket(log, number):
    log(number)
    yield number + 1
    log(-number)


@contextlib.contextmanager
def double_bracket(log, number):
    with bracket(log, number) as inner:
        yield inner * 2
        log(inner)
    log(0)


def program_contexts(log, n):
    i = 0
    while i < 9:
        i += 1
        with bracket(log, i), double_bracket(log, n) as value:
            if i == 1:
                continue
            if i * 2 == n:
                break
            if i == 4:
                return
            log(value)
    log(99)


class Box(NamedTuple):
    rows: int
    columns: int = int("-4")


BOXES = sorted([Box(2), Box(3, 9), Box(1, 1)], key=lambda box: box.columns, reverse=True)


def program_static(log, n):
    for rows, columns in ct.static_iter(BOXES):
        log(rows * n + columns)
    log(ct.static_eval(min(BOXES, key=sum).columns + {"A": 1}["a".upper()]))
    table = ct.static_eval({k: k * k for k in range(4) if k != 2})
    for key, sign in ct.static_iter(itertools.product(sorted(table), (1, -1))):
        log(sign * table[key] * n)
    ct.static_assert(f"{len(table):02}" == "03", 1 // 0)
    log(ct.static_eval(sum([n * k for k in table.values()]) + (37).bit_length()))


def kernel_for(program):
    @ct.kernel
    def logged(out, n: int):
        def log(value):
            ct.scatter(out, ct.atomic_add(out, 0, 1) + 1, value)

        program(log, n)

    return logged


# tilec: loops = kernel_for(program_loops)(out=int32[:], n=int32)
# tilec: helpers = kernel_for(program_helpers)(out=int32[:], n=int32)
# tilec: closures = kernel_for(program_closures)(out=int32[:], n=int32)
# tilec: records = kernel_for(program_records)(out=int32[:], n=int32)
# tilec: contexts = kernel_for(program_contexts)(out=int32[:], n=int32)
# tilec: static = kernel_for(program_static)(out=int32[:], n=int32)


# tilec: printing = printing(x=int8[:, :], y=float16[:])
@ct.kernel
def printing(x, y):
    a, b = ct.load(x, (0, 0), (2, 2)), ct.load(y, 0, 2)
    print(a, b, "100%", (x.shape[0], "it's", Mode.SUM), Pair(a > 0), sep="|")
    ct.print(f"{b:+.1f} {x.shape[1]:04x} {1.5}" + "!", end="\n")
    ct.printf("%3d%% %lu %.2e\n", ct.bid(0), ct.uint64(2**63), b)
    print(ct.arange(128, dtype=ct.int64).reshape((2, 64)))


# tilec: asserting = asserting(x=int32[:])
@ct.kernel
def asserting(x):
    ct.assert_(ct.load(x, 0, 4) > 0, "all must be positive")
