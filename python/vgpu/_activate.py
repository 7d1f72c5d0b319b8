"""Does for a running Python what `vgpu exec` does for a new process."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from . import _core
from ._diagnostics import Error
from ._paths import COMMAND

_CUDA_LIBRARIES = ("libcuda.so.1", "libcudart.so.13")


def activate(
    model: str | None = None,
    *,
    devices: int | None = None,
    check: bool = False,
    profile: bool = False,
) -> None:
    """Puts vgpu's CUDA libraries in place, for this process and for those that it starts.

    Call it before importing whatever uses CUDA. The options count only until CUDA's first call.
    """
    libraries = (COMMAND.parent.parent / "lib").resolve()
    for name in _CUDA_LIBRARIES:
        if _loaded(name) not in (None, _loaded(libraries / name)):
            raise Error(
                f"another {name} is loaded already; restart Python, and call vgpu.activate() "
                "before importing whatever uses CUDA"
            )

    if _loaded(libraries / _CUDA_LIBRARIES[0]) is None:
        _adopt(_environment_under_exec())
    settings = {"DEVICE": model, "DEVICES": devices, "CHECK": int(check), "PROFILE": int(profile)}
    os.environ.update({f"VGPU_{name}": str(value) for name, value in settings.items() if value})


def _loaded(library: str | Path) -> int | None:
    try:
        return ctypes.CDLL(str(library), os.RTLD_NOLOAD)._handle
    except OSError:
        return None


def _environment_under_exec() -> dict[str, str]:
    run = subprocess.run([COMMAND, "exec", "--", "env", "-0"], capture_output=True)
    if run.returncode != 0:
        raise Error(run.stderr.decode(errors="replace").strip())
    entries = os.fsdecode(run.stdout).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def _adopt(environment: dict[str, str]) -> None:
    """The loader and Python have read their variables already, so their part is done by hand."""

    def added_to(variable: str) -> list[str]:
        before = os.environ.get(variable, "").split(":")
        return [path for path in environment.get(variable, "").split(":") if path not in before]

    for library in added_to("LD_PRELOAD"):
        ctypes.CDLL(library, os.RTLD_GLOBAL)
    # Some clients ask for the driver by this name.
    _core.open_own_library("libcuda.so")
    sys.path[:0] = added_to("PYTHONPATH")
    os.environ.update(environment)
