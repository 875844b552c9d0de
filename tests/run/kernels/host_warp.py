import warp as wp


@wp.kernel
def fall(x: wp.array(dtype=wp.vec3), v: wp.array(dtype=wp.vec3), gravity: wp.vec3, dt: float):
    i = wp.tid()
    v[i] = v[i] + (gravity - x[i] * wp.length_sq(x[i])) * dt
    x[i] = x[i] + v[i] * dt


@wp.kernel
def energy(v: wp.array(dtype=wp.vec3), total: wp.array(dtype=float)):
    wp.atomic_add(total, 0, wp.length_sq(v[wp.tid()]))


def simulate(start, gravity, steps):
    with wp.ScopedDevice(start.device):
        x, v = wp.clone(start), wp.zeros_like(start)
        for _ in range(steps):
            wp.launch(fall, dim=len(x), inputs=[x, v, gravity, 0.5 / steps])
        total = wp.zeros(1, dtype=float)
        wp.launch(energy, len(v), [v], [total])
    return x, total


def utilities(keys, values):
    n = len(keys)
    all_keys, all_values = wp.empty(2 * n, dtype=int), wp.empty(2 * n, dtype=int)
    wp.copy(all_keys, keys)
    wp.copy(all_values, values)
    wp.utils.radix_sort_pairs(all_keys, all_values, n)
    starts = wp.empty_like(values)
    wp.utils.array_scan(all_values[:n], starts, inclusive=False)
    return all_keys[:n], starts, wp.utils.array_sum(values)


def hand_over(source, target):
    wp.copy(target, source)
    source.zero_()
