"""Times the first launch's build of some cuTile kernels for sm_90, against NVIDIA's compiler.

    pip install 'cuda-tile[tileiras]' && python bench/gpu/build_time.py [--nvcc]

It needs no GPU. Each side goes from Python source to a cubin for aligned arrays; tilec also builds
the host code that launches it. Times are processor time, children included, with an empty cache but
for what all kernels share. --nvcc also times the whole file under nvcc, as `tilec.load` builds it.
"""

import io
import os
import resource
import runpy
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cuda.tile as ct
from cuda.tile import _cext, compilation
from tilec import build_cuda, jit
from tilec.hooks import builds
from tilec.jit import halves

HERE = Path(__file__).parent
STREAMING = HERE / "kernels/streaming.py"
MATMUL = HERE.parents[1] / "samples/matmul/matmul.py"
ATTENTION = HERE.parents[1] / "samples/attention/attention.py"
ROW, MATRIX, BATCH = ((ct.float16, rank) for rank in (1, 2, 3))
# A file, a kernel, and for each parameter a dtype and a rank, a dtype, or a constant.
KERNELS = [
    (STREAMING, "touch", [(ct.float32, 1)]),  # fills the caches, and is not counted
    (STREAMING, "add", [ROW, ROW, ROW, 1024, False]),
    (STREAMING, "transpose", [MATRIX, MATRIX, 64, 64, False]),
    (STREAMING, "softmax", [MATRIX, MATRIX, 4096, False]),
    (STREAMING, "layer_norm", [MATRIX, ROW, ROW, MATRIX, 4096, False]),
    (STREAMING, "rms_norm", [MATRIX, ROW, MATRIX, 4096, True]),
    (MATMUL, "matmul", [MATRIX, MATRIX, MATRIX, 128, 256, 64]),
    (MATMUL, "matmul", [MATRIX, MATRIX, MATRIX, 64, 64, 32]),
    (ATTENTION, "attend", [BATCH, BATCH, BATCH, BATCH, ct.float32, True, 128, 128, 128]),
]


def seconds(action: Callable[..., object], *arguments: Any) -> float:
    def now() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (0, resource.RUSAGE_CHILDREN))

    start = now()
    action(*arguments)
    return now() - start


def constraint(given: Any) -> Any:
    if not isinstance(given, tuple):
        return compilation.ScalarConstraint(given) if isinstance(given, ct.DType) else given
    dtype, rank = given
    return compilation.ArrayConstraint(
        dtype,
        rank,
        index_dtype=ct.int32,
        stride_lower_bound_incl=0,
        alias_groups=(),
        may_alias_internally=False,
        stride_constant=[None] * (rank - 1) + [1],
        stride_divisible_by=[8] * (rank - 1) + [1],
        shape_divisible_by=16,
        base_addr_divisible_by=16,
    )


def with_nvidia(kernel: Any, parameters: list[Any]) -> None:
    convention = compilation.CallingConvention.cutile_python_v1()
    signature = compilation.KernelSignature(list(map(constraint, parameters)), convention)
    compilation.export_kernel(
        kernel, [signature], io.BytesIO(), gpu_code="sm_90", output_format="cubin"
    )


def with_tilec(source: Path, name: str, parameters: list[Any], nvcc: bool) -> None:
    texts = [f"{p[0]}[{':,' * p[1]}]" if isinstance(p, tuple) else str(p) for p in parameters]
    with tempfile.TemporaryDirectory() as scratch:
        folder, root = Path(scratch), jit.toolkit()
        builds.generate(source, f"kernel = {name}({', '.join(texts)})", folder, "--arch", "90a")
        if nvcc:
            build_cuda.build_cuda_library(folder, {"name": "launched"})
            return
        assert root is not None, "needs a CUDA toolkit with NVRTC"
        jit.build_host(root, folder, "launched")
        text = jit.device_source(folder, "launched")
        jit.build_kernel(root, jit.device_copy(folder), text, halves.kernel_names(text)[0], "90a")


def main() -> None:
    sides = ["NVIDIA", "tilec", *["tilec, nvcc"] * ("--nvcc" in sys.argv)]
    rows = []
    _cext.default_tile_context.config.cache_dir = None
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TILEC_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1", TILEC_TARGET="cuda")
        os.environ["TILEC_NVCCFLAGS"] = "-gencode=arch=compute_90a,code=sm_90a"
        for source, name, parameters in KERNELS:
            times = [seconds(with_nvidia, runpy.run_path(str(source))[name], parameters)]
            times += [seconds(with_tilec, source, name, parameters, "nvcc" in s) for s in sides[1:]]
            rows.append((name, times))
    columns = list(zip(*(times for _, times in rows[1:]), strict=True))
    print(f"{'':12}", *(f"{side:>12}" for side in sides))
    for name, times in [*rows[1:], ("median", map(statistics.median, columns))]:
        print(f"{name:12}", *(f"{time:12.2f}" for time in times))


if __name__ == "__main__":
    main()
