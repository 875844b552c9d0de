"""What a Warp kernel cannot do is an error at its line."""

import harness
import pytest

REFUSED = [
    ("x[0] = x[0] * 2", "`*` does not apply to float32 and int32"),
    ("x[0] = 1", "the value stored must be float32, not int32"),
    ("v = wp.vec3() * wp.vec3()", "`*` does not apply to vec3f and vec3f"),
    ("v = wp.vec3()[3]", "index 3 is out of range"),
    ("v = 1; v = 1.0", "`v` is int32, and cannot become float32"),
    ("x[0] = wp.cross(1.0, 2.0)", "`cross` cannot be called with (float32, float32)"),
    ("x[0] = wp.lenght(x)", "did you mean `length`?"),
    ("x[0] = wp.static(x[0])", "compile time"),
    ("v = wp.texture_sample(wp.Texture1D(), 0.5, wp.vec3)", "gives float, vec2 or vec4, not vec3f"),
    ("v = wp.fabricarray(x)", "`wp.fabricarray`: Fabric arrays are not supported"),
    ("v = wp.volume_lookup(wp.uint64(0), 0, 0, 0, wp.mat33)", "a volume cannot hold mat33f"),
    ("t = wp.tile_load(x, 4) + wp.tile_load(x, 8)", "the shapes of tile[float32, 4] and"),
    ("t = wp.tile_load(x, x.shape[0])", "must be an integer constant"),
    ("wp.tile_store(x, wp.tile_zeros(4, int))", "cannot store tile[int32, 4] in array[float32]"),
    ("t = wp.tile_view(wp.tile_load(x, 4), 2, 3)", "does not fit in tile[float32, 4]"),
    ("t = wp.tile_map(print, wp.tile_load(x, 4))", "cannot do this for each element"),
    ('wp.printf("%d %d", 1)', "more conversions than there are values"),
    ("t = wp.array[()]", "the type of the elements is missing"),
    ("t = wp.tile[()]", "the type of the elements is missing"),
    ("t = wp.array(dtype=float, shape=())", "an array has 1 to 4 dimensions"),
]


def compile_kernels(folder, bodies):
    kernels = [
        f"@wp.kernel\ndef k{i}(x: wp.array[float]):\n    {b}\n" for i, b in enumerate(bodies)
    ]
    (folder / "k.py").write_text("import warp as wp\n" + "".join(kernels))
    done = harness.run_tilec("k.py", "-o", "out", "--strict", "--target", "cpu", cwd=folder)
    assert done.returncode == 1
    return [line for line in done.stderr.splitlines() if ": error: " in line]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    return compile_kernels(tmp_path_factory.mktemp("refused"), [body for body, _ in REFUSED])


@pytest.mark.parametrize("index", range(len(REFUSED)), ids=[body for body, _ in REFUSED])
def test_refusal(errors, index):
    (error,) = (line for line in errors if line.startswith(f"k.py:{4 + 3 * index}:"))
    assert REFUSED[index][1] in error


def test_tiles_with_per_thread_effects_need_a_launch_form(tmp_path):
    (error,) = compile_kernels(tmp_path, ["x[wp.tid()] = wp.tile_sum(wp.tile_load(x, 4))[0]"])
    assert "must say how it is launched" in error


@pytest.mark.parametrize("change", ["t[0] = 1.0", "t += t", "wp.tile_assign(t, t * 2.0)"])
def test_a_parameter_that_is_bound_anew_cannot_change_in_place(tmp_path, change):
    (tmp_path / "k.py").write_text(f"""\
import warp as wp
@wp.func
def twice(t: wp.tile[float, 4], flag: bool):
    {change}
    if flag:
        t = t * 2.0
    return t
@wp.kernel
def k(x: wp.array[float], flag: bool):
    t = wp.tile_load(x, 4)
    wp.tile_store(x, twice(t, flag) + t)
""")
    done = harness.run_tilec("k.py", "--emit", "ir", "--strict", cwd=tmp_path)
    assert done.stderr.startswith("k.py:4:")
    assert "give the new tile another name" in done.stderr


def test_the_empty_tuple_is_an_argument_of_a_typing_form(tmp_path):
    (tmp_path / "k.py").write_text("""\
from typing import Literal
import warp as wp
@wp.kernel
def k(x: wp.array[float, Literal[()]]): pass
""")
    done = harness.run_tilec("k.py", "--emit", "ir", "--strict", cwd=tmp_path)
    assert done.stderr.startswith("k.py:4:10: error: an extent must be an integer constant")
