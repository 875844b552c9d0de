"""Runs the tilec binary on one signature, and loads the library, which is cached by its code."""

import atexit
import ctypes
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType

from tilec import build_cuda, cache, jit
from tilec.build import build_shared_library, compiler_command
from tilec.hooks import shortcuts, signature_file
from tilec.library import Library, read_manifest

# The settings are in the environment so that child processes share them.
_TARGET = "TILEC_TARGET"
_RECORD = "TILEC_RECORD"
_FIXED_GRAPHS = "TILEC_FIXED_GRAPHS"
FUNCTIONS = "TILEC_RECORD_FUNCTIONS"
_NAME = "launched"


class CompileError(Exception):
    """tilec refused a kernel. `kind` is as in its JSON diagnostics, or "internal"."""

    def __init__(self, kind: str, message: str, text: str, places: list[dict[str, object]]) -> None:
        super().__init__(text)
        self.kind = kind
        self.message = message
        self.text = text
        self.places = places  # where it is, then the calls that led there


@functools.cache
def _installed_compiler() -> str | None:
    """PREFIX/bin/tilec, if this package is in PREFIX/lib/python*/. It need not be on PATH."""
    home = Path(__file__).parents[2]
    if home.name not in ("site-packages", "dist-packages"):
        return None
    return shutil.which(str(home.parent.parent.parent / "bin/tilec"))


def compiler() -> str:
    """TILEC, or the compiler that was installed with this package, or the one on PATH."""
    found = shutil.which(os.getenv("TILEC") or _installed_compiler() or "tilec")
    if found is None:
        raise FileNotFoundError("cannot find the tilec compiler: put it on PATH, or set TILEC")
    return found


@functools.cache
def _has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def target() -> str:
    return os.getenv(_TARGET) or ("cuda" if _has_gpu() else "cpu")


def configure(
    chosen_target: str | None,
    record: Path | None,
    functions: Sequence[str] = (),
    fixed_graphs: bool = False,
) -> None:
    os.environ["TILEC"] = os.path.abspath(compiler())
    if chosen_target is not None:
        os.environ[_TARGET] = chosen_target
    if fixed_graphs:
        os.environ[_FIXED_GRAPHS] = "1"
    if record is not None:
        atexit.register(signature_file.finish, record.resolve(), signature_file.begin(record))
        os.environ[_RECORD] = str(record.resolve())
        os.environ[FUNCTIONS] = " ".join(functions)


@functools.cache
def _release(module: str) -> str:
    """The major and minor version of a dialect's package, which the program has imported."""
    return ".".join(sys.modules[module].__version__.split(".")[:2])


def releases() -> dict[str, str]:
    imported = {"cutile": "cuda.tile", "warp": "warp"}.items()
    return {dialect: _release(name) for dialect, name in imported if name in sys.modules}


def _release_options() -> list[str]:
    return [f"--{dialect}={release}" for dialect, release in releases().items()]


def _architecture_options() -> list[str]:
    """This machine's GPUs, so that kernels are planned for them and for no others."""
    if target() != "cuda" or not _has_gpu() or "TILEC_NVCCFLAGS" in os.environ:
        return []
    return ["--arch", ",".join(build_cuda.architectures())]


def _failure(done: subprocess.CompletedProcess[str]) -> CompileError:
    for line in done.stderr.split("\n") if done.returncode == 1 else []:
        found = json.loads(line)
        if found["severity"] == "error":
            message = "\n".join([found["message"], *found["notes"]])
            return CompileError(found["kind"], message, found["text"], [found, *found["calls"]])
    return CompileError("internal", done.stderr, done.stderr, [])


def _of_compiler(name: str) -> Path:
    stamp = (compiler(), os.stat(compiler()).st_mtime_ns)
    return cache.folder() / f"{name}-{cache.digest(stamp, [])}"


def _tree_cache() -> Path:
    """Where the compiler keeps what it has parsed, since it reads a file again for each kernel."""
    return cache.made_once(_of_compiler("trees"), Path.mkdir)


def _attempt(
    source: str | os.PathLike[str], lines: str, *options: str
) -> subprocess.CompletedProcess[str]:
    command = [compiler(), os.path.abspath(source), "--name", _NAME, "--diagnostics", "json"]
    command += [] if "--target" in options else ["--target", target()]
    command += [*_release_options(), f"--tree-cache={_tree_cache()}", *options]
    # A file, since captured values can outgrow a command line.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".sig") as signatures:
        print(lines, file=signatures, flush=True)
        command += ["--signatures", signatures.name]
        return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")


def _run(source: str | os.PathLike[str], line: str, *options: str) -> str:
    """What the compiler prints for one signature line."""
    done = _attempt(source, line, *options)
    if done.returncode != 0:
        raise _failure(done)
    return done.stdout


def check(source: str | os.PathLike[str], line: str) -> None:
    _run(source, line, "--emit=ir")


def meanings(source: str | os.PathLike[str], lines: str) -> str:
    """The IR of those signatures that build."""
    return _attempt(source, lines, "--emit=ir").stdout


def generate(source: str | os.PathLike[str], line: str, folder: Path, *options: str) -> None:
    """Writes the source of a library with one signature line."""
    own = [] if "--arch" in options else _architecture_options()
    _run(source, line, "-o", str(folder), *own, *options)


def intermediate_code(function: FunctionType, signature: str, *options: str) -> str:
    return _run(function.__code__.co_filename, f"kernel = {signature}", "--emit=ir", *options)


def record(function: FunctionType, signature: str, *options: str) -> None:
    def meaning(text: str) -> str | None:
        try:
            return intermediate_code(function, text, *options)
        except CompileError:
            return None

    needed = signature_file.without_known_values(signature, meaning)
    signature_file.add(Path(os.environ[_RECORD]), function.__name__, needed)


def _settings() -> object:
    """All that a library depends on, besides its signature, its options and its sources."""
    cxx = compiler_command()
    programs = [compiler(), cxx[0], shutil.which(os.getenv("CUDACXX") or "nvcc")]
    names = ("TILEC_CXXFLAGS", "TILEC_NVCCFLAGS", "TILEC_NVRTC")
    return (
        [(path, os.stat(path).st_mtime_ns) for path in programs if path],
        [os.getenv(name) for name in names],
        [*cxx, target(), *_release_options(), *_architecture_options()],
    )


def _generate_beside_runtime(source: str, line: str, folder: Path, *options: str) -> None:
    """To write a runtime for each kernel would be a tenth of a simulator's first step."""
    shared, own = _of_compiler("runtime"), folder / "tilec_runtime"
    cache.touch(shared)
    is_first = not shared.exists()
    generate(source, line, folder, *([] if is_first else ["--shared-runtime"]), *options)
    cache.made_once(shared, lambda path: shutil.copytree(own, path / own.name))
    if is_first:
        shutil.rmtree(own)
    own.symlink_to(shared / own.name)


def _build_anew(request: object, source: str, line: str, *options: str) -> Library:
    began = time.time_ns()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _generate_beside_runtime(source, line, folder, f"--depfile={folder}/sources.d", *options)
        manifest = read_manifest(folder, _NAME)
        for_cuda = (
            build_cuda.build_cuda_library if os.getenv("TILEC_NVRTC") == "0" else jit.build_library
        )
        (own_target,) = manifest["targets"]
        path = {"cpu": build_shared_library, "cuda": for_cuda}[own_target](folder, manifest)
        sources = [p for p in shortcuts.sources_in(folder / "sources.d") if not p.endswith(".sig")]
    shortcuts.note(request, sources, began, path, manifest)
    return Library(lambda _: jit.attach(path), manifest)


def records_signatures() -> bool:
    return _RECORD in os.environ and not os.getenv(FUNCTIONS)


def fixes_graphs() -> bool:
    """A file of signatures is not to hold the shapes of this run's arrays."""
    return _FIXED_GRAPHS in os.environ and not records_signatures()


def build(function: FunctionType, signature: str, *options: str) -> Library:
    """The library for a signature, without its `name =`. Its entry point is `kernel`."""
    asked = (os.path.abspath(function.__code__.co_filename), f"kernel = {signature}", *options)
    request = (asked, _settings())
    library = shortcuts.find(request) or _build_anew(request, *asked)
    if records_signatures():
        record(function, signature, *options)
    return library
