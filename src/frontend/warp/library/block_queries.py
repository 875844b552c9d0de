"""Queries of trees and meshes that give each lane of a block a result. The first lane searches."""

from typing import Any

import warp as wp


@wp.struct
class BvhQueryTiled:
    search: wp.BvhQuery
    is_valid: wp.bool


@wp.func
def tile_bvh_query_aabb(id: wp.uint64, low: wp.vec3, high: wp.vec3) -> Any:
    return BvhQueryTiled(wp.bvh_query_aabb(id, low, high), True)


@wp.func
def tile_bvh_query_ray(id: wp.uint64, start: wp.vec3, dir: wp.vec3) -> Any:
    return BvhQueryTiled(wp.bvh_query_ray(id, start, dir), True)


@wp.func
def tile_mesh_query_aabb(id: wp.uint64, low: wp.vec3, high: wp.vec3) -> Any:
    return BvhQueryTiled(wp.mesh_query_aabb(id, low, high), True)


@wp.func
def tile_query_valid(query: BvhQueryTiled) -> bool:
    return query.is_valid


@wp.func
def tile_bvh_query_next(query: wp.ref[BvhQueryTiled]) -> Any:
    found = wp._in_memory(wp.tile_full(wp.block_dim(), -1, int))
    search = query.search
    if wp._lane() == 0:
        count, index = wp.int32(0), wp.int32(0)
        while count < wp._active_lanes() and wp.bvh_query_next(search, index):
            found[count] = index
            count += 1
    query.search, query.is_valid = search, found[0] >= 0
    return wp._snapshot(found)
