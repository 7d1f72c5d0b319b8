#!/usr/bin/env python3
"""Starts the `vgpu` command. The wheel also installs this file as a script, which spares the
command the import of the package and of NumPy."""

import importlib.util
import os
import signal
import sys

if __name__ == "__main__":
    package = importlib.util.find_spec("vgpu")
    assert package and package.origin
    command = os.path.join(os.path.dirname(package.origin), "bin", "vgpu")
    # Python ignores these, and the programs that the command starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])
