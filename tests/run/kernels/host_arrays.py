"""Host functions that launch nothing of their own, so that PyTorch can run them too.

Each takes `x` and `y`, float32 matrices of one shape.
"""

import torch


def arithmetic(x, y):
    z = (x * 2 - y) / (y * y + 1)
    z += x.abs().sqrt()
    return z, torch.where(x > y, x, -y).half()


def views(x, y):
    wide = x.unsqueeze(0).expand(2, -1, -1).permute(1, 0, 2)
    return wide.reshape(-1, x.size(1))[1::2, :-1] + y[:, 1:], x.T.contiguous().flatten()


def sums(x, y):
    return x.sum(0), (x * y).sum(), y.max(dim=1).values, x.cumsum(1), y.argmax(dim=-1)


def joined(x, y):
    ramp = torch.arange(x.shape[0], dtype=x.dtype).view(-1, 1)
    return torch.cat([x, ramp, y.new_ones(y.shape[0], 2)], dim=1)


def overlapping(x, y):
    z = x.clone()
    z[:, 1:] = z[:, :-1].clone()
    z[0].fill_(7)
    z[-1:].zero_()
    return z


def read_back(x, y):
    total = y.sum()
    if (positive := int((x > 0).sum().item())) % 2 == 1:
        total = total + 100
    return positive, total


def looped(x, y):
    for step in range(x.shape[0] % 4):
        x, y = x * y + step, x
    return x


def sorted_rows(x, y):
    return y[x[:, 0].argsort()]


def product(x, y):
    return torch.softmax(x @ y.T, -1)


def picked(x, y):
    z = x.clone()
    z[y > 0] = 3
    return z, x[torch.arange(x.shape[0]), y.argmin(1) - x.shape[1]]


def rotated(x, y):
    z = torch.complex(x, y) * torch.exp(0.5j * y) / (2 + 1j)
    return z, torch.view_as_real(z.conj() * 1 - x)


def searched(x, y):
    signs = (x > 1).float() * y
    return x.argmax(), y.argmin(0, True), signs.any(1), signs.all(), x.half().softmax(0), y**4
