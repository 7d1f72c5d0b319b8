"""Compiles for the H100 what Inductor asks to have compiled for the CPU.

Other kernels have the target "cuda", and go to the NVIDIA back end's compiler itself.
"""

from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler as nvidia

HOPPER = GPUTarget("cuda", 90, 32)


class Compiler(nvidia.CUDABackend):
    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        # The base class asks about HOPPER itself, which Triton must find no second compiler for.
        return target is HOPPER or bool(target.backend == "cpu")

    def __init__(self, target: GPUTarget) -> None:
        super().__init__(HOPPER)

    def make_cubin(self, ptx: str, *_: Any) -> bytes:
        """vgpu needs only the PTX, which a cubin lacks once Inductor turns line information off."""
        return ptx.encode()
