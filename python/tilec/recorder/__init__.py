"""`tilec.recording`: writes one run of a program as a host function and its state."""

import contextlib
import importlib
import keyword
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tilec import hooks
from tilec.hooks import builds
from tilec.recorder import source
from tilec.recorder.memory import Memory, Region, View
from tilec.recorder.state_file import MAGIC
from tilec.recorder.trace import RecordingError, Trace, caller, current, nothing, tracing

__all__ = ["RecordingError", "recording"]

_RESERVED = {"state", "STATE", "tilec", "wp", "ct", "memory"}
# The module that records for each package. The last takes any array that the others do not.
_HOOKS = {"warp": "warp_recording", "tilec": "array_recording"}


def _check_names(path: Path, arrays: Iterable[str]) -> None:
    for name, taken in [(path.stem, _RESERVED), *((array, {"memory"}) for array in arrays)]:
        if not name.isidentifier() or keyword.iskeyword(name) or name in taken or name[0] == "_":
            raise RecordingError(f"{caller()}: a recording cannot use the name `{name}`")
    for file, mark in [(path, source.HEADING.encode()), (path.with_suffix(".state"), MAGIC)]:
        if file.exists() and mark not in file.read_bytes()[:100]:
            raise RecordingError(
                f"{caller()}: will not overwrite {file}, which tilec did not write"
            )


def _check_reads(reads: Iterable[str], accepted: bool | str | Iterable[str]) -> None:
    given = (
        []
        if isinstance(accepted, bool)
        else [accepted]
        if isinstance(accepted, str)
        else [*accepted]
    )
    refused = [
        place
        for place in reads
        if accepted is not True and not any(f"/{place}".endswith(f"/{end}") for end in given)
    ]
    if refused:
        shown = [os.path.basename(place) for place in refused]
        raise RecordingError(
            "".join(f"{place}: the host reads a device value here\n" for place in refused)
            + "A recording would keep the path that this run took, whatever the value is later. "
            f"Use wp.capture_if or wp.capture_while, or accept that with accept_reads={shown}"
        )
    for place in reads:
        print(f"{place}: note: the recording keeps the path that this read gave", file=sys.stderr)


def _write(path: Path, trace: Trace, named: dict[str, View]) -> None:
    """The earlier recording stays whole unless the compiler takes the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    made = source.Source(path.parent, path.stem, trace, named)
    for copy, file in made.other_files.items():
        copy.write_bytes(file.read_bytes())
    state = path.with_suffix(".state")
    drafts = {file: file.with_stem(f"{path.stem}_draft_{os.getpid()}") for file in (state, path)}
    try:
        drafts[state].write_bytes(made.state.file())
        drafts[path].write_text(made.text, encoding="utf-8")
        builds.check(drafts[path], f"{path.stem} = {path.stem}(state=STATE)")
        for file, draft in drafts.items():
            draft.replace(file)
    except builds.CompileError as error:
        numbers = re.findall(rf"{drafts[path].name}:(\d+)", error.text)
        place = next(filter(None, (made.places.get(int(line)) for line in numbers)), caller())
        raise RecordingError(f"{place}: this cannot be recorded: {error.text}") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def recording(
    folder: str | os.PathLike[str],
    name: str,
    /,
    *,
    accept_reads: bool | str | Iterable[str] = False,
    **arrays: Any,
) -> Iterator[None]:
    """Writes `name.py` and `name.state` in `folder`, from the launches, copies and fills that run
    in the block. C and C++ see `arrays` by their names.

    `accept_reads` lists the places, such as "sim.py:12", at which the host may read a device value.
    """
    path = Path(folder).resolve() / f"{name}.py"
    if not hooks.are_installed():
        raise RecordingError(f"{caller()}: to record, run the program with `python -m tilec`")
    if current() is not None:
        raise RecordingError(f"{caller()}: another recording is in progress")
    _check_names(path, arrays)
    dialects = [
        importlib.import_module(f"tilec.hooks.{module}")
        for package, module in _HOOKS.items()
        if package in sys.modules
    ]
    named: dict[str, View] = {}
    existing: list[Region] = []
    trace = Trace(Memory([]))
    with trace.operation():
        for label, array in arrays.items():
            found = (dialect.described(array, label) for dialect in dialects)
            named[label], region = next(filter(None, found))
            existing += [] if named[label].is_empty else [region]
        trace.memory = Memory([*existing, *(r for each in dialects for r in each.live_arrays())])
    with contextlib.ExitStack() as stack:
        for dialect in dialects:
            stack.enter_context(dialect.hooked(trace))
        with trace.operation():
            trace.perform([], nothing, named.values())
        with tracing(trace):
            yield
    if trace.failure is not None:
        raise trace.failure
    _check_reads(trace.reads, accept_reads)
    with trace.operation():
        for view in trace.seen.values():
            trace.memory.before_use(view)
    _write(path, trace, named)
