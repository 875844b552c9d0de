"""The two halves of generated CUDA build without nvcc. Running them needs a GPU."""

import ctypes

import pytest
from harness import run_tilec
from tilec import jit
from tilec.jit import halves

KERNELS = """
import cuda.tile as ct
import warp as wp

# tilec: product = product(*[float16[:, :]] * 3)
@ct.kernel
def product(a, b, c):
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.num_tiles(a, 1, (64, 16))):
        total = ct.mma(ct.load(a, (0, k), (64, 16)), ct.load(b, (k, 0), (16, 64)), total)
    ct.store(c, (0, 0), total.astype(c.dtype))

@wp.kernel
def factor(x: wp.array2d(dtype=float)):
    wp.tile_store(x, wp.tile_cholesky(wp.tile_load(x, (8, 8))))

@wp.kernel
def push(by: wp.vec2, x: wp.array(dtype=wp.vec2)):
    wp.printf("} %f", wp.sin(by.x) - wp.inf)
    wp.atomic_add(x, wp.tid() // 2, by)
"""


@pytest.mark.filterwarnings("error")
def test_each_half_builds(tmp_path):
    root = jit.toolkit() or pytest.skip("needs a CUDA toolkit with NVRTC")
    (tmp_path / "k.py").write_text(KERNELS)
    done = run_tilec("k.py", "-o", ".", "--target=cuda", "--arch=90a", "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    host = ctypes.CDLL(jit.attach(jit.build_host(root, tmp_path, "k")))
    assert host.k_product_cuda and host.k_push_cuda and host.tilec_set_resolver
    source = jit.device_source(tmp_path, "k")
    assert ctypes.c_char_p.in_dll(host, "tilec_device_source").value.decode() == source
    names = halves.kernel_names(source)
    assert names[0] == "product_hopper" and "product_general" in names
    for name in names[0], next(name for name in names if "factor" in name), names[-1]:
        cubin = jit.build_kernel(root, jit.device_copy(tmp_path), source, name, "90a").read_bytes()
        assert b".text.tilec_kernel\0" in cubin
        assert (b"vprintf" in cubin) == name.startswith("push")


@pytest.mark.slow
def test_nvcc_builds_what_nvrtc_cannot(tmp_path):
    root = jit.toolkit() or pytest.skip("needs a CUDA toolkit with NVRTC")
    source = "#include <limits.h>\n__global__ void __launch_bounds__(1) k(int* x) { *x = INT_MAX; }"
    with pytest.warns(match="limits.h"):
        assert b"tilec_kernel" in jit.build_kernel(root, tmp_path, source, "k", "80").read_bytes()


def test_emptying_minds_strings_comments_and_declarations():
    text = """#define TILEC_DEVICE __device__
TILEC_DEVICE int declared(int = {});
TILEC_DEVICE void gone() { asm("}"); /* } */ if (1) { // }
} } TILEC_DEVICE constexpr int kept() { return 1; }
// TILEC_DEVICE
int host() { return 2; }
"""
    start, end = text.index(' asm("'), text.index("} TILEC_DEVICE constexpr")
    assert halves.for_host(text) == text[:start] + text[end:]
