"""Filters signals in the frequency domain, a signal a block: transform, weigh, transform back."""

import warp as wp

LENGTH = 256


@wp.func
def as_complex(value: float):
    return wp.vec2(value, 0.0)


@wp.func
def weigh(value: wp.vec2, gain: float):
    return value * (gain / float(LENGTH))  # neither transform scales


@wp.func
def real_part(value: wp.vec2):
    return value.x


# tilec: apply = apply().options(tiled=True)
@wp.kernel
def apply(signals: wp.array2d(dtype=float), gains: wp.array(dtype=float)):
    row = wp.tid()
    samples = wp.tile_map(as_complex, wp.tile_load(signals[row], shape=LENGTH))
    wp.tile_fft(samples)
    spectrum = wp.tile_map(weigh, samples, wp.tile_load(gains, shape=LENGTH))
    wp.tile_ifft(spectrum)
    wp.tile_store(signals[row], wp.tile_map(real_part, spectrum))
