import cuda.tile as ct


# tilec: scale = scale_rows(x=float32[:, :], factor=float32, WIDTH=256)
@ct.kernel
def scale_rows(x, factor, WIDTH: ct.Constant[int]):
    index = (ct.bid(0), 0)
    row = ct.load(x, index, (1, WIDTH), padding_mode=ct.PaddingMode.ZERO)
    peak = ct.max(abs(row), axis=1, keepdims=True)
    ct.store(x, index, row * (factor / peak))
