#!/usr/bin/env python3
"""Writes seeded random kernels, free of races, each with a launch file.

They mix widths, divergent control flow, barriers, shuffles, calls and every writable space, with
values that are uniform, regular across threads, or neither. `vgpu test --update` records their
results; any other setting of vgpu, or a card, must then agree.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from random import Random

INPUT_WORDS = 4096
OUTPUT_WORDS = 4  # for each thread
BLOCKS = [[32], [64], [256], [100], [7], [1024], [16, 16], [32, 4], [8, 8, 2], [5, 3, 3], [96]]
GRIDS = [[1], [2], [5], [19], [3, 2]]
TYPES = {"r": "b32", "d": "b64", "f": "f32", "p": "pred"}
SMALL = [0, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 255, 256, -1, -2, -32]
LARGE = [0x7FFFFFF0, -0x7FFFFFF0, 0x7FFFFFFF, 0x40000000, 0xFFFF, 0x1234567]

# A result's kind, then its instruction. Capitals stand for sources, K for a source or a literal.
FORMS = """
r add.s32 R K; r sub.s32 K R; r sub.s32 R K; r mul.lo.s32 R K; r mad.lo.s32 R K K; r and.b32 R K;
r or.b32 R K; r xor.b32 R K; r not.b32 R; r shl.b32 R N; r shr.u32 R N; r shr.s32 R N; r mov.b32 K;
r min.s32 R K; r max.u32 R K; r selp.b32 K K P; r mul.hi.u32 R R; r popc.b32 R; r cvt.u32.u64 D;
r cvt.u32.u16 R; r cvt.s32.s8 R; r cvt.rzi.s32.f32 F; r mov.b32 F; r rem.u32 R 12; r mov.b32 R;
r max.s32 R K; r min.u32 R K; r div.s32 R K; r div.u32 R K; r rem.s32 R K; r shf.l.wrap.b32 R R K;
d min.s64 D D; d max.u64 D D; d div.u64 D 8; d rem.s64 D 12;
d cvt.s64.s32 R; d cvt.u64.u32 R; d mul.wide.s32 R K; d mul.wide.u32 R K; d add.s64 D D;
d sub.s64 D D; d shl.b64 D N; d shr.u64 D N; d shr.s64 D N; d mul.lo.s64 D D; d xor.b64 D D;
d and.b64 D -256; d or.b64 D D; d selp.b64 D D P; d mov.b64 D;
f cvt.rn.f32.s32 R; f add.rn.f32 F F; f sub.rn.f32 F F; f mul.rn.f32 F F; f fma.rn.f32 F F F;
f fma.rm.f32 F F F; f div.rn.f32 F F; f selp.f32 F F P; f mov.f32 F;
f add.rn.ftz.f32 F F; f mul.rn.ftz.f32 F F; f fma.rn.ftz.f32 F F F; f mov.b32 R;
p setp.lt.s32 R K; p setp.le.u32 R K; p setp.gt.u32 K R; p setp.ge.s32 R K; p setp.eq.s32 R K;
p setp.ne.s32 R K; p setp.lt.s64 D D; p setp.ge.u64 D D; p setp.ltu.f32 F F; p and.pred P P;
p or.pred P P; p xor.pred P P; p not.pred P
"""

FUNCTION = """.func (.reg .b32 out) fold(.reg .b32 value, .reg .b32 depth) {
  .reg .b32 inner; .reg .pred done;
  mad.lo.s32 out, value, 3, depth;
  setp.eq.s32 done, depth, 0;
  @done ret;
  sub.s32 inner, depth, 1;
  call (inner), fold, (out, inner);
  xor.b32 out, inner, value;
}
"""


class Kernel:
    def __init__(self, seed: int) -> None:
        self.rng = Random(seed)
        self.block, self.grid = self.rng.choice(BLOCKS), self.rng.choice(GRIDS)
        self.lines: list[str] = []
        self.count = 0
        self.readable: dict[str, list[str]] = {kind: [] for kind in TYPES}
        self.variables: dict[str, list[str]] = {kind: [] for kind in TYPES}

    def emit(self, line: str) -> None:
        self.lines.append("  " + line)

    def number(self) -> int:
        self.count += 1
        return self.count

    def compute(self, kind: str, opcode: str, *sources: object) -> str:
        result = f"%{kind}{self.number()}"
        self.emit(f"{opcode} {result}, {', '.join(map(str, sources))};")
        return result

    def offer(self, value: str) -> str:
        """Lets later instructions read the value, and often makes it count in the result."""
        self.readable[value[1]].append(value)
        if self.rng.random() < 0.3:
            self.digest(value)
        return value

    def digest(self, value: str) -> None:
        if value[1] == "p":
            value = self.compute("r", "selp.b32", 5, 9, value)
        elif value[1] == "d":
            folded = self.compute("d", "xor.b64", value, self.compute("d", "shr.u64", value, 29))
            value = self.compute("r", "cvt.u32.u64", folded)
        elif value[1] == "f":
            value = self.compute("r", "mov.b32", value)
        self.emit(f"mad.lo.s32 %hash, %hash, 31, {value};")

    def source(self, code: str) -> str:
        if code == "N":
            return str(self.rng.choice([0, 1, 2, 3, 5, 13, 31]))
        if code == "K" and self.rng.random() < 0.5:
            return str(self.rng.choice(SMALL * 3 + LARGE))
        values = self.readable.get("r" if code == "K" else code.lower())
        if values is None:
            return code
        return self.rng.choice(values[-3:] if self.rng.random() < 0.5 else values)

    def guard(self) -> str:
        return self.rng.choice(["", "", f"@{self.source('P')} ", f"@!{self.source('P')} "])

    @contextmanager
    def scope(self) -> Iterator[None]:
        outside = {kind: list(values) for kind, values in self.readable.items()}
        yield
        self.readable = outside

    def arithmetic(self) -> None:
        kind, opcode, *codes = self.rng.choice(FORMS.split(";")).split()
        sources = [self.source(code) for code in codes]
        if self.rng.random() < 0.7:
            self.offer(self.compute(kind, opcode, *sources))
        else:
            variable = self.rng.choice(self.variables[kind])
            self.emit(f"{self.guard()}{opcode} {variable}, {', '.join(sources)};")

    def load(self) -> None:
        index = self.compute("r", "and.b32", self.source("R"), INPUT_WORDS // 2 - 1)
        scaled = self.compute("d", self.rng.choice(["mul.wide.s32", "mul.wide.u32"]), index, 4)
        address = self.compute("d", "add.s64", "%in", scaled)
        kind = self.rng.choice(["u32", "u32", "u8", "s16"])
        for offset in self.rng.sample(range(0, 32, 4), self.rng.choice([1, 1, 2, 4])):
            if self.rng.random() < 0.8:
                self.offer(self.compute("r", f"ld.global.{kind}", f"[{address}+{offset}]"))
            else:
                variable = self.rng.choice(self.variables["r"])
                self.emit(f"{self.guard()}ld.{kind} {variable}, [{address}+{offset}];")

    def own_memory(self) -> None:
        if self.rng.random() < 0.5:
            space, place = "global", f"[%own+{4 * self.rng.randrange(1, OUTPUT_WORDS)}]"
        else:
            index = self.compute("r", "and.b32", self.source("K"), 3)
            array = self.compute("d", "mov.u64", "array")
            space, place = "local", f"[{self.compute('d', 'mad.wide.u32', index, 4, array)}]"
        if self.rng.random() < 0.5:
            self.emit(f"{self.guard()}st.{space}.u32 {place}, {self.source('R')};")
        else:
            self.offer(self.compute("r", f"ld.{space}.u32", place))

    def call(self) -> None:
        depth, result = self.compute("r", "and.b32", self.source("K"), 3), f"%r{self.number()}"
        self.emit(f"call ({result}), fold, ({self.source('R')}, {depth});")
        self.offer(result)

    def count_up(self) -> None:
        self.emit(f"{self.guard()}red.global.add.u32 [%total], {self.source('R')};")

    def exchange(self) -> None:
        tile = self.compute("r", "mov.u32", "tile")
        own = self.compute("r", "mad.lo.s32", "%thread", 4, tile)
        self.emit(f"st.shared.u32 [{own}], {self.source('R')};")
        self.emit("bar.sync 0;")
        distance, skip = self.rng.choice([1, 3, 32, 40]), f"L{self.number()}"
        self.emit(f"@{self.compute('p', 'setp.lt.u32', '%thread', distance)} bra {skip};")
        self.digest(self.compute("r", "ld.shared.u32", f"[{own}+-{4 * distance}]"))
        self.emit(f"{skip}:")
        other = self.compute("r", "rem.u32", self.source("R"), prod(self.block))
        place = self.compute("r", "mad.lo.s32", other, 4, tile)
        self.offer(self.compute("r", "ld.shared.u32", f"[{place}]"))
        self.emit("bar.sync 0;")

    def shuffle(self) -> None:
        if prod(self.block) % 32 == 0:
            lane = self.compute("r", "and.b32", self.source("K"), 31)
            self.offer(self.compute("r", "shfl.sync.bfly.b32", self.source("R"), lane, 31, -1))
            self.offer(self.compute("r", "vote.sync.ballot.b32", self.source("P"), -1))

    def choice(self, depth: int) -> None:
        other, end = f"L{self.number()}", f"L{self.number()}"
        self.emit(f"@{self.source('P')} bra {other};")
        self.statements(depth + 1, together=False)
        self.emit(f"bra {end};")
        self.emit(f"{other}:")
        if self.rng.random() < 0.5:
            self.statements(depth + 1, together=False)
        self.emit(f"{end}:")

    def loop(self, depth: int, together: bool) -> None:
        together = together and self.rng.random() < 0.5
        trips = self.compute("r", "and.b32", "%seed" if together else self.source("R"), 3)
        counter = self.compute("r", "mov.b32", 0)
        start, end = f"L{self.number()}", f"L{self.number()}"
        self.emit(f"{start}:")
        self.emit(f"add.s32 {counter}, {counter}, 1;")
        self.emit(f"@{self.compute('p', 'setp.gt.s32', counter, 5)} bra {end};")
        self.readable["r"].append(counter)
        self.statements(depth + 1, together)
        if not together and self.rng.random() < 0.5:
            self.emit(f"@{self.source('P')} bra {self.rng.choice([start, end])};")
            self.statements(depth + 1, together)
        self.emit(f"@{self.compute('p', 'setp.le.s32', counter, trips)} bra {start};")
        self.emit(f"{end}:")

    def statements(self, depth: int, together: bool) -> None:
        """`together` says that every thread of the block gets here."""
        kinds: list[Callable[[], None]] = [self.arithmetic] * 24 + [self.load, self.own_memory] * 2
        kinds += self.rng.choice([[], [self.call], [self.count_up]])
        kinds += [self.exchange, self.shuffle] * together
        if depth < 3:
            kinds += [lambda: self.choice(depth), lambda: self.loop(depth, together)] * (3 - depth)
        with self.scope():
            for _ in range(self.rng.randint(2, 40 if depth == 0 else 10)):
                self.rng.choice(kinds)()

    def begin(self) -> None:
        names = ["tid.x", "tid.y", "tid.z", "ctaid.x", "ctaid.y", "laneid"]
        x, y, z, column, row, _ = specials = [self.compute("r", "mov.u32", f"%{n}") for n in names]
        width, height, *_ = [*self.block, 1]
        line = self.compute("r", "mad.lo.s32", z, height, y)
        self.emit(f"mad.lo.s32 %thread, {line}, {width}, {x};")
        block = self.compute("r", "mad.lo.s32", row, self.grid[0], column)
        index = self.compute("r", "mad.lo.s32", block, prod(self.block), "%thread")
        self.emit("ld.param.u64 %in, [in]; ld.param.u64 %total, [total];")
        self.emit("ld.param.u32 %seed, [seed]; mov.b32 %hash, 0;")
        out = self.compute("d", "ld.param.u64", "[out]")
        self.emit(f"mad.wide.u32 %own, {index}, {4 * OUTPUT_WORDS}, {out};")
        self.emit(f"st.local.v4.u32 [array], {{{x}, %seed, {index}, {column}}};")
        self.readable["r"] = [*specials, self.compute("r", "mov.b32", "%seed"), index, index]
        starts = {"r": "add.s32 R K", "d": "cvt.s64.s32 R", "f": "cvt.rn.f32.s32 R"}
        for kind, start in {**starts, "p": "setp.lt.s32 R K"}.items():
            opcode, *codes = start.split()
            for _ in range(3):
                variable = self.compute(kind, opcode, *map(self.source, codes))
                self.variables[kind].append(variable)
                self.readable[kind].append(variable)

    def text(self) -> str:
        self.begin()
        self.statements(0, together=True)
        self.emit("st.global.u32 [%own], %hash;")
        self.emit(f"@{self.source('P')} exit;")
        self.statements(1, together=False)
        for variables in self.variables.values():
            for variable in self.rng.sample(variables, 2):
                self.digest(variable)
        self.emit("st.global.u32 [%own], %hash;")
        registers = " ".join(f".reg .{t} %{kind}<{self.count + 1}>;" for kind, t in TYPES.items())
        return (
            f".version 8.0\n.target sm_90\n.address_size 64\n{FUNCTION}"
            ".entry random(.param .u64 in, .param .u64 out, .param .u64 total, .param .u32 seed)\n"
            f".maxntid {prod(self.block)} {{\n"
            f"  {registers}\n  .reg .b32 %thread, %seed, %hash; .reg .b64 %in, %own, %total;\n"
            f"  .shared .u32 tile[{prod(self.block)}]; .local .align 16 .u32 array[4];\n"
            + "\n".join(self.lines)
            + "\n}\n"
        )


def write(folder: Path, seed: int) -> None:
    kernel, name = Kernel(seed), f"random{seed}"
    (folder / f"{name}.ptx").write_text(kernel.text())
    noise = {"seed": seed, "min": 0, "max": kernel.rng.choice([7, 300, 2**32 - 1])}
    arguments = ["in", "out", "total", {"u32": kernel.rng.getrandbits(kernel.rng.choice([4, 32]))}]
    launch_file = {
        "ptx": f"{name}.ptx",
        "buffers": {
            "in": {"type": "u32", "count": INPUT_WORDS, "random": noise},
            "out": {"type": "u32", "count": OUTPUT_WORDS * prod(kernel.grid + kernel.block)},
            "total": {"type": "u32", "count": 1},
        },
        "launches": [
            {"kernel": "random", "grid": kernel.grid, "block": kernel.block, "args": arguments}
        ],
        "expect": {"out": {}, "total": {}},
    }
    (folder / f"{name}.vgpu.json").write_text(json.dumps(launch_file))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for number in range(options.first, options.first + options.count):
        write(options.folder, number)
