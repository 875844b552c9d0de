import cuda.tile as ct
import warp as wp

TILE = 16


# tilec: gate = gate(x=float32[:], w=float32[:], out=float32[:], k=float32).options(backward=True)
@ct.kernel
def gate(x, w, out, k):
    i = ct.bid(0)
    ct.store(out, i, ct.load(x, i, TILE) * ct.tanh(ct.load(w, i, TILE)) * k)


# tilec: total = total(xs=list[float64[:]], out=float64[:]).options(backward=True)
@ct.kernel
def total(xs, out):
    for i in range(len(xs)):
        ct.store(out, 0, ct.load(out, 0, TILE) * 2 + ct.load(xs[i], 0, TILE))


# tilec: fill = fill(out=bfloat16[:, :], small=int8, negate=bool_)
@ct.kernel
def fill(out, small, negate):
    value = ct.bid(0) * 10 + ct.bid(1) + small
    ct.scatter(out, (ct.bid(0), ct.bid(1)), ct.where(negate, -value, value))


@wp.struct
class Scene:
    dt: float
    speeds: wp.array(dtype=wp.vec3)


# tilec: move = move().options(backward=True)
@wp.kernel
def move(scene: Scene, wind: wp.vec3, drag: wp.array(dtype=float), x: wp.array(dtype=wp.vec3)):
    i = wp.tid()
    x[i] += (scene.speeds[i] + wind) * scene.dt
    if drag:
        x[i] -= wind * drag[i]
