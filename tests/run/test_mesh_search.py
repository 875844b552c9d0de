"""Rays and closest points against brute force, in trees of every shape."""

import copy
import ctypes
import functools
import mmap
import struct

import harness
import numpy as np
import pytest
import tilec

LEAF = 1 << 31


@pytest.fixture(scope="module", params=["avx512", "avx2", "baseline", "twin"])
def search(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEC_CPU_ISA", request.param.replace("twin", "baseline"))
        patch.setenv("TILEC_CXXFLAGS", "-Wall -Wextra -Werror")
        backend = "twin" if request.param == "twin" else "cpu"
        library = harness.build(backend, tmp_path_factory.mktemp("search"), "mesh_search.py")

        def found(meshes, at, to):
            """A CPU takes wide nodes only in a launch of many threads, so this makes both kinds."""
            out, ids = np.zeros((2, len(at), 4), np.float32), np.uint64([m.id for m in meshes])
            many = len(at) if backend == "twin" else max(len(at), len(meshes[0].order))
            for threads, own in zip((many, len(at)), out, strict=True):
                library.search(threads, ids, np.float32(at), np.float32(to), own)
            np.testing.assert_allclose(*out, atol=1e-6)
            return out[0]

        yield found


def before_a_gap(values):
    """A copy, after which nothing can be read."""
    size = harness.cdiv(values.nbytes, mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(memory[size:].ctypes, mmap.PAGESIZE, 0) == 0
    placed = memory[size - values.nbytes : size].view(values.dtype).reshape(values.shape)
    placed[...] = values
    return placed


class Mesh:
    """Leaves come first among the nodes. `pairs` gives the children of the others, by levels."""

    def __init__(self, triangles, leaf_size, pairs, rng=None):
        count = len(triangles)
        self.points = before_a_gap(np.float32(triangles).reshape(-1, 3))
        self.indices = before_a_gap(np.arange(3 * count, dtype=np.int32))
        self.order = before_a_gap(np.int32(np.argsort(triangles[:, 0, 0])))
        self.firsts = np.arange(0, count, leaf_size)
        leaves = np.arange(len(self.firsts))
        self.levels = list(pairs(leaves if rng is None else rng.permutation(leaves)))
        links = np.stack([self.firsts | LEAF, np.append(self.firsts[1:], count)])
        self.nodes = np.zeros((2, 2 * len(leaves) - 1, 4), np.float32)
        self.nodes.view(np.uint32)[..., 3] = np.concatenate([links, *self.levels], 1)
        self.root = np.int32([2 * len(leaves) - 2])
        self.refit()
        self.layout = np.zeros(41, np.uint64)
        self.id = self.layout.ctypes.data
        for offset, array, length in [(0, self.points, 3 * count), (112, self.indices, 3 * count)]:
            stride = array.strides[0]
            struct.pack_into(
                "Q8xi12xi12xH", self.layout, offset, array.ctypes.data, length, stride, 1
            )
        struct.pack_into("2i", self.layout, 192, 3 * count, count)
        addresses = [array.ctypes.data for array in (*self.nodes, self.order, self.root)]
        struct.pack_into("2Q16xQ16xQ24xi", self.layout, 200, *addresses, count)

    def with_other_nodes(self):
        other = copy.copy(self)
        other.nodes, other.layout = self.nodes.copy(), self.layout.copy()
        other.id, other.layout[25:27] = (
            other.layout.ctypes.data,
            [x.ctypes.data for x in other.nodes],
        )
        return other

    def refit(self):
        for boxes, pick in zip(self.nodes[..., :3], (np.minimum, np.maximum), strict=True):
            faces = pick.reduce(self.points.reshape(-1, 3, 3), 1)[self.order]
            done = len(self.firsts)
            boxes[:done] = pick.reduceat(faces, self.firsts)
            for level in self.levels:
                boxes[done : done + level.shape[1]] = pick.reduce(boxes[level])
                done += level.shape[1]


def balanced(nodes):
    made = len(nodes)
    while (count := len(nodes) // 2) > 0:
        yield nodes[: 2 * count].reshape(-1, 2).T
        nodes, made = np.append(np.arange(made, made + count), nodes[2 * count :]), made + count


def chain(nodes):
    for i, node in enumerate(nodes[1:]):
        yield np.array([[len(nodes) + i - 1 if i else nodes[0]], [node]])


def soup(rng, count):
    return rng.uniform(-1, 1, (count, 1, 3)) + rng.uniform(-0.3, 0.3, (count, 3, 3))


def by_brute_force(mesh, at, to):
    corners = np.float64(mesh.points).reshape(-1, 3, 3) - np.float32(at)
    edges, to = np.roll(corners, -1, 1) - corners, np.float32(to)
    along = (-(corners * edges).sum(-1) / (edges * edges).sum(-1)).clip(0, 1)
    distances = np.linalg.norm(corners + along[..., None] * edges, axis=-1).min(1)
    normals, sides = np.cross(edges[:, 0], edges[:, 1]), np.cross(corners, edges)
    heights = (normals * corners[:, 0]).sum(-1)
    is_over = ((sides * normals[:, None]).sum(-1) > 0).all(1)
    distances[is_over] = (abs(heights) / np.linalg.norm(normals, axis=-1))[is_over]
    times = (heights / (normals @ to))[abs(np.sign(sides @ to).sum(1)) == 3]
    hits = np.sort(times[times >= 0])
    return [distances.min(), hits[:1].sum(), len(hits), (hits < 1).any()]


def check(search, meshes, rng, count=60):
    at, to = rng.uniform(-1.3, 1.3, (2, count, 3))
    to[::5, 1] = 0
    expected = [by_brute_force(meshes[i % len(meshes)], at[i], to[i]) for i in range(count)]
    np.testing.assert_allclose(search(meshes, at, to), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 33, 512, 700, 3000])
@pytest.mark.parametrize("leaf_size", [1, 4, 50, 999])
def test_trees_of_each_size(search, rng, count, leaf_size):
    check(search, [Mesh(soup(rng, count), leaf_size, balanced)], rng)


def test_leaves_whose_items_do_not_follow_each_other(search, rng):
    check(search, [Mesh(soup(rng, 700), 3, balanced, rng)], rng)


def test_a_tree_that_is_a_chain(search, rng):
    check(search, [Mesh(soup(rng, 600), 10, chain)], rng)


def test_many_meshes_in_one_launch(search, rng):
    """There are more than the table of roots can hold."""
    meshes = [Mesh(soup(rng, 512), 40, balanced) for _ in range(7)]
    at, to = rng.uniform(-1, 1, (2, 7, 3))
    expected = list(map(by_brute_force, meshes, at, to))
    copies = [meshes[i % 7].with_other_nodes() for i in range(7 * 600)]
    found = search(copies, np.tile(at, (600, 1)), np.tile(to, (600, 1)))
    np.testing.assert_allclose(found, expected * 600, rtol=1e-4, atol=1e-5)


def test_the_next_launch_sees_a_refit(search, rng):
    mesh = Mesh(soup(rng, 600), 4, balanced)
    check(search, [mesh], rng)
    mesh.points[:] = mesh.points[:, ::-1] * 0.8
    mesh.order[:] = mesh.order[::-1]
    mesh.refit()
    check(search, [mesh], rng)


def screens(count):
    """Triangles across the x axis, at 1, 2, 3 and so on."""
    triangles = np.tile(np.float32([[0, -1, -1], [0, 1, -1], [0, 0, 1]]), (count, 1, 1))
    triangles[..., 0] = np.arange(count)[:, None] + 1
    return triangles


@functools.cache
def too_large_to_keep(count):
    return Mesh(screens(count), 2, balanced, np.random.default_rng(1))


def test_more_of_a_tree_than_a_launch_keeps(search):
    count = 2_200_000
    mesh = too_large_to_keep(count)
    found = search([mesh], [[0.5, 0, 0], [count - 9.75, 0, 0]], [[1, 0, 0], [-1, 0, 0]])
    np.testing.assert_array_equal(found, [[0.5, 0.5, count, 1], [0.25, 0.25, count - 10, 1]])


def test_a_tree_too_deep_fails_the_launch(search, capfd):
    with pytest.raises(tilec.LaunchError) as raised:
        search([Mesh(screens(2000), 1, chain)], [[0, 0, 0]], [[1, 0, 0]])
    assert "the tree is too deep" in str(raised.value) + capfd.readouterr().out


def test_no_ray_slips_between_two_faces(search, rng):
    turns = np.linspace(0, 2 * np.pi, 601)
    rim = np.stack([np.cos(turns), np.sin(turns), 0.1 * np.cos(3 * turns)], -1)
    rim[-1] = rim[0]
    mesh = Mesh(np.stack([0 * rim[1:], rim[:-1], rim[1:]], 1), 4, balanced)
    aims = rim[rng.integers(0, 600, 2000)] * rng.choice([0, 0.25, 0.5], (2000, 1))
    at = rng.uniform(-1, 1, (2000, 3)) + np.array([0, 0, 3])
    np.testing.assert_allclose(search([mesh], at, aims - at)[:, 1], 1, rtol=1e-5)


def test_rays_that_lead_nowhere_hit_nothing(search, rng):
    to = [[0, 0, 0], [np.nan, 1, 0], [np.nan] * 3]
    assert not search([Mesh(soup(rng, 600), 4, balanced)], np.zeros((3, 3)), to)[:, 1:].any()
