"""The cuTile kernels of bench/cpu.py. The others that it times are the samples."""

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
ZERO = ct.PaddingMode.ZERO
EPSILON = 1e-5

# tilec: linear = linear(*[float32[:, :]] * 3, bias=float32[:], TRANSPOSED=False)
# tilec: linear_nt = linear(*[float32[:, :]] * 3, bias=float32[:], TRANSPOSED=True)
# tilec: linear_f64 = linear(*[float64[:, :]] * 3, bias=float64[:], TRANSPOSED=False, TK=64)
# tilec: softmax = normalize_rows(KIND="softmax", GATHER=False)
# tilec: softmax_gather = normalize_rows(KIND="softmax", GATHER=True)
# tilec: layer_norm = normalize_rows(KIND="layer", GATHER=False)
# tilec: layer_norm_gather = normalize_rows(KIND="layer", GATHER=True)
# tilec: rms_norm = normalize_rows(KIND="rms", GATHER=False)
# tilec: rms_norm_gather = normalize_rows(KIND="rms", GATHER=True)


@ct.kernel
def linear(A, B, C, bias, TRANSPOSED: Flag, TM: Size = 256, TN: Size = 256, TK: Size = 128):
    """C = relu(A B + bias)"""
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((TM, TN), C.dtype)
    for k in range(ct.cdiv(A.shape[1], TK)):
        if TRANSPOSED:
            b = ct.load(B, (column, k), (TN, TK), padding_mode=ZERO).transpose()
        else:
            b = ct.load(B, (k, column), (TK, TN), padding_mode=ZERO)
        total = ct.mma(ct.load(A, (row, k), (TM, TK), padding_mode=ZERO), b, total)
    total = total + ct.load(bias, (column,), (TN,), padding_mode=ZERO)[None, :]
    ct.store(C, (row, column), ct.maximum(total, 0))


@ct.kernel
def normalize_rows(x, weight, bias, out, KIND: ct.Constant[str], GATHER: Flag, WIDTH: Size = 4096):
    """The rows are WIDTH long."""
    row = ct.bid(0)
    columns = ct.arange(WIDTH, dtype=ct.int32)
    if GATHER:
        values = ct.gather(x, (row, columns))
        scale, shift = ct.gather(weight, columns), ct.gather(bias, columns)
    else:
        values = ct.load(x, (row, 0), (1, WIDTH)).reshape((WIDTH,))
        scale, shift = ct.load(weight, (0,), (WIDTH,)), ct.load(bias, (0,), (WIDTH,))

    if KIND == "softmax":
        powers = ct.exp(values - ct.max(values))
        result = powers / ct.sum(powers)
    elif KIND == "layer":
        centred = values - ct.sum(values) / WIDTH
        result = centred * ct.rsqrt(ct.sum(centred * centred) / WIDTH + EPSILON) * scale + shift
    else:
        result = values * ct.rsqrt(ct.sum(values * values) / WIDTH + EPSILON) * scale

    if GATHER:
        ct.scatter(out, (row, columns), result)
    else:
        ct.store(out, (row, 0), result[None, :])
