"""Notes which library a request led to, so that the next run need start no compiler to find it."""

import contextlib
import functools
import json
import os
import re
from pathlib import Path
from typing import Any

from tilec import cache, jit
from tilec.library import Library


@functools.cache
def _digest(path: str, *_stamp: int) -> str:
    return cache.digest(None, [Path(path)])


def _contents(path: str) -> str:
    found = os.stat(path)
    return _digest(path, found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)


def _path(request: object) -> Path:
    return cache.folder() / f"shortcut-{cache.digest(request, [])}"


def sources_in(depfile: Path) -> list[str]:
    """Each has a rule of its own there, with no prerequisites."""
    names = [
        line[:-1] for line in os.fsdecode(depfile.read_bytes()).split("\n") if line[-1:] == ":"
    ]
    return [re.sub(r"\\(.)|\$(\$)", r"\1\2", name) for name in names]


def find(request: object) -> Library | None:
    """The library of an earlier `note`, unless a source has changed or the cache has lost it."""
    with contextlib.suppress(OSError, ValueError):
        noted = json.loads(_path(request).read_bytes())
        if all(_contents(path) == digest for path, digest in noted["sources"].items()):
            library = Library(lambda _: jit.attach(Path(noted["library"])), noted["manifest"])
            cache.touch(_path(request), Path(noted["library"]))
            return library
    return None


def note(
    request: object, sources: list[str], began_ns: int, library: Path, manifest: dict[str, Any]
) -> None:
    """A source that has changed since the build began may not be what the compiler read."""
    with contextlib.suppress(OSError):  # a cache may be read-only
        digests = {path: _contents(path) for path in sources}
        if all(os.stat(path).st_ctime_ns < began_ns for path in sources):
            text = json.dumps({"sources": digests, "library": str(library), "manifest": manifest})
            _path(request).unlink(missing_ok=True)
            cache.made_once(_path(request), lambda path: path.write_text(text))
