"""Host functions through `tilec.load`."""

from types import SimpleNamespace

import numpy as np
import pytest
import tilec
from harness import run_tilec

FUNCTIONS = """
import dataclasses
import cuda.tile as ct
import torch
import warp as wp

@ct.kernel
def scale_tiles(x, out, factor):
    ct.store(out, ct.bid(0), (ct.load(x, ct.bid(0), 16) * factor).astype(out.dtype))

def scaled(x, factor, dtype=torch.float32):
    out = torch.empty(x.shape, dtype=dtype, device=x.device)
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(len(x), 16),), scale_tiles, (x, out, factor))
    return out

# tilec: several = several(x=float32[:], factor=float32)
def several(x, factor):
    assert factor > 0, "a factor is positive"
    return scaled(x, factor), len(x) + 1, scaled(x[1:], 2.0, torch.int64).reshape(-1, 1)

@dataclasses.dataclass
class Layer:
    flip: bool
    weight: torch.Tensor
    gain: float

# tilec: model = model(dict(count=int8, name="m", layers=[Layer(bool_, float32[:], float64)] * 2))
def model(parts):
    first, second = parts["layers"]
    gain = first.gain * (-1 if second.flip else 1) + parts["count"]
    return scaled(first.weight, gain) + scaled(second.weight, second.gain)

@wp.kernel
def push(x: wp.array(dtype=wp.vec3), by: wp.vec3, out: wp.array(dtype=wp.vec3)):
    out[wp.tid()] = x[wp.tid()] + by

# tilec: pushed = pushed(wp.array(dtype=wp.vec3), (int8, wp.vec3))
def pushed(x, settings):
    out = wp.empty_like(x)
    wp.launch(push, len(x), inputs=[x, settings[1], out])
    return out
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    (folder / "functions.py").write_text(FUNCTIONS)
    done = run_tilec("functions.py", "-o", ".", "--target", "cpu", cwd=folder)
    assert done.returncode == 0, done.stderr
    return tilec.load(folder)


def twice(function, *arguments):
    """The second call takes the native launcher."""
    return [function(*arguments) for _ in range(2)]


@pytest.mark.parametrize("package", ["numpy", "torch"])
def test_results_are_made_like_the_first_array(library, package):
    module = pytest.importorskip(package)
    x = module.arange(3, dtype=module.float32)
    for first, count, last in twice(library.several, x, 0.5):
        assert (first.tolist(), count, last.tolist()) == ([0, 0.5, 1], 4, [[2], [4]])
        assert type(first) is type(last) is type(x) and last.dtype == module.int64


def test_the_caller_may_give_the_results(library):
    first, last = np.zeros(6, "f4")[::2], np.zeros((2, 1), "i8")
    assert library.several(np.ones(3, "f4"), 3, out=[first, last])[0] is first
    assert first.tolist() == [3] * 3 and last.tolist() == [[2]] * 2


def test_structs(library):
    layers = [SimpleNamespace(flip=n == 2, weight=np.float32([n, 1]), gain=n * 10) for n in (1, 2)]
    for out in twice(library.model, {"count": 3, "layers": layers}):
        assert out.tolist() == [33, 13]
    for parts, error, phrase in [
        ({"layers": layers}, TypeError, "`parts` lacks `count`"),
        ({"count": 3, "layers": layers[:1]}, TypeError, "`layers` lacks `item1`"),
        ({"count": 3, "layers": layers * 2}, TypeError, "more items"),
        ({"count": 300, "layers": layers}, OverflowError, "`parts.count`"),
    ]:
        with pytest.raises(error, match=phrase):
            library.model(parts)


def test_warp_arrays_and_vectors(library):
    wp = pytest.importorskip("warp")
    x = wp.ones(2, dtype=wp.vec3, device="cpu")
    for out in twice(library.pushed, x, (1, wp.vec3(1, 2, 3))):
        assert out.dtype is wp.vec3 and out.numpy().tolist() == [[2, 3, 4]] * 2


def test_errors(library):
    x = np.ones(3, "f4")
    with pytest.raises(tilec.LaunchError, match=r"functions\.py:18: a factor is positive"):
        library.several(x, -1.0)
    with pytest.raises(TypeError, match="several takes: x, factor"):
        library.several(x)
    with pytest.raises(TypeError, match="`x`: expected an array"):
        library.several([1.0], 1.0)
