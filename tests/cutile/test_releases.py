"""What cuTile has added or changed since 1.6."""

import json
import os
import subprocess
import sys

import pytest
from harness import ROOT, TILEC, run_tilec

# A statement, the first release that takes it, and the first that no longer does.
CHANGES = [
    ("for i in range(n): return", "1.7", None),
    ("bool(n)", "1.7", None),
    ("ct.zeros(2, ct.int8)[...][:]", "1.8", None),
    ("ct.int8(127) + 1", "1.6", "1.8"),
    ("ct.uint64(2**63) * ct.uint64(2**63)", "1.6", "1.8"),
    ("-ct.uint8(1)", "1.6", "1.8"),
    ("ct.int32(1) << 32", "1.6", "1.8"),
    ("ct.uint8(-1.0)", "1.6", "1.8"),
    ("ct.astype(1e20, ct.int32)", "1.6", "1.8"),
    ("ct.static_assert(ct.__version__ < '1.8')", "1.6", "1.8"),
    ("ct.int8(126) + 1, -ct.int8(127), ct.uint8(-0.5), ct.int8(300)", "1.6", None),
]


@pytest.mark.parametrize(("statement", "first", "end"), CHANGES)
def test_a_release_is_chosen(tmp_path, statement, first, end):
    source = tmp_path / "k.py"
    source.write_text(f"import cuda.tile as ct\n@ct.kernel\ndef k(n):\n    {statement}\n")
    command = [source, "--emit", "ir", "--sig", "k = k(n=int32)", "--diagnostics", "json"]
    for release in ("1.6", "1.7", "1.8", "1.9"):
        done = run_tilec(*command, "--cutile", release)
        assert (done.returncode == 0) == (first <= release < (end or "2")), release
        assert bool(done.stderr) == bool(done.returncode)
    done = run_tilec(*command)
    found = [(item["severity"], item["line"]) for item in map(json.loads, done.stderr.splitlines())]
    assert (done.returncode, found) == (0, [("warning", 4)] if end else [])


def test_a_program_under_the_newest_package(python, newest_cutile):
    program = """
        import dataclasses, enum, pytest

        class Mode(enum.Enum):
            UP = 1

        @dataclasses.dataclass(frozen=True, order=True)
        class Point:
            x: int
            y: int
            def __add__(self, other):
                return Point(self.x + other.x, self.y + other.y)
            def __mul__(self, other):
                return NotImplemented
            def __rdivmod__(self, other):
                return divmod(other, self.x)

        @dataclasses.dataclass(frozen=True)
        class Job:
            out: object
            at: Point
            name: str

        def first_above(x, limit):
            for i in range(x.shape[0]):
                for j in range(2):
                    if ct.gather(x, i) + j > limit:
                        return 10 * i + j
            return -1

        @ct.kernel(num_worker_warps=16)
        def run(job, x, mode, dtype):
            p, q = job.at, Point(2, 5)
            results = (first_above(x, 6), first_above(x, 99), p < q, p >= q, p == q, p != q,
                       (p + q).y, divmod(7, p)[1], bool(p.x), mode.value,
                       ct.wrapping_add(ct.astype(p.y, dtype), 127),
                       ct.wrapping_sub(ct.astype(p.y, ct.uint8), 260),
                       ct.wrapping_mul(2**30, p.y + 1))
            for i, result in ct.static_iter(enumerate(results)):
                ct.scatter(job.out, i, ct.int64(result))
            print(f"<{p.x}>".join((job.name, f"{p.y}")))
            for i in range(9):
                if i == p.x:
                    return
                ct.atomic_add(job.out, 13, 1)

        out = np.zeros(14, np.int64)
        job = Job(out, Point(2, 3), "job")
        ct.launch(0, (1,), run, (job, np.int32([1, 6, 9]), Mode.UP, ct.int8))
        assert out.tolist() == [11, -1, 1, 0, 0, 1, 8, 1, 1, 1, -126, 255, 0, 2], out

        @ct.kernel
        def check(x, N: ct.Constant[int]):
            if N == 3:
                raise ct.static_exception(ValueError(f"{N} is odd"))
            if N == 5:
                Point(1, 2) * 2
            ct.store(x, 0, ct.truediv(ct.ones(N, x.dtype), 4, rounding_mode=ct.RoundingMode.FULL))

        x = np.zeros(4, np.float32)
        with pytest.raises(ct.StaticException, match=r"(?s)ValueError: 3 is odd.*in check"):
            ct.launch(0, (1,), check, (x, 3))
        with pytest.raises(ct.TileTypeError):
            ct.launch(0, (1,), check, (x, 5))
        search = ct.tune.exhaustive_search
        search([2, 4], 0, lambda n: (1,), check, lambda n: (x, n), flush_l2=False)
        assert x.tolist() == [0.25] * 4
    """
    assert "job<2>3" in python(program, packages=[newest_cutile])


def test_the_newest_documentation_by_the_plain_command(tmp_path, newest_cutile):
    path = [newest_cutile, ROOT / "python", ROOT / "tests/conformance/cutile"]
    script = "import examples, pathlib; print(*examples.differences(pathlib.Path(), bodies=True))"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"TILEC": TILEC, "PYTHONPATH": os.pathsep.join(map(str, path))},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "96 {}\n", done.stderr
