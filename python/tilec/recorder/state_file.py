"""Writes the state file of a recording. docs/recordings.md gives its format."""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator

MAGIC = b"\x89tilec\r\n"
_VERSION = 1
_HEADER_BYTES = 40
_FILL, _ADDRESSES = 1, 2
_NULL = 2**64 - 1
_ZEROS = re.compile(rb"\0{64,}")


def _record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IQ", kind, len(body)) + body


def _fill(offset: int, length: int, pattern: bytes) -> bytes:
    return _record(_FILL, struct.pack("<QQ", offset, length) + pattern)


def _fills(offset: int, contents: bytes) -> Iterator[bytes]:
    """A simulator's worlds start alike, so contents that repeat are written once."""
    if contents.count(0) == len(contents):
        return
    period = (contents + contents).find(contents, 1)
    if period < len(contents):
        yield _fill(offset, len(contents), contents[:period])
        return
    start = 0
    for end, after in [*(zeros.span() for zeros in _ZEROS.finditer(contents)), (len(contents), 0)]:
        if end > start:
            yield _fill(offset + start, end - start, contents[start:end])
        start = after


def encode(
    size: int, layout: int, pieces: Iterable[tuple[int, bytes]], addresses: dict[int, int | None]
) -> bytes:
    """`pieces` are contents by offset, in order. `addresses` gives the target of each pointer."""
    records = [fill for offset, contents in pieces for fill in _fills(offset, contents)]
    if addresses:
        pairs = sorted(
            (at, _NULL if target is None else target) for at, target in addresses.items()
        )
        records.append(_record(_ADDRESSES, b"".join(struct.pack("<QQ", *pair) for pair in pairs)))
    length = _HEADER_BYTES + sum(map(len, records))
    checked = b"".join([struct.pack("<QQQ", length, size, layout), *records])
    return MAGIC + struct.pack("<II", _VERSION, zlib.crc32(checked)) + checked
