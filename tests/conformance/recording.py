"""Records launches on the CPU, for replay.py to repeat where the dialect's package is missing.

A test runner calls `record_into(folder)` once and `begin(test)` before each test. Each test gets a
file with every one of its kernels, whose launches are kept until they fill BYTES_FOR_A_KERNEL.
"""

import ctypes
import lzma
import math
import os
import pickle
import struct
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tilec.hooks import builds, warp
from tilec.library import Entry
from tilec.tensors import Tensor

BYTES_FOR_A_KERNEL = 1 << 20
LEAST_BYTES_OF_A_LAUNCH = 1 << 10
ARRAY_FIELD = struct.Struct("PP4i4i")
current = {"test": "", "bytes": Counter()}


class View(NamedTuple):
    address: int
    shape: list
    strides: list  # in bytes
    itemsize: int

    def span(self):
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(min(0, r) for r in reach)
        high = self.address + self.itemsize + sum(max(0, r) for r in reach)
        return low, high if all(self.shape) else low


class Struct(NamedTuple):
    data: bytes
    arrays: dict  # by the offset of their field


def begin(test):
    current.update(test=test, bytes=Counter())


def view_of(tensor):
    size = tensor.bits // 8
    strides = [stride * size for stride in tensor.strides[: tensor.ndim]]
    return View((tensor.data or 0) + tensor.byte_offset, tensor.shape[: tensor.ndim], strides, size)


def view_of_field(data, part):
    address, _, *numbers = ARRAY_FIELD.unpack_from(data, part["offset"])
    rank, size = (
        part["shape"].count(None),
        int("".join(filter(str.isdigit, part["dtype"])) or 8) // 8,
    )
    element = part["shape"][rank:]
    inner = [size * math.prod(element[axis + 1 :]) for axis in range(len(element))]
    return View(address, numbers[:rank] + element, numbers[4 : 4 + rank] + inner, size)


def described(parameter, value):
    if parameter["kind"] == "record":
        arrays = [part for part in parameter["parts"] if part["kind"] == "array"]
        return Struct(value, {part["offset"]: view_of_field(value, part) for part in arrays})
    return view_of(value) if isinstance(value, Tensor) else value


def merged(spans):
    whole = []
    for low, high in sorted(span for span in spans if span[0] < span[1]):
        if whole and low < whole[-1][1]:
            whole[-1][1] = max(whole[-1][1], high)
        else:
            whole.append([low, high])
    return whole


def snapshot(arguments):
    views = [value for value in arguments if isinstance(value, View)]
    views += [v for value in arguments if isinstance(value, Struct) for v in value.arrays.values()]
    spans = merged(view.span() for view in views)
    return {low: ctypes.string_at(low, high - low) for low, high in spans}


def difference(first, second):
    """Its own inverse, and mostly zeros."""
    return {
        low: (np.frombuffer(data, np.uint8) ^ np.frombuffer(second[low], np.uint8)).tobytes()
        for low, data in first.items()
    }


def record_into(folder):
    build, call = builds.build, Entry.__call__
    Path(folder).mkdir(parents=True, exist_ok=True)

    def noting_build(function, signature, *options):
        library = build(function, signature, *options)
        flags = tuple(flag for flag in options if flag not in ("--target", "cpu"))
        for entry in library.entries.values():
            entry.origin = os.path.abspath(function.__code__.co_filename), flags, signature
        return library

    def recording_call(entry, grid, *given, **options):
        key = entry.origin, entry.description["name"]
        if current["bytes"][key] >= BYTES_FOR_A_KERNEL:
            return call(entry, grid, *given, **options)
        arguments = list(map(described, entry.description["parameters"], given))
        before = snapshot(arguments)
        call(entry, grid, *given, **options)
        launch = {
            "test": current["test"],
            "origin": entry.origin,
            "suffix": entry.description["name"].removeprefix("kernel"),
            "grid": list(grid),
            "arguments": arguments,
            "before": before,
            "changes": difference(before, snapshot(arguments)),
        }
        mode = "ab" if current["bytes"] else "wb"
        with lzma.open(Path(folder) / f"{current['test']}.xz", mode, preset=0) as file:
            pickle.dump(launch, file)
        current["bytes"][key] += max(sum(map(len, before.values())), LEAST_BYTES_OF_A_LAUNCH)

    builds.build, Entry.__call__ = noting_build, recording_call
    warp._launcher = lambda *_: None  # it would go round the Entry


def read(path):
    with lzma.open(path) as file:
        while file.peek():
            yield pickle.load(file)
