"""Repeats recorded launches on a GPU, and compares every array with what the CPU left in it.

The kernels' files must lie at the paths that they had when recording.py saw them.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import ml_dtypes
import numpy as np
import recording

sys.path.insert(0, str(Path(__file__).parents[1] / "run"))

import devices
import harness

BATCH = 4
TOLERANCES = {1: 0.13, 2: 1e-2, 4: 1e-3, 8: 1e-9}  # by the size of a float


def restored(launch, memory, parameters):
    """The arguments of a launch over a copy of `memory`, and all the arrays in them by name."""
    buffers = {
        low: harness.laid_out(np.frombuffer(bytes(low % 256) + data, np.uint8))[low % 256 :]
        for low, data in memory.items()
    }
    arrays = {}

    def restore(parameter, value):
        if isinstance(value, recording.Struct):
            parts = {part["offset"]: part for part in parameter["parts"]}
            fields = {at: restore(parts[at], view) for at, view in value.arrays.items()}
            return devices.Struct(value.data, {at: a for at, a in fields.items() if a is not None})
        if not isinstance(value, recording.View):
            return value
        dtype = np.dtype(getattr(ml_dtypes, parameter["dtype"], parameter["dtype"].rstrip("_")))
        if not all(value.shape):
            return np.empty(value.shape, dtype) if value.address else None
        low = max(low for low in buffers if low <= value.address)
        array = np.ndarray(value.shape, dtype, buffers[low], value.address - low, value.strides)
        return arrays.setdefault(parameter["name"], array)

    return list(map(restore, parameters, launch["arguments"])), arrays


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


def distance(found, expected):
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    return f"{np.abs(found - expected).max():.3g} of {np.abs(expected).max():.3g}"


def fault_of(entry, launch):
    parameters = entry.description["parameters"]
    arguments, found = restored(launch, launch["before"], parameters)
    after = recording.difference(launch["before"], launch["changes"])
    try:
        entry(launch["grid"], *arguments)
    except RuntimeError as error:
        return str(error)[:200]
    return ", ".join(
        f"`{name}` differs by {distance(found[name], expected)}"
        for name, expected in restored(launch, after, parameters)[1].items()
        if not agree(found[name], expected)
    )


def replay(backend, source, flags, batch):
    """Gives each launch's test, and what went wrong with it if anything."""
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
    return [
        (launch["test"], fault_of(library.entries[f"k{i}{launch['suffix']}"], launch))
        for i, (_, launches) in enumerate(batch)
        for launch in launches
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="one for each test")
    parser.add_argument("--backend", default="cuda", help="or `twin`, which needs no GPU")
    options = parser.parse_args()
    groups = defaultdict(lambda: defaultdict(list))
    left = Counter()
    for launch in (launch for path in options.files for launch in recording.read(path)):
        groups[launch["origin"][:2]][launch["origin"][2]].append(launch)
        left[launch["test"]] += 1
    total, faults = left.total(), set()
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:  # a fault ruins its process
        batches = [
            pool.submit(replay, options.backend, *key, list(group.items())[first : first + BATCH])
            for key, group in groups.items()
            for first in range(0, len(group), BATCH)
        ]
        for test, fault in (outcome for done in as_completed(batches) for outcome in done.result()):
            left[test] -= 1
            if fault and test not in faults:
                print(f"FAILED {test}: {fault}", flush=True)
                faults.add(test)
            elif not left[test] and test not in faults:
                print(f"agreed {test}", flush=True)
    print(f"{len(left) - len(faults)} of {len(left)} tests agree with the CPU, in {total} launches")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
