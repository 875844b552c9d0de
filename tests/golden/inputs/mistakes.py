import cuda.tile as ct


def product(a, b):
    return ct.mma(a, b, ct.zeros((64, 128), ct.float32))


@ct.kernel
def mismatched(a, b):
    ct.store(a, (0, 0), product(ct.load(a, (0, 0), (64, 32)), ct.load(b, (0, 0), (64, 128))))


@ct.kernel
def misspelt_builtin(x):
    ct.stroe(x, (0,), ct.zeros((4,), ct.float32))


@ct.kernel
def misspelt_keyword(x):
    ct.store(x, (0,), ct.load(x, (0,), (4,), pading_mode=ct.PaddingMode.ZERO))


@ct.kernel
def no_value(x, TILE: ct.Constant[int]):
    ct.store(x, (0,), ct.zeros((TILE,), ct.float32))


@ct.kernel
def odd_shape(x):
    ct.store(x, (0,), ct.zeros((3,), ct.float32))


# tilec: fill = odd_shape(xx=float32[:])
