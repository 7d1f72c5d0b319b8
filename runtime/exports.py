"""Generates the entry points of libcuda and libcudart from the toolkit's headers.

A function of the driver API is implemented by defining `void NAME(...)` in namespace vgpu::driver
in runtime/driver/, under its exported name (`cuMemAlloc_v2`). It reports failure by throwing. The
runtime API is the same, in vgpu::cudart and runtime/cudart/. This script finds the definitions and
writes the C functions that call them, their per-thread variants, and stubs for everything else.
"""

import argparse
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

RUNTIME = Path(__file__).resolve().parent
PER_THREAD = re.compile(r"_pt(sz|ds)$")
STATELESS = {"cuGetErrorName", "cuGetErrorString", "cuDriverGetVersion"}
VERSION = re.compile(r"_v(\d)$")


@dataclass(frozen=True)
class Library:
    namespace: str  # also its folder
    prefix: str
    result: str
    headers: tuple[str, ...]
    interop_headers: tuple[str, ...]  # read only for their names: they need graphics headers
    variants: tuple[str, ...]  # macros under which the headers declare further symbols
    undeclared: tuple[str, ...] = ()  # what only nvcc's generated code names


DRIVER = Library(
    "driver",
    "cu[A-Z]",
    "CUresult",
    ("cuda.h", "cudaProfiler.h"),
    ("cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"),
    ("CUDA_API_PER_THREAD_DEFAULT_STREAM", "__CUDA_API_VERSION_INTERNAL"),
)
CUDART = Library(
    "cudart",
    "cuda[A-Z]",
    "cudaError_t",
    ("cuda_runtime_api.h", "cuda_profiler_api.h"),
    ("cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h"),
    ("CUDA_API_PER_THREAD_DEFAULT_STREAM",),
    ("__cudaRegisterHostVar", "__cudaRegisterUnifiedTable"),
)


@dataclass(frozen=True)
class Toolkit:
    compiler: str
    include: Path

    def preprocess(self, headers: tuple[str, ...], *macros: str) -> str:
        command = [self.compiler, "-E", "-P", "-x", "c++", f"-I{self.include}", "-"]
        source = "".join(f"#include <{header}>\n" for header in headers)
        command += [f"-D{macro}" for macro in macros]
        return subprocess.check_output(command, input=source, text=True)

    def read(self, header: str) -> str:
        return (self.include / header).read_text(errors="replace")


def parameter_types(parameters: str) -> list[str]:
    """Drops the names and the default values."""
    if parameters.strip() in ("", "void"):
        return []
    declarations = (" ".join(one.split("=")[0].split()) for one in parameters.split(","))
    return [re.sub(r"\s*\w+$", "", one).replace(" *", "*") for one in declarations]


def prototypes(library: Library, text: str) -> dict[str, list[str]]:
    pattern = rf"\b{library.result}\s+({library.prefix}\w+)\s*\(([^;{{]*)\)\s*;"
    return {name: parameter_types(parameters) for name, parameters in re.findall(pattern, text)}


def base_name(symbol: str) -> str:
    return VERSION.sub("", PER_THREAD.sub("", symbol))


def versioned(base: str, version: int) -> str:
    return base if version == 1 else f"{base}_v{version}"


class Api:
    """The symbols that one library exports, and what stands behind each."""

    def __init__(self, library: Library, toolkit: Toolkit, changes: str | None = None) -> None:
        """`changes` is a subfolder with what another version of the library has different."""
        self.library = library
        self.text = toolkit.preprocess(library.headers)
        declared = prototypes(library, self.text)
        for macro in library.variants:
            declared = prototypes(library, toolkit.preprocess(library.headers, macro)) | declared
        interop = " ".join(toolkit.read(header) for header in library.interop_headers)
        found = re.findall(rf"API\s+({library.prefix}\w+)\s*\(", interop)
        renamed = re.findall(rf"#define\s+\w+\s.*?({library.prefix}\w+_v\d)", interop)
        self.symbols = sorted({*declared, *found, *renamed, *library.undeclared})

        # The oldest versions have types that only NVIDIA's own build sees.
        known = set(re.findall(r"\w+", self.text))
        self.types = {
            name: types
            for name, types in declared.items()
            if known.issuperset(re.findall(r"\w+", " ".join(types)))
        }

        folders = [RUNTIME / library.namespace]
        folders += [folders[0] / changes] if changes else []
        sources = "\n".join(path.read_text() for each in folders for path in each.glob("*.cpp"))
        self.defined = set(re.findall(rf"^void ({library.prefix}\w+)\(", sources, re.MULTILINE))
        self.by_hand = set(re.findall(r"^VGPU_ENTRY [^(]*?(\w+)\(", sources, re.MULTILINE))
        tables = [table.read_text() for each in folders for table in each.glob("forwarded.txt")]
        rows = dict(re.findall(r"^(cu\w+) +(\S+)", "".join(tables), re.MULTILINE))
        self.forwarded = {name: target for name, target in rows.items() if target != "-"}
        if changes:
            self.defined &= self.types.keys()
        if unknown := (self.defined | self.forwarded.keys()) - self.types.keys():
            raise SystemExit(f"the toolkit does not declare {', '.join(sorted(unknown))}")

    def implementation(self, symbol: str) -> str | None:
        """The symbol's own, or that of a later version with the same parameters."""
        plain = PER_THREAD.sub("", symbol)
        for name in [plain, *(versioned(base_name(plain), version) for version in range(2, 6))]:
            written = name in self.defined or name in self.forwarded
            if written and name >= plain and self.types[name] == self.types.get(symbol):
                return name
        return None

    def supports(self, symbol: str) -> bool:
        return symbol in self.by_hand or self.implementation(symbol) is not None

    def declarations(self) -> str:
        """Depends on the toolkit alone, so that a new definition recompiles little."""
        names = [name for name in self.types if not PER_THREAD.search(name)]
        visibility = "VGPU_API " if self.library is DRIVER else ""
        lines = ["#pragma once", '#include "vgpu/error.h"']
        lines += [f"#include <{header}>" for header in self.library.headers]
        lines += [f"#undef {base}" for base in sorted({base_name(name) for name in names})]
        lines += [f"namespace vgpu::{self.library.namespace} {{"]
        lines += [f"{visibility}void {name}({', '.join(self.types[name])});" for name in names]
        return "\n".join([*lines, "}", ""])

    def entry(self, symbol: str, name: str) -> str:
        library, types = self.library, self.types[symbol]
        parameters = ", ".join(f"{type_} p{index}" for index, type_ in enumerate(types))
        arguments = [f"p{index}" for index in range(len(types))]
        if name in self.forwarded:
            call = f"cudart::forward({', '.join(['driver::' + self.forwarded[name], *arguments])})"
        else:
            call = f"{library.namespace}::{name}({', '.join(arguments)})"
        stream = "PerThread" if PER_THREAD.search(symbol) else "Legacy"
        enter = f"{library.namespace}::enter(driver::DefaultStream::{stream}"
        if symbol in STATELESS:
            enter = "driver::call(driver::Caller::Stateless, {}"
        return (
            f"VGPU_ENTRY {library.result} {symbol}({parameters}) {{\n"
            f"  return {library.result}({enter}, [&] {{ {call}; }}));\n}}"
        )

    def entries(self) -> str:
        lines = [f'#include "runtime/{self.library.namespace}/entry.h"', "using namespace vgpu;"]
        for symbol in self.symbols:
            if name := self.implementation(symbol):
                lines.append(self.entry(symbol, name))
        return "\n".join([*lines, ""])

    def stubs(self) -> str:
        """A file of their own, where no header declares them: they ignore their arguments."""
        namespace = self.library.namespace
        lines = [f"namespace vgpu::{namespace} {{ int reportMissing(const char*); }}"]
        lines += [
            f'extern "C" [[gnu::visibility("default")]] int {symbol}() '
            f'{{ return vgpu::{namespace}::reportMissing("{PER_THREAD.sub("", symbol)}"); }}'
            for symbol in self.symbols
            if not self.supports(symbol)
        ]
        return "\n".join([*lines, ""])

    def error_names(self) -> str:
        body = re.search(r"enum cudaError(?:_enum)?\s*\{(.*?)\}", self.text, re.DOTALL)
        assert body, "the header has an enumeration of errors"
        codes = re.findall(r"(\w+)\s*=\s*(\d+)", body[1])
        return "".join(f'{{{code}, "{name}"}},\n' for name, code in codes)


def procedures(driver: Api, toolkit: Toolkit) -> str:
    """For cuGetProcAddress. The Nth version of a function is the symbol that ends in _vN."""
    text = toolkit.preprocess(("cudaTypedefs.h",), "__CUDA_API_VERSION_INTERNAL")
    text += "".join(toolkit.read(f"cuda{part}Typedefs.h") for part in ("Profiler", "GL", "EGL"))
    versions: dict[str, set[int]] = defaultdict(set)
    for base, version in re.findall(r"\*\s*PFN_(cu\w+?)_v(\d{4,5})\)", text):
        versions[base].add(int(version))
    rows = []
    for base in sorted(versions):
        for number, since in enumerate(sorted(versions[base]), start=1):
            symbol = versioned(base, number)
            variants = [symbol + "_ptsz", symbol + "_ptds", symbol]
            if symbol in driver.symbols:
                per_thread = next(name for name in variants if name in driver.symbols)
                rows.append(f'{{"{base}", {since}, "{symbol}", "{per_thread}"}},\n')
    return "".join(rows)


def coverage(api: Api, toolkit: Toolkit, title: str) -> list[str]:
    """A table with a row for each chapter of NVIDIA's reference."""
    supported = {base_name(name) for name in [*api.symbols, *api.by_hand] if api.supports(name)}
    left = {base_name(symbol) for symbol in api.symbols} | supported
    left = {name for name in left if not name.startswith("__")}
    lines = [f"## {title}", "", f"{len(left & supported)} of {len(left)} functions.", ""]
    lines += ["| area | supported | not supported |", "| --- | --- | --- |"]
    text = "".join(map(toolkit.read, api.library.headers + api.library.interop_headers))
    chapters = re.split(r"\\(?:defgroup|addtogroup) \w+ +(\S.*)", text)[1:]
    for area, body in zip(chapters[::2], chapters[1::2], strict=True):
        found = re.findall(rf"API\s+({api.library.prefix}\w+)\s*\(", body)
        names = sorted(left.intersection(map(base_name, found)))
        left.difference_update(names)
        cells = [
            " ".join(f"`{name}`" for name in names if (name in supported) == wanted)
            for wanted in (True, False)
        ]
        if names:
            lines.append(f"| {area.strip()} | {cells[0]} | {cells[1]} |")
    return [*lines, ""]


def manual(driver: Api, cudart: Api, toolkit: Toolkit) -> str:
    lines = [
        "# CUDA API coverage",
        "",
        "Both libraries export every function of CUDA 13.0. One that is not supported prints its",
        "name once and returns `CUDA_ERROR_NOT_SUPPORTED` or `cudaErrorNotSupported`. A name here",
        "stands for its `_v2` and per-thread variants too. [runtime.md](runtime.md) says where the",
        "supported ones differ from a card.",
        "",
        "`cmake --build build --target cuda_api_docs` writes this page from the sources.",
        "",
    ]
    lines += coverage(cudart, toolkit, "Runtime API: libcudart.so.13")
    lines += coverage(driver, toolkit, "Driver API: libcuda.so.1")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--include", type=Path, required=True, help="the folder of cuda.h")
    parser.add_argument("--output", type=Path, required=True, help="the folder to write to")
    parser.add_argument("--cuda12", action="store_true", help="write only CUDA 12's libcudart")
    options = parser.parse_args()
    toolkit = Toolkit(options.compiler, options.include)
    files = {}
    if options.cuda12:
        apis = [Api(CUDART, toolkit, changes="12")]
    else:
        apis = [driver := Api(DRIVER, toolkit), cudart := Api(CUDART, toolkit)]
        files["driver_procedures.inc"] = procedures(driver, toolkit)
        files["cuda-api.md"] = manual(driver, cudart, toolkit)
    for api in apis:
        name = api.library.namespace
        files[f"{name}_api.h"] = api.declarations()
        files[f"{name}_entries.cpp"] = api.entries()
        files[f"{name}_stubs.cpp"] = api.stubs()
        files[f"{name}_errors.inc"] = api.error_names()
    options.output.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = options.output / name
        # An unchanged file keeps its date, so that what includes it is not compiled again.
        if not path.exists() or path.read_text() != content:
            path.write_text(content)


if __name__ == "__main__":
    main()
