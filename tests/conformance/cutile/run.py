"""Scores tilec on the tests of a checkout of NVIDIA/cutile-python, which run unmodified."""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The files that test what kernels do. The others test NVIDIA's passes, encodings and runtime.
PORTABLE = """
    alias array array_slice assert astile atomic attention binary_elementwise cast cat closure
    constant constfold contextlib_contextmanager control_flow copy dataclass dict enum extract fma
    full gather_scatter generate global_variables group_gemm helper_function insert
    int64_kernel_args list load_store load_store_advanced_indexing loose_typing mma mma_scaled
    num_tiles pack_unpack posponed_const_annotation print range raw_array_memory reduction reshape
    scan select softmax static_assert static_eval static_iter tiled_view torch_backward transpose
    tuple tuple_arguments tuple_comprehension typeinfer unary_elementwise uninitialized_vars
    unpacking
""".split()  # noqa: SIM905


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("files", nargs="*", default=PORTABLE, help="such as `scan`; default: all")
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--cases", type=int, default=2, help="that check values, per function")
    parser.add_argument("--plain", action="store_true", help="pass no values that Python computed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    parser.add_argument("-k", dest="only", default="", help="as in pytest")
    parser.add_argument("--results", type=Path, help="keep the logs here; resumes an earlier run")
    return parser.parse_intermixed_args()


def run_worker(options, results):
    """Starts pytest again after a crash, until no function is left unclaimed."""
    selection = ["not use_mlir"]
    selection += [f"({options.only})"] if options.only else []
    selection += ["not int64_index"] if options.target == "cpu" else []  # arrays of over 4 GiB
    command = [sys.executable, "-m", "tilec", "--target", options.target, "-m", "pytest", "-q"]
    command += ["-p", "sampling_plugin", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    command += ["-o", "addopts=", "--tb=line", "-k", " and ".join(selection)]
    command += [f"--results={results}", f"--cases={options.cases}", f"--seed={options.seed}"]
    command += ["--plain"] * options.plain
    command += [f"test/test_{name}.py" for name in options.files]
    paths = os.pathsep.join([str(HERE), str(HERE.parents[2] / "python"), *sys.path[1:]])
    environment = os.environ | {"PYTHONPATH": paths}
    environment["TILEC"] = os.path.abspath(os.getenv("TILEC", HERE.parents[2] / "build/bin/tilec"))
    while True:
        before = len(list(results.iterdir()))
        done = subprocess.run(
            command, cwd=options.checkout, env=environment, capture_output=True, text=True
        )
        if done.returncode == 0:
            return
        if len(list(results.iterdir())) == before:
            sys.exit(f"pytest cannot run the tests:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")


def read_results(results):
    """Each function's cases that did not skip. The last line about a case is the one that holds."""
    functions = {}
    for log in sorted(results.iterdir()):
        cases = {case["case"]: case for case in map(json.loads, log.read_text().splitlines())}
        functions[log.stem] = [case for case in cases.values() if case["outcome"] != "skipped"]
    return functions


def read_expected_failures(target):
    lines = (HERE / "expected_failures.txt").read_text().splitlines()
    entries = [line.split() for line in lines if line and not line.startswith("#")]
    release = ".".join(importlib.metadata.version("cuda-tile").split(".")[:2])
    holding = (f"{target}:", f"{release}:")
    return {name for name, word, *_ in entries if word in holding or not word.endswith(":")}


def report(functions, expected):
    """Prints the scores, and says whether the failures are the expected ones."""
    surprises = 0
    for name, cases in functions.items():
        failed = [case for case in cases if case["outcome"] == "failed"]
        if failed and name not in expected:
            reason = " ".join(failed[0]["reason"].split())[:300]
            print(f"FAILED {name} {failed[0]['case'].partition('[')[2][:-1]}: {reason}")
        elif cases and not failed and name in expected:
            print(f"PASSED, though listed as an expected failure: {name}")
        surprises += bool(failed) and name not in expected
    for kind in ("value", "refusal"):
        outcomes = [
            {case["outcome"] for case in cases if case["kind"] == kind}
            for cases in functions.values()
        ]
        passed, total = outcomes.count({"passed"}), sum(map(bool, outcomes))
        print(f"{kind}: {passed} of {total} functions pass ({100 * passed / max(total, 1):.1f}%)")
    given = sum(any("given" in case for case in cases) for cases in functions.values())
    if given:
        print(f"{given} functions needed a value that only Python had")
    skipped = sum(not cases for cases in functions.values())
    print(f"{sum(map(len, functions.values()))} cases ran; {skipped} functions skipped every case")
    return surprises == 0


def main():
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        results = (options.results or Path(scratch)).resolve()
        results.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(lambda _: run_worker(options, results), range(options.jobs)))
        sys.exit(0 if report(read_results(results), read_expected_failures(options.target)) else 1)


if __name__ == "__main__":
    main()
