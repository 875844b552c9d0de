"""A small network that learns a picture: a pixel's place goes in, and its colour comes out.

One kernel runs all the layers for a tile of pixels, and the activations never leave it. There is no
backward kernel in this file: tilec writes `measure_backward`.
"""

import cuda.tile as ct

WIDTH = 32
PIXELS = 64  # a block's share
LAYERS = 4

# tilec: measure = measure(*[float32[:, :]] * 3, int32, int32[:], float32[:]).options(backward=True)
# tilec: paint = paint(*[float32[:, :]] * 3, int32)
# tilec: descend = descend(*[float32[:, :]] * 3, float32, int32)


def colours(pixels, side, weights, biases):
    """A row of red, green, blue and a spare for each pixel."""
    feature = ct.arange(WIDTH, dtype=ct.int32)[None, :]
    place = ct.where(feature % 2 == 0, pixels % side, pixels // side).astype(ct.float32) / side
    frequency = ct.exp2(0.75 * (feature // 4).astype(ct.float32) + 1)
    signal = ct.sin(place * frequency + 1.5708 * (feature // 2 % 2).astype(ct.float32))
    for layer in ct.static_iter(range(LAYERS)):
        matrix = ct.load(weights, (layer, 0), (WIDTH, WIDTH))
        signal = signal @ matrix + ct.load(biases, (layer, 0), (1, WIDTH))
        if layer < LAYERS - 1:
            signal = ct.maximum(signal, 0)
    return 1 / (1 + ct.exp(-ct.extract(signal, (0, 0), (PIXELS, 4))))


@ct.kernel
def measure(weights, biases, picture, side: int, batch, loss):
    """Adds the mean squared error over a batch of pixels to loss[0]."""
    pixels = ct.load(batch, ct.bid(0), PIXELS)[:, None]
    channel = ct.arange(4, dtype=ct.int32)[None, :]
    error = colours(pixels, side, weights, biases) - ct.gather(picture, (pixels, channel))
    squares = ct.where(channel < 3, error * error, 0)
    ct.atomic_add(loss, 0, ct.sum(squares) / (3 * batch.shape[0]))


@ct.kernel
def paint(weights, biases, picture, side: int):
    pixels = ct.bid(0) * PIXELS + ct.arange(PIXELS, dtype=ct.int32)[:, None]
    ct.store(picture, (ct.bid(0), 0), colours(pixels, side, weights, biases))


@ct.kernel
def descend(values, gradient, moments, rate: float, step: int):
    """One step of Adam on a row, which also clears the row's gradient."""
    row, shape = ct.bid(0), (1, WIDTH)
    slope = ct.load(gradient, (row, 0), shape)
    mean = 0.9 * ct.load(moments, (row, 0), shape) + 0.1 * slope
    square = 0.99 * ct.load(moments, (row, 1), shape) + 0.01 * slope * slope
    move = mean / (1 - 0.9**step) / (ct.sqrt(square / (1 - 0.99**step)) + 1e-8)
    ct.store(values, (row, 0), ct.load(values, (row, 0), shape) - rate * move)
    ct.store(moments, (row, 0), mean)
    ct.store(moments, (row, 1), square)
    ct.store(gradient, (row, 0), ct.zeros(shape, ct.float32))
