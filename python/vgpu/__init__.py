"""A virtual NVIDIA H100 that runs on any CPU.

import numpy as np, vgpu

saxpy = vgpu.Device().load_file("saxpy.cu").kernel("saxpy")
x, y = np.arange(4096, dtype=np.float32), np.ones(4096, np.float32)
saxpy.launch(4096, 2.5, x, y, grid=16, block=256)
"""

from ._activate import activate
from ._buffer import Buffer
from ._core import (
    AccessKind,
    BarrierEvent,
    BranchEvent,
    ErrorKind,
    Event,
    InstructionEvent,
    KernelInfo,
    LaneGroup,
    Location,
    MemoryEvent,
    ParameterInfo,
    PausedLaunch,
    RegisterValue,
    Stop,
    StopReason,
    VariableInfo,
    WarpId,
    WarpState,
    device_models,
)
from ._core import version as _version
from ._device import Device, Kernel, Module, Result, Subscription
from ._diagnostics import Error, Finding, Site
from ._notebook import load_ipython_extension, register_if_in_notebook
from ._report import Report

__version__ = _version()
__all__ = [
    "AccessKind", "BarrierEvent", "BranchEvent", "Buffer", "Device", "Error", "ErrorKind", "Event",
    "Finding", "InstructionEvent", "Kernel", "KernelInfo", "LaneGroup", "Location", "MemoryEvent",
    "Module", "ParameterInfo", "PausedLaunch", "RegisterValue", "Report", "Result", "Site", "Stop",
    "StopReason", "Subscription", "VariableInfo", "WarpId", "WarpState", "activate",
    "device_models", "load_ipython_extension",
]  # fmt: skip

register_if_in_notebook()
