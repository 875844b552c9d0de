"""Matrix products in cuTile."""

import cuda.tile as ct

Size = ct.Constant[int]
Flag = ct.Constant[bool]
ZERO = ct.PaddingMode.ZERO


def tile_product(A, B, row, column, tm, tn, tk, transposed=False, tf32=False, batch=()):
    total = ct.zeros((tm, tn), ct.float32)
    one = (1,) * len(batch)
    for k in range(ct.cdiv(A.shape[-1], tk)):
        a = ct.load(A, (*batch, row, k), (*one, tm, tk), padding_mode=ZERO).reshape((tm, tk))
        if transposed:
            b = ct.load(B, (column, k), (tn, tk), padding_mode=ZERO).transpose()
        else:
            b = ct.load(B, (*batch, k, column), (*one, tk, tn), padding_mode=ZERO).reshape((tk, tn))
        if tf32:
            a, b = a.astype(ct.tfloat32), b.astype(ct.tfloat32)
        total = ct.mma(a, b, total)
    return total


@ct.kernel
def matmul(A, B, C, TM: Size, TN: Size, TK: Size, TRANSPOSED: Flag = False, TF32: Flag = False):
    index = (ct.bid(0), ct.bid(1))
    ct.store(C, index, tile_product(A, B, *index, TM, TN, TK, TRANSPOSED, TF32).astype(C.dtype))


@ct.kernel
def linear_relu(A, B, bias, C, TM: Size, TN: Size, TK: Size):
    index = (ct.bid(0), ct.bid(1))
    total = tile_product(A, B, *index, TM, TN, TK)
    total += ct.load(bias, (ct.bid(1),), (TN,), padding_mode=ZERO)
    ct.store(C, index, ct.maximum(total, 0).astype(C.dtype))


@ct.kernel
def batched(A, B, C, TM: Size, TN: Size, TK: Size):
    row, column, matrix = ct.bid(0), ct.bid(1), ct.bid(2)
    total = tile_product(A, B, row, column, TM, TN, TK, batch=(matrix,))
    ct.store(C, (matrix, row, column), total.astype(C.dtype)[None])


@ct.kernel
def persistent(A, B, C, TM: Size, TN: Size, TK: Size, GROUP: Size = 16):
    rows, columns = ct.cdiv(C.shape[0], TM), ct.cdiv(C.shape[1], TN)
    for index in range(ct.bid(0), rows * columns, ct.num_blocks(0)):
        first, within = index // (GROUP * columns) * GROUP, index % (GROUP * columns)
        height = min(GROUP, rows - first)
        place = (first + within % height, within // height)
        ct.store(C, place, tile_product(A, B, *place, TM, TN, TK).astype(C.dtype))
