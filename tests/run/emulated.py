"""Calls entry points that are cross-compiled for AArch64, each in a process of qemu-user."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from tilec import build
from tilec.library import Entry, read_manifest
from tilec.tensors import Tensor

HEADER = Path(__file__).with_name("remote_call.hpp")
ADDRESS, SLOT_BYTES = 1 << 37, 64  # as in that header


def span_of(tensor):
    steps = [(tensor.shape[axis] - 1) * tensor.strides[axis] for axis in range(tensor.ndim)]
    first, size = (tensor.data or 0) + tensor.byte_offset, tensor.bits // 8
    if not tensor.data or 0 in tensor.shape[: tensor.ndim]:
        return first, first
    backward = sum(min(step, 0) for step in steps)
    return first + backward * size, first + (sum(steps) - backward + 1) * size


class Image:
    """A slot for each argument, and then all that they point to. Arrays that overlap still do."""

    def __init__(self, arguments):
        self.data = bytearray(len(arguments) * SLOT_BYTES)
        arguments = [getattr(argument, "_obj", argument) for argument in arguments]
        arguments = [[item] if isinstance(item, Tensor) else item for item in arguments]
        lists = [item for item in arguments if isinstance(item, list | ctypes.Array)]
        spans = []
        for start, end in sorted(span_of(tensor) for tensors in lists for tensor in tensors):
            if spans and start <= spans[-1][1]:
                start, end = spans[-1][0], max(end, spans.pop()[1])
            spans.append((start, end))
        self.spans = {(a, b): self.add(ctypes.string_at(a, b - a), a % 256) for a, b in spans}
        for slot, argument in enumerate(arguments):
            if isinstance(argument, list | ctypes.Array):
                argument = b"".join(map(self.moved, argument))
            if isinstance(argument, bytes):
                argument = ctypes.c_uint64(self.add(argument))
            value = b"" if argument is None else bytes(argument)
            self.data[slot * SLOT_BYTES : slot * SLOT_BYTES + len(value)] = value

    def add(self, data, misalignment=0):
        self.data += bytes(-len(self.data) % 256 + misalignment) + data
        return ADDRESS + len(self.data) - len(data)

    def moved(self, tensor):
        copy, first = Tensor.from_buffer_copy(tensor), span_of(tensor)[0]
        shift = next(to - a for (a, b), to in self.spans.items() if a <= first <= b)
        copy.data = tensor.data and tensor.data + shift
        for field in ("shape", "strides"):
            address = self.add(ctypes.string_at(getattr(tensor, field), 8 * tensor.ndim))
            setattr(copy, field, ctypes.cast(address, ctypes.POINTER(ctypes.c_int64)))
        return bytes(copy)

    def write_back(self, data):
        for (start, end), address in self.spans.items():
            span = slice(address - ADDRESS, address - ADDRESS + end - start)
            if data[span] != self.data[span]:
                ctypes.memmove(start, data[span], end - start)


class Program:
    """Stands where a ctypes.CDLL would."""

    def __init__(self, path):
        self.path, self.error = path, b""

    def __getattr__(self, symbol):
        return functools.partial(self.call, symbol)

    def call(self, symbol, *arguments):
        image = Image(arguments)
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(image.data)
            command = ["qemu-aarch64", self.path, symbol, file.name]
            done = subprocess.run(command, stderr=subprocess.PIPE)
            image.write_back(file.read())
        assert done.returncode >= 0, done.stderr
        self.error = done.stderr
        return done.returncode

    def tilec_last_error(self):
        return self.error


def on_aarch64(folder):
    manifest = read_manifest(folder)
    name = manifest["name"]
    lines = [f'#include "{name}.h"', f'#include "{HEADER}"', "int main(int, char** words) {"]
    for symbol in (entry["cpu"]["symbol"] for entry in manifest["entries"]):
        lines.append(f'if (!strcmp(words[1], "{symbol}")) return remote::call({symbol}, words[2]);')
    (folder / "main.cpp").write_text("\n".join([*lines, "}"]))

    command = [shutil.which("aarch64-linux-gnu-g++"), *build.KERNEL_FLAGS]
    runtime = build.cached_library("aarch64", [*command, "-r"], build.runtime_sources(folder), [])
    command += ["-static", *shlex.split(os.environ.get("TILEC_CXXFLAGS", ""))]
    sources = [folder / f"{name}_cpu.cpp", folder / "main.cpp", HEADER]
    program = Program(build.cached_library(name, command, sources, ["-Xlinker", str(runtime)]))
    entries = {entry["name"]: Entry(lambda target: program, entry) for entry in manifest["entries"]}
    return SimpleNamespace(manifest=manifest, entries=entries, **entries)
