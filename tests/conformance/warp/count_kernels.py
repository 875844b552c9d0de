"""Counts the module-level kernels of a package that build into a library for the CPU.

    python -m tilec tests/conformance/warp/count_kernels.py mujoco_warp [FILE_PATTERN]

Each is given the signature that a launch would, with 32 lanes, and tiled if it fails otherwise.
Generic kernels count once for each overload that the package declares. Tests and examples are left
out, and so is any module that cannot be imported. The C++ compiler does not optimise.
"""

import collections
import importlib
import json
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


def attempt(file, lines):
    """The compiler's run, and if that went well, the C++ compiler's first error."""
    with tempfile.TemporaryDirectory() as name:
        done = builds._attempt(file, "\n".join(lines), "--emit=ir", "--target", "cpu", "-o", name)
        try:
            if done.returncode == 0:
                build.build_shared_library(Path(name), read_manifest(Path(name), "launched"))
        except build.BuildError as error:
            return done, re.search("error: .*", str(error))[0]
    return done, None


def refusals(file, kernels, options):
    """For each kernel that does not build, the message and its place."""
    lines, refused = {}, {}
    for number, kernel in enumerate(kernels):
        try:
            lines[kernel] = f"kernel_{number} = {signature(kernel, options)}"
        except Unspellable as error:
            refused[kernel] = str(error), file
    if not lines:
        return refused
    done, fault = attempt(file, lines.values())
    if fault and len(lines) == 1:
        return refused | dict.fromkeys(lines, (fault, file))
    if fault:
        first, second = [*lines][::2], [*lines][1::2]
        return refused | refusals(file, first, options) | refusals(file, second, options)
    if done.returncode == 0:
        return refused
    built = set(re.findall(r"^kernel (\w+)", done.stdout, re.MULTILINE))
    failed = [kernel for kernel, line in lines.items() if line.partition(" ")[0] not in built]
    if done.returncode > 1:  # it stopped at the first of them
        refused[failed[0]] = done.stderr.splitlines()[-1], file
    else:
        said = map(json.loads, done.stderr.splitlines())
        errors = [each for each in said if each["severity"] == "error"]
        for kernel, error in zip(failed, errors, strict=True):
            refused[kernel] = error["message"], f"{error.get('file')}:{error.get('line')}"
    return refused | refusals(file, [kernel for kernel in lines if kernel not in refused], options)


def main():
    os.environ["TILEC_CXXFLAGS"] = "-O0"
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
    print(f"{len(kernels) - sum(map(len, causes.values()))} of {len(kernels)} build")


main()
