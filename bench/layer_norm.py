"""Layer normalisation of rows no longer than WIDTH. A block takes ROWS of them in turn, so that
their gradients for the gain and the bias are summed before they go to memory."""

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO


# tilec: layer_norm = layer_norm(float32[:, :], *[float32[:]] * 2, float32[:, :], 4096, 16)
@ct.kernel
def layer_norm(x, gain, bias, out, WIDTH: ct.Constant[int], ROWS: ct.Constant[int]):
    width = x.shape[1]
    inside = ct.arange(WIDTH, dtype=ct.int32) < width
    scale = ct.load(gain, 0, WIDTH, padding_mode=ZERO)
    shift = ct.load(bias, 0, WIDTH, padding_mode=ZERO)
    for i in range(min(ROWS, x.shape[0] - ct.bid(0) * ROWS)):
        index = (ct.bid(0) * ROWS + i, 0)
        row = ct.load(x, index, (1, WIDTH), padding_mode=ZERO)
        centred = ct.where(inside, row - ct.sum(row) / width, 0)
        spread = ct.rsqrt(ct.sum(centred * centred) / width + 1e-5)
        ct.store(out, index, centred * spread * scale + shift)
