"""Records the sampling of textures: as parameters, in a struct, and in an array that is copied."""

import numpy as np
import tilec
import warp as wp

COUNT = 64
Mode = wp.TextureAddressMode


@wp.struct
class Field:
    scale: float
    distances: wp.Texture3D


@wp.kernel
def sample(
    line: wp.Texture1D,
    field: Field,
    pictures: wp.array(dtype=wp.Texture2D),
    at: wp.array(dtype=wp.vec3),
    seen: wp.array2d(dtype=float),
):
    i = wp.tid()
    seen[i, 0] = wp.texture_sample(line, at[i][0], dtype=float)
    seen[i, 1] = field.scale * wp.texture_sample(field.distances, at[i] * 4.0, dtype=float)
    colour = wp.texture_sample(pictures[i % 2], at[i][1], at[i][2], dtype=wp.vec2, lod=at[i][0])
    seen[i, 2], seen[i, 3] = colour[0], colour[1]
    at[i] += wp.vec3(0.11, -0.07, 0.05)


rng = np.random.default_rng(0)
line = wp.Texture1D(rng.integers(0, 256, 5, np.uint8), address_mode=Mode.WRAP)
field = Field()
field.scale = 0.5
field.distances = wp.Texture3D(rng.random((3, 4, 5), np.float32), normalized_coords=False)
levels = 3 if wp.get_device().is_cpu else 1
textures = [
    wp.Texture2D(rng.random((8, 4, 2), np.float32), num_mip_levels=levels),
    wp.Texture2D(rng.integers(0, 2**16, (3, 7, 2), np.uint16), address_mode=Mode.MIRROR),
]
pictures = wp.array(textures, dtype=wp.Texture2D)
at = wp.array(rng.uniform(-0.5, 1.5, (COUNT, 3)), dtype=wp.vec3)
seen = wp.zeros((COUNT, 4), dtype=float)


def step():
    wp.launch(sample, COUNT, [line, field, wp.clone(pictures), at, seen])


with tilec.recording("textures", "step", seen=seen):
    step()
first = seen.numpy().copy()
step()
np.save("expected.npy", [first, seen.numpy()])
