"""`python -m tilec`: runs a cuTile or Warp program with every launch compiled by tilec."""

import argparse
import os
import runpy
import sys
from pathlib import Path

from tilec import hooks
from tilec.hooks import builds


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tilec",
        usage="%(prog)s [--target {cpu,cuda}] [--fixed-graphs] [--record FILE [--function NAME]] "
        "(script.py | -m module) [arguments]",
        description="Runs a cuTile or Warp program with every launch compiled by tilec.",
    )
    parser.add_argument("--target", choices=["cpu", "cuda"], help="default: cuda if there is a GPU")
    parser.add_argument(
        "--fixed-graphs",
        action="store_true",
        help="on the CPU, compile a Warp graph's kernels again for the shapes of their arrays",
    )
    parser.add_argument("--record", type=Path, metavar="FILE", help="write the signatures used")
    parser.add_argument(
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="record this host function's signatures instead of the kernels'; may be repeated",
    )
    parser.add_argument("-m", dest="module", action="store_true", help="run a module")
    parser.add_argument("program", help="a script, or a module's name")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the program")
    options = parser.parse_args(arguments)
    if not options.module and not Path(options.program).exists():
        parser.error(f"cannot open {options.program}")
    if options.function and not options.record:
        parser.error("--function needs --record")
    try:
        builds.compiler()
        builds.configure(options.target, options.record, options.function, options.fixed_graphs)
    except OSError as error:
        parser.error(str(error))
    return options


def main() -> None:
    options = _parse(sys.argv[1:])
    hooks.install()
    hooks.pass_to_child_processes()
    sys.argv = [options.program, *options.arguments]
    if options.module:
        runpy.run_module(options.program, run_name="__main__", alter_sys=True)
    else:
        script = os.path.abspath(options.program)
        sys.path[0] = os.path.dirname(script)
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
