# Each form that the manual of 0.1.0 gave.
bump_unit = bump(x=float16[::1], out=float16[4], TILE=4, STEP=10).require("x.shape[0] % 4 == 0")
total = add_all(arrays=list[int32[:]], out=int32[:])
negate = make_map.mapped(x=float32[:], out=float32[:], affine=Affine(1.0, 0.0), function=lambda t: -t)
sums = make_sum(wp.float32, 2).options(block_dim=32, tiled=True, backward=True)
scale32 = scale(x=float32[:], factor=float32, out=float32[:]).options(backward=True, wrt=["x"])
