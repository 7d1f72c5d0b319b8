"""Where the rest of the installation is."""

from pathlib import Path

COMMAND = Path(__file__).parent / "bin" / "vgpu"
