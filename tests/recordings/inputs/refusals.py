"""Each function does what a recording must refuse, on the line that ends with the reason."""

import contextlib
import inspect
import json
from pathlib import Path

import numpy as np
import tilec
import warp as wp
from springs.kernels import Link, add

wp.set_device("cpu")
x, unnamed, left = wp.zeros(4), wp.zeros(4), wp.array([2], dtype=int)
alias, other_alias = x.numpy(), unnamed.numpy()
ids = wp.zeros(1, dtype=wp.uint64)
pointers = wp.array([x.ptr], dtype=wp.uint64)
grid, points = wp.HashGrid(2, 2, 2), wp.zeros(1, dtype=wp.vec3)
picture = wp.Texture1D(np.zeros(2, np.float32))


def read():
    if x.numpy()[0] > 0:  # the host reads a device value
        x.zero_()


def read_as_text():
    str(x)  # the host reads a device value


def read_through_numpy():
    np.sum(x)  # the host reads a device value


def read_a_sum():
    wp.utils.array_sum(x)  # the host reads a device value


def read_into_another_array():
    unnamed.assign(alias)  # the host reads a device value


def read_in_a_branch_that_is_not_taken():
    wp.capture_if(left, on_false=lambda: x.list())  # the host reads a device value


def write_through_an_alias():
    alias[1] += 1
    wp.launch(add, 4, [x, 1.0])  # has been changed by something that cannot be recorded


def write_before_the_first_use():
    other_alias[1] += 1
    wp.copy(x, unnamed)  # has been changed by something that cannot be recorded


def memory_from_another_library():
    wp.copy(x, wp.array(alias * 2, copy=False))  # name it in `tilec.recording(...)`


def trips_that_differ():
    values = [1, 0]
    wp.capture_while(left, lambda: left.fill_(values.pop(0)))  # the trips of this loop differ


def native_work():
    wp.Bvh(points, points)  # cannot be recorded


def first_build():
    grid.build(points, 1.0)  # build this grid once before the recording


def handle():
    ids.fill_(grid.id)  # stores the id of a spatial structure


def address():
    wp.copy(ids, pointers)  # the address of an array


def temporary_in_a_struct():
    link = Link()
    link.values = wp.zeros(4)
    wp.array([link], dtype=Link)  # holds an array that the recording allocates


def indexed_array():
    wp.copy(x[left], unnamed[:1])  # cannot hold a


def adjoint():
    wp.launch(add, 4, [x, 1.0], adj_inputs=[x, 0.0], adjoint=True)  # an adjoint launch


def new_texture():
    wp.Texture1D(np.zeros(2, np.float32))  # cannot be recorded


def changed_texture():
    picture.copy_from(x[:2])  # `copy_from` cannot be recorded


def graph():
    wp.capture_begin()  # `capture_begin` cannot be recorded


def option_that_the_compiler_lacks():
    wp.utils.array_inner(x, x, unnamed[:1], count=2)  # this cannot be recorded


def error_that_the_program_catches():
    with contextlib.suppress(RuntimeError):
        wp.capture_begin()  # `capture_begin` cannot be recorded


results = {}
for name, case in list(globals().items()):
    if inspect.isfunction(case):
        lines, first = inspect.getsourcelines(case)
        number, line = next((n, line) for n, line in enumerate(lines, first) if "  # " in line)
        results[name] = [number, line.partition("  # ")[2].strip(), "it was recorded"]
        try:
            with tilec.recording("refused", name, x=x):
                case()
        except tilec.RecordingError as error:
            results[name][2] = str(error)
Path("results.json").write_text(json.dumps(results))

x.fill_(1.0)
with tilec.recording("accepted", "step", x=x, accept_reads=[f"refusals.py:{results['read'][0]}"]):
    read()
