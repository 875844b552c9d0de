"""`--bind tvm-ffi`, from Python and from C++."""

import subprocess
import sys

import numpy as np
import pytest

tvm_ffi = pytest.importorskip("tvm_ffi")

PROGRAM = """
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>
#include <cstdio>

int main(int, char** words) {
  float data[][2] = {{1, 2}, {99, 99}, {0, 0}};
  int64_t size = 2;
  DLTensor x = {data[0], {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, nullptr, 0}, w = x, out = x;
  w.data = data[1];
  out.data = data[2];
  const auto module = tvm::ffi::Module::LoadFromFile(words[1]);
  module->GetFunction("gate").value()(1, &x, &w, &out, 3.0);
  std::printf("%g %g", data[2][0], data[2][1]);
}
"""


@pytest.fixture(scope="module")
def module(built):
    return tvm_ffi.load_module(str(built / "libbound_tvm_ffi.so"))


@pytest.mark.parametrize("grid", [3, (3,), [3, 1], tvm_ffi.Shape([3])])
def test_numpy(module, grid):
    x, out = np.arange(80, dtype="f4")[::2], np.zeros(40, "f4")
    module.gate(grid, x, np.ones(40, "f4"), out, 2)
    np.testing.assert_allclose(out, 2 * x * np.tanh(1), rtol=1e-6)


def test_lists_structs_and_absent_arrays(module):
    out = np.zeros(3)
    module.total(1, [np.ones(3), np.arange(3.0)], out)
    assert out.tolist() == [2, 3, 4]
    x = np.zeros((2, 3), "f4")
    module.move(2, 0.5, np.ones((2, 3), "f4"), (1, 3.0, 5), None, x)
    assert x.tolist() == [[1, 2, 3]] * 2


def test_torch(module, device):
    torch = pytest.importorskip("torch")
    out = torch.zeros(2, 2, dtype=torch.bfloat16, device=device)
    module.fill((2, 2), out, 1, True)
    assert out.tolist() == [[-1, -2], [-11, -12]]
    x = torch.arange(3.0, device=device)
    torch.testing.assert_close(module.gated(x, x, 2.0), 2 * x * x.tanh())


def test_results_are_made_or_given(module):
    x, large = np.arange(5, dtype="f4"), np.full(5, 99, "f4")
    out, number = module.pairs([x, x], 2.0, large.copy())
    assert (np.from_dlpack(out).tolist(), number) == ([[0, 2], [4, 6]], 5)
    given = np.zeros(5, "f4")
    assert module.gated(x, large, 3.0, given) is None and given.tolist() == [0, 3, 6, 9, 12]


def test_a_bad_argument_is_named(module):
    x = np.zeros(4, "f4")
    for arguments, error, phrase in [
        ((1, x, x), TypeError, r"gate takes \(grid, x, w, out, k\)"),
        ((1, x, 2.0, x, 1.0), TypeError, "`w` must be an array"),
        ((1, x, x, x, "one"), TypeError, "`k` must be a number"),
        ((1.5, x, x, x, 1.0), TypeError, "`grid` must be an integer"),
        ((1, x.astype("f8"), x, x, 1.0), ValueError, "`x` has dtype float64"),
    ]:
        with pytest.raises(error, match=phrase):
            module.gate(*arguments)


def test_from_cpp(built, tmp_path):
    def asked(option):
        command = [sys.executable, "-m", "tvm_ffi.config", option]
        return subprocess.check_output(command, text=True).split()

    (tmp_path / "main.cpp").write_text(PROGRAM)
    libraries = asked("--libdir")[0]
    flags = [*asked("--cxxflags"), f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltvm_ffi"]
    subprocess.run(["c++", "main.cpp", *flags, "-o", "app"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "app", built / "libbound_tvm_ffi.so"], text=True)
    assert printed == "3 6"
