"""The products of bench/cpu.py that have narrow factors or few rows."""

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
ZERO = ct.PaddingMode.ZERO
GROUP = 32  # weights that share a scale


@ct.kernel
def product(A, B, C, TM: Size, TN: Size, TK: Size, TRANSPOSED: Flag):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((TM, TN), ct.int32 if A.dtype == ct.int8 else ct.float32)
    for k in range(ct.cdiv(A.shape[1], TK)):
        if TRANSPOSED:
            b = ct.load(B, (column, k), (TN, TK), padding_mode=ZERO).transpose()
        else:
            b = ct.load(B, (k, column), (TK, TN), padding_mode=ZERO)
        total = ct.mma(ct.load(A, (row, k), (TM, TK), padding_mode=ZERO), b, total)
    ct.store(C, (row, column), total.astype(C.dtype))


@ct.kernel
def quantized(x, W, scales, out, TM: Size, TN: Size, TK: Size):
    """W has a row for each output: of int8, or of uint8 that each hold two weights plus 8."""
    column = ct.bid(1)
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.cdiv(x.shape[1], TK)):
        if W.dtype == ct.int8:
            weights = ct.load(W, (column, k), (TN, TK), padding_mode=ZERO).astype(ct.float32)
        else:
            pairs = ct.load(W, (column, k), (TN, TK // 2), padding_mode=ZERO)[:, :, None]
            weights = ct.cat((pairs & 15, pairs >> 4), axis=2).astype(ct.float32) - 8
        scale = ct.load(scales, (column, k), (TN, TK // GROUP), padding_mode=ZERO)
        weights = weights.reshape((TN, TK // GROUP, GROUP)) * scale[:, :, None]
        rows = ct.load(x, (0, k), (TM, TK), padding_mode=ZERO)
        total = ct.mma(rows, weights.reshape((TN, TK)).transpose(), total)
    ct.store(out, (0, column), total)
