"""Each pass alone, IR in and IR out.

snapshots/PASS/CASE.ir is an input, and CASE.out beside it is what the pass leaves. A line
`// options: ...` in the input adds options. A case named `keeps_*` must come out unchanged, and any
other changed. `TILEC_UPDATE_GOLDEN=1 pytest tests/passes` rewrites the outputs.
"""

import os
import re
from pathlib import Path

import pytest
from harness import run_tilec

CASES = sorted((Path(__file__).parent / "snapshots").glob("*/*.ir"))


def operations(text):
    return re.sub(r"(, )?stage=\w+| \[stage=\w+\]", "", text)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_snapshot(case):
    options = " ".join(re.findall(r"^// options: (.*)", case.read_text(), re.M)).split()
    done = run_tilec(case, "--pass", case.parent.name, *options)
    assert done.returncode == 0, done.stderr
    unchanged = operations(done.stdout) == operations(run_tilec(case, "--emit", "ir").stdout)
    assert unchanged == case.stem.startswith("keeps_")
    if unchanged:
        return
    if os.environ.get("TILEC_UPDATE_GOLDEN"):
        case.with_suffix(".out").write_text(done.stdout)
    assert done.stdout == case.with_suffix(".out").read_text()


def test_every_pass_has_a_snapshot():
    listed = run_tilec("--emit", "passes").stdout.split()
    assert {case.parent.name for case in CASES} >= {name.removesuffix("-again") for name in listed}
