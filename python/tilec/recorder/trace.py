"""What a recording has seen so far. The dialects' hooks add to it."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

from tilec.recorder.memory import Memory, Region, Unrecordable, View, read_host, region_of

_NOT_THE_PROGRAM = {"tilec", "warp", "cuda", "torch", "numpy", "contextlib"}


class RecordingError(RuntimeError):
    """A run cannot be recorded correctly. The message starts with the line that is the cause."""


@dataclass(frozen=True)
class Kernel:
    """A kernel under one signature, in the signature language. `{}` in a form is the inner part."""

    name: str  # with those of the functions around it
    file: str  # the paths in `definition` start at its folder
    definition: str  # its function, with all that it captures
    cells: tuple[str, ...]  # the names among those that a factory gave it
    attribute: str | None  # its name in its module, if it has one
    kernel_form: str
    typed_form: str  # gives it the types of its parameters
    is_generic: bool
    call: str  # makes a signature of it


Part = str | View | Kernel


@dataclass
class Statement:
    parts: Sequence[Part]  # of its source
    place: str
    blocks: dict[str, list["Statement"]] = field(default_factory=dict)  # functions that it names

    def walk(self) -> Iterator["Statement"]:
        yield self
        for block in self.blocks.values():
            for inner in block:
                yield from inner.walk()

    def outline(self, memory: Memory, name_of: Callable[[Region], Hashable]) -> Hashable:
        """What it shares with a statement that differs at most in where some regions lie. Those
        count by the name that they are given, and the others get None."""

        def outline(part: Part) -> Hashable:
            if not isinstance(part, View):
                return part
            if part.is_empty:
                return replace(part, address=bool(part.address))
            name = name_of(region := memory.holder(part))
            return (
                part if name is None else (name, replace(part, address=part.address - region.start))
            )

        return tuple(
            (*map(outline, inner.parts), *((key, len(b)) for key, b in inner.blocks.items()))
            for inner in self.walk()
        )


def joined(items: Iterable[Sequence[Part]]) -> list[Part]:
    return [part for item in items for part in (", ", *item)][1:]


def nothing() -> None:
    """For an operation that has run already, or only reads."""


def caller() -> str:
    """The line of the program that is running."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_PROGRAM:
            return f"{os.path.abspath(frame.f_code.co_filename)}:{frame.f_lineno}"
        frame = frame.f_back
    return "<unknown>:0"


class Trace:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.block: list[Statement] = []
        self.reads: dict[str, None] = {}  # the places where the host read a device value
        self.failure: RecordingError | None = None  # in case that the program catches it
        self.runs = True  # false in a branch that is not taken
        self.seen: dict[Region, View] = {}  # for each region that was used, its bytes
        self._made: list[Region] = []

    @contextlib.contextmanager
    def operation(self) -> Iterator[None]:
        """Keeps the hooks from recording the steps of an operation, and places its errors."""
        token = _current.set(None)
        try:
            yield
        except Unrecordable as reason:
            self.failure = RecordingError(f"{caller()}: {reason}")
            raise self.failure from None
        finally:
            _current.reset(token)

    def refuse(self, reason: str) -> None:
        with self.operation():
            raise Unrecordable(reason)

    def perform(
        self, lines: Sequence[Sequence[Part]], run: Callable[[], Any], others: Iterable[View] = ()
    ) -> None:
        """Runs an operation and records its source. It reaches `others` through addresses."""
        views = [*(part for line in lines for part in line if isinstance(part, View)), *others]
        views = [view for view in views if not view.is_empty]
        for view in views:
            self._use(view)
        if self.runs:
            run()
            for view in views:
                self.memory.after_use(view)
        self.block += [Statement(line, caller()) for line in lines]

    def _use(self, view: View) -> None:
        self.memory.before_use(view)
        region = self.memory.holder(view)
        self.seen.setdefault(region, region.bytes_as(view.label))

    def temporary(self, view: View, region: Region) -> None:
        region.made_as = view if view.is_compact else region.bytes_as(view.label)
        self._add(region)

    def constant(self, like: View, contents: bytes) -> View:
        """An array of values from the host, which the state will hold."""
        buffer = ctypes.create_string_buffer(contents, len(contents) + 16)  # so it is aligned
        view = replace(like, address=ctypes.addressof(buffer), label="values")
        self._add(region_of(view, read_host, buffer))
        return view

    def _add(self, region: Region) -> None:
        self._made.append(region)
        self.memory.add(region)

    def note_read(self, view: View) -> None:
        if not view.is_empty and self.memory.at(view.span[0]) is not None:
            self._use(view)
            self.reads[caller()] = None
            self.block.append(
                Statement(["# The host read a value here, and went on so."], caller())
            )

    def inner_block(self, body: Callable[[], Any], runs: bool) -> list[Statement]:
        outer = self.block, self.runs
        self.block, self.runs = [], self.runs and runs
        token = _current.set(self)
        try:
            body()
            return self.block
        finally:
            _current.reset(token)
            self.block, self.runs = outer

    def loop_body(self, body: Callable[[], Any], goes_on: Callable[[], bool]) -> list[Statement]:
        """Runs a loop, whose trips must all be alike, and gives one trip."""
        start, runs = len(self._made), self.runs and goes_on()
        block = self.inner_block(body, runs)
        first, start = self._outline(block, start), len(self._made)
        while runs and goes_on():
            if self._outline(self.inner_block(body, True), start) != first:
                raise Unrecordable("the trips of this loop differ in their launches or arguments")
            while len(self._made) > start:
                region = self._made.pop()
                self.memory.remove(region)
                self.seen.pop(region, None)
        return block

    def _outline(self, block: list[Statement], start: int) -> list[Any]:
        """What two trips share if they are alike. Each has made its own arrays, from `start` on."""
        own = {region: (number, region.first) for number, region in enumerate(self._made[start:])}
        return [statement.outline(self.memory, own.get) for statement in block]


_current: ContextVar[Trace | None] = ContextVar("recording", default=None)


def current() -> Trace | None:
    """This thread's recording, unless it is in the middle of an operation."""
    return _current.get()


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)
