import functools
import math
from types import SimpleNamespace

import cuda.tile as ct
import numpy as np
import torch

ConstInt = ct.Constant[int]
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CONFIG = SimpleNamespace(tile=1 << (20 - 1).bit_length(), scale=math.sqrt(4) * np.log2(2))
HALF_MAX = torch.finfo(torch.float16).max


def negated(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return -function(*arguments, **keywords)

    return wrapper


@negated
@ct.function
def clamp(x, limit=HALF_MAX):
    return ct.minimum(x, limit)
