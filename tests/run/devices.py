"""Calls CUDA entry points with NumPy arrays: on a GPU, or on the CPU twin of one."""

import ctypes
import functools
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tilec
from tilec import build
from tilec.library import Library, read_manifest
from tilec.tensors import CUDA, as_tensor

TWIN = Path(__file__).resolve().parents[1] / "twin"
RUNTIME = TWIN.parents[1] / "src/runtime"


class Struct(NamedTuple):
    """A struct's bytes, and by their offsets the arrays that its fields are to point to."""

    data: bytes
    arrays: dict

    def in_memory(self, memory):
        data = bytearray(self.data)
        for offset, array in self.arrays.items():
            struct.pack_into("P", data, offset, memory.address(array))
        return data


class Shared:
    """The twin's memory is the host's."""

    def address(self, array):
        return array.ctypes.data

    def finish(self):
        pass


class Mirrored:
    """A copy on the GPU of each array's whole buffer, at the same alignment."""

    def __init__(self):
        self.copies = {}

    def address(self, array):
        import torch

        root = inner = array
        while (inner := getattr(inner, "base", None)) is not None:
            root = inner if isinstance(inner, np.ndarray) else root
        start = root.ctypes.data
        if start not in self.copies:
            host = root.ravel(order="K").view(np.uint8)
            device = torch.empty(host.size + 256, dtype=torch.uint8, device="cuda")[start % 256 :]
            self.copies[start] = host, device[: host.size].copy_(torch.from_numpy(host.copy()))
        return self.copies[start][1].data_ptr() + array.ctypes.data - start

    def finish(self):
        import torch

        torch.cuda.synchronize()
        ctypes.CDLL(None).fflush(None)
        for host, device in self.copies.values():
            if host.flags.writeable:
                host[:] = device.cpu().numpy()


class MovedEntry:
    def __init__(self, library, entry, memory):
        self.library, self.entry, self.memory = library, entry, memory
        self.description, self.constants = entry.description, entry.constants

    def __call__(self, grid, *arguments):
        memory = self.memory()

        def moved(value, kind):
            if isinstance(value, Struct):
                return value.in_memory(memory)
            if kind == "list":
                return [moved(item, "array") for item in value]
            if kind != "array" or not isinstance(value, np.ndarray):
                return value
            tensor = as_tensor(value)
            tensor.data, tensor.device_type = memory.address(value), CUDA
            return tensor

        kinds = [parameter["kind"] for parameter in self.description["parameters"]]
        assert len(kinds) == len(arguments)
        self.entry(grid, *map(moved, arguments, kinds))
        memory.finish()
        self.variant = self.library.last_variant()


class MovedHostEntry:
    def __init__(self, library, entry, memory):
        self.entry, self.memory, self.description = entry, memory, entry.description

    def __call__(self, *arguments, out=None):
        memory = self.memory()

        def moved(value):
            if isinstance(value, list | tuple):
                return [moved(item) for item in value]
            if isinstance(value, dict):
                return {name: moved(item) for name, item in value.items()}
            if not isinstance(value, np.ndarray):
                return value
            tensor = as_tensor(value, parts=True)
            tensor.data, tensor.device_type = memory.address(value), CUDA
            tensor.array = value
            return tensor

        if out is None:
            arrays = [r for r in self.description["results"] if r["kind"] == "array"]
            out = [
                np.empty(shape[:-1], result["element"])
                if "complex" in result.get("element", "")
                else np.empty(shape, result["dtype"])
                for shape, result in zip(self.entry.result_shapes(*arguments), arrays, strict=True)
            ]
        results = self.entry(*moved(arguments), out=moved(out))
        memory.finish()
        if isinstance(results, tuple):
            return tuple(getattr(result, "array", result) for result in results)
        return getattr(results, "array", results)


def moved(library, memory):
    library.entries = {
        name: (MovedHostEntry if "host" in entry.description else MovedEntry)(
            library, entry, memory
        )
        for name, entry in library.entries.items()
    }
    return library


def on_gpu(folder):
    return moved(tilec.load(folder), Mirrored)


@functools.cache
def machine():
    command = [shutil.which("c++"), "-std=c++17", "-O2", "-fPIC", "-shared"]
    return build.cached_library("twin", command, sorted(TWIN.iterdir()), [])


def on_twin(folder):
    manifest = read_manifest(folder)
    name = manifest["name"]
    command = [shutil.which("c++"), "-std=c++17", "-fno-strict-aliasing", "-fPIC", "-shared"]
    command += [f"-I{TWIN}", f"-I{RUNTIME}", "-include", "ptx.hpp", "-xc++"]
    sources = [folder / f"{name}_cuda.cu", *sorted(folder.glob("tilec_runtime/cuda/*"))]
    links = ["-xnone", str(machine()), str(build.build_runtime(folder))]
    library = build.cached_library(name, command, sources, links)
    return moved(Library(lambda target: library, manifest), Shared)
