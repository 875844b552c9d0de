"""Devices and streams. All that a host function does goes to the stream that its caller gives."""

from dataclasses import dataclass
from typing import Any

import _tilec

surveys = _tilec.surveys


def only_in_survey(what: str) -> None:
    """For what the search for a file's launches can step over, and a build cannot."""
    if not _tilec.surveys():
        _tilec.refuse(what, " cannot be compiled; do it outside the function, and pass the result")


def nothing(*arguments: Any, **options: Any) -> None:
    """Launches run in order, so there is nothing to wait for or to set up."""
    _tilec.surveys()


class Scope:
    """A context that chooses a device or a stream, or times its body."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        nothing()

    def __enter__(self) -> "Scope":
        return self

    __exit__ = use = synchronize = record = wait = wait_stream = wait_event = nothing
    cuda_stream = ptr = 0


@dataclass(frozen=True)
class Device:
    type = "cuda"
    index = id = ordinal = 0
    is_cuda = True
    is_cpu = False
    sm_count = multi_processor_count = property(lambda self: _tilec.processors())
    major = property(lambda self: _tilec.capability()[0])
    minor = property(lambda self: _tilec.capability()[1])
    arch = property(lambda self: 10 * self.major + self.minor)
    attributes = property(lambda self: {"MultiProcessorCount": _tilec.processors()})
    stream = property(lambda self: Scope())
    __exit__ = use = synchronize = nothing

    def __enter__(self) -> "Device":
        return self

    def __str__(self) -> str:
        return "cuda:0"


def device(*arguments: Any, **options: Any) -> Device:
    nothing()
    return Device()


def is_available() -> bool:
    nothing()
    return True
