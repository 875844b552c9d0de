"""Builds a library's CUDA one variant at a time, as launches ask for them.

nvcc spends two seconds on CUDA's own headers, and then builds every variant. Here the C++ compiler
builds the host's half of the generated file, and NVRTC a kernel when that half first asks for it.
"""

import ctypes
import functools
import os
import re
import shutil
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tilec import build, build_cuda, cache
from tilec.jit import halves, nvrtc

_HERE = Path(__file__).parent
_LEAST_CUDA = 12080  # whose runtime takes a kernel's handle in place of its host function
_Resolver = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
_resolvers: list[object] = []  # libraries are never closed, so these must stay too


@functools.cache
def toolkit() -> Path | None:
    """The folder of the CUDA toolkit that nvcc belongs to, if that has all that is needed here."""
    nvcc = shutil.which(os.environ.get("CUDACXX") or "nvcc")
    root = Path(nvcc or "/").resolve().parent.parent
    header = root / "include/cuda_runtime_api.h"
    if not header.exists() or not (root / "lib64/libnvrtc.so").exists():
        return None
    version = re.search(r"#define CUDART_VERSION +(\d+)", header.read_text(errors="replace"))
    return root if version and int(version[1]) >= _LEAST_CUDA else None


def _copy_for_host(runtime: Path, copy: Path) -> None:
    shutil.copytree(runtime, copy / "tilec_runtime")
    for header in copy.glob("tilec_runtime/cuda/*.hpp"):
        header.write_text(halves.for_host(header.read_text()))
    shutil.copy(_HERE / "host.hpp", copy / "tilec_runtime")


def _exported(name: str, text: str) -> str:
    fence = cache.digest(text, [])[:16]
    return f'extern "C" {{ const char* {name} = R"{fence}({text}){fence}"; }}\n'


def build_host(root: Path, folder: Path, name: str) -> Path:
    """The entry points, with the text of their kernels. They can launch once `attach` is called."""
    runtime = folder / "tilec_runtime"
    digest = cache.digest(build.runtime_digest(folder), [_HERE / "host.hpp", _HERE / "halves.py"])
    copy = cache.folder() / f"host-{digest}"
    cache.made_once(copy, functools.partial(_copy_for_host, runtime))
    command = [*build.compiler_command(), "-O0", "-w", f"-I{root}/include", f"-I{copy}"]
    command += build.precompiled(command, copy, "host.hpp")
    source = device_source(folder, name)
    table = "".join(f"TILEC_KERNEL({kernel})," for kernel in halves.kernel_names(source))
    unit = folder / "host" / f"{name}.cpp"  # away from the runtime that has not been halved
    unit.parent.mkdir(exist_ok=True)
    unit.write_text(
        f"{halves.for_host(source)}\nTILEC_KERNELS({table})\n"
        + _exported("tilec_device_source", source)
        + _exported("tilec_device_runtime", device_copy(folder).name)
    )
    # The standard libraries come with the runtime's. Reading them again is a third of the build.
    links = [str(build.build_runtime(folder)), "-nodefaultlibs", "-lgcc"]
    links += [f"-L{root}/lib64", f"-Wl,-rpath,{root}/lib64"]
    return build.cached_library(name, command, [unit], [*links, "-lcudart"])


def build_kernel(root: Path, runtime: Path, source: str, kernel: str, architecture: str) -> Path:
    """The cubin of one `__global__` function. `runtime` is from `device_copy`."""
    text = halves.for_device(source, kernel)
    digest = cache.digest((text, str(runtime), architecture, nvrtc.version(root)), [])
    options = ["-std=c++17", f"-arch=sm_{architecture}", "-w", f"-I{runtime}"]

    def make(cubin: Path) -> None:
        try:
            own = ["-default-device", "-minimal", f"-I{runtime}/system"]
            cubin.write_bytes(nvrtc.compile_kernel(root, text, options + own))
        except build.BuildError as error:  # device.hpp may lack what the runtime has come to use
            warnings.warn(f"nvcc builds {kernel}, more slowly, since {error}", stacklevel=1)
            cubin.with_suffix(".cu").write_text(text)
            build.run([f"{root}/bin/nvcc", "-cubin", *options, f"{cubin}.cu"], cubin)

    return cache.made_once(cache.folder() / f"cubin-{digest}", make)


def _copy_for_device(runtime: Path, copy: Path) -> None:
    shutil.copytree(runtime, copy / "tilec_runtime")
    launch = copy / "tilec_runtime/cuda/launch.hpp"
    launch.write_text('#include "../marks.hpp"\n#include "grid.hpp"\n')
    (copy / "system").mkdir()
    for header in runtime.rglob("*.h*"):
        for name in re.findall(r"#include <([\w.]+)>", header.read_text()):
            shutil.copy(_HERE / "device.hpp", copy / "system" / name)


def device_copy(folder: Path) -> Path:
    """The runtime without the host's side of a launch, and with what NVRTC lacks of the system."""
    runtime = folder / "tilec_runtime"
    digest = cache.digest(build.runtime_digest(folder), [_HERE / "device.hpp"])
    copy = cache.folder() / f"device-{digest}"
    return cache.made_once(copy, functools.partial(_copy_for_device, runtime))


def device_source(folder: Path, name: str) -> str:
    """The generated file, with its own header in place, since the folder may not last."""
    header = (folder / f"{name}.h").read_text().replace("#pragma once", "")
    return (folder / f"{name}_cuda.cu").read_text().replace(f'#include "{name}.h"', header)


def build_library(folder: Path, manifest: dict[str, Any]) -> Path:
    """As `build_cuda_library`, which does the work where NVRTC cannot."""
    name, root = manifest["name"], toolkit()
    # A list reaches the device through a kernel of the runtime's own.
    has_list = any(p["kind"] == "list" for e in manifest["entries"] for p in e["parameters"])
    source = device_source(folder, name)
    # Neither the user's own C++ nor a backward entry of several launches is ours to halve.
    is_whole = "tilec_runtime/warp.hpp" in source or "cuda/host_call.hpp" in source
    is_plain = "TILEC_NVCCFLAGS" not in os.environ and len(build_cuda.architectures()) == 1
    if root is None or has_list or is_whole or not is_plain:
        return build_cuda.build_cuda_library(folder, manifest)
    runtime = device_copy(folder)
    with ThreadPoolExecutor(1) as pool:  # most launches take the first variant
        if len(manifest["entries"]) == 1:
            first = halves.kernel_names(source)[0]
            pool.submit(build_kernel, root, runtime, source, first, *build_cuda.architectures())
        try:
            return build_host(root, folder, name)
        except build.BuildError as error:
            warnings.warn(f"nvcc builds all variants, more slowly, since {error}", stacklevel=1)
    return build_cuda.build_cuda_library(folder, manifest)


def attach(library: Path) -> Path:
    """Gives a library of `build_host` the means to build and load its kernels; leaves others alone.

    Raises OSError if the cache has lost something that those need.
    """
    host = ctypes.CDLL(str(library))
    if not hasattr(host, "tilec_set_resolver"):
        return library
    root = toolkit()
    if root is None:
        raise FileNotFoundError(f"{library} needs a CUDA toolkit with NVRTC")
    source, name = (
        (ctypes.c_char_p.in_dll(host, f"tilec_device_{what}").value or b"").decode()
        for what in ("source", "runtime")
    )
    runtime = cache.folder() / name
    runtime.stat()
    cache.touch(runtime)

    def resolve(kernel: bytes) -> int | None:
        try:
            (architecture,) = build_cuda.architectures()
            cubin = build_kernel(root, runtime, source, kernel.decode(), architecture)
            return nvrtc.load_kernel(cubin.read_bytes())
        except Exception:  # it cannot pass through C++, where the launch now fails
            traceback.print_exc()
            return None

    _resolvers.append(_Resolver(resolve))
    host.tilec_set_resolver(_resolvers[-1])
    return library
