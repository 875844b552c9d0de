"""Host functions give what the same Python gives under PyTorch."""

import inspect
import runpy

import harness
import numpy as np
import pytest
import tilec
import torch
from harness import KERNELS, laid_out

FUNCTIONS = {
    name: value
    for name, value in runpy.run_path(KERNELS / "host_arrays.py").items()
    if inspect.isfunction(value)
}
DIFFERENTIATED = [
    "arithmetic",
    "views",
    "sums",
    "joined",
    "overlapping",
    "looped",
    "picked",
    "product",
]


def close(found, wanted):
    wanted = wanted.detach().numpy() if torch.is_tensor(wanted) else np.asarray(wanted)
    assert np.shape(found) == wanted.shape
    tolerance = 2e-3 if wanted.dtype == np.float16 else 2e-4
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def rms_norm(x, weight, eps=1e-6):
    return x * torch.rsqrt(x.square().mean(1, keepdim=True) + eps) * weight


@pytest.fixture
def arrays(build):
    signatures = [f"--sig={name} = {name}(x=float32[:, :], y=float32[:, :])" for name in FUNCTIONS]
    return build("host_arrays.py", *signatures)


@pytest.fixture
def cutile(build):
    return build("host_cutile.py", "--signatures", KERNELS / "host_cutile.txt")


@pytest.fixture
def warp(build):
    return build("host_warp.py", "--signatures", KERNELS / "host_warp.txt")


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    ("shape", "layout"), [((1, 2), "compact"), ((19, 131), "compact"), ((6, 9), "transposed")]
)
def test_array_operations(arrays, rng, name, shape, layout):
    x, y = normal(rng, *shape), normal(rng, *shape)
    found = getattr(arrays, name)(laid_out(x, layout), laid_out(y, layout))
    wanted = FUNCTIONS[name](torch.tensor(x), torch.tensor(y))
    if not isinstance(wanted, tuple):
        found, wanted = (found,), (wanted,)
    for mine, theirs in zip(found, wanted, strict=True):
        close(mine, theirs)


def test_argsort_is_stable_and_puts_nan_last(arrays, rng):
    x = rng.choice(np.float32([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan]), (333, 1))
    places = np.arange(333, dtype=np.float32)[:, None]
    close(arrays.sorted_rows(x, places), places[np.argsort(x[:, 0], kind="stable")])


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_gradients_of_array_operations(build, rng, name):
    signatures = [f"--sig={n} = {n}(x=float32[:, 5], y=float32[:, 5])" for n in DIFFERENTIATED]
    library = build("host_arrays.py", "--backward", *signatures)
    arguments = [laid_out(normal(rng, 7, 5), layout) for layout in ("compact", "padded")]
    leaves = [torch.tensor(argument, requires_grad=True) for argument in arguments]
    wanted = FUNCTIONS[name](*leaves)
    wanted = wanted if isinstance(wanted, tuple) else (wanted,)
    results = [result.detach().numpy() for result in wanted]
    floats = [result for result in wanted if result.is_floating_point()]
    seeds = [torch.randn_like(result) for result in floats]
    torch.autograd.backward(floats, seeds)
    found = np.zeros((2, 7, 5), np.float32)
    entry = getattr(library, f"{name}_backward")
    entry(*arguments, *results, *found, *(seed.numpy() for seed in seeds))
    for mine, leaf in zip(found, leaves, strict=True):
        close(mine, np.zeros((7, 5)) if leaf.grad is None else leaf.grad)


@pytest.mark.parametrize("width", [1, 16, 17, 64])
def test_the_call_picks_the_tile_size(cutile, rng, width):
    x, weight = normal(rng, 3, width), normal(rng, width)
    close(cutile.rms(x, weight, 0.25), rms_norm(torch.tensor(x), torch.tensor(weight), 0.25))


@pytest.mark.parametrize("layout", ["padded", "strided", "transposed"])
def test_a_result_may_have_any_strides(cutile, rng, layout):
    x, weight = normal(rng, 5, 20), normal(rng, 20)
    out = laid_out(np.zeros_like(x), layout)
    cutile.rms(x, weight, 1e-6, out=[out])
    close(out, rms_norm(torch.tensor(x), torch.tensor(weight)))


def test_a_launch_takes_a_list_of_arrays(cutile, rng):
    x, y = normal(rng, 2, 4)
    close(cutile.listed(x, y), x + 2 * y)


def test_a_result_may_be_an_argument(arrays, rng):
    x, y = normal(rng, 3, 5), normal(rng, 3, 5)
    wanted = FUNCTIONS["looped"](torch.tensor(x), torch.tensor(y))
    arrays.looped(x, y, out=[x])
    close(x, wanted)


@pytest.mark.parametrize(
    ("width", "weights", "out", "message"),
    [
        (8, 9, 8, r"host_cutile.py:\d+: weight has 9 elements, not 8"),
        (65, 65, 65, r"x.shape\[1\] <= 64"),
        (8, 8, 7, r"`out`"),
    ],
)
def test_bad_arguments(cutile, rng, width, weights, out, message):
    with pytest.raises(tilec.LaunchError, match=message):
        cutile.rms(normal(rng, 2, width), normal(rng, weights), 0.0, out=[normal(rng, 2, out)])


def test_a_check_comes_before_any_launch(cutile):
    x = np.ones(5, np.float32)
    with pytest.raises(tilec.LaunchError, match="n must be positive"):
        cutile.write_then_check(x, 0)
    assert x.all()
    cutile.write_then_check(x, 1)
    assert not x.any()


@pytest.mark.parametrize("repeats", [0, 1, 3])
def test_structs_loops_and_their_gradients(cutile, rng, repeats):
    x, seed = normal(rng, 5, 24), normal(rng, 5, 24)
    stack = [{"weight": normal(rng, 24), "gain": gain} for gain in (0.5, -0.25)]
    leaves = [torch.tensor(a, requires_grad=True) for a in (x, *(s["weight"] for s in stack))]
    wanted = leaves[0] + 0 * sum(leaves[1:])
    for _ in range(repeats):
        for layer, weight in zip(stack, leaves[1:], strict=True):
            wanted = rms_norm(wanted, weight) * layer["gain"] + wanted
    wanted.backward(torch.tensor(seed))
    out = cutile.layers(x, stack, repeats)
    close(out, wanted)
    gradients = [np.ones(leaf.shape, np.float32) for leaf in leaves]
    cutile.layers_backward(x, stack, repeats, out, *gradients, seed)
    for found, leaf in zip(gradients, leaves, strict=True):
        close(found, leaf.grad + 1)


def test_an_autograd_function_brings_its_backward(cutile, rng):
    x, seed = laid_out(normal(rng, 7, 11), "transposed"), normal(rng, 7, 11)
    out, gradient = cutile.reversal(x, 2.0), np.zeros((7, 11), np.float32)
    close(out, 6 * x)
    cutile.reversal_backward(x, 2.0, out, gradient, seed.copy())
    close(gradient, x - 6 * seed)


def test_gradients_through_launches_that_overwrite(warp, rng):
    start, seed, gravity = normal(rng, 40, 3), normal(rng, 40, 3), (0.0, -1.0, 0.5)
    leaf = torch.tensor(start, requires_grad=True)
    x, v = leaf, torch.zeros(40, 3)
    for _ in range(4):
        v = v + (torch.tensor(gravity) - x * x.square().sum(1, keepdim=True)) / 8
        x = x + v / 8
    total = v.square().sum()
    (total + (x * torch.tensor(seed)).sum()).backward()
    results = warp.simulate(start, gravity, 4)
    close(results[0], x)
    close(results[1], total[None])
    gradient = np.zeros_like(start)
    warp.simulate_backward(start, gravity, 4, *results, gradient, seed, np.ones(1, np.float32))
    close(gradient, leaf.grad)


@pytest.mark.parametrize("length", [1, 2, 17, 64, 300, 2049])
def test_warp_utilities(warp, rng, length):
    keys, values = rng.integers(-9, 9, (2, length), np.int32)
    order = np.argsort(keys, kind="stable")
    ordered, starts, total = warp.utilities(keys, values)
    assert (ordered == keys[order]).all() and total == values.sum()
    assert (starts == np.cumsum(values[order]) - values[order]).all()


def test_a_function_that_only_copies_and_fills_is_no_kernel(warp):
    source, target = np.int32([[1, 2, 3], [7, 7, 7]])
    warp.hand_over(source, target)
    assert source.tolist() == [0, 0, 0] and target.tolist() == [1, 2, 3]


@pytest.mark.parametrize("call", ["helpers.array_sum(tile)", "Doubler().add_(tile)"])
def test_a_bare_kernel_may_call_its_own_function_by_a_host_functions_name(tmp_path, call):
    (tmp_path / "helpers.py").write_text("def array_sum(tile):\n    return tile + tile\n")
    (tmp_path / "k.py").write_text(f"""\
import dataclasses
import cuda.tile as ct
import helpers
@dataclasses.dataclass(frozen=True)
class Doubler:
    def add_(self, tile):
        return tile + tile
def double(x):
    tile = ct.load(x, ct.bid(0), 4)
    ct.store(x, ct.bid(0), {call})
""")
    library = harness.build(
        "cpu", tmp_path / "out", tmp_path / "k.py", "--sig=k = double(int32[:])"
    )
    x = np.arange(8, dtype=np.int32)
    library.k(2, x)
    assert x.tolist() == [*range(0, 16, 2)]
