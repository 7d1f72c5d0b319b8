"""PyTorch's CPU build: Triton kernels on its tensors, and those that torch.compile writes."""

import torch
import triton
import triton.language as tl
from torch._inductor.utils import run_and_get_code
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8)], key=[])
@triton.jit
def transpose(source, target):
    row, column = tl.program_id(0) * 32, tl.program_id(1) * 32
    target.store([column, row], source.load([row, column]).T)


def layer(x, bias):
    hidden = torch.nn.functional.gelu(x + bias)
    return torch.nn.functional.layer_norm(hidden, bias.shape).softmax(dim=-1)


torch.manual_seed(1)
x = torch.randn(64, 96, device=triton.runtime.driver.active.get_active_torch_device())
transposed = torch.empty(96, 64)
transpose[(2, 3)](*(TensorDescriptor.from_tensor(each, [32, 32]) for each in (x, transposed)))
assert torch.equal(transposed, x.T)

bias = torch.randn(96)
compiled = torch.compile(layer, options={"cpu_backend": "triton"})
result, [code] = run_and_get_code(compiled, x, bias)
assert "@triton.jit" in code
torch.testing.assert_close(result, layer(x, bias))
print("ok")
