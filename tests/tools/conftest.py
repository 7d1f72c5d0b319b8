import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Workspace:
    """A scratch folder in which commands run as from a shell with no environment active."""

    root = ROOT
    command = ROOT / "build/bin/vgpu"

    def __init__(self, folder, cache):
        self.folder = folder
        self.environment = {"PATH": os.defpath, "HOME": str(folder), "XDG_CACHE_HOME": str(cache)}

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents))

    def read_json(self, name):
        return json.loads((self.folder / name).read_text())

    def add_sample(self, name):
        shutil.copytree(ROOT / "samples" / name, self.folder, dirs_exist_ok=True)

    def run(self, *command, status=0, env=None):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )
        assert result.returncode == status, f"{command}\n{result.stdout}{result.stderr}"
        return result

    def vgpu(self, *arguments, **options):
        return self.run(self.command, *arguments, **options)

    def refusal(self, *arguments, **options):
        """The message for bad input."""
        return self.vgpu(*arguments, status=2, **options).stderr

    def start(self, *arguments):
        return subprocess.Popen(
            [self.command, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def write_kernel(self, name, body="", parameters=""):
        self.write(
            f"{name}.ptx",
            ".version 8.0\n.target sm_90\n.address_size 64\n"
            f".visible .entry {name}({parameters}) {{\n{body}\nret;\n}}\n",
        )
        return {"ptx": f"{name}.ptx", "launches": [{"kernel": name, "grid": [1], "block": [1]}]}


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def work(tmp_path, cache):
    return Workspace(tmp_path, cache)


@pytest.fixture
def saxpy(work):
    work.add_sample("saxpy")
    return work
