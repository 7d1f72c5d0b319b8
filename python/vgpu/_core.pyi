from collections.abc import Callable, Sequence
import enum
from typing import Annotated, Any

import numpy
import numpy.typing
from numpy.typing import NDArray

import vgpu._diagnostics


def version() -> str: ...

def open_own_library(name: str) -> None: ...

class ErrorKind(enum.Enum):
    INVALID_ARGUMENT = 0

    NOT_FOUND = 1

    OUT_OF_MEMORY = 2

    INVALID_MODULE = 3

    UNSUPPORTED = 4

    FAULT = 5

    STOPPED = 6

class AnalysisOptions:
    @property
    def check(self) -> bool: ...

    @check.setter
    def check(self, arg: bool, /) -> None: ...

    @property
    def profile(self) -> bool: ...

    @profile.setter
    def profile(self, arg: bool, /) -> None: ...

    @property
    def suppressions(self) -> str: ...

    @suppressions.setter
    def suppressions(self, arg: str, /) -> None: ...

    @property
    def schedule(self) -> int | None: ...

    @schedule.setter
    def schedule(self, arg: int | None) -> None: ...

    @property
    def kernels(self) -> str: ...

    @kernels.setter
    def kernels(self, arg: str, /) -> None: ...

    @property
    def launches(self) -> str: ...

    @launches.setter
    def launches(self, arg: str, /) -> None: ...

    @property
    def blocks(self) -> str: ...

    @blocks.setter
    def blocks(self, arg: str, /) -> None: ...

    @property
    def report(self) -> str: ...

    @report.setter
    def report(self, arg: str, /) -> None: ...

class DeviceOptions:
    @staticmethod
    def from_environment() -> DeviceOptions: ...

    @property
    def model(self) -> str: ...

    @model.setter
    def model(self, arg: str, /) -> None: ...

    @property
    def threads(self) -> int: ...

    @threads.setter
    def threads(self, arg: int, /) -> None: ...

    @property
    def analysis(self) -> AnalysisOptions: ...

    @analysis.setter
    def analysis(self, arg: AnalysisOptions, /) -> None: ...

    def listen(self, output: Callable[[str], object], on_finding: Callable[[vgpu._diagnostics.Finding], object], /) -> None: ...

class LaunchOptions:
    def __init__(self, grid: tuple[int, int, int], block: tuple[int, int, int], shared_bytes: int, cluster: tuple[int, int, int] | None) -> None: ...

class ParameterInfo:
    """One parameter of a kernel."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str:
        """As in PTX: 'u64', or 'b8' for a struct."""

    @property
    def size(self) -> int: ...

    @property
    def alignment(self) -> int: ...

    @property
    def offset(self) -> int: ...

class KernelInfo:
    """What a kernel takes and needs."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> list[ParameterInfo]: ...

    @property
    def shared_bytes(self) -> int:
        """Static, for each block."""

    @property
    def local_bytes(self) -> int:
        """For each thread."""

    @property
    def registers(self) -> int: ...

    @property
    def max_block(self) -> tuple[int, int, int] | None: ...

    @property
    def required_block(self) -> tuple[int, int, int] | None: ...

    @property
    def required_cluster(self) -> tuple[int, int, int] | None: ...

class VariableInfo:
    """A variable of a module."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def space(self) -> str: ...

    @property
    def type(self) -> str:
        """Of one element."""

    @property
    def size(self) -> int:
        """In bytes."""

def device_models() -> list[str]:
    """The values that a device's `model` may have."""

def profile_summary(arg: str, /) -> str: ...

def html_report(arg0: str, arg1: str, /) -> str: ...

class Buffer:
    @property
    def address(self) -> int: ...

    @property
    def size(self) -> int: ...

    def write(self, arg: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], /) -> None: ...

    def read(self, arg: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu')], /) -> None: ...

class Kernel:
    @property
    def info(self) -> KernelInfo: ...

    def launch(self, options: LaunchOptions, arguments: Sequence[bytes], timeout: float | None) -> None: ...

class Module:
    def kernel_names(self) -> list[str]: ...

    def variables(self) -> list[VariableInfo]: ...

    def kernel(self, arg: str, /) -> Kernel: ...

    def variable(self, arg: str, /) -> Buffer: ...

class Device:
    def __init__(self, arg: DeviceOptions, /) -> None: ...

    def allocate(self, arg0: int, arg1: str, /) -> Buffer: ...

    def load(self, arg0: bytes, arg1: str, /) -> Module: ...

    def load_file(self, arg0: bytes, arg1: Sequence[str], /) -> Module: ...

    def compile(self, arg0: str, arg1: Sequence[str], arg2: str, /) -> Module: ...

    def findings(self) -> list[vgpu._diagnostics.Finding]: ...

    def report(self) -> str: ...

    def next_launch_number(self) -> int: ...

class WarpId:
    """A warp. A plain number stands for that warp of block 0."""

    def __init__(self, warp: int = 0, block: tuple[int, int, int] = (0, 0, 0)) -> None: ...

    def __repr__(self) -> str: ...

    @property
    def block(self) -> tuple[int, int, int]: ...

    @property
    def warp(self) -> int:
        """In its block."""

    def __eq__(self, other: object, /) -> bool: ...

    def __hash__(self) -> int: ...

class Location:
    """An instruction and where it came from."""

    def __repr__(self) -> str: ...

    @property
    def function(self) -> str: ...

    @property
    def opcode(self) -> str:
        """With its modifiers: 'ld.global.f32'."""

    @property
    def text(self) -> str:
        """The whole instruction, as written."""

    @property
    def ptx_file(self) -> str: ...

    @property
    def ptx_line(self) -> int: ...

    @property
    def source_file(self) -> str:
        """Empty if the PTX has no line information."""

    @property
    def source_line(self) -> int: ...

class RegisterValue:
    """A register, across the 32 lanes of a warp."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str:
        """As in PTX but without the dot."""

    @property
    def values(self) -> numpy.typing.NDArray[Any]:
        """In that type, or as bits if NumPy lacks it."""

    @property
    def bits(self) -> Annotated[NDArray[numpy.uint64], dict(shape=(32), writable=False)]: ...

    @property
    def upper_bits(self) -> Annotated[NDArray[numpy.uint64], dict(shape=(32), writable=False)]:
        """Of a 'b128'."""

class Event:
    """The lanes of `mask` have run an instruction."""

    def __repr__(self) -> str: ...

    @property
    def kernel(self) -> str: ...

    @property
    def warp(self) -> WarpId: ...

    @property
    def mask(self) -> int: ...

    @property
    def location(self) -> Location: ...

class InstructionEvent(Event):
    """For any instruction."""

    def __repr__(self) -> str: ...

    @property
    def enabled(self) -> int:
        """The lanes that its guard lets through."""

    @property
    def sources(self) -> list[RegisterValue]:
        """As they were before it."""

    @property
    def results(self) -> list[RegisterValue]:
        """As they are after it."""

class BranchEvent(Event):
    """For `bra`."""

    def __repr__(self) -> str: ...

    @property
    def taken(self) -> int:
        """The lanes that jump."""

    @property
    def target_ptx_line(self) -> int: ...

    @property
    def divergent(self) -> bool: ...

class BarrierEvent(Event):
    """For a block's or a cluster's barrier."""

    def __repr__(self) -> str: ...

    @property
    def barrier(self) -> int | None:
        """From 0 to 15. The cluster's has no number."""

    @property
    def waits(self) -> bool:
        """Otherwise the lanes only arrive."""

class AccessKind(enum.Enum):
    LOAD = 0

    STORE = 1

    ATOMIC = 2

class MemoryEvent(Event):
    """For each space that an access reaches."""

    def __repr__(self) -> str: ...

    @property
    def space(self) -> str:
        """'global', 'shared', 'local', 'const' or 'param'."""

    @property
    def access(self) -> AccessKind: ...

    @property
    def size(self) -> int:
        """In bytes, for each lane."""

    @property
    def addresses(self) -> Annotated[NDArray[numpy.uint64], dict(shape=(32), writable=False)]:
        """Within the space."""

    @property
    def values(self) -> Annotated[NDArray[numpy.uint64], dict(shape=(None, 32), writable=False)]:
        """Bits, in a row for each element of a vector or operand of an atomic."""

    @property
    def previous(self) -> Annotated[NDArray[numpy.uint64], dict(shape=(None, 32), writable=False)]:
        """What an `atom` found there."""

class Subscription:
    def __init__(self, device: Device, instruction: Callable[[InstructionEvent], object] | None, branch: Callable[[BranchEvent], object] | None, barrier: Callable[[BarrierEvent], object] | None, memory: Callable[[MemoryEvent], object] | None) -> None: ...

class StopReason(enum.Enum):
    START = 0

    STEP = 1

    BREAKPOINT = 2

    WATCHPOINT = 3

    FINDING = 4

    FAULT = 5

    INTERRUPTED = 6

    WARP_EXITED = 7

    END = 8

class Stop:
    """Why and where a paused launch stopped."""

    def __repr__(self) -> str: ...

    @property
    def reason(self) -> StopReason: ...

    @property
    def warp(self) -> WarpId: ...

    @property
    def lane(self) -> int: ...

    @property
    def number(self) -> int:
        """Of the breakpoint or watchpoint."""

    @property
    def message(self) -> str: ...

class LaneGroup:
    """The lanes of a warp that are at one instruction."""

    def __repr__(self) -> str: ...

    @property
    def mask(self) -> int: ...

    @property
    def location(self) -> Location:
        """What they run next, or wait in."""

    @property
    def waiting(self) -> bool: ...

class WarpState:
    """Where the lanes of a warp are."""

    def __repr__(self) -> str: ...

    @property
    def id(self) -> WarpId: ...

    @property
    def live(self) -> int:
        """The lanes that have not exited."""

    @property
    def mask(self) -> int:
        """Those that run next; 0 if all wait or have exited."""

    @property
    def groups(self) -> list[LaneGroup]:
        """Those of `mask` come first."""

class PausedLaunch:
    """A launch that moves only when told to. `Kernel.start` makes one."""

    def __init__(self, arg0: Kernel, arg1: LaunchOptions, arg2: Sequence[bytes], arg3: Callable[[], None], /) -> None: ...

    def step(self, warp: int | WarpId = 0) -> Stop:
        """Runs one instruction of the warp."""

    def step_back(self, warp: int | WarpId = 0) -> Stop:
        """Goes back to just before the warp's last instruction."""

    def resume(self) -> Stop:
        """Runs until a breakpoint, a watchpoint, a finding, a fault or the end."""

    def resume_back(self) -> Stop: ...

    def finish(self) -> None:
        """Runs the rest without stopping, and raises what `launch` would."""

    def add_breakpoint(self, place: str, condition: str = '') -> int:
        """Such as 'saxpy.cu:5'. Returns a number for `remove`."""

    def add_watchpoint(self, expression: str) -> int:
        """Such as 'y[7]'. Returns a number for `remove`."""

    def remove(self, number: int) -> None: ...

    @property
    def stop(self) -> Stop: ...

    def warps(self) -> list[WarpId]:
        """Those of the blocks that are under way."""

    def state(self, warp: int | WarpId = 0) -> WarpState: ...

    def read_register(self, name: str, warp: int | WarpId = 0) -> RegisterValue: ...

    def registers(self, warp: int | WarpId = 0) -> list[RegisterValue]: ...

    def call_stack(self, warp: int | WarpId = 0, lane: int = 0) -> list[Location]:
        """The innermost call comes first."""

    def read_memory(self, space: str, address: int, size: int, warp: int | WarpId = 0, lane: int = 0) -> bytes:
        """`space` is 'generic', 'global', 'shared', 'local', 'const' or 'param'."""

    def read_variable(self, name: str, warp: int | WarpId = 0, lane: int = 0) -> bytes:
        """The bytes of a variable, such as a shared array."""

    def evaluate(self, expression: str, warp: int | WarpId = 0, lane: int = 0) -> str:
        """What the debugger's `print` shows."""
