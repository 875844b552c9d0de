"""Races tilec against NVIDIA's cuTile compiler: python bench/gpu/versus.py [CASE ...]

Needs the packages cuda-tile, with its compiler, and tilegym. Both sides get the same launches, and
their outputs must agree. A ratio is the peer's time over tilec's, so above 1 is faster.
"""

import argparse
import json
import os
import signal
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from processes import Answer, in_a_process

LEAST_MICROSECONDS = 20  # a shorter kernel mostly measures its launch


def case_names(answer: Answer) -> None:
    import production
    import tokens

    answer.send([*production.CASES, *tokens.CASES])


def run_case(answer: Answer, name: str, options: argparse.Namespace) -> None:
    import torch
    from duel import Duel

    signal.alarm(options.timeout)
    duel = Duel(options.configurations)  # before the packages take cuTile's functions
    with duel.released():
        import production
        import tokens
    torch.manual_seed(0)
    try:
        tokens.CASES[name](duel) if name in tokens.CASES else production.CASES[name]()
    finally:
        answer.send([{**asdict(result), "own": name in tokens.CASES} for result in duel.results])


def report(results: dict[str, list[dict[str, Any]]]) -> None:
    ratios = []
    for case, kernels in results.items():
        if not kernels:
            print(f"{case}: failed")
        for kernel in kernels:
            times = dict(kernel["times"])
            own = times.pop("tilec", None)
            for trial in kernel["trials"]:
                if "tilec" not in trial:
                    print(f"{case}: {trial.get('refused') or trial}")
            if own is None or (
                max(own, *times.values()) < LEAST_MICROSECONDS and not kernel["own"]
            ):
                continue
            if not kernel["own"]:
                ratios.append(times["cuTile"] / own)
            speeds = ", ".join(f"{time / own:.2f} of {side}" for side, time in times.items())
            print(f"{case:24} {kernel['kernel'][:44]:44} {own:8.1f} us  {speeds}")
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"tilegym: {len(ratios)} kernels, geometric mean {mean:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="default: all of production.py and tokens.py")
    parser.add_argument("--configurations", type=int, default=4, help="of each autotuner's")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for each case")
    parser.add_argument("--json", type=Path, help="also write every trial here")
    options = parser.parse_args()
    names = options.cases or in_a_process(case_names)
    results: dict[str, list[dict[str, Any]]] = {}

    def run(name: str) -> None:
        results[name] = in_a_process(run_case, name, options)
        if options.json:
            options.json.write_text(json.dumps(dict(results), indent=1))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, names))
    report({name: results[name] for name in names})


if __name__ == "__main__":
    main()
