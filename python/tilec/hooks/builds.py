"""Runs the tilec binary on one signature, and loads the library, which is cached by its code."""

import ctypes
import fcntl
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import FunctionType

from tilec.library import Library, load

# The settings are in the environment so that child processes share them.
_TARGET = "TILEC_TARGET"
_RECORD = "TILEC_RECORD"
_NAME = "launched"


class CompileError(Exception):
    """tilec refused a kernel. `kind` is as in its JSON diagnostics, or "internal"."""

    def __init__(self, kind: str, message: str, text: str, places: list[dict[str, object]]) -> None:
        super().__init__(text)
        self.kind = kind
        self.message = message
        self.text = text
        self.places = places  # where it is, then the calls that led there


def compiler() -> str:
    found = shutil.which(os.getenv("TILEC", "tilec"))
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


def configure(chosen_target: str | None, record: Path | None) -> None:
    os.environ["TILEC"] = os.path.abspath(compiler())
    if chosen_target is not None:
        os.environ[_TARGET] = chosen_target
    if record is not None:
        record.write_text("")
        os.environ[_RECORD] = str(record.resolve())


@functools.cache
def _release(module: str) -> str:
    """The major and minor version of a dialect's package, which the program has imported."""
    return ".".join(sys.modules[module].__version__.split(".")[:2])


def _release_options() -> list[str]:
    imported = {"--cutile": "cuda.tile", "--warp": "warp"}.items()
    return [f"{option}={_release(name)}" for option, name in imported if name in sys.modules]


def _failure(done: subprocess.CompletedProcess[str]) -> CompileError:
    for line in done.stderr.split("\n") if done.returncode == 1 else []:
        found = json.loads(line)
        if found["severity"] == "error":
            message = "\n".join([found["message"], *found["notes"]])
            return CompileError(found["kind"], message, found["text"], [found, *found["calls"]])
    return CompileError("internal", done.stderr, done.stderr, [])


def generate(source: str | os.PathLike[str], line: str, folder: Path, *options: str) -> None:
    """Writes the source of a library with one signature line."""
    signatures = folder / "launch.sig"  # a file, since captured values can outgrow a command line
    signatures.write_text(f"{line}\n", encoding="utf-8")
    command = [compiler(), os.path.abspath(source), "-o", str(folder)]
    command += ["--name", _NAME, "--target", target(), "--diagnostics", "json"]
    command += ["--signatures", str(signatures), *_release_options(), *options]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    signatures.unlink()
    if done.returncode != 0:
        raise _failure(done)


def _record(function: FunctionType, signature: str) -> None:
    with open(os.environ[_RECORD], "a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        recorded = dict(line.rstrip("\n").split(" = ", 1) for line in file)
        if signature in recorded.values():
            return
        stem = re.sub(r"\W", "", function.__name__)
        names = (stem if n == 1 else f"{stem}_{n}" for n in range(1, len(recorded) + 2))
        file.write(f"{next(name for name in names if name not in recorded)} = {signature}\n")


def build(function: FunctionType, signature: str, *options: str) -> Library:
    """The library for a signature, without its `name =`. Its entry point is `kernel`."""
    with tempfile.TemporaryDirectory() as folder:
        generate(function.__code__.co_filename, f"kernel = {signature}", Path(folder), *options)
        library = load(folder, _NAME)
    if _RECORD in os.environ:
        _record(function, signature)
    return library
