import cuda.tile as ct
import torch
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


# tilec: gated = gated(x=float32[:], w=float32[:], k=float32).options(backward=True)
def gated(x, w, k):
    assert len(x) == len(w), "the lengths differ"
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(len(x), TILE),), gate, (x, w, out, k))
    return out


# tilec: pairs = pairs([float32[:]] * 2, dict(k=float32, sum=float32[:])).options(backward=True)
def pairs(xs, state):
    whole = len(xs[0]) // 2 * 2
    out = gated(xs[0], state["sum"], state["k"])
    state["sum"].copy_(gated(xs[1], out, 1.0))
    return out[:whole].reshape(-1, 2), whole + 1
