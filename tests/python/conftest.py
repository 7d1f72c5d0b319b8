import os
import subprocess
import sys
from pathlib import Path

import pytest

import vgpu

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "python-cache"))


@pytest.fixture
def device():
    return vgpu.Device()


@pytest.fixture
def saxpy(device):
    return device.load_file(ROOT / "samples/saxpy/saxpy.ptx").kernel("saxpy")


@pytest.fixture
def make_kernel(device):
    """The body starts at line 7, with the thread's index in %r0."""

    def make(body, parameters="", on=device):
        text = (
            ".version 8.0\n.target sm_90\n.address_size 64\n"
            f".visible .entry k({parameters}) {{\n"
            ".reg .b32 %r<4>; .reg .f32 %f<4>; .reg .b64 %rd<4>; .reg .pred %p;\n"
            f"mov.u32 %r0, %tid.x;\n{body}\nret;\n}}\n"
        )
        return on.load(text).kernel("k")

    return make


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter, and returns what it prints."""

    def run(*arguments, status=0):
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT / "build/python"), "HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    return run
