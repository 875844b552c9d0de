"""Counts the module-level kernels of a package that tilec's front end accepts.

    python -m tilec tests/conformance/warp/count_kernels.py mujoco_warp [FILE_PATTERN]

Each is given the signature that a launch would, with 32 lanes, and tiled if it fails otherwise.
Generic kernels count once for each overload that the package declares. Tests and examples are left
out, and so is any module that cannot be imported.
"""

import collections
import importlib
import json
import re
import sys
from pathlib import Path

import warp as wp
from tilec.hooks import builds
from tilec.hooks.spelling import Unspellable
from tilec.hooks.warp_spelling import signature, source_function

FORMS = ["tiled=False, block_dim=32", "tiled=True, block_dim=32"]


def kernels_of(package, pattern):
    root, found = Path(importlib.import_module(package).__file__).parent, {}
    for path in sorted(root.rglob("*.py")):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        is_wanted = re.search(pattern, str(path)) and not re.search("test|example", name)
        if not is_wanted or "@wp.kernel" not in path.read_text():
            continue
        try:
            module = importlib.import_module(name.removesuffix(".__init__"))
        except ImportError as error:
            print(f"left out {name}: {error}")
            continue
        for kernel in list(vars(module).values()):
            if isinstance(kernel, wp.Kernel) and kernel.func.__globals__ is vars(module):
                found |= dict.fromkeys(kernel.overloads.values() if kernel.is_generic else [kernel])
    return list(found)


def refusals(file, kernels, options):
    """For each kernel that is refused, the message and its place."""
    lines, refused = {}, {}
    for number, kernel in enumerate(kernels):
        try:
            lines[kernel] = f"kernel_{number} = {signature(kernel, options)}"
        except Unspellable as error:
            refused[kernel] = str(error), file
    done = builds._attempt(file, "\n".join(lines.values()), "--emit=ir")
    built = set(re.findall(r"^kernel (\w+)", done.stdout, re.MULTILINE))
    failed = [kernel for kernel, line in lines.items() if line.partition(" ")[0] not in built]
    if done.returncode > 1:  # it stopped at the first of them
        rest = refusals(file, failed[1:], options) if failed[1:] else {}
        return refused | {failed[0]: (done.stderr.splitlines()[-1], file)} | rest
    errors = [
        said for said in map(json.loads, done.stderr.splitlines()) if said["severity"] == "error"
    ]
    for kernel, error in zip(failed, errors if failed else [], strict=True):
        refused[kernel] = error["message"], f"{error.get('file')}:{error.get('line')}"
    return refused


def main():
    kernels = kernels_of(sys.argv[1], "".join(sys.argv[2:]))
    files, causes = collections.defaultdict(list), collections.defaultdict(list)
    for kernel in kernels:
        files[source_function(kernel).__code__.co_filename].append(kernel)
    for file, own in files.items():
        refused = refusals(file, own, FORMS[0])
        for kernel in refusals(file, list(refused), FORMS[1]) if refused else []:
            causes[refused[kernel][0]].append(f"{kernel.key} at {refused[kernel][1]}")
    for cause, places in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"{len(places):4} {cause}", *places[:3], sep="\n       ")
    print(f"{len(kernels) - sum(map(len, causes.values()))} of {len(kernels)} are accepted")


main()
