"""C = A B, a tile of C a block, summed in float32."""

import cuda.tile as ct

ZERO = ct.PaddingMode.ZERO

# tilec: f16 = matmul(A=float16[:, :], B=float16[:, :], C=float16[:, :], TM=128, TN=256, TK=64)
# tilec: f32 = matmul(A=float32[:, :], B=float32[:, :], C=float32[:, :], TM=128, TN=128, TK=32)


@ct.kernel
def matmul(A, B, C, TM: ct.Constant[int], TN: ct.Constant[int], TK: ct.Constant[int]):
    row, column = ct.bid(0), ct.bid(1)
    total = ct.zeros((TM, TN), ct.float32)
    for k in range(ct.num_tiles(A, axis=1, shape=(TM, TK))):
        a = ct.load(A, (row, k), (TM, TK), padding_mode=ZERO)
        b = ct.load(B, (k, column), (TK, TN), padding_mode=ZERO)
        total = ct.mma(a, b, total)
    ct.store(C, (row, column), total.astype(C.dtype))
