"""Builds the entry points that are timed: with tilec, and with an older one if there is one."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import tilec
from tilec.tuning import build_entry

BASELINE = os.getenv("TILEC_BASELINE")


def build_baseline(source: Path, signature: str, *options: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BASELINE), str(source), "--sig", signature, "--target=cuda", "-o", folder]
        subprocess.run([*command, "--name=baseline", *(options or ["--arch=90a"])], check=True)
        return tilec.load(folder).entries["entry"]


@cache
def built(source: Path, signature: str, *options: str) -> Callable[..., None]:
    own = build_entry(source, signature, *options)
    old = build_baseline(source, signature, *options) if BASELINE else own
    return lambda *arguments, baseline=False: (old if baseline else own)(*arguments)
