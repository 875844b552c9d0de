"""Builds the operations of the `tilegym` package as host functions, and checks them with PyTorch.

    pip install --no-deps tilegym
    python tests/conformance/wrappers/run.py [--target cuda] [-j 8] [NAME ...]

Each gets one signature, made from the arguments in operations.py. The batch is a free extent.
"""

import argparse
import importlib.util
import os
import runpy
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tilec
import torch

HERE = Path(__file__).resolve().parent
TILEC = os.environ.get("TILEC", str(HERE.parents[2] / "build/bin/tilec"))
BATCH = 2


def spelled(value):
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    if not torch.is_tensor(value):
        return repr(value).replace("torch.", "")
    axes = [":" if i == 0 and n == BATCH else str(n) for i, n in enumerate(value.shape)]
    return f"{spelled(value.dtype)}[{', '.join(axes)}]"


def mapped(function, value):
    if isinstance(value, list):
        return [mapped(function, item) for item in value]
    return function(value) if torch.is_tensor(value) else value


def widened(tensor):
    return tensor.float().clone() if tensor.is_floating_point() else tensor.clone()


def compare(case, folder, target):
    """A reference gives the results, or by name the arguments that are written. None is open."""
    given = {name: mapped(lambda x: x.to(target), value) for name, value in case.arguments.items()}
    wanted = case.reference(*(mapped(widened, value) for value in case.arguments.values()))
    entry = tilec.load(folder).op
    found = entry(*(given[parameter["name"]] for parameter in entry.description["parameters"]))
    if isinstance(wanted, dict):
        found, wanted = tuple(given[name] for name in wanted), tuple(wanted.values())
    if torch.is_tensor(wanted):
        wanted = (wanted,)
    for mine, theirs in zip(found if isinstance(found, tuple) else (found,), wanted, strict=False):
        if theirs is not None:
            is_exact = not (theirs.is_floating_point() or theirs.is_complex())
            scale = 0 if is_exact else float(theirs.abs().max())
            torch.testing.assert_close(
                mine.cpu().to(theirs.dtype), theirs, rtol=0, atol=case.tolerance * max(scale, 1e-3)
            )


def build(case, options, folder):
    arguments = ", ".join(f"{name}={spelled(value)}" for name, value in case.arguments.items())
    command = [TILEC, options.root / case.file, "-o", folder, "--name=ops", "--strict"]
    command += ["--target", options.target, "--sig", f"op = {case.function}({arguments})"]
    done = subprocess.run([*command, "--arch=90"], capture_output=True, text=True)
    errors = [line for line in done.stderr.splitlines() if "error" in line]
    return (errors or [done.stderr])[0].replace(f"{options.root}/", "") if done.returncode else ""


def verdict(name, case, options):
    with tempfile.TemporaryDirectory() as folder:
        if failure := build(case, options, folder):
            return f"not built: {failure}"
        if options.build_only:
            return "ok"
        command = [sys.executable, __file__, *sys.argv[1:], "--compare", name, folder]
        done = subprocess.run(["timeout", "200", *command], capture_output=True, text=True)
        return "ok" if done.returncode == 0 else "wrong: " + " ".join(done.stderr.split())[-330:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--cases", type=Path, default=HERE / "operations.py")
    parser.add_argument("--root", type=Path, help="the folder of the cases' files")
    parser.add_argument("--build-only", action="store_true")
    parser.add_argument("--compare", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("-j", type=int, default=1)
    options = parser.parse_args()
    torch.manual_seed(0)
    cases = runpy.run_path(options.cases)["CASES"]
    if options.compare:
        return compare(cases[options.compare[0]], options.compare[1], options.target)
    options.root = options.root or Path(importlib.util.find_spec("tilegym").origin).parent
    names, passed = options.names or list(cases), 0
    with ThreadPoolExecutor(options.j) as pool:
        verdicts = pool.map(lambda name: verdict(name, cases[name], options), names)
        for name, result in zip(names, verdicts, strict=True):
            print(f"{name}: {result}", flush=True)
            passed += result == "ok"
    print(f"{passed} of {len(names)}")


if __name__ == "__main__":
    main()
