"""Runs the examples in the docstrings of the installed `cuda.tile`, and compares what they print.

Those that are a kernel's body go through the plain `tilec` command, all in one file. The others are
programs for PyTorch, and run under `python -m tilec`.
"""

import inspect
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

import cuda.tile as ct
from tilec.hooks import builds

BLOCK = r"^( *)\.\. {}::\n((?:\1 +:.*\n)*)\n((?:(?:\1 +.*)?\n)+)"
EXAMPLE = re.compile(BLOCK.format("testcode"), re.MULTILINE)
OUTPUT = re.compile(BLOCK.format("testoutput"), re.MULTILINE)
MARK = "\0"
RUN_KERNELS = f"""
import ctypes, os, sys, tilec
entries = tilec.load("out").entries
for name in sys.argv[1:]:
    if name in entries:
        entries[name](1)
    ctypes.CDLL(None).fflush(None)
    os.write(1, {MARK.encode()})
"""
RUN_PROGRAMS = f"""
import ctypes, os, runpy, sys, torch
for name in sys.argv[1:]:
    try:
        runpy.run_path(name + ".py", dict(stream=torch.cuda.current_stream()), "__main__")
    except Exception as error:
        print(type(error).__name__, error)
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)
    os.write(1, {MARK.encode()})
"""


class Example(NamedTuple):
    is_body: bool
    code: str
    output: str


def documented():
    for name in ct.__all__:
        owner = getattr(ct, name)
        yield name, owner
        for member, value in vars(owner).items() if isinstance(owner, type) else ():
            yield f"{name}_{member}", getattr(value, "__func__", value)


def find_examples():
    """Those with an output, but for the ones that need several GPUs or show a traceback."""
    examples = {}
    for name, owner in documented():
        text = inspect.cleandoc(getattr(owner, "__doc__", None) or "") + "\n"
        for number, found in enumerate(EXAMPLE.finditer(text)):
            output = OUTPUT.match(text, found.end())
            if output and "torchrun" not in found[2] and "Traceback" not in output[3]:
                code, printed = textwrap.dedent(found[3]), textwrap.dedent(output[3])
                examples[f"{name}_{number}"] = Example("kernel_wrapper" in found[2], code, printed)
    return examples


def printed_by(folder, names, *command):
    settings = os.environ | {"TILEC_CXXFLAGS": "-O0", "TILEC_NUM_THREADS": "1"}
    settings["PYTHONPATH"] = os.pathsep.join(sys.path)
    done = subprocess.run(
        [sys.executable, *command, *names], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(names, done.stdout.split(MARK), strict=False))


def run_bodies(folder, examples):
    kernels = [
        f"@ct.kernel\ndef {name}():\n{textwrap.indent(example.code, '    ')}"
        for name, example in examples.items()
    ]
    (folder / "bodies.py").write_text("\n".join(["import cuda.tile as ct", *kernels]))
    command = [builds.compiler(), "bodies.py", "-o", "out", "--target", "cpu"]
    subprocess.run([*command, "--cutile", ct.__version__], cwd=folder, check=True)
    return printed_by(folder, list(examples), "-c", RUN_KERNELS)


def run_programs(folder, examples):
    for name, example in examples.items():
        (folder / f"{name}.py").write_text(f"import cuda.tile as ct, torch\n{example.code}")
    (folder / "programs.py").write_text(RUN_PROGRAMS)
    return printed_by(folder, list(examples), "-m", "tilec", "--target", "cpu", "programs.py")


def differences(folder, bodies):
    """How many examples of one kind ran, and what those printed that were wrong."""
    examples = {name: found for name, found in find_examples().items() if found.is_body == bodies}
    printed = (run_bodies if bodies else run_programs)(folder, examples)
    return len(examples), {
        name: printed[name]
        for name, example in examples.items()
        if printed[name].split() != example.output.split()
    }


def main():
    for bodies, way in ((True, "by the plain command"), (False, "under python -m tilec")):
        with tempfile.TemporaryDirectory() as folder:
            count, wrong = differences(Path(folder), bodies)
        for name, printed in wrong.items():
            print(f"FAILED {name}: {printed.strip()[:300]}")
        print(f"{count - len(wrong)} of {count} examples of {ct.__version__} pass {way}")


if __name__ == "__main__":
    main()
