"""The `%%vgpu` cell magic."""

import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ._diagnostics import Error
from ._paths import COMMAND
from ._report import inline_frame


class CellFailed(Error):
    """Stops a run of all cells. The program has said what went wrong, so it has no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class _Page:
    def __init__(self, path: Path) -> None:
        self._text = path.read_text(encoding="utf-8")

    def _repr_html_(self) -> str:
        return inline_frame(self._text)

    def __repr__(self) -> str:
        return "<vgpu report>"


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext vgpu`."""
    shell.register_magic_function(run_cell, "cell", "vgpu")


def register_if_in_notebook() -> None:
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        load_ipython_extension(shell)


def run_cell(line: str, cell: str) -> _Page | None:
    """Runs the cell as CUDA source. The line holds what `vgpu run cell.cu` takes.

    %%vgpu --profile -O2 -- 1024
    """
    words = shlex.split(line)
    source, page = Path(_folder().name, "cell.cu"), Path(_folder().name, "cell.html")
    source.write_text(cell, encoding="utf-8")
    page.unlink(missing_ok=True)
    own = words[: words.index("--")] if "--" in words else words
    shows_page = "--profile" in own and not any(word.startswith("--html") for word in own)
    page_options = ["--html", str(page)] if shows_page else []

    status = _run_showing_output([str(COMMAND), "run", str(source), *page_options, *words])
    if status != 0:
        raise CellFailed(f"vgpu run ended with status {status}")
    return _Page(page) if shows_page else None


@functools.cache
def _folder() -> "tempfile.TemporaryDirectory[str]":
    """One for the process, so that the compiler's cache knows a cell that is run again."""
    return tempfile.TemporaryDirectory(prefix="vgpu-")


def _run_showing_output(command: list[str]) -> int:
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdout
        try:
            sys.stdout.writelines(process.stdout)
        except KeyboardInterrupt:
            process.terminate()
            raise
    return process.returncode
