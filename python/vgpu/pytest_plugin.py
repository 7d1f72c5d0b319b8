"""A pytest plug-in that collects vgpu's golden tests. The wheel registers it."""

import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ._paths import COMMAND


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vgpu")
    group.addoption("--vgpu", default=COMMAND, metavar="PATH", help="the vgpu command")
    group.addoption(
        "--vgpu-options", default="", metavar="TEXT", help="for `vgpu test`, such as '--update'"
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_program = file_path.suffix == ".cu" and any(
        file_path.with_suffix(suffix).exists() for suffix in (".out", ".test.json")
    )
    if is_program or file_path.name.endswith(".vgpu.json"):
        return GoldenFile.from_parent(parent, path=file_path)
    return None


class GoldenFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield GoldenTest.from_parent(self, name="golden")


class GoldenFailure(Exception):
    """Holds what `vgpu test` printed."""


class GoldenTest(pytest.Item):
    def runtest(self) -> None:
        options = shlex.split(self.config.getoption("--vgpu-options"))
        run = subprocess.run(
            [self.config.getoption("--vgpu"), "test", *options, self.path],
            capture_output=True,
            text=True,
            errors="replace",
        )
        if run.returncode != 0:
            raise GoldenFailure(run.stdout + run.stderr)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, GoldenFailure):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.path.name
