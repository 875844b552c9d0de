pack = pack(weights=bfloat16[:, :], matrices=Matrices(uint8[:, :, :, 64, :], float16[:, :, :, 64]), layer=int32)
prefill = prefill(model=Model(*[Matrices(uint8[:, :, :, 64, :], float16[:, :, :, 64])] * 5, bfloat16[:, :], int32, int32, float32, float32), cache=Cache(*[bfloat16[:, :, :, 64]] * 2), tokens=int32[:])
decode = decode(model=Model(*[Matrices(uint8[:, :, :, 64, :], float16[:, :, :, 64])] * 5, bfloat16[:, :], int32, int32, float32, float32), cache=Cache(*[bfloat16[:, :, :, 64]] * 2), token=int32[1], position=int32)
