# ruff: noqa: F811
"""Textures, in Warp's layout. A GPU has units for them, so runtime/warp/sampling.hpp samples."""

from enum import IntEnum
from typing import Any

import warp as wp

ARGUMENTS = (
    "const tilec::texture::Handle texture = {id, {size[0], size[1], size[2]}, format};\n"
    "const tilec::texture::Place at = {{place[0], place[1], place[2]}};\n"
)


class TextureFilterMode(IntEnum):
    CLOSEST = 0
    LINEAR = 1


class TextureAddressMode(IntEnum):
    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


@wp.struct
class Texture1D:
    tex: wp.uint64
    width: int
    metadata: wp.uint32


@wp.struct
class Texture2D:
    tex: wp.uint64
    width: int
    height: int
    metadata: wp.uint32


@wp.struct
class Texture3D:
    tex: wp.uint64
    width: int
    height: int
    depth: int
    metadata: wp.uint32


def _sampler(rank: int) -> Any:
    forward = (
        f"{ARGUMENTS}const auto found = tilec::texture::sample<{rank}>(texture, at, lod);\n"
        "return {found.channel[0], found.channel[1], found.channel[2], found.channel[3]};"
    )
    backward = (
        f"{ARGUMENTS}tilec::texture::add_slopes<{rank}>(texture, at, lod,\n"
        "    {{adj_ret[0], adj_ret[1], adj_ret[2], adj_ret[3]}}, adj_place.c, adj_lod);"
    )

    @wp.func_native(forward, adj_snippet=backward)
    def sample(
        id: wp.uint64, size: wp.vec3i, format: wp.uint32, place: wp.vec3, lod: float
    ) -> wp.vec4: ...

    return sample


SAMPLERS = [_sampler(rank) for rank in (1, 2, 3)]


def _sample_texture(tex: Any, size: Any, place: Any, dtype: Any, lod: Any) -> Any:
    dtype, unused = wp._as_type(dtype), [0] * (3 - len(size))
    wp._require(
        dtype in (wp.float32, wp.vec2, wp.vec4), "a texture gives float, vec2 or vec4, not ", dtype
    )
    sample = SAMPLERS[len(size) - 1]
    found = sample(tex.tex, wp.vec3i(*size, *unused), tex.metadata, wp.vec3(*place, *unused), lod)
    return found[0] if dtype is wp.float32 else found[: len(dtype())]


@wp.func
def texture_sample(tex: Texture1D, u: float, dtype: Any, lod: float = -1.0) -> Any:
    return _sample_texture(tex, [tex.width], [u], dtype, lod)


@wp.func
def texture_sample(tex: Texture2D, u: float, v: float, dtype: Any, lod: float = -1.0) -> Any:
    return _sample_texture(tex, [tex.width, tex.height], [u, v], dtype, lod)


@wp.func
def texture_sample(tex: Texture2D, uv: wp.vec2, dtype: Any, lod: float = -1.0) -> Any:
    return _sample_texture(tex, [tex.width, tex.height], uv, dtype, lod)


@wp.func
def texture_sample(
    tex: Texture3D, u: float, v: float, w: float, dtype: Any, lod: float = -1.0
) -> Any:
    return _sample_texture(tex, [tex.width, tex.height, tex.depth], [u, v, w], dtype, lod)


@wp.func
def texture_sample(tex: Texture3D, uvw: wp.vec3, dtype: Any, lod: float = -1.0) -> Any:
    return _sample_texture(tex, [tex.width, tex.height, tex.depth], uvw, dtype, lod)
