"""Devices, and the modules and kernels on them."""

import functools
import math
import operator
import os
import shlex
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arguments import Arguments, Parameter
from ._buffer import Buffer, device_dtype
from ._diagnostics import Error, Finding
from ._report import Report
from ._types import dtype_of

Size = int | np.integer[Any] | Iterable[SupportsIndex]
StrPath = str | os.PathLike[str]


class _Callbacks:
    """Keeps functions alive for native code, which gets `weak` references to them.

    The garbage collector cannot see native references, so a cycle through one would never be freed.
    """

    def __init__(self, *functions: Callable[..., object] | None) -> None:
        self._strong = [None if each is None else functools.partial(each) for each in functions]
        self.weak: list[Any] = [each and weakref.proxy(each) for each in self._strong]


class Device:
    """A virtual card. Devices share nothing, and every method is safe from any thread.

    What is not given comes from the VGPU_* environment variables.

    model: the card whose limits apply; see `device_models`.
    threads: how many host threads run blocks.
    check: look for races, bad accesses, unwritten values, wrong masks and deadlocks.
    profile: count what each launch costs, and estimate its time on a card.
    suppressions: a file that says which findings to leave out.
    schedule: a seed for a random order of warps and blocks.
    only_kernels, only_launches, only_blocks: limit what is analysed, as in "scan*" or "0,4-7".
    output: receives what kernels print, in place of `sys.stdout`.
    on_finding: receives each new finding, in place of `sys.stderr`.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        threads: int | None = None,
        check: bool | None = None,
        profile: bool | None = None,
        suppressions: StrPath | None = None,
        schedule: int | None = None,
        only_kernels: str | None = None,
        only_launches: str | None = None,
        only_blocks: str | None = None,
        output: Callable[[str], object] | None = None,
        on_finding: Callable[[Finding], object] | None = None,
    ) -> None:
        options = _core.DeviceOptions.from_environment()
        _set_given(options, model=model, threads=threads)
        _set_given(
            options.analysis,
            check=check,
            profile=profile,
            suppressions=suppressions and os.fspath(suppressions),
            schedule=schedule,
            kernels=only_kernels,
            launches=only_launches,
            blocks=only_blocks,
        )
        self._listeners = _Callbacks(output or _print_output, on_finding or _print_finding)
        options.listen(*self._listeners.weak)
        self.model = options.model
        self._analysed = options.analysis.check or options.analysis.profile
        self._native = _core.Device(options)
        self._running: set[Arguments] = set()
        self._subscriptions: dict[object, tuple[_core.Subscription, _Callbacks]] = {}

    def zeros(self, shape: Size, dtype: DTypeLike = np.float32, name: str = "") -> Buffer:
        """Diagnostics call the buffer by `name`."""
        sizes, element = _sizes(shape), device_dtype(dtype)
        size = math.prod(sizes) * element.itemsize
        if min(sizes, default=0) < 0 or size >= 2**64:
            raise ValueError(f"no buffer can have the shape {sizes}")
        return Buffer(self, self._native.allocate(size, name), sizes, element)

    def upload(self, values: ArrayLike, name: str = "") -> Buffer:
        """A copy of the array, in C order."""
        array = np.asarray(values)
        element = device_dtype(array.dtype)
        memory = self._native.allocate(array.nbytes, name)
        buffer = Buffer(self, memory, array.shape, element)
        buffer.write(array)
        return buffer

    def load(self, image: str | bytes, name: str = "<ptx>") -> "Module":
        """`image` is PTX text, a fatbin, or a cubin that carries its PTX."""
        contents = image.encode() if isinstance(image, str) else image
        return Module(self, self._native.load(contents, name))

    def load_file(self, path: StrPath, flags: Sequence[str] = ()) -> "Module":
        """A file whose name ends in ".cu" is CUDA source, which nvcc compiles with `flags`."""
        return Module(self, self._native.load_file(os.fsencode(path), _words(flags)))

    def compile(self, source: str, flags: Sequence[str] = (), name: str = "source.cu") -> "Module":
        """Loads CUDA source. What nvcc makes of it is kept in the user's cache."""
        return Module(self, self._native.compile(source, _words(flags), name))

    @property
    def findings(self) -> list[Finding]:
        """What the checker has found so far."""
        return self._native.findings()

    def report(self) -> Report:
        return Report(self._native.report())

    def subscribe(
        self,
        *,
        instruction: Callable[[_core.InstructionEvent], object] | None = None,
        branch: Callable[[_core.BranchEvent], object] | None = None,
        barrier: Callable[[_core.BarrierEvent], object] | None = None,
        memory: Callable[[_core.MemoryEvent], object] | None = None,
    ) -> "Subscription":
        """The handlers hear of every launch until the subscription is closed.

        They run on the thread that launches. An exception from one ends the launch.
        """
        self._require_idle()
        key = object()
        handlers = _Callbacks(instruction, branch, barrier, memory)
        self._subscriptions[key] = _core.Subscription(self._native, *handlers.weak), handlers
        return Subscription(self, key)

    def _require_idle(self) -> None:
        if self._running:
            raise Error("subscriptions cannot change while the device runs a launch")

    def __repr__(self) -> str:
        return f"<vgpu.Device {self.model}>"


class Subscription:
    """Ends at `close`, or with the `with` block that it starts."""

    def __init__(self, device: Device, key: object) -> None:
        self._device = device
        self._key = key

    def close(self) -> None:
        self._device._require_idle()
        self._device._subscriptions.pop(self._key, None)

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Module:
    """Kernels and variables, loaded on one device."""

    def __init__(self, device: Device, native: _core.Module) -> None:
        self.device = device
        self._native = native

    @property
    def kernel_names(self) -> list[str]:
        return self._native.kernel_names()

    @property
    def variables(self) -> list[_core.VariableInfo]:
        return self._native.variables()

    def kernel(self, name: str) -> "Kernel":
        """`name` is as in the PTX, or the plain name of a C++ kernel if only one has it."""
        return Kernel(self.device, self._native.kernel(name))

    def variable(self, name: str, dtype: DTypeLike | None = None) -> Buffer:
        """The memory of a `__device__` or `__constant__` variable.

        Its type is that in the PTX unless `dtype` says otherwise. nvcc declares arrays as bytes.
        """
        memory = self._native.variable(name)
        declared = next((each.type for each in self.variables if each.name == name), "b8")
        element = dtype_of(declared) if dtype is None else device_dtype(dtype)
        count, rest = divmod(memory.size, element.itemsize)
        if rest:
            raise ValueError(f"the {memory.size} bytes of '{name}' are not an array of {element}")
        return Buffer(self.device, memory, (count,), element)

    def __repr__(self) -> str:
        return f"<vgpu.Module with {', '.join(self.kernel_names) or 'no kernel'}>"


class Kernel:
    """An argument is a `Buffer`, a NumPy array, a number, None for a null pointer, or the bytes of
    a struct. An array is copied to the device, and back when the launch has ended.
    """

    def __init__(self, device: Device, native: _core.Kernel) -> None:
        self.device = device
        self.info = native.info
        self._native = native
        self._parameters = [
            Parameter.describe(*each) for each in enumerate(self.info.parameters, 1)
        ]

    def launch(
        self,
        *arguments: object,
        grid: Size = 1,
        block: Size = 1,
        shared_bytes: int = 0,
        cluster: Size | None = None,
        timeout: float | None = None,
    ) -> "Result":
        """Runs the grid to its end, or for at most `timeout` seconds."""
        device = self.device
        options = _launch_options(grid, block, shared_bytes, cluster)
        prepared = self._prepare(arguments)
        number = device._native.next_launch_number()
        try:
            device._running.add(prepared)
            self._native.launch(options, prepared.packed, timeout)
        finally:
            device._running.discard(prepared)
        prepared.copy_back()
        return Result(self, number)

    def start(
        self,
        *arguments: object,
        grid: Size = 1,
        block: Size = 1,
        shared_bytes: int = 0,
        cluster: Size | None = None,
    ) -> _core.PausedLaunch:
        """Stops before the first instruction. Arrays are brought up to date at every stop."""
        options = _launch_options(grid, block, shared_bytes, cluster)
        prepared = self._prepare(arguments)
        moved = _Callbacks(prepared.copy_back)
        paused = _core.PausedLaunch(self._native, options, prepared.packed, *moved.weak)
        vars(paused)["_needs"] = self.device, moved
        return paused

    def _prepare(self, values: Sequence[object]) -> Arguments:
        if len(values) != len(self._parameters):
            types = ", ".join(parameter.type for parameter in self._parameters)
            raise TypeError(
                f"kernel '{self.info.name}' takes ({types}), but got {len(values)} values"
            )
        return Arguments(self.device, self._parameters, values)

    def __repr__(self) -> str:
        return f"<vgpu.Kernel {self.info.name}>"


class Result:
    """A finished launch. If the device checks or profiles, a notebook shows its report."""

    __slots__ = ("_number", "kernel")

    def __init__(self, kernel: Kernel, number: int) -> None:
        self.kernel = kernel
        self._number = number

    @property
    def findings(self) -> list[Finding]:
        """All those that involve this kernel, since a device reports each bug only once."""
        name = self.kernel.info.name
        return [
            finding
            for finding in self.kernel.device.findings
            if any(site.kernel == name for site in (finding.site, *finding.related))
        ]

    @property
    def profile(self) -> dict[str, Any]:
        """The launch's entry in the report, with `counters`, `estimated_seconds` and `bound`."""
        for entry in self.kernel.device.report().data["launches"]:
            if entry["number"] == self._number and "counters" in entry:
                return dict(entry)
        raise Error("this launch was not profiled; use Device(profile=True)")

    def _repr_html_(self) -> str | None:
        device = self.kernel.device
        return device.report()._repr_html_() if device._analysed else None

    def __repr__(self) -> str:
        return f"<vgpu.Result of {self.kernel.info.name}>"


def _set_given(options: object, **values: object) -> None:
    for name, value in values.items():
        try:
            if value is not None:
                setattr(options, name, value)
        except TypeError:
            raise TypeError(f"the option '{name}' cannot be {value!r}") from None


def _words(flags: Sequence[str]) -> Sequence[str]:
    return shlex.split(flags) if isinstance(flags, str) else flags


def _print_output(text: str) -> None:
    sys.stdout.write(text)


def _print_finding(finding: Finding) -> None:
    print(finding.text.rstrip("\n"), file=sys.stderr)


def _sizes(size: Size) -> tuple[int, ...]:
    if isinstance(size, (int, np.integer)):
        return (int(size),)
    if not isinstance(size, Iterable):
        raise TypeError(f"a size is an integer or several, and not {size!r}")
    return tuple(map(operator.index, size))


def _dim3(name: str, size: Size) -> tuple[int, int, int]:
    if type(size) is int and 1 <= size < 2**32:  # The usual case, kept quick.
        return size, 1, 1
    sizes = _sizes(size)
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1 or max(sizes) >= 2**32:
        raise ValueError(f"{name} is {size}, but must be one to three positive 32-bit numbers")
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z


def _launch_options(
    grid: Size, block: Size, shared_bytes: int, cluster: Size | None
) -> _core.LaunchOptions:
    if not 0 <= shared_bytes < 2**32:
        raise ValueError(f"a block cannot have {shared_bytes} bytes of shared memory")
    clusters = None if cluster is None else _dim3("cluster", cluster)
    return _core.LaunchOptions(_dim3("grid", grid), _dim3("block", block), shared_bytes, clusters)
