"""Shows a student where one warp of collatz.cu diverges, and what its accesses cost."""

from collections import Counter
from pathlib import Path

import numpy as np

import vgpu

SECTOR_BYTES = 32


def picture(mask: int) -> str:
    return "".join("#" if mask >> lane & 1 else "." for lane in range(32))


def show(event: vgpu.Event, mask: int, remark: str) -> None:
    print(f"line {event.location.source_line}  {picture(mask)}  {remark}")


def on_branch(event: vgpu.BranchEvent) -> None:
    if event.divergent:
        show(event, event.taken, "jump; the others do not")


def on_memory(event: vgpu.MemoryEvent) -> None:
    if event.space != "global":
        return
    lanes = [lane for lane in range(32) if event.mask >> lane & 1]
    sectors = set(event.addresses[lanes] // SECTOR_BYTES)
    show(event, event.mask, f"{event.access.name.lower()} touches {len(sectors)} sectors")


def main() -> None:
    device = vgpu.Device()
    kernel = device.load_file(Path(__file__).with_name("collatz.cu")).kernel("collatz")
    numbers = 1 << np.arange(32, dtype=np.int32) % 4
    steps = np.zeros(32 * 8, np.int32)
    issued: Counter[str] = Counter()

    def on_instruction(event: vgpu.InstructionEvent) -> None:
        issued.update(instructions=1, lanes=event.mask.bit_count())

    with device.subscribe(instruction=on_instruction, branch=on_branch, memory=on_memory):
        kernel.launch(numbers, steps, block=32)
    print(f"{issued['lanes'] // issued['instructions']} of 32 lanes were active on average")


if __name__ == "__main__":
    main()
