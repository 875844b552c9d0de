"""Ways to index x. In those named `apart_`, no two blocks read one element."""

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO


def reading(pick):
    @ct.kernel
    def kernel(x, out):
        ct.atomic_add(out, ct.arange(8, dtype=ct.int32), ct.sin(pick(x, ct.bid(0))).reshape((8,)))

    return kernel


def line():
    return ct.arange(8, dtype=ct.int32)


def gathered(x, block):
    return ct.gather(x, (0, block * 8 + line()))


def halves(x, block):
    return ct.load(x, (1, 2 * block), (1, 8)) * ct.gather(x, (1, block * 16 + 8 + line()))


def unflattened(x, block):
    return ct.load(x, (block // x.shape[0], block % x.shape[0]), (1, 8), padding_mode=ZERO)


def grid_stride(x, block):
    total = ct.zeros((1, 8), x.dtype)
    for tile in range(block, 5, ct.num_blocks(0)):
        total += ct.load(x, (0, tile), (1, 8))
    return total


def halo(x, block):
    return ct.load(x, (0, block), (1, 8)) * ct.load(x, (0, block + 1), (1, 8))


def window(x, block):
    return ct.gather(x, (0, block * 7 + line()))


def repeats(x, block):
    return ct.gather(x, (0, block * 8 + line() // 2))


def quotient(x, block):
    return ct.load(x, (0, block // 2), (1, 8))


def crossed(x, block):
    return ct.gather(x, (block, line())) * ct.gather(x, (line() % 3, block))


# tilec: apart_gathered = reading(gathered)(float64[:, :], float64[:])
# tilec: apart_halves = reading(halves)(float64[:, :], float64[:])
# tilec: apart_unflattened = reading(unflattened)(float64[:, :], float64[:])
# tilec: apart_grid_stride = reading(grid_stride)(float64[:, :], float64[:])
# tilec: halo = reading(halo)(float64[:, :], float64[:])
# tilec: window = reading(window)(float64[:, :], float64[:])
# tilec: repeats = reading(repeats)(float64[:, :], float64[:])
# tilec: quotient = reading(quotient)(float64[:, :], float64[:])
# tilec: crossed = reading(crossed)(float64[:, :], float64[:])
