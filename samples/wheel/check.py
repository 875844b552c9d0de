"""Uses the wheel, in an environment that needs PyTorch alone.

pip wheel --no-deps .    # with tilec on PATH
pip install gated-*.whl
python check.py
"""

import gated_torch  # noqa: F401 (importing it registers torch.ops.gated)
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
gate, value = (torch.randn(5000, device=device, requires_grad=True) for _ in range(2))
ours, theirs = (
    (out, torch.autograd.grad(out.square().sum(), (gate, value)))
    for out in (torch.ops.gated.swiglu(gate, value), torch.nn.functional.silu(gate) * value)
)
torch.testing.assert_close(ours, theirs)
print(f"{device}: the values and the gradients match PyTorch's")
