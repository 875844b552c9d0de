"""Times generated CUDA beside cuBLAS, cuDNN and Triton: python bench/gpu/run.py [GROUP ...]

Every launch is checked first. A ratio is the peer's time over tilec's, so above 1 is faster.
TILEC_BASELINE may name an older tilec, whose code then competes too.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import contests
import torch
import triton
from entries import BASELINE
from measure import settle


def groups(with_triton: bool, samples: Path | None) -> dict[str, Callable[[], contests.Contests]]:
    found = {
        f"{name}-{n}": partial(contests.half_products, n, dtype)
        for name, dtype in (("f16", torch.float16), ("bf16", torch.bfloat16))
        for n in (4096, 8192)
    }
    found |= {
        "forms": partial(contests.product_forms),
        "dtypes": partial(contests.other_products, with_triton),
        "attention": partial(contests.attention, False, with_triton, samples),
        "causal": partial(contests.attention, True, with_triton, samples),
        "streaming": partial(contests.streaming, with_triton),
        "rows": partial(contests.rowwise, with_triton, samples),
    }
    if samples is not None:
        found["sample"] = partial(contests.sample_product, samples)
    return dict(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help=f"default: all of {', '.join(groups(True, Path()))}"
    )
    parser.add_argument("--samples", type=Path, help="the samples/ of NVIDIA/cutile-python")
    parser.add_argument("--no-triton", action="store_true", help="leave out its long tuning")
    parser.add_argument("--build", action="store_true", help="only fill the caches of builds")
    parser.add_argument("--verbose", action="store_true", help="show every configuration")
    parser.add_argument("--json", type=Path, help="also write the times here")
    options = parser.parse_args()
    available = groups(not options.no_triton, options.samples)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, triton {triton.__version__}")
    results = {}
    for group in options.groups or available:
        for title, contest in available[group]():
            if options.build:
                continue
            if BASELINE:
                contest.sides["baseline"] = {
                    label: partial(launch, baseline=True)
                    for label, launch in contest.sides["tilec"].items()
                }
            times = settle(contest, options.verbose)
            results[title] = {side: time for side, (_, time) in times.items()}
            label, own = times.pop("tilec")
            ratios = ", ".join(f"{time / own:.3f} of {side}" for side, (_, time) in times.items())
            rate = f"{contest.work / own * 1e3:.0f} {contest.unit}"
            print(f"{title:52} {own:7.4f} ms {rate:>12}  {ratios}  ({label})", flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
