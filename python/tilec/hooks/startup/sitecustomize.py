"""Runs first in each interpreter that a program under `python -m tilec` starts."""

import contextlib
import importlib
import sys
from pathlib import Path

_HERE = Path(__file__).parent
sys.path[:] = [folder for folder in sys.path if Path(folder) != _HERE]
sys.path.append(str(_HERE.parents[2]))
importlib.import_module("tilec.hooks").install()

# This file hides any other of its name, which must still run.
_own = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _own)
