"""Runs one of Warp's test files on the CPU under `python -m tilec`, and logs how each test ends.

Tests that the log has already are left out, so that a run can go on after a crash. TILEC_LAUNCHES
names a folder in which to record the launches, for ../replay.py to repeat on a GPU.
TILEC_TESTS is a pattern that picks tests by their names. Under TILEC_BY_NAME a signature gives only
a kernel's name, and a test is skipped if one of its kernels is made inside a function.
"""

import contextlib
import faulthandler
import json
import os
import re
import sys
import unittest
from pathlib import Path

import recording
import warp as wp
from tilec.hooks import warp as hook
from tilec.hooks.warp_spelling import type_text

SECONDS_FOR_A_TEST = 600
case = {"as_gpu": False}


def watch_launches():
    assert wp.launch is hook.launch, "run this under `python -m tilec`"
    run, find = hook.Command.launch, hook._launcher

    def launch(command, *arguments, **named):
        case["launches"] = True
        case["adjoint"] |= command.adjoint
        return run(command, *arguments, **named)

    def launcher(*arguments):
        case["launches"] = True
        return find(*arguments)

    hook.Command.launch, hook._launcher = launch, launcher


def build_by_name():
    """Nothing that Python has evaluated reaches tilec, but the types of a generic kernel."""

    def signature(kernel, options, _axes):
        function, generic = kernel.func, getattr(kernel, "generic_parent", None)
        if function.__globals__.get(function.__qualname__) is not (generic or kernel):
            raise unittest.SkipTest("its kernel has no name in a module")
        types = [f"{var.label}={type_text(var.type)}" for var in kernel.adj.args if generic]
        return f"{function.__name__}({', '.join(types)}).options({options})"

    hook.signature = signature


def accept_our_wording():
    """Where a test expects Warp to refuse a kernel, tilec must too, but in its own words."""

    def relaxed(strict):
        @contextlib.contextmanager
        def expect(test, *expected):
            with strict(test, *expected) as caught:
                try:
                    yield caught
                except hook.KernelError as error:
                    case["refusal"] = True
                    caught.expected, caught.expected_regex = type(error), None
                    raise

        count = 2 if strict.__name__.endswith("Regex") else 1
        return lambda test, *given, **named: (
            expect(test, *given) if len(given) == count else strict(test, *given, **named)
        )

    for name in ("assertRaises", "assertRaisesRegex"):
        setattr(unittest.TestCase, name, relaxed(getattr(unittest.TestCase, name)))


def watch_device_questions():
    """Some tile tests expect one lane a block on the CPU. Their other branch is right for tilec."""

    def answering(ask):
        def answer(device, *other):
            truth = ask(device, *other)
            if Path(sys._getframe(1).f_code.co_filename).parent.name != "tile":
                return truth
            case["asks_device"] = True
            return truth != case["as_gpu"]

        return answer

    cls = hook.internal("context").Device
    cls.is_cpu = property(answering(cls.is_cpu.fget))
    cls.is_cuda = property(answering(cls.is_cuda.fget))
    cls.__eq__ = answering(cls.__eq__)


def tests_in(suite):
    for item in suite:
        yield from tests_in(item) if isinstance(item, unittest.TestSuite) else [item]


def run_test(test, log, as_gpu=False):
    case.update(as_gpu=as_gpu, asks_device=False)
    case.update(test=test._testMethodName, launches=False, adjoint=False, refusal=False)
    print(json.dumps(case | {"outcome": "failed", "reason": "the process ended"}), file=log)
    recording.begin(test.id())
    result = unittest.TestResult()
    faulthandler.dump_traceback_later(SECONDS_FOR_A_TEST, exit=True, file=sys.__stderr__)
    unittest.TestSuite([test]).run(result)
    problems = [text for _, text in result.errors + result.failures]
    outcome = "failed" if problems else "skipped" if result.skipped else "passed"
    print(json.dumps(case | {"outcome": outcome, "reason": "".join(problems[:1])}), file=log)
    if problems and case["asks_device"] and not as_gpu:
        run_test(test, log, as_gpu=True)


def main(module, log_path):
    watch_launches()
    if "TILEC_LAUNCHES" in os.environ:
        recording.record_into(os.environ["TILEC_LAUNCHES"])
    if "TILEC_BY_NAME" in os.environ:
        build_by_name()
    watch_device_questions()
    accept_our_wording()
    with Path(log_path).open("a+", buffering=1) as log:
        log.seek(0)
        done = {json.loads(line)["test"] for line in log}
        suite = unittest.defaultTestLoader.loadTestsFromName(module)
        assert not unittest.defaultTestLoader.errors, unittest.defaultTestLoader.errors
        for test in tests_in(suite):
            name = test._testMethodName
            if (
                name not in done
                and "_cuda_" not in name
                and re.search(os.getenv("TILEC_TESTS", ""), name)
            ):
                run_test(test, log)


if __name__ == "__main__":
    main(*sys.argv[1:])
