"""Records launches on the CPU, and replays them on a GPU whose machine lacks the dialect's package.

A test runner calls `record_into(folder)` once and `begin(test)` before each test. Then, with the
kernels' files at the same paths:  python tests/conformance/launches.py FOLDER [--backend twin]
"""

import argparse
import ctypes
import hashlib
import lzma
import os
import pickle
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import ml_dtypes
import numpy as np
from tilec.hooks import builds
from tilec.library import Entry
from tilec.tensors import Tensor

MOST_BYTES = 1 << 20
MOST_KERNELS_A_TEST = 3
BATCH = 4
TOLERANCES = {1: 0.13, 2: 1e-2, 4: 1e-3, 8: 1e-9}  # by the size of a float
current = {"test": "", "seen": set()}


def begin(test):
    current.update(test=test, seen=set())


def view_of(tensor):
    """The address, the shape, the strides in bytes and the span of bytes of a tensor."""
    size = tensor.bits // 8
    shape = tensor.shape[: tensor.ndim]
    strides = [stride * size for stride in tensor.strides[: tensor.ndim]]
    reach = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    start = (tensor.data or 0) + tensor.byte_offset
    low, high = start + sum(min(0, r) for r in reach), start + size + sum(max(0, r) for r in reach)
    return start, shape, strides, (low, high if all(shape) else low)


def merged(spans):
    whole = []
    for low, high in sorted(span for span in spans if span[0] < span[1]):
        if whole and low < whole[-1][1]:
            whole[-1][1] = max(whole[-1][1], high)
        else:
            whole.append([low, high])
    return whole


def record_into(folder):
    build, call = builds.build, Entry.__call__
    Path(folder).mkdir(parents=True, exist_ok=True)

    def noting_build(function, signature, *options):
        library = build(function, signature, *options)
        flags = tuple(flag for flag in options if flag not in ("--target", "cpu"))
        for entry in library.entries.values():
            entry.origin = os.path.abspath(function.__code__.co_filename), flags, signature
        return library

    def recording_call(entry, grid, *arguments, **options):
        views = {
            i: view_of(value) for i, value in enumerate(arguments) if isinstance(value, Tensor)
        }
        spans = merged(view[3] for view in views.values())
        key = entry.origin, entry.description["name"]
        seen = current["seen"]
        if (
            key in seen
            or len(seen) == MOST_KERNELS_A_TEST
            or sum(b - a for a, b in spans) > MOST_BYTES
        ):
            return call(entry, grid, *arguments, **options)
        seen.add(key)
        before = {low: ctypes.string_at(low, high - low) for low, high in spans}
        call(entry, grid, *arguments, **options)
        launch = {
            "test": current["test"],
            "origin": entry.origin,
            "suffix": entry.description["name"].removeprefix("kernel"),
            "grid": list(grid),
            "arguments": [
                views[i][:3] if i in views else value for i, value in enumerate(arguments)
            ],
            "before": before,
            "after": {low: ctypes.string_at(low, high - low) for low, high in spans},
        }
        name = hashlib.sha256(repr((current["test"], key)).encode()).hexdigest()[:16]
        (Path(folder) / name).write_bytes(lzma.compress(pickle.dumps(launch), preset=0))

    builds.build, Entry.__call__ = noting_build, recording_call


def restored(launch, when, parameters):
    from harness import laid_out

    buffers = {
        low: laid_out(np.frombuffer(bytes(low % 256) + data, np.uint8))[low % 256 :]
        for low, data in launch[when].items()
    }
    arguments = list(launch["arguments"])
    for i, parameter in enumerate(parameters):
        if parameter["kind"] != "array" or arguments[i] is None:
            continue
        start, shape, strides = arguments[i]
        dtype = np.dtype(getattr(ml_dtypes, parameter["dtype"], parameter["dtype"].rstrip("_")))
        if not all(shape):
            arguments[i] = np.empty(shape, dtype) if start else None
            continue
        low = max(low for low in buffers if low <= start)
        arguments[i] = np.ndarray(shape, dtype, buffers[low], start - low, strides)
    return arguments


def agree(found, expected):
    if found.tobytes() == expected.tobytes():
        return True
    if found.dtype == np.uint8 and found.shape[-1] % 4 == 0 and found.ndim > 1:  # structs
        found, expected = found.copy().view(np.float32), expected.copy().view(np.float32)
    if found.dtype.kind in "iub":
        return False
    tolerance = TOLERANCES[found.itemsize]
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(found, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def replay(backend, source, flags, batch):
    """Gives each launch's test, and what went wrong with it if anything."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "run"))
    import harness

    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder) / "launches.sig"
        lines.write_text("".join(f"k{i} = {text}\n" for i, (text, _) in enumerate(batch)))
        try:
            library = harness.build(
                backend, Path(folder), source, "--name=replayed", f"--signatures={lines}", *flags
            )
        except Exception as error:
            if len(batch) > 1:
                return [line for one in batch for line in replay(backend, source, flags, [one])]
            return [(launch["test"], f"no build: {str(error)[:600]}") for launch in batch[0][1]]
    outcomes = []
    for i, (_, launches) in enumerate(batch):
        for launch in launches:
            entry = library.entries[f"k{i}{launch['suffix']}"]
            parameters = entry.description["parameters"]
            parts = [part for parameter in parameters for part in parameter.get("parts", [])]
            if any(part["kind"] == "array" for part in parts):
                continue  # a struct's bytes hold addresses of the machine that recorded them
            found, expected = (restored(launch, when, parameters) for when in ("before", "after"))
            try:
                entry(launch["grid"], *found)
                pairs = zip(parameters, found, expected, strict=True)
                wrong = [
                    p["name"] for p, a, b in pairs if isinstance(a, np.ndarray) and not agree(a, b)
                ]
                outcomes.append((launch["test"], f"differs in {', '.join(wrong)}" if wrong else ""))
            except RuntimeError as error:
                outcomes.append((launch["test"], str(error)[:200]))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--only", default="", help="a part of the names of the tests to replay")
    options = parser.parse_args()
    groups = defaultdict(lambda: defaultdict(list))
    for path in sorted(options.folder.iterdir()):
        launch = pickle.loads(lzma.decompress(path.read_bytes()))
        if options.only in launch["test"]:
            groups[launch["origin"][:2]][launch["origin"][2]].append(launch)
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:  # a fault ruins its process
        batches = [
            pool.submit(replay, options.backend, *key, list(group.items())[first : first + BATCH])
            for key, group in groups.items()
            for first in range(0, len(group), BATCH)
        ]
        tests = defaultdict(bool)
        for done, batch in enumerate(as_completed(batches), 1):
            for test, fault in batch.result():
                tests[test] |= bool(fault)
                if fault:
                    print(f"{test}: {fault}", flush=True)
            agreed = f"{len(tests) - sum(tests.values())} of {len(tests)} tests agree with the CPU"
            print(f"[{done}/{len(batches)}] {agreed}", flush=True)
    return any(tests.values())


if __name__ == "__main__":
    sys.exit(main())
