"""Scores tilec on a seeded sample of a package's own tests, run unmodified on the CPU.

    python tests/conformance/warp/package_suite.py mujoco_warp RESULTS --files 20 --tests 3

It draws that many test files, and that many tests from each. A test counts if it launches a kernel
and does not skip itself. One that fails is run under Warp too, and is left out if it fails there.
"""

import argparse
import faulthandler
import importlib.util
import json
import random
import re
import subprocess
import sys
import unittest
from pathlib import Path

from warp_suite import environment_for_tilec

SECONDS_FOR_A_TEST = 400


def drawn(items, count, seed):
    """A larger count draws the same ones first."""
    return sorted(items, key=lambda item: random.Random(f"{seed} {item}").random())[:count]


def tests_in(suite):
    for item in suite:
        yield from tests_in(item) if isinstance(item, unittest.TestSuite) else [item]


def read(log):
    lines = log.read_text().splitlines() if log.exists() else []
    return {case["test"]: case for case in map(json.loads, lines)}


def work(log, seed, count, *names):
    """Runs the drawn tests of modules, or with a count of 0 the named tests, that `log` lacks."""
    import warp as wp

    launches, done = [], read(Path(log))
    if "tilec" in sys.modules:
        from tilec.hooks import warp as hook

        extents = hook._extents
        hook._extents = lambda dim: launches.append(dim) or extents(dim)
    wp.set_device("cpu")
    with Path(log).open("a", buffering=1) as file:
        for name in names:
            module = name.partition("::")[0]
            suite = unittest.defaultTestLoader.loadTestsFromName(module)
            tests = {f"{module}::{test.id()}": test for test in tests_in(suite)}
            for test in drawn(tests, int(count), seed) or [name] * (name in tests):
                if test in done:
                    continue
                case = {"test": test, "launches": True, "outcome": "failed"}
                print(json.dumps(case | {"reason": "the process ended"}), file=file)
                faulthandler.dump_traceback_later(SECONDS_FOR_A_TEST, exit=True)
                result = unittest.TestResult()
                launches.clear()
                unittest.TestSuite([tests[test]]).run(result)
                problems = [text for _, text in result.errors + result.failures]
                if not problems:
                    outcome = "skipped" if result.skipped else "passed"
                    case |= {"outcome": outcome, "launches": bool(launches)}
                print(json.dumps(case | {"reason": "".join(problems[:1])}), file=file)


def run(prefix, log, *arguments):
    """Starts the worker again after a crash."""
    command = [sys.executable, *prefix, __file__, "--work", log, *map(str, arguments)]
    while True:
        before = len(read(log))
        done = subprocess.run(command, env=environment_for_tilec({}), capture_output=True)
        if done.returncode == 0:
            return read(log)
        assert len(read(log)) > before, done.stderr.decode()[-3000:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("results", type=Path, help="a folder for the logs, from which it resumes")
    parser.add_argument("--files", type=int, default=20)
    parser.add_argument("--tests", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", default="example", help="a pattern of files to leave out")
    options = parser.parse_args()
    root = Path(importlib.util.find_spec(options.package).origin).parent
    paths = [*root.rglob("test_*.py"), *root.rglob("*_test.py")]
    modules = [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]
    modules = [name for name in modules if not re.search(options.without, name)]
    options.results.mkdir(parents=True, exist_ok=True)
    logs = [options.results.resolve() / f"{options.package}.{n}.jsonl" for n in ("tilec", "warp")]
    chosen = drawn(modules, options.files, options.seed)
    for module in chosen:  # a process each, since some files change Warp's settings for good
        cases = run(["-m", "tilec", "--target=cpu"], logs[0], options.seed, options.tests, module)
    failed = [name for name, case in cases.items() if case["outcome"] == "failed"]
    ours = [
        name
        for name in failed
        if run([], logs[1], options.seed, 0, name)[name]["outcome"] == "passed"
    ]
    for name in ours:
        print(f"FAILED {name.partition('::')[2]}: {' '.join(cases[name]['reason'].split())[-400:]}")
    passed = sum(case["outcome"] == "passed" and case["launches"] for case in cases.values())
    print(f"{passed} of {passed + len(ours)} pass, from {len(chosen)} of {len(modules)} files")
    print(f"{len(failed) - len(ours)} more fail under Warp too")
    print(f"{len(cases) - len(failed) - passed} more launch nothing, or skip themselves")


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
