"""Counts the module-level kernels of a package that build into a library for the CPU.

    python -m tilec tests/conformance/warp/count_kernels.py mujoco_warp [FILE_PATTERN]

Each is given the signature that a launch would, with 32 lanes. If that fails it is tried tiled, and
then with the one lane that a snippet may need.
Generic kernels count once for each overload that the package declares. Tests and examples are left
out, and so is any module that cannot be imported. The C++ compiler does not optimise.
"""

import collections
import importlib
import os
import re
import sys
import tempfile
from pathlib import Path

import warp as wp
from tilec import build
from tilec.hooks import builds
from tilec.hooks.spelling import Unspellable
from tilec.hooks.warp_spelling import signature, source_function
from tilec.library import read_manifest

FORMS = ["tiled=False, block_dim=32", "tiled=True, block_dim=32", "tiled=False, block_dim=1"]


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


def fault(file, lines):
    """Why these signatures do not build together, and where; or None."""
    with tempfile.TemporaryDirectory() as name:
        try:
            builds.generate(file, "\n".join(lines), Path(name))
            build.build_shared_library(Path(name), read_manifest(Path(name), "launched"))
        except builds.CompileError as error:
            place = error.places[0] if error.places else {}
            return error.message, f"{place.get('file')}:{place.get('line')}"
        except build.BuildError as error:
            return re.search("error: .*", str(error))[0], file
    return None


def refusals(file, kernels, options):
    """The fault of each kernel that does not build, which is found by halving."""
    try:
        lines = [f"kernel_{i} = {signature(kernel, options)}" for i, kernel in enumerate(kernels)]
        found = fault(file, lines) if kernels else None
    except Unspellable as error:
        found = str(error), file
    if found is None or len(kernels) == 1:
        return dict.fromkeys(kernels, found) if found else {}
    return refusals(file, kernels[::2], options) | refusals(file, kernels[1::2], options)


def main():
    os.environ["TILEC_CXXFLAGS"] = "-O0"
    kernels = kernels_of(sys.argv[1], "".join(sys.argv[2:]))
    files, causes = collections.defaultdict(list), collections.defaultdict(list)
    for kernel in kernels:
        files[source_function(kernel).__code__.co_filename].append(kernel)
    for file, own in files.items():
        left = refused = refusals(file, own, FORMS[0])
        for form in FORMS[1:]:
            left = refusals(file, list(left), form)
        for kernel in left:
            causes[refused[kernel][0]].append(f"{kernel.key} at {refused[kernel][1]}")
    for cause, places in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"{len(places):4} {cause}", *places[:3], sep="\n       ")
    print(f"{len(kernels) - sum(map(len, causes.values()))} of {len(kernels)} build")


main()
