"""Describes Warp's arrays for a recording, and follows the addresses that they hold."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tilec.hooks.warp_spelling import internal, type_text
from tilec.hooks.warp_structures import Structures
from tilec.hooks.warp_textures import Textures, is_texture, record_bytes
from tilec.recorder.memory import Memory, Unrecordable, View

Typed = tuple[View, Any]  # with its dtype in Warp, or None for bytes


def view_of(array: Any, label: str, typed: bool = True) -> View:
    dtype = type_text(array.dtype) if typed else ""
    itemsize = internal("types").type_size_in_bytes(array.dtype)
    shape, strides = (tuple(map(int, numbers)) for numbers in (array.shape, array.strides))
    return View(array.ptr or 0, dtype, itemsize, shape, strides, label)


def array_view(kind: Any, data: bytes, label: str) -> View:
    """From the bytes of an `array_t`."""
    types = internal("types")
    packed = types.array_t.from_buffer_copy(data)
    shape, strides = tuple(packed.shape[: kind.ndim]), tuple(packed.strides[: kind.ndim])
    itemsize = types.type_size_in_bytes(kind.dtype)
    return View(packed.data, type_text(kind.dtype), itemsize, shape, strides, label)


def _wide_fields(kind: Any, offset: int = 0) -> Iterator[tuple[int, Any]]:
    """The offset of each array, texture and 64-bit integer in a value, with the type of the first
    two."""
    warp, types = sys.modules["warp"], internal("types")
    if types.is_array(kind):
        if not types.matches_array_class(kind, warp.array):
            raise Unrecordable("a recording cannot hold an indexed array in a struct")
        yield offset, kind
    elif is_texture(kind):
        yield offset, kind
    elif isinstance(kind, internal("codegen").Struct):
        for name, var in kind.vars.items():
            yield from _wide_fields(var.type, offset + getattr(kind.ctype, name).offset)
    elif getattr(kind, "_wp_scalar_type_", kind) in (warp.int64, warp.uint64):
        yield from ((offset + at, None) for at in range(0, types.type_size_in_bytes(kind), 8))


class Addresses:
    """The state moves as a whole, so each address in it must be known as one."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.structures = Structures(memory)
        self.textures = Textures(memory)

    def refuse_among(self, numbers: Any, subject: str) -> None:
        if self.structures.among(numbers).any():
            raise Unrecordable(f"{subject} the id of a spatial structure; pass it as an argument")
        ends = [end for region in self._memory.regions for end in (region.start, region.end)]
        if (np.searchsorted(np.array(ends, np.uint64), numbers, "right") % 2).any():
            raise Unrecordable(f"{subject} the address of an array; pass the array itself")

    def follow(self, arrays: Iterable[Typed], again: bool = False) -> list[View]:
        """These arrays, and all that their elements lead to. It is done `again` after an operation,
        which may have stored an array in a struct."""
        pending = list(arrays)
        found: dict[View, None] = {}
        while pending:
            view, dtype = pending.pop()
            if view.is_empty or view in found:
                continue
            found[view] = None
            for offset, kind in _wide_fields(dtype):
                places = np.array(view.address + offset)
                for extent, stride in zip(view.shape, view.strides, strict=True):
                    places = np.add.outer(places, np.arange(extent) * stride)
                if kind is None:
                    pending += self._follow_numbers(view, places.reshape(-1))
                elif is_texture(kind):
                    pending += self._follow_textures(view, kind, places.reshape(-1).tolist())
                else:
                    pending += self._follow_fields(view, kind, places.reshape(-1).tolist(), again)
        return list(found)

    def _follow_textures(self, view: View, kind: Any, places: list[int]) -> list[Typed]:
        """A temporary gets its textures from elsewhere, as does whatever the recording stores."""
        region, found = self._memory.holder(view), []
        if region.made_as:
            return []
        first = region.first or region.contents()
        self._memory.slots |= set(places)
        for at in (place - region.start for place in places):
            fields, parts = self.textures.saved(kind, first, at)
            if parts:
                region.saved_as[at] = record_bytes(fields)
                found += parts
        return [(part, None) for part in found]

    def _follow_numbers(self, view: View, places: Any) -> list[Typed]:
        region = self._memory.holder(view)
        indices = np.add.outer(places - region.start, np.arange(8))
        words, first = (
            np.frombuffer(contents, np.uint8)[indices].view(np.uint64)[:, 0]
            for contents in (region.contents(), region.first or region.contents())
        )
        are_ids = self.structures.among(words)
        if not region.made_as:
            were_ids = self.structures.among(first)
            self.refuse_among(first[~were_ids], f"{view.subject} holds")
            self._memory.slots |= set(places[were_ids].tolist())
            if (are_ids & ~were_ids).any():
                raise Unrecordable(f"this stores the id of a spatial structure in {view.subject}")
        ids = dict.fromkeys(words[are_ids].tolist())
        return [(part, None) for handle in ids for part in self.structures.parts(handle)]

    def _follow_fields(self, view: View, kind: Any, places: list[int], again: bool) -> list[Typed]:
        region, found = self._memory.holder(view), []
        contents, is_temporary = region.contents(), region.made_as is not None
        for place in places:
            inner = array_view(
                kind, contents[place - region.start : place - region.start + 64], view.label
            )
            self._memory.slots |= {place, place + 8}  # its data and its gradient
            target = None if inner.is_empty else self._memory.at(inner.address)
            if is_temporary and (target is None or (target.made_as and not again)):
                continue  # it may be left over from an earlier use of this memory
            if target and target.made_as:
                raise Unrecordable(
                    f"a struct in {view.subject} holds an array that the recording allocates; "
                    "allocate that one before it begins"
                )
            found.append((inner, kind.dtype))
        return found
