"""The folder of built files. Each is named by a digest of what it was made from."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

_DEFAULT_MEGABYTES = 1024
_ENTRY = re.compile(r".+-[0-9a-f]{24}(\.so)?")  # nothing else in the folder is ours to remove
_IN_USE_SECONDS = 600  # another process may still be about to link or open what it found
_TRIM_EVERY_SECONDS = 60


def folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TILEC_CACHE_DIR") or home / "tilec").absolute()


def digest(settings: object, sources: Iterable[Path]) -> str:
    result = hashlib.sha256(repr(settings).encode())
    for source in sources:
        result.update(source.read_bytes())
    return result.hexdigest()[:24]


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Unless `path` exists, has `make` write a file or a folder, which then appears there whole."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        lock_path = path.with_name(f"{path.name}.lock")
        with lock_path.open("w") as lock, tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if not path.exists():
                    make(Path(scratch) / path.name)
                    (Path(scratch) / path.name).replace(path)
            finally:
                lock_path.unlink(missing_ok=True)
        _trim_if_due()
    touch(path)
    return path


def touch(*paths: Path) -> None:
    """Marks entries as used."""
    with contextlib.suppress(OSError):  # a cache may be read-only
        for path in paths:
            os.utime(path)


def _trim_if_due() -> None:
    stamp = folder() / "trimmed"
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > _TRIM_EVERY_SECONDS:
        stamp.touch()
        trim()


def trim() -> None:
    """Removes the least recently used entries, until the rest fit in TILEC_CACHE_MEGABYTES."""
    room = float(os.environ.get("TILEC_CACHE_MEGABYTES") or _DEFAULT_MEGABYTES) * 2**20
    entries = []
    for path in folder().iterdir():
        with contextlib.suppress(FileNotFoundError):  # another process is trimming too
            if _ENTRY.fullmatch(path.name):
                files = path.rglob("*") if path.is_dir() else [path]
                entries.append((path.stat().st_mtime, sum(f.stat().st_size for f in files), path))
    for used, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0 and time.time() - used > _IN_USE_SECONDS:
            with tempfile.TemporaryDirectory(dir=folder()) as bin_, contextlib.suppress(OSError):
                shutil.move(path, bin_)  # so that nobody finds half of a folder
