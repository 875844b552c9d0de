"""The memory that a recording reaches: what it held at first, and whether all changes were seen."""

import bisect
import ctypes
import math
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

Reader = Callable[[int, int], bytes]  # of an address and a length


_BYTE = "tilec.module('cuda.tile').uint8"


def read_host(address: int, length: int) -> bytes:
    return bytes((ctypes.c_char * length).from_address(address))


class Unrecordable(Exception):
    """Its message says why, and the recorder adds where."""


@dataclass(frozen=True)
class View:
    """An array. `dtype` is in the signature language, and `strides` count bytes."""

    address: int
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    label: str = field(default="", compare=False)  # a name that would suit it

    @property
    def subject(self) -> str:
        return f"`{self.label}`" if self.label else "an array"

    @property
    def is_empty(self) -> bool:
        return not self.address or not all(self.shape)

    @property
    def span(self) -> tuple[int, int]:
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = (sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        return self.address + low, self.address + high + self.itemsize

    @property
    def is_compact(self) -> bool:
        return self.strides == compact_strides(self.shape, self.itemsize)


def compact_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False)
class Region:
    """One allocation, with all the arrays that overlap in it."""

    start: int
    end: int
    read: Reader
    owners: list[Any]  # which keep its addresses from being used again
    made_as: View | None = None  # for a temporary, which the recorded code allocates
    checksum: int | None = None  # of what it held when the recording began
    first: bytes | None = None  # what it held before its first use
    latest: bytearray = field(default_factory=bytearray)  # and after its last
    saved_as: dict[int, bytes] = field(default_factory=dict)  # by offset, in place of `first`

    def contents(self) -> bytes:
        return self.read(self.start, self.end - self.start)

    def bytes_as(self, label: str) -> View:
        return View(self.start, _BYTE, 1, (self.end - self.start,), (1,), label)


def region_of(view: View, read: Reader, owner: Any) -> Region:
    return Region(*view.span, read, [owner])


class Memory:
    def __init__(self, existing: Iterable[Region]) -> None:
        """`existing` are the arrays from before the recording."""
        self.regions: list[Region] = []  # by address
        self.slots: set[int] = set()  # the addresses of the pointers in arrays of structs
        for region in sorted(existing, key=lambda each: (each.start, -each.end)):
            last = self.regions[-1] if self.regions else None
            if last is None or region.start >= last.end:
                self.regions.append(region)
                continue
            if (region.start, region.end) == (last.start, last.end) and last.checksum is None:
                last.checksum = region.checksum
            if region.end > last.end:
                last.end, last.checksum = region.end, None
            last.owners += region.owners

    def add(self, region: Region) -> None:
        """What it overlaps is left from an array that only borrowed memory, which was freed."""
        if (stale := self.at(region.start)) and stale.first is None:
            self.regions.remove(stale)
        start, end = (
            bisect.bisect_left(self.regions, address, key=lambda each: each.start)
            for address in (region.start, region.end)
        )
        if self.at(region.start) or any(each.first is not None for each in self.regions[start:end]):
            raise Unrecordable("the memory of an array that the recording uses has been freed")
        self.regions[start:end] = [region]

    def remove(self, region: Region) -> None:
        self.regions.remove(region)
        self.slots = {slot for slot in self.slots if not region.start <= slot < region.end}

    def at(self, address: int) -> Region | None:
        place = bisect.bisect(self.regions, address, key=lambda each: each.start) - 1
        return self.regions[place] if place >= 0 and address < self.regions[place].end else None

    def holder(self, view: View) -> Region:
        low, high = view.span
        region = self.at(low)
        if region is None or high > region.end:
            raise Unrecordable(
                f"{view.subject} is neither a Warp array from before the recording, nor one that "
                "it allocates. If it was there before, name it in `tilec.recording(...)`"
            )
        return region

    def before_use(self, view: View) -> None:
        """Fails if the array is not as the last recorded operation left it."""
        region = self.holder(view)
        low, high = view.span
        if region.first is None:
            contents = region.contents()
            region.first, region.latest = b"" if region.made_as else contents, bytearray(contents)
            is_same = region.checksum in (None, zlib.crc32(contents))
        else:
            expected = region.latest[low - region.start : high - region.start]
            is_same = region.read(low, high - low) == expected
        if not is_same:
            raise Unrecordable(
                f"{view.subject} has been changed by something that cannot be recorded, such as a "
                "write through NumPy or PyTorch. Use a kernel, a copy or a fill"
            )

    def after_use(self, view: View) -> None:
        region = self.holder(view)
        low, high = view.span
        region.latest[low - region.start : high - region.start] = region.read(low, high - low)
