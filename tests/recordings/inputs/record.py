"""Records a step with one of everything, and saves what further steps give with other inputs."""

from pathlib import Path

import numpy as np
import tilec
import warp as wp
from springs import kernels
from warp import copy

wp.set_device("cpu")
x = wp.array(np.arange(12).reshape(4, 3), dtype=wp.vec3)
table = wp.array(np.arange(24).reshape(4, 6), dtype=float)
trips, choice = wp.array([3], dtype=int), wp.zeros(1, dtype=int)
sums, wide = wp.zeros(4, dtype=int), wp.zeros(2, dtype=wp.float64)
hidden = wp.ones(4, dtype=float)  # only a struct in an array leads here

body = kernels.Body()
body.x, body.seed = x, 2**64 - 1
body.limits.scale, body.limits.top = wp.vec3(0.1, 0.2, 0.3), 1 / 3
first, second = kernels.Link(), kernels.Link()
first.weight, first.values = 0.5, hidden
second.weight, second.values = 2.0, table[:, 1]
links = wp.array([first, second], dtype=kernels.Link)
corners = wp.array([[-1, -1, 1], [3, -1, 2], [-1, 3, 3]], dtype=wp.vec3)
mesh = wp.Mesh(corners, wp.array([0, 1, 2] * 9, dtype=int))
meshes = wp.array([mesh.id], dtype=wp.uint64)
volume = wp.Volume.load_from_nvdb(
    (Path(wp.__file__).parent / "tests/assets/test_grid.nvdb").read_bytes()
)
count_down = kernels.make_count_down(0.25)


def trip(left):
    cell = wp.clone(table[3, 5:])
    wp.launch(count_down, 1, [left, cell, 1])
    wp.capture_if(choice, lambda: wp.launch(kernels.add, 1, [cell, 7.0]))
    copy(table, cell, dest_offset=23)


def step():
    push = wp.full(4, wp.vec3(1.0, -2.0, 0.1))
    push[1:3].zero_()
    wp.launch(kernels.move, 4, [body, links, push, wp.empty((5, 0))])
    wp.launch(kernels.feel, 4, [meshes, volume.id, x])
    wp.launch(kernels.add, 2, [table[::2, 3], 0.1])
    wp.copy(table[1, 3:], table[1, :3])
    table[2, 4:].assign([8.0, 9.0])
    left = wp.clone(trips)
    wp.capture_while(left, trip, left=left)
    wp.capture_if(choice, on_true=lambda: wide.fill_(1e-300), on_false=wide.zero_)
    wp.utils.array_scan(wp.array([1, 2, 3, 4], dtype=int), sums)


arrays = dict(
    x=x, table=table, column=table[:, 2], trips=trips, choice=choice, sums=sums, wide=wide
)
states = [{name: array.numpy().copy() for name, array in arrays.items()}]
with tilec.recording("robot", "step", **arrays):
    step()
for number, chosen in [(0, 1), (5, 1), (2, 0), (0, 0)]:
    states.append({name: array.numpy().copy() for name, array in arrays.items()})
    trips.fill_(number)
    choice.fill_(chosen)
    step()
np.savez("expected", **{name: [state[name] for state in states] for name in arrays})
