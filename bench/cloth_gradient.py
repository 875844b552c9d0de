"""The gradient of cloth.py's simulation, by tilec's backward entry and by Warp's tape.

Both sides simulate and then differentiate, on Warp's current device, and leave the gradients of the
first positions and velocities in `gradients`. Warp's arrays are made once.
"""

import itertools
from typing import Any

import cloth
import numpy as np
import warp as wp

OPTIONS = ("--backward", "--keep-output-grads")


class Cloth:
    def __init__(self, side: int, steps: int) -> None:
        place = np.arange(side * side, dtype=np.int32).reshape(side, side)
        pairs = [(place[1:], place[:-1]), (place[:, 1:], place[:, :-1])]
        pairs += [(place[1:, 1:], place[:-1, :-1]), (place[1:, :-1], place[:-1, 1:])]
        ends = np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])
        flat = np.stack([place // side, 0 * place, place % side], -1).reshape(-1, 3)
        noise, seed = np.random.default_rng(0).standard_normal((2, *flat.shape))
        rest = np.linalg.norm(flat[ends[:, 0]] - flat[ends[:, 1]], axis=1)
        self.start = [wp.array(x, wp.vec3) for x in (flat + 0.02 * noise, 0 * noise)]
        self.springs = [wp.array(ends, int), wp.array(rest, float)]
        self.seed, self.steps = wp.array(seed, wp.vec3), steps
        self.gradients = [wp.zeros_like(x) for x in self.start]


class ByEntry(Cloth):
    def __init__(self, library: Any, side: int, steps: int) -> None:
        super().__init__(side, steps)
        self.library, self.end = library, wp.empty_like(self.seed)

    def run(self) -> None:
        arguments = (*self.start, *self.springs, self.steps)
        self.library.simulate(*arguments, out=[self.end])
        for gradient in self.gradients:
            gradient.zero_()
        self.library.simulate_backward(*arguments, self.end, *self.gradients, None, self.seed)


class ByTape(Cloth):
    def __init__(self, side: int, steps: int) -> None:
        super().__init__(side, steps)
        x, v = self.start
        self.states = [
            [wp.clone(values, requires_grad=True) for values in (x, v, v)] for _ in range(steps + 1)
        ]
        self.bytes = steps * 3 * 2 * x.capacity

    def run(self) -> None:
        with wp.Tape() as tape:
            for now, then in itertools.pairwise(self.states):
                now[2].zero_()
                wp.launch(cloth.pull, len(self.springs[1]), [*now[:2], *self.springs], now[2:])
                wp.launch(cloth.move, len(self.seed), now, then[:2])
        wp.copy(self.states[-1][0].grad, self.seed)
        tape.backward()
        for gradient, first in zip(self.gradients, self.states[0], strict=False):
            wp.copy(gradient, first.grad)
        tape.zero()
