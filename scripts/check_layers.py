#!/usr/bin/env python3
"""Fails if a folder includes a header from one that comes after it in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["frontend", "vm", "runtime", "tools"]
FOLDER_OF = {"vgpu": "runtime"}  # the public headers


def main() -> int:
    wrong = [
        f"{path.relative_to(ROOT)}: {layer}/ may not include from {folder}/"
        for index, layer in enumerate(LAYERS)
        for path in sorted((ROOT / layer).rglob("*"))
        if path.suffix in (".h", ".cpp", ".def")
        for folder in re.findall(r'^#include [<"](\w+)/', path.read_text(), re.MULTILINE)
        if FOLDER_OF.get(folder, folder) in [*LAYERS[index + 1 :], "tests", "clients", "python"]
    ]
    for line in wrong:
        print(line, file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
