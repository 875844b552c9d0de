"""Compiles an output folder into a shared library for this machine.

The runtime is compiled once, and every library links to that copy. Its headers are precompiled
once too, which halves the build of a small kernel.
"""

import functools
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilec import cache

# Kernels round after each operation, and read neither errno nor the flags of exceptions.
KERNEL_FLAGS = (
    "-std=c++17",
    "-O2",
    "-ffp-contract=off",
    "-fno-tree-vectorize",  # g++ 12's vectoriser fuses regardless
    "-fno-math-errno",
    "-fno-trapping-math",
    "-pipe",
)
# On a long kernel, g++'s searches for stores that alias take a fifth of its time.
_SEARCH_LIMITS = (
    "--param=sccvn-max-alias-queries-per-access=100",
    "--param=dse-max-alias-queries-per-store=32",
)
# To read the C++ library's symbols is half of a link. The runtime loads that library anyway.
_LIBRARIES = ("-nodefaultlibs", "-lm", "-lc", "-lgcc")
_CPU_RUNTIME = ("*.h", "*.[ch]pp", "cpu/*.h", "cpu/*.[ch]pp")
_X86_LEVELS = {
    "avx512": ("avx512f", "avx512vl", "avx512bw", "avx512dq", "avx2", "fma", "f16c"),
    "avx2": ("avx2", "fma", "f16c"),
    "baseline": (),
}


class BuildError(RuntimeError):
    """The C++ compiler failed."""


@functools.cache
def _isa_flags(cap: str) -> tuple[str, ...]:
    """The flags of the best instruction set that this processor has, up to `cap`."""
    if platform.system() != "Linux" or platform.machine() != "x86_64":
        return ()
    with Path("/proc/cpuinfo").open() as lines:
        present = set(next(line for line in lines if line.startswith("flags")).split())
    levels = list(_X86_LEVELS)
    allowed = levels[levels.index(cap) :] if cap in levels else levels
    best = next(level for level in allowed if present.issuperset(_X86_LEVELS[level]))
    return tuple(f"-m{feature}" for feature in _X86_LEVELS[best])


def compiler_command() -> list[str]:
    program, *options = shlex.split(os.environ.get("CXX") or "c++")
    found = shutil.which(program)
    if found is None:
        raise BuildError(f"cannot find the C++ compiler {program!r}; install one, or set CXX")
    isa = _isa_flags(os.environ.get("TILEC_CPU_ISA", "").partition("_")[0])
    return [found, *options, *KERNEL_FLAGS, *isa, "-fPIC", "-shared"]


def run(command: list[str], output: Path) -> None:
    done = subprocess.run([*command, "-o", output], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BuildError(f"{shlex.join(command)} failed:\n{done.stderr}")


def _digest(command: list[str], sources: Sequence[Path]) -> str:
    return cache.digest((command, Path(command[0]).stat().st_mtime), sources)


def cached_library(
    name: str, command: list[str], sources: Sequence[Path], links: Sequence[str]
) -> Path:
    """Builds the C++ and CUDA files among `sources`, unless the cache has the library already."""
    library = cache.folder() / f"lib{name}-{_digest([*command, *links], sources)}.so"
    units = [str(source.absolute()) for source in sources if source.suffix in (".cpp", ".cu")]
    return cache.made_once(library, functools.partial(run, [*command, *units, *links]))


def _files(runtime: Path, patterns: Sequence[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in runtime.glob(pattern))


@functools.cache
def _cached_digest(runtime: Path, patterns: Sequence[str]) -> str:
    return cache.digest(None, _files(runtime, patterns))


def runtime_digest(folder: Path, patterns: Sequence[str] = ("**/*.h*",)) -> str:
    """Of some files of a folder's runtime. A copy in the cache never changes, so is read once."""
    runtime = (folder / "tilec_runtime").resolve()
    is_cached = runtime.parent.parent == cache.folder().resolve()
    return (_cached_digest if is_cached else _cached_digest.__wrapped__)(runtime, patterns)


def precompiled(command: list[str], folder: Path, header: str) -> list[str]:
    """The flags that make `command` start from a precompiled copy of a header of the runtime."""
    runtime = folder / "tilec_runtime"
    # Clang reads the headers again on each use, so they must outlive the output folder.
    copy = cache.folder() / f"headers-{_digest([*command, runtime_digest(folder)], [])}"
    path = cache.made_once(copy, functools.partial(shutil.copytree, runtime)) / header
    precompile = [word for word in command if word != "-shared"] + ["-c", "-xc++-header", str(path)]
    cache.made_once(path.with_name(f"{path.name}.gch"), functools.partial(run, precompile))
    return ["-include", str(path)]


def runtime_sources(folder: Path) -> list[Path]:
    return _files(folder / "tilec_runtime", _CPU_RUNTIME)


def _runtime_part(name: str, folder: Path, has_products: bool, links: Sequence[str]) -> Path:
    command = compiler_command()

    def make(library: Path) -> None:
        units = [path for path in runtime_sources(folder) if path.suffix == ".cpp"]
        own = [str(path) for path in units if (path.name == "matmul.cpp") == has_products]
        run([*command, *own, *links], library)

    digest = _digest([*command, *links, runtime_digest(folder, _CPU_RUNTIME)], [])
    return cache.made_once(cache.folder() / f"lib{name}-{digest}.so", make)


def build_runtime(folder: Path) -> Path:
    """The shared library with the checks and the thread pool."""
    return _runtime_part("tilec_runtime", folder, False, ["-pthread"])


def runtime_for(folder: Path, sources: Sequence[Path]) -> list[str]:
    """The libraries that generated code links. Matrix products take longer to compile than all the
    rest of the runtime, and most simulators have none."""
    links = [str(build_runtime(folder))]
    if any(b"tilec::cpu::multiply<" in source.read_bytes() for source in sources):
        return [str(_runtime_part("tilec_products", folder, True, links)), *links]
    return links


def build_shared_library(folder: Path, manifest: dict[str, Any]) -> Path:
    """TILEC_CXXFLAGS adds to the flags of the kernels; -O0 builds several times sooner."""
    name = manifest["name"]
    own_flags = shlex.split(os.environ.get("TILEC_CXXFLAGS", ""))
    command = [*compiler_command(), *_SEARCH_LIMITS, *own_flags]
    command += precompiled(command, folder, "cpu/kernel.hpp")
    sources = [*sorted(folder.glob(f"{name}_cpu.*cpp")), folder / f"{name}.h"]
    links = runtime_for(folder, sources)
    if not own_flags and "CXX" not in os.environ:  # either may ask for other libraries
        links += _LIBRARIES
    return cached_library(name, command, sources, links)
