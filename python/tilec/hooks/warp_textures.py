"""Puts Warp's textures into a recording's state, in the form that they have on the CPU."""

import functools
import gc
import math
import struct
import sys
from typing import Any

from tilec.hooks.warp_spelling import internal
from tilec.hooks.warp_structures import claim
from tilec.recorder.memory import Memory, Unrecordable, View, read_host

# The layouts are those of `Handle` and `Image` in tilec_runtime/warp/sampling.hpp.
_IN_MEMORY = 1 << 31
_IMAGE = struct.Struct("56x16Q128x48i")  # each level's texels, and then its extents
_LEVELS_AT = 56
_AXES = ("width", "height", "depth")


def is_texture(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, getattr(sys.modules["warp"], "Texture", ()))


def record_bytes(fields: dict[str, int]) -> bytes:
    return _record(len(fields) - 2).pack(*fields.values())


def _record(rank: int) -> struct.Struct:
    """What a kernel holds of a texture: an id, the extents and the format."""
    return struct.Struct(f"Q{rank}iI")


def _on_the_cpu(texture: Any) -> Any:
    if texture.device.is_cpu:
        return texture
    if texture.is_mipmapped:
        raise Unrecordable("the mip levels of a texture on a GPU cannot be read for a recording")
    warp = sys.modules["warp"]
    edges = (texture.address_mode_u, texture.address_mode_v, texture.address_mode_w)
    if not texture.normalized_coords:  # a texture unit repeats only normalised ones
        modes = warp.TextureAddressMode
        edges = tuple(edge if edge == modes.BORDER else modes.CLAMP for edge in edges)
    kept = (*_AXES[: texture.ndim], "num_channels", "dtype", "filter_mode", "normalized_coords")
    options = {name: getattr(texture, name) for name in kept}
    options |= {f"address_mode_{'uvw'[axis]}": edges[axis] for axis in range(texture.ndim)}
    copy = type(texture)(**options, device="cpu")
    texture.copy_to(copy)
    warp.synchronize_device(texture.device)
    return copy


class Textures:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._parts: dict[int, list[View]] = {}

    @functools.cached_property
    def _owners(self) -> dict[int, Any]:
        return {each.id: each for each in gc.get_objects() if _is_usable(each)}

    def saved(self, kind: Any, data: bytes, at: int = 0) -> tuple[dict[str, int], list[View]]:
        """The fields that a state has for the record at this offset, and what they lead to: an
        image, and then the texels of its levels. A null record leads to nothing."""
        axes = _AXES[: len(kind._wp_ctype_._fields_) - 2]
        handle, *extents, metadata = _record(len(axes)).unpack_from(data, at)
        if not handle:
            return {}, []
        if handle not in self._parts:
            if handle not in self._owners:
                raise Unrecordable("a texture has been destroyed")
            self._parts[handle] = self._claim(_on_the_cpu(self._owners[handle]))
        parts, sizes = self._parts[handle], dict(zip(axes, extents, strict=True))
        return {"tex": parts[0].address, **sizes, "metadata": metadata | _IN_MEMORY}, parts

    def _claim(self, texture: Any) -> list[View]:
        numbers = _IMAGE.unpack(read_host(texture.id, _IMAGE.size))
        texel = texture.num_channels * internal("types").type_size_in_bytes(texture.dtype)
        spans = [(texture.id, _IMAGE.size)]
        self._memory.slots.add(texture.id)
        for level in range(texture.num_mip_levels):
            self._memory.slots.add(texture.id + _LEVELS_AT + 8 * level)
            extents = numbers[16 + level :: 16][: texture.ndim]
            spans.append((numbers[level], texel * math.prod(extents)))
        return claim(self._memory, spans, read_host, texture, "Texture")


def _is_usable(each: Any) -> bool:
    return is_texture(type(each)) and bool(getattr(each, "_tex_handle", 0))
