"""Module-level code has the value that CPython gives it, or is refused. It never has another."""

import random
import re
import sys
from types import ModuleType

import pytest
from harness import run_tilec

HEADER = "import copy, dataclasses, enum, functools, math, types\nimport numpy as np\n"
KERNEL = """
import cuda.tile as ct
@ct.kernel
def k():
    ct.static_assert(False, f"<<{X!r}>>")
"""
BOX = "class C:\n def __init__(s): s.n = 1\n"
CLOSURES = (
    "def make():\n a = []\n def add(n):\n  a.append(n)\n  return len(a)\n return add, lambda: a\n"
    "add, read = make()\n"
)

CACHED = "from functools import lru_cache as memo\n@memo\ndef f(*key): return [1]\n"

AGREED = [
    "import typing\nX = isinstance([1], typing.Sequence), isinstance(1, typing.Sequence)",
    "X = 0\nfor i in range(3):\n try: continue\n finally: X += 1",
    "def f(a):\n try: return len(a), a\n finally: a.append(1)\nX = f([])",
    "import functools\n@functools.cache\ndef f(): return [1]\nf2 = f()\nf2[0] = 2\nX = f()",
    "class E(enum.IntEnum): A = 1\nX = isinstance(E.A, int), isinstance(np.float64(1), float)",
    # What a class says about its own objects.
    "class C:\n def __class_getitem__(c, k): return k * 2\nX = C[4]",
    "class C:\n @property\n def a(s): return s.b\n @a.setter\n def a(s, v): s.b = v + 1\n"
    "c = C()\nc.a = 1\nX = c.a",
    "class E(str, enum.Enum): A = 'a'\nX = E.A == 'a', {'a': 1}.get(E.A), E('a') is E.A",
    "class E(enum.IntEnum): A = 1\nn = 1\nX = (E.A,) == (1,), {E.A: 3}.get(1), E.A is n",
    # Changes in place, by any name, and in the order of the file.
    "a = [1, 2]\nb = a\nb.append(3)\nX = a",
    "a = [1, 2]\nb = a\na.append(3)\nX = b",
    "a = [1, 2]\nb = a\nb += [3]\nX = a",
    "a = {'k': [1]}\nb = a['k']\nb[0] = 5\nX = a",
    "a = {'k': [1]}\nb = a.get('k')\nb[0] = 5\nX = a",
    "a = [1]\nc = []\nc.append(a)\nc[0].append(2)\nX = a",
    "t = ([1],)\nt[0].append(2)\nX = t",
    "a = [[1], [2]]\nfor row in a:\n row[0] *= 3\nX = a",
    "a = [1]\ndef f(z):\n z.append(2)\nb = a\nf(b)\nX = a",
    "a = [64]\nfirst = a[0]\na[0] = 128\nX = a[0], first, a[0]",
    "a = {'t': 1}\ndef get(): return a['t']\nfirst = get()\na['t'] = 2\nX = get(), first",
    "a = {'x': 1}\na.update({'y': 3}, x=2)\nX = a",
    "sizes = [1]\nrun = {'sizes': sizes}\nrun['clock'] = __import__('time').time()\nX = sizes",
    BOX + "c = C()\nold = c.n\nsetattr(c, 'n', 4)\nX = c.n, old",
    "class A:\n n = 1\nclass B(A): pass\nA.n = 2\nX = B.n",
    # The module's own dictionary, where it is only read, or X is out of its reach.
    "X = 1\nfor n in (1, 2):\n globals()[f'kernel_{n}'] = n",
    "X = 1\nglobals().update(Y=2)\nglobals()['X2'] = 2",
    "X = 1\nglobals().update({'X': 2})\nX = math.floor(3.5)",
    "Y = 1\nX = Y\nglobals()['Y'] = 2",
    "X = 1\nseen = 'X' in globals(), globals()['X'], globals().get('X'), eval('X', globals())",
    "X = 1\ndef f():\n locals()['X'] = 2\n exec('X = 2', {})\nf()",
    # Special methods.
    "class C:\n def __bool__(s): return False\nX = 1 if C() else 2",
    "class C:\n def __len__(s): return 0\nX = not C(), len(C())",
    "class C:\n def __eq__(s, o): return True\nX = C() != 3, 3 == C(), 3 != C()",
    "class C:\n def __gt__(s, o): return o == 3\nX = 3 < C(), 4 < C()",
    "class C:\n def __getattr__(s, n): return 7\nX = getattr(C(), 'q', 1)",
    BOX + " def __setattr__(s, n, v): object.__setattr__(s, n, v * 2)\nX = C().n",
    "class C:\n def __add__(s, o): return 1\n def __iadd__(s, o): return 2\nX = C()\nX += 0",
    "class A:\n n = 1\nclass B(A): pass\nclass C(A):\n n = 2\nclass D(B, C): pass\nX = D.n",
    "class E(enum.IntEnum):\n OFF = 0\n ON = 1\nX = bool(E.OFF), bool(E.ON)",
    "@dataclasses.dataclass(eq=False)\nclass D:\n a: int = 1\nX = D() == D()",
    "@dataclasses.dataclass\nclass D:\n a: int = dataclasses.field(compare=False)\n"
    "X = D(1) == D(2)",
    "@dataclasses.dataclass\nclass D:\n a: int = dataclasses.field(default=1, kw_only=True)\n"
    " b: int = 2\nX = D(5).a, D(5).b",
    # Numbers, sets and text.
    "X = 2**53 + 1 == float(2**53), 2**53 + 1 > float(2**53), 2.0**53 < 2**53 + 1",
    "X = int(~np.uint32(0)), int(np.uint8(3) << 7), int(np.int32(-7) // 2)",
    "X = float(np.float32(1) / 3), float(np.float16(0.1) + 1), float(np.sqrt(np.float32(2)))",
    "X = math.log(1000, 10), math.log(8), math.cbrt(8)",
    "X = {1, 2} == {2, 1}, {1} == [1], [1] == {1}, {2} <= {1, 2}, {1, 3} > {2}",
    "X = list({3, 1, 2}), {1, 2} - {1}, {1, 2} & {2, 3}, {2} | {1, 2}",
    "X = len('é'), '1.6.'.split('.'), ''.split('.'), hasattr((1,), 'shape')",
    "s = {64, 16, 8}\nX = sorted(s), max(s), sum(s), len(s), 8 in s, sorted(n // 2 for n in s)",
    "X = {n % 3 for n in {16, 32}} == {1, 2}, all(n > 1 for n in {16, 32}), bool({16, 32})",
    "x = np.float32(0.1)\nX = bool(x == 0.1), bool(x > 0.1), bool(x == np.float64(0.1))",
    "X = [np.float16(0.1)] == [0.1], 0.1 in (np.float32(0.1),)",
    "X = bool(np.int64(2**53 + 1) == 2.0**53)",
    "X = int(np.uint8(200) + np.int8(100)), int(np.int32(-1) * np.uint32(3))",
    "X = int(np.int8(100) + np.int16(100)), float(np.uint64(2**63) + np.int8(-1))",
    "X = [float(np.float16(0.1) * n(3)) for n in (np.int8, np.int16, np.int32, np.float32, int)]",
    "X = float(np.float32(1) - 0.9999999), int(np.bool_(1) + np.bool_(1)), int(np.bool_(1) + 1)",
    "class E(enum.IntEnum): A = 4\nX = str(E.A), f'{E.A} {E.A:02d} {E.A!r}'",
    "class E(int, enum.Enum): A = 4\nX = str(E.A)",
    "N = types.SimpleNamespace\nX = N(a=1, b=2) == N(b=2, a=1), N(a=1) != N(a=2), N(a=1) in [N()]",
    BOX + "X = [hasattr(x, '__class__') for x in (1, None, C, C(), ())], C().__class__ is C",
    BOX + "X = hasattr(C(), '__len__'), hasattr(1, '__iter__'), hasattr(None, 'real')",
    # Shallow copies share their parts, and a cache gives all its callers one object.
    "a = [[1]]\nb = copy.copy(a)\nb[0].append(2)\nb.append(3)\nX = a",
    "a = {'k': [1]}\ncopy.copy(a)['k'].append(2)\nX = a",
    BOX + "c = C()\nc.a = [1]\nd = copy.copy(c)\nd.n = 2\nd.a[0] = 2\nX = c.n, c.a",
    "a = {'t': 1}\ndef f():\n b = copy.copy(a)\n b['t'] = 2\nf()\nX = a",
    CACHED + "f().append(2)\nX = f(), f(1)",
    CACHED + "first = f((1, np.int8))\nfirst[0] = 2\nX = f((1, np.int8))",
    "def g(): return ([1],)\nf = functools.cache(g)\nf()[0].append(2)\nX = f(), g()",
    "@functools.lru_cache(0)\ndef f(): return [1]\nf().append(2)\nX = f()",
    # Changes that no name of the changed object shows.
    CLOSURES + "add(2)\nadd(3)\nX = read()",
    CLOSURES + "first = add(2)\nX = add(3)",
    "a = [1]\npush = a.append\npush(2)\nX = a",
    "def f(n, seen=[]):\n seen.append(n)\n return len(seen)\nf(1)\nX = f(2)",
    "class C:\n n = 0\n def __init__(s, c): c.n += 1\nC(C)\nX = C.n",
    "def make():\n def f(): pass\n f.n = 1\n return f\nf = make()\nf.n = 2\nX = f.n",
    "a = {'t': 1}\ndef get(): return a\nget()['t'] = 2\nX = a['t']",
    "a = [1]\nprint(a, end='')\nnp.zeros(a)\nX = a",
    "a = [1]\ndef f():\n b = list(a)\n b.append(2)\nf()\nX = a",
]
REFUSED = [
    "a = [[1]]\ndef f():\n b = copy.copy(a)\n b[0].append(2)\nf()\nX = a",
    "a = [[1]]\ndef f():\n for row in list(a):\n  row[0] = 2\nf()\nX = a",
    CACHED + "f()[0] = __import__('os').getpid()\nX = f()",
    CACHED + "def g(): f().append(2)\ng()\nX = f()",
    CACHED + "def g():\n a = f()\n a[0] = 2\ng()\nX = f()",
    "X = hasattr(1.5, 'is_integer')",
    BOX + "X = hasattr(C(), '__dict__')",
    "import os\nX = os.environ['HOME'] == 'a'",
    "class C:\n def __eq__(s, o): return True\nX = [C()] == [1]",
    "class L(list): pass\nX = bool(L())",
    "class C:\n __p = 1\n def f(s): return s.__p\nclass D(C): __p = 2\nX = D().f()",
    "class D:\n def __set__(s, o, v): pass\nclass C: d = D()\nc = C()\nc.d = 1\nX = c.d",
    "def make():\n n = 0\n def step():\n  nonlocal n\n  n += 1\n return step, lambda: n\n"
    "step, read = make()\nstep()\nX = read()",
    "def f():\n n = 0\n def step():\n  nonlocal n\n  n = 5\n step()\n return n\nX = f()",
    CLOSURES + "add(__import__('os').getpid())\nX = len(read())",
    "a = {'t': 1}\ndef f():\n b = a\n b['t'] = 2\nf()\nX = a['t']",
    "a = [[1]]\ndef f():\n for row in a:\n  row[0] = 2\nf()\nX = a",
    "a = [1]\ndef f(z): z.append(2)\ndef g(): f(a)\ng()\nX = a",
    BOX + " def bump(s): s.n += 1\nc = C()\ndef f(): c.bump()\nf()\nX = c.n",
    "a = [1]\ndef f(z, n): z.append(n)\nf(a, __import__('os').getpid())\nX = len(a)",
    "def f(z, n): z.append(n)\ndef g():\n a = []\n f(a, open)\n return len(a)\nX = g()",
    "import heapq\na = [2]\nheapq.heappush(a, 1)\nX = a[0]",
    "a = [1, 2, 3]\nnp.random.shuffle(a)\nX = a[0]",
    "def f(): f.n += 1\nf.n = 0\nf()\nX = f.n",
    "X = 1\nif (X := 4) > 2: pass",
    "g = (n for n in (1, 2))\nfirst = sum(g)\nX = sum(g)",
    "def f():\n z = zip((1,), (2,))\n return len(list(z)) + len(list(z))\nX = f()",
    "X = tuple({8, 1, 2})[0]",
    "X = [n for n in {'a', 'b'}][0]",
    "X = 0\nfor n in {8, 1}:\n X = n",
    "X = max({-8, 8}, key=abs)",
    "a = [[1]]\nfor row in a:\n row[0] = __import__('os').getpid()\nX = a",
    "a = {'t': 1}\ndef f(d):\n d['t'] = __import__('os').getpid()\nf(a)\nX = a['t']",
    "a = [1]\nb = a\nb[0] = __import__('os').getpid()\nX = a",
    "def f():\n a = [1]\n b = a\n b[0] = __import__('os').getpid()\n return a[0]\nX = f()",
    "X = 1\nglobals()['X'] = 2",
    "X = 1\nfor key in 'X':\n vars()[key] = 2",
    "X = 1\nglobals().update(X=2)",
    "X = 1\nglobals().update({'X': 2})",
    "X = 1\nexec('X = 2')",
    "X = 1\ndef load(names): names['X'] = 2\nload(globals())",
    "def load(text): exec(text, globals())\nX = 1\nload('X = 2')",
    "names = globals()\nX = 1\nnames['X'] = 2",
    "import sys\nX = 1\nsys.modules[__name__].X = 2",
    "import sys\nX = 1\nsetattr(sys.modules[__name__], 'X', 2)",
    "import sys\nthis = sys.modules[__name__]\nX = 1\nthis.X = 2",
    "from math import pi as X\nexec('X = 2')",
    "X = getattr(np, 'euler_gamma', 0.5)",
    "X = hasattr((1,), '__len__')",
    "X = hasattr('a', 'strip')",
    "X = math.log(0)",
    "class A:\n def __new__(c): return 5\nX = A() == 5",
    "class M(type): pass\nclass A(metaclass=M): pass\nX = A.__name__",
    "class A:\n n = 1\n def __init_subclass__(c): c.n = 2\nclass B(A): pass\nX = B.n",
    "def f():\n try:\n  return 1\n finally:\n  return 2\nX = f()",
]


def by_python(program):
    module = sys.modules["host_program"] = ModuleType("host_program")
    exec(HEADER + program, vars(module))
    return repr(module.X)


def by_tilec(folder, program, *options):
    """What each entry point makes of X."""
    (folder / "k.py").write_text(HEADER + program + KERNEL)
    errors = run_tilec("k.py", "-o", "out", *options, cwd=folder).stderr
    return re.findall(r"error: Static assertion failed: <<(.*)>>", errors) or errors


@pytest.mark.parametrize("program", AGREED)
def test_agreed(tmp_path, program):
    assert by_tilec(tmp_path, program) == [by_python(program)]


@pytest.mark.parametrize("program", REFUSED)
def test_refused(tmp_path, program):
    assert "the value of `X` cannot be known" in by_tilec(tmp_path, program)


def test_each_signature_changes_an_object_once(tmp_path):
    program = "N = 1\nX = [0]\nX.append(N)\nX.append(7)"
    options = ["--sig=a = k(N=2)", "--sig=b = k()", "--sig=c = k(N=3)"]
    assert by_tilec(tmp_path, program, *options) == ["[0, 2, 7]", "[0, 1, 7]", "[0, 3, 7]"]


def test_changes_to_another_module(tmp_path):
    (tmp_path / "settings.py").write_text("N = 1\nTWICE = 2 * N\nTABLE = [1]\nFIRST = TABLE[0]")
    program = "import settings\nfrom settings import TABLE\nsettings.N = 5\nTABLE[0] = 3\n"
    found = by_tilec(tmp_path, program + "X = TABLE, settings.FIRST, settings.TWICE")
    assert found == ["([3], 1, 2)"]
    assert by_tilec(tmp_path, program + "X = settings.TABLE") == ["[3]"]
    assert "cannot be known" in by_tilec(tmp_path, program + "X = settings.N")
    unknown = "import os, settings\nsettings.TABLE[0] = os.getpid()\n"
    assert "cannot be known" in by_tilec(tmp_path, unknown + "X = settings.TABLE")
    assert by_tilec(tmp_path, unknown + "X = settings.FIRST") == ["1"]


@pytest.mark.parametrize(
    "change",
    [
        "setattr(settings, 'N', 5)",
        "vars(settings).update(N=5)",
        "settings.__dict__[chr(78)] = 5",
        "def configure(): settings.N = 5\nconfigure()",
    ],
)
def test_other_ways_to_assign_in_another_module(tmp_path, change):
    (tmp_path / "settings.py").write_text("N = 1\ndef one(): return 1")
    program = f"import settings\n{change}\n"
    assert "cannot be known" in by_tilec(tmp_path, program + "X = settings.N")
    assert by_tilec(tmp_path, program + "X = settings.one()") == ["1"]


def test_a_kernel_from_a_factory_is_not_taken_for_a_setting(tmp_path):
    (tmp_path / "k.py").write_text(
        "import cuda.tile as ct\ndef make():\n @ct.kernel\n def inner(): pass\n return inner\n"
        "made = make()\nglobals().update({})\n"
    )
    assert "kernel made" in run_tilec("k.py", "--emit", "ir", cwd=tmp_path).stdout


def random_program(rng):
    """Lists of numbers that are aliased, nested, changed and read, and shown in another order."""
    lists, numbers, lines = ["a"], ["n"], ["a = [1, 2]", "n = 3", "def put(z, v): z[0] = v"]
    for i in range(14):
        a, b, n = rng.choice(lists), rng.choice(lists), rng.choice(numbers)
        line = rng.choice(
            [
                f"l{i} = {a}",
                f"l{i} = [{n}, {a}[0]]",
                f"l{i} = {a} + {b}",
                f"t{i} = {{'k': {a}}}\nl{i} = t{i}['k']",
                f"n{i} = {a}[0] + {b}[-1]",
                f"def f{i}(): return len({a})\nn{i} = f{i}()",
                f"{a}[0] = {n} + {i}",
                f"{a}.append({n})",
                f"{a} += [{i}]",
                f"t{i} = ({a},)\nt{i}[0][1] += 1",
                f"for row in ({a}, {b}):\n row[1] += {n}",
                f"put({a}, {n})",
            ]
        )
        lines.append(line)
        lists += re.findall(r"^(l\d+) =", line, re.MULTILINE)
        numbers += re.findall(r"^(n\d+) =", line, re.MULTILINE)
    shown = rng.sample(lists + numbers, len(lists + numbers))
    return "\n".join([*lines, f"X = {', '.join(shown)}"])


@pytest.mark.parametrize("seed", range(60))
def test_random_changes(tmp_path, seed):
    program = random_program(random.Random(seed))
    assert by_tilec(tmp_path, program) == [by_python(program)], program
