"""`--bind torch`. TILEC_TEST_BACKENDS=cuda runs these on a GPU."""

import subprocess

import pytest

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close


@pytest.fixture
def randn(device):
    torch.manual_seed(1)
    return lambda *shape, **options: torch.randn(shape, device=device, **options)


def gate(x, w):
    out = torch.empty_like(x)
    torch.ops.bound.gate(((x.shape[0] + 15) // 16,), x, w, out, 0.5)
    return out


def gated(x, w):
    return torch.ops.bound.gated(x, w, 0.5)


def both(x, w):
    return (gate(x, w) + gated(x, w)) / 2


def plain_gate(x, w):
    return x * w.tanh() * 0.5


def with_gradients(function, *inputs):
    out = function(*inputs)
    return out, torch.autograd.grad(out.square().sum(), [x for x in inputs if x.requires_grad])


def test_the_schema_marks_what_changes(ops):
    assert str(ops.gate.default._schema) == (
        "bound::gate(SymInt[] grid, Tensor x, Tensor w, Tensor(a3!) out, float k) -> ()"
    )


def test_grids_and_scalars(ops, device):
    out = torch.zeros(3, 2, dtype=torch.bfloat16, device=device).T
    ops.fill((2, 3), out, 5, negate=True)
    assert out.tolist() == [[-5, -6, -7], [-15, -16, -17]]
    ops.fill([1], out, -128, False)
    assert out[0].tolist() == [-128, -6, -7]


def test_a_bad_argument_is_named(ops, randn):
    x, half = randn(4), randn(2, 2, dtype=torch.bfloat16)
    for call, phrase in [
        (lambda: ops.gate([1], x, x.double(), x.clone(), 1.0), "`w` has dtype float64"),
        (lambda: ops.gate([1], x, x.cfloat(), x.clone(), 1.0), "`w` has a dtype"),
        (lambda: ops.gate([1], x, x.to_sparse(), x.clone(), 1.0), "`w` is not a dense tensor"),
        (lambda: ops.gate([1], x[None], x, x.clone(), 1.0), "`x` has rank 2"),
        (lambda: ops.gate([-1], x, x, x.clone(), 1.0), "of the grid"),
        (lambda: ops.gate((1,) * 5, x, x, x.clone(), 1.0), "the grid has 5"),
        (lambda: ops.fill([1], half, 128, True), "`small` is 128"),
        (lambda: ops.move([1], 1.0, randn(1, 3), (1, 2), None, randn(1, 3)), "`wind` must have 3"),
        (lambda: ops.move([1], 1.0, randn(1, 4), (1, 2, 3), None, randn(1, 3)), "`scene_speeds`"),
    ]:
        with pytest.raises(RuntimeError, match=phrase):
            call()
    assert x._use_count() == 1


@pytest.mark.parametrize("needs", [(True, True), (False, True)])
def test_autograd(ops, randn, needs):
    inputs = [randn(40, requires_grad=need) for need in needs]
    assert_close(with_gradients(gate, *inputs), with_gradients(plain_gate, *inputs))


def test_gradients_of_a_list_and_of_an_updated_view(ops, randn):
    def total(a, b, start):
        out = start * 1
        ops.total([1], [a, b, a], out[2:])
        return out

    inputs = [randn(n, dtype=torch.float64, requires_grad=True) for n in (4, 4, 6)]
    assert torch.autograd.gradcheck(total, inputs)


@pytest.mark.parametrize("drags", [False, True])
def test_structs_vectors_and_absent_arrays(ops, randn, drags):
    wind = randn(3)

    def move(speeds, drag, start):
        x = start.clone()
        ops.move([len(x)], 0.5, speeds, wind.tolist(), drag if drags else None, x)
        return x + 0 * drag[:, None]

    def plain(speeds, drag, start):
        return start + (speeds + wind) * 0.5 - wind * drag[:, None] * drags

    inputs = [randn(*shape, requires_grad=True) for shape in [(5, 3), (5,), (5, 3)]]
    assert_close(with_gradients(move, *inputs), with_gradients(plain, *inputs))


def test_an_output_that_is_also_an_input_has_no_gradient(ops, randn):
    x = randn(4, requires_grad=True) * 1
    with pytest.raises(RuntimeError, match="`out` is another argument too"):
        ops.gate([1], x, x.detach(), x, 1.0)


def test_autograd_learns_that_a_saved_tensor_was_overwritten(ops, randn):
    saved = randn(4)
    loss = (saved * randn(4, requires_grad=True)).sum()
    ops.gate([1], randn(4), randn(4), saved, 1.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_second_derivative_is_refused(ops, randn):
    x = randn(4, requires_grad=True)
    with pytest.raises(NotImplementedError, match="gated has no second derivative"):
        torch.autograd.grad(gated(x, x).sum(), x, create_graph=True)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_forward_mode_is_refused(ops, randn):
    x, forward_ad = randn(4), torch.autograd.forward_ad
    with forward_ad.dual_level():
        assert_close(gated(x, x), plain_gate(x, x))
        with pytest.raises(NotImplementedError, match="gated has no forward-mode gradient"):
            gated(forward_ad.make_dual(x, randn(4)), x)


def test_a_host_function(ops, randn):
    inputs = randn(40, requires_grad=True), randn(40, requires_grad=True)
    assert_close(with_gradients(gated, *inputs), with_gradients(plain_gate, *inputs))
    with pytest.raises(RuntimeError, match=r"ops\.py:\d+: the lengths differ"):
        gated(randn(3), randn(4))


def test_a_host_function_with_lists_state_and_several_results(ops, randn):
    def pairs(a, b, start):
        state = start * 1
        out, number = ops.pairs([a, b], 0.5, state)
        return out * number + state.sum()

    def plain(a, b, start):
        out = plain_gate(a, start)
        return out[:4].reshape(2, 2) * 5 + (b * out.tanh()).sum()

    inputs = [randn(5, requires_grad=True) for _ in range(3)]
    assert_close(with_gradients(pairs, *inputs), with_gradients(plain, *inputs))
    with pytest.raises(RuntimeError, match="`xs` must have 2 arrays"):
        ops.pairs([randn(5)], 0.5, randn(5))


def test_opcheck(ops, randn):
    x, w = randn(40, requires_grad=True), randn(40, requires_grad=True)
    torch.library.opcheck(ops.gate.default, ([3], x, w, randn(40), 0.5))
    torch.library.opcheck(ops.gated.default, (x, w, 0.5))
    torch.library.opcheck(ops.pairs.default, ([randn(7), randn(7)], 0.5, randn(7)))


def test_compile_with_dynamic_sizes(ops, randn, device):
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(both, fullgraph=True, dynamic=True, backend=backend)
    for size, stance in (40, "default"), (70, "fail_on_recompile"):
        inputs = randn(size, requires_grad=True), randn(size, requires_grad=True)
        with torch.compiler.set_stance(stance):
            assert_close(with_gradients(compiled, *inputs), with_gradients(plain_gate, *inputs))


def test_export(ops, randn):
    class Model(torch.nn.Module):
        def forward(self, x, w):
            return both(x, w)

    size = {0: torch.export.Dim("size")}
    program = torch.export.export(Model(), (randn(40), randn(40)), dynamic_shapes=(size, size))
    inputs = randn(70), randn(70)
    assert_close(program.run_decompositions().module()(*inputs), plain_gate(*inputs))


@pytest.mark.slow
def test_from_libtorch(built, tmp_path):
    from torch.utils import cpp_extension

    (tmp_path / "main.cpp").write_text("""
        #include <ATen/core/dispatch/Dispatcher.h>
        #include <ATen/ops/full.h>
        #include <dlfcn.h>
        int main(int, char** words) {
          if (dlopen(words[1], RTLD_NOW) == nullptr) return 1;
          const auto gated = c10::Dispatcher::singleton().findSchemaOrThrow("bound::gated", "");
          using Signature = at::Tensor(const at::Tensor&, const at::Tensor&, double);
          const auto out = gated.typed<Signature>().call(at::full(3, 2.0), at::full(3, 99.0), 1.5);
          printf("%g", out.sum().item<double>());
        }
    """)
    folder = cpp_extension.library_paths()[0]
    flags = [f"-I{path}" for path in cpp_extension.include_paths()]
    flags += [f"-L{folder}", f"-Wl,-rpath,{folder}", "-ltorch_cpu", "-lc10", "-std=c++20"]
    subprocess.run(["c++", "main.cpp", *flags, "-o", "app"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "app", built / "libbound_torch.so"]) == b"9"


def test_a_cuda_graph(ops, randn, device):
    if device != "cuda":
        pytest.skip("needs a GPU")
    x, w, graph = randn(40), randn(40), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = both(x, w)
    x.copy_(randn(40))
    graph.replay()
    assert_close(out, plain_gate(x, w))
    with pytest.raises(RuntimeError, match="`w` is not on the device"):
        gate(x, w.cpu())
