"""A pytest plugin that runs a seeded sample of each test function, and logs how each case ends.

Several processes can share one results folder: each function goes to the first that claims it.
"""

import ast
import faulthandler
import functools
import importlib
import json
import os
import random
import re
import runpy
import sys
import tempfile
from pathlib import Path

import cuda.tile as ct
import pytest
import torch
from cuda.tile import compilation
from tilec.hooks import builds, cutile, cutile_arguments

# Only these files' error messages must match; elsewhere the class of the exception is enough.
WORDING_MATTERS = {"test_list.py", "test_range.py", "test_select.py"}
MOST_TRIES = 40  # cases of one function, in search of some that check values
SECONDS_FOR_A_CASE = 300
ASKS_FOR = re.compile(r"`(\w+)` (?:cannot be known without|is not defined)")

strict_raises = pytest.raises
case = {}


def pytest_addoption(parser):
    parser.addoption("--results", type=Path)
    parser.addoption("--cases", type=int)
    parser.addoption("--seed", type=int)
    parser.addoption("--plain", action="store_true")


def raises(expected, *arguments, match=None, **keywords):
    case["kind"] = "refusal"
    wording = match if case["function"].split("::")[0] in WORDING_MATTERS else None
    return strict_raises(expected, *arguments, match=wording, **keywords)


def constraint_type(constraint, spell):
    if isinstance(constraint, compilation.ConstantConstraint):
        return f"{cutile_arguments.CUTILE}.Constant[{spell(constraint.value)}]"
    if isinstance(constraint, compilation.TupleConstraint):
        return f"({''.join(constraint_type(item, spell) + ',' for item in constraint.items)})"
    if isinstance(constraint, compilation.ListConstraint):
        return f"list[{constraint_type(constraint.element, spell)}]"
    if isinstance(constraint, compilation.ScalarConstraint):
        return constraint.dtype.name
    extents, strides = (
        {axis: number for axis, number in enumerate(numbers) if number is not None}
        for numbers in (constraint.shape_constant, constraint.stride_constant)
    )
    return cutile_arguments.array_type(constraint.dtype.name, constraint.ndim, extents, strides)


def from_kernel_args(kernel, arguments, *rest):
    reader = cutile_arguments.ArgumentReader(cutile.speller(kernel._pyfunc).value)
    return reader.read_all(kernel._annotated_function, arguments)


def export_kernel(kernel, signatures, output_file, **options):
    """Tests of constant folding and inference only ask whether a kernel compiles."""
    function = kernel._pyfunc
    spell = functools.partial(constraint_type, spell=cutile.speller(function).value)
    for signature in signatures:
        with cutile.cutile_errors(), tempfile.TemporaryDirectory() as folder:
            if not isinstance(signature, str):
                signature = ", ".join(map(spell, signature.parameters))
            line = f"kernel = {cutile.signature(function, signature)}"
            builds.generate(function.__code__.co_filename, line, Path(folder))


def compile_from_source(function, arguments):
    """Leaves the compiler to evaluate the file. It is given only the values that it asks for, such
    as a test's parameters."""
    kernel = function.__globals__.get(function.__name__)
    tree = ast.parse(cutile.signature(function, arguments), mode="eval")
    definition = tree.body.func.args[0]
    withheld, definition.keywords = {word.arg: word for word in definition.keywords}, []
    while True:
        by_name = getattr(kernel, "_pyfunc", None) is function and not definition.keywords
        text = f"{function.__name__}({arguments})" if by_name else ast.unparse(tree)
        try:
            return builds.build(function, text).entries["kernel"]
        except builds.CompileError as error:
            asked = [name for name in ASKS_FOR.findall(error.message) if name in withheld]
            if not asked and not (withheld and ASKS_FOR.search(error.message)):
                raise
            definition.keywords += [withheld.pop(name) for name in asked[:1] or list(withheld)]
            case["given"] = True


def pytest_configure(config):
    if config.option.plain:
        importlib.import_module("cuda.tile._compile").compile_tile = compile_from_source
    pytest.raises = raises
    older_names = Path(__file__).with_name("older_names")
    runpy.run_path(str(older_names / "sitecustomize.py"))
    # Before the standard library, which may have a sitecustomize of its own.
    here = str(older_names.parent)
    os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].replace(here, f"{older_names}:{here}", 1)
    compilation.export_kernel = export_kernel
    compilation.KernelSignature.from_kernel_args = from_kernel_args
    torch.set_num_threads(1)


def pytest_runtest_logreport(report):
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        case.update(outcome="failed", reason=crash.message if crash else str(report.longrepr))
    elif report.skipped:
        case["outcome"] = "skipped"


def run_case(item, function, log):
    case.clear()
    case.update(function=function, case=item.name, kind="value", outcome="passed")
    print(json.dumps(case | {"outcome": "failed", "reason": "the process ended"}), file=log)
    torch.manual_seed(item.config.option.seed)
    faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True, file=sys.__stderr__)
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(case), file=log)
    if case["outcome"] == "failed":
        try:
            torch.cuda.synchronize()
        except RuntimeError:  # a fault on the device spoils the whole process
            os._exit(3)


def run_sample(items, function, log):
    options = items[0].config.option
    random.Random(f"{options.seed} {function}").shuffle(items)
    checked = 0
    for item in items[:MOST_TRIES]:
        run_case(item, function, log)
        checked += case["kind"] == "value" and case["outcome"] != "skipped"
        if checked == options.cases:
            return


def pytest_runtestloop(session):
    assert ct.launch is cutile.launch, "run this under `python -m tilec`"
    assert not session.testsfailed, "some files could not be collected"
    functions = {}
    for item in session.items:
        name = item.nodeid.partition("[")[0].rpartition("/")[2]
        functions.setdefault(name, []).append(item)
    for function, items in functions.items():
        try:
            log = (session.config.option.results / f"{function}.jsonl").open("x", buffering=1)
        except FileExistsError:
            continue
        with log:
            session._setupstate.teardown_exact(items[0])
            run_sample(items, function, log)
    session.testsfailed = 0  # the logs have the failures: the exit status is for crashes
    return True
