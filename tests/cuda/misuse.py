"""Calls the CUDA functions at random with null pointers, small numbers, and live or stale handles.

Usage: misuse.py BUILD_FOLDER SEED CALLS
It prints each call before making it, so that a crash has a culprit.
"""

import ctypes
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

PTX = b".version 8.0\n.target sm_90\n.address_size 64\n.global .u32 k2;\n.entry k() { ret; }"
LEFT_OUT = re.compile(r"WaitValue|_pt(sz|ds)$|^__")  # The first would wait for ever.
HANDLE = re.compile(r"CU[a-z]\w*|cuda\w+_t")
# A small number would be a wild pointer to the host's code or memory, which no driver survives.
NO_NUMBERS = re.compile(r"CUdeviceptr|Fn|[cC]allback|Size$")
# The runtime's names for the driver's handles.
SAME = {
    f"cuda{name[0].upper()}{name[1:]}_t": f"CU{name}"
    for name in ["stream", "event", "graph", "graphNode", "graphExec", "library", "kernel"]
} | {"cudaMemPool_t": "CUmemoryPool", "cudaArray_t": "CUarray"}


class Caller:
    def __init__(self, build, seed):
        self.random = random.Random(seed)
        self.handles = defaultdict(list)
        self.memory = []
        self.functions = {}
        for name, library in (("driver", "libcuda.so.1"), ("cudart", "libcudart.so.13")):
            loaded = ctypes.CDLL(build / "lib" / library)
            text = (build / f"runtime/generated/{name}_entries.cpp").read_text()
            for symbol, parameters in re.findall(r"VGPU_ENTRY \w+ (\w+)\((.*)\) \{", text):
                types = [each.rpartition(" ")[0] for each in parameters.split(", ") if each]
                if not LEFT_OUT.search(symbol):
                    self.functions[symbol] = (
                        loaded[symbol],
                        [t.replace("const ", "") for t in types],
                    )

    def room(self, contents=b""):
        self.memory.append(ctypes.create_string_buffer(contents, 4096))
        return ctypes.addressof(self.memory[-1])

    def argument(self, kind):
        if self.random.random() < 0.1:
            return 0
        if kind.endswith("*"):
            return self.room(
                self.random.choice({"char*": [b"k", b"k2"], "void*": [PTX]}.get(kind, [b""]))
            )
        if known := self.handles[SAME.get(kind, kind)]:
            return self.random.choice(known[-3:])
        return 0 if NO_NUMBERS.search(kind) else self.random.choice([0, 0, 1, 1, 1, 2, 3, 4])

    def call(self, name):
        function, kinds = self.functions[name]
        values = [self.argument(kind) for kind in kinds]
        print(name, values, flush=True)
        # A struct that is passed by value takes its bytes from the zeros after the rest.
        if function(*map(ctypes.c_uint64, values + [0] * 24)) != 0:
            return False
        for kind, value in zip(kinds, values, strict=True):
            kind = kind.removesuffix("*") if kind.endswith("*") and value else ""
            made = kind and ctypes.c_uint64.from_address(value).value
            if HANDLE.fullmatch(kind) and made > 4096:
                self.handles[SAME.get(kind, kind)].append(made)
        return True


def main():
    caller = Caller(Path(sys.argv[1]), int(sys.argv[2]))
    names = sorted(caller.functions)
    succeeded = set()
    for _ in range(int(sys.argv[3])):
        caller.functions["cudaSetDevice"][0](0)
        name = caller.random.choice(names)
        if caller.call(name):
            succeeded.add(name)
    print(len(succeeded), "functions succeeded", flush=True)


if __name__ == "__main__":
    main()
