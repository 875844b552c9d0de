"""Compiles an output folder into a shared library for this machine."""

import os
import subprocess
from pathlib import Path
from typing import Any


def build_shared_library(folder: Path, manifest: dict[str, Any]) -> Path:
    name = manifest["name"]
    runtime = folder / "tilec_runtime"
    sources = [folder / f"{name}_cpu.cpp", runtime / "check.cpp", *runtime.glob("cpu/*.cpp")]
    library = folder.resolve() / f"lib{name}.so"
    flags = ["-std=c++17", "-O2", "-march=native", "-fPIC", "-shared", "-pthread"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, *sources, "-o", library], check=True)
    return library
