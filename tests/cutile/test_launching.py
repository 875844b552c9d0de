"""`python -m tilec` on unmodified cuTile programs."""

import numpy as np
import pytest
import tilec
from harness import run_tilec


def test_captured_values_are_recorded_and_build_without_python(python, tmp_path):
    (tmp_path / "settings.py").write_text("import os\nOFFSET = len(os.sep) * 100\n")
    program = """
        import dataclasses, enum, operator
        import settings

        TILE = int(np.ones(8).sum())

        @dataclasses.dataclass(frozen=True)
        class Step:
            apply: object
            amount: float

        Unmodelled = enum.Enum("Unmodelled", "A B")
        generator = np.random.default_rng()

        def make(steps):
            class Sign(enum.Enum):
                KEEP = 1
                FLIP = -1

            sign = Sign.FLIP

            @ct.kernel
            def chain(x, pair, SCALE: ct.Constant[float]):
                out, shift = pair
                tile = ct.load(x, 0, TILE)
                for step in ct.static_iter(steps):
                    tile = step.apply(tile, step.amount)
                if sign == Sign.FLIP:
                    tile = -tile
                else:
                    print(Unmodelled.A, np.complex64, generator)
                ct.store(out, 0, (tile * SCALE + shift + settings.OFFSET).astype(np.float64))

            return chain

        x, out = np.arange(8, dtype=np.float32), np.zeros(8)
        lambdas = [lambda a, b: a - b, lambda a, b, c=TILE: a * b + c]
        for first in lambdas * 2:
            kernel = make((Step(first, 2.0), Step(max, 3), Step(operator.add, 1)))
            ct.launch(0, (1,), kernel, (x, (out, 5), 0.5))
            print(out[-1])
    """
    assert python(program, "--record", "used.sig", "program.py").split() == ["102.0", "93.5"] * 2
    done = run_tilec(
        "program.py", "--signatures=used.sig", "--target=cpu", "-o", "out", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    library, x, out = tilec.load(tmp_path / "out"), np.arange(8, dtype=np.float32), np.zeros(8)
    assert list(library.entries) == ["chain", "chain_2"]
    library.chain_2(1, x, out, 7)
    np.testing.assert_array_equal(out, -(2 * x + 9) / 2 + 107)


def test_errors_and_specialisations_under_pytest(python):
    program = """
        from typing import Annotated
        from unittest.mock import patch
        import cuda.tile._compile
        import pytest

        @ct.kernel
        def fill(x: Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=(0,))], value):
            ct.store(x, 0, ct.full(x.shape, value, x.dtype))

        def test_one_build_for_each_specialisation():
            with patch("cuda.tile._compile.compile_tile", wraps=ct._compile.compile_tile) as build:
                for size, value in [(4, 1), (8, 2), (4, 3)]:
                    x = np.zeros(size, np.int8)
                    ct.launch(0, (1,), fill, (x, value))
                    assert (x == value).all()
            assert build.call_count == 2

        def test_a_diagnostic_becomes_an_exception():
            with pytest.raises(ct.TileTypeError, match="powers of two") as caught:
                ct.launch(0, (1,), fill, (np.zeros(3), 1))
            assert caught.value.loc.line == fill._pyfunc.__code__.co_firstlineno + 2

        @pytest.mark.parametrize(
            ("arguments", "error"),
            [([np.zeros(4)], TypeError), ([1, 1], TypeError), ([np.zeros(4), 2**31], OverflowError),
             ([np.zeros(4), "text"], TypeError), ([np.zeros(()), 1], ValueError),
             ([np.zeros(4, ">f8"), 1], ValueError), ([np.zeros(4, "f8,u1")["f0"], 1], ValueError),
             ([np.frombuffer(bytes(32)), 1], ValueError), ([np.zeros(4, "c8"), 1], TypeError),
             ([np.zeros(4), np.int32(1)], TypeError)],
        )
        def test_wrong_arguments(arguments, error):
            with pytest.raises(error):
                ct.launch(0, (1,), fill, arguments)
    """
    assert "12 passed" in python(program, "-m", "pytest", "-q", "program.py")


def test_child_processes_use_tilec_too(python):
    program = """
        import subprocess, sys

        @ct.kernel
        def check(n):
            ct.assert_(n > 0, "n is not positive")

        if sys.argv[1] == "child":
            ct.launch(0, (1,), check, (0,))
        else:
            child = subprocess.run([sys.executable, __file__, "child"], capture_output=True)
            print(child.stdout)
            sys.exit(child.returncode + 10)
    """
    assert "n is not positive" in python(program, "program.py", "--target", status=11)


def test_the_autotuner_times_our_builds(python):
    program = """
        @ct.kernel
        def count(x, TRIPS: ct.Constant[int]):
            for _ in range(TRIPS):
                ct.atomic_add(x, 0, 1)

        x = np.zeros(1, np.int64)
        found = ct.tune.exhaustive_search(
            [200_000, 1], 0, lambda trips: (1,), count, lambda trips: (x, trips)
        )
        print("best:", found.best.config, x[0] > 200_000)
    """
    assert "best: 1 True" in python(program)


def test_a_torch_program_that_asks_for_cuda_runs_on_the_cpu(python):
    pytest.importorskip("torch")
    program = """
        import torch

        @ct.kernel
        def double(x):
            ct.store(x, 0, ct.load(x, 0, 4) * 2)

        host = torch.ones(4, dtype=torch.bfloat16)
        drawn = torch.rand(4, device="cuda:0", generator=torch.Generator("cuda"))
        for x in host.cuda(), host.to("cuda"), drawn * 0 + 1:
            assert x.is_cuda and torch.cuda.is_available()
            before = x.cpu()
            ct.launch(torch.cuda.current_stream(), (1,), double, (x.cuda(),))
            torch.cuda.synchronize()
            print(x.sum().item(), (host + before).sum().item() / 2)
    """
    assert python(program).split() == ["8.0", "4.0"] * 3


def test_settings_that_the_program_changed_reach_the_kernel(python):
    program = """
        from types import SimpleNamespace

        class Base:
            A = 1
        class Settings(Base):
            B = 1
        held, space = Settings(), SimpleNamespace(d=1)

        @ct.kernel
        def read(x):
            ct.scatter(x, 0, ct.static_eval(Settings.A * Settings.B * held.c * space.d))

        if __name__ == "__main__":
            Base.A = 2
            Settings.B, held.c, space.d = np.array([3, 5, 7]).tolist()
            x = np.zeros(1, np.int32)
            ct.launch(0, (1,), read, (x,))
            print(x[0])
    """
    assert python(program).split() == ["210"]


def test_a_missing_script_is_a_usage_error(python):
    assert "cannot open absent.py" in python("", "absent.py", status=2)
