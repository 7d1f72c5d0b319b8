#!/usr/bin/env python3
"""Checks the table of forms against ptxas, in both directions.

It expands each form, mutates the instructions that vgpu accepts, and asks both for a verdict.
It fails if vgpu accepts an instruction that ptxas rejects. The other direction is listed to be
read against the manual, as ptxas also takes much that the manual does not.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

import instructions
from instructions import FORM_TOOL, Form

HEADER = f".version 9.0\n.target sm_90a\n.address_size 64\n{instructions.VARIABLES}\n"
BATCH = 2000
OK = "ok"
CRASHED = "ptxas crashed"
# What vgpu knowingly takes though ptxas does not.
EXCUSED = {
    "a number for a predicate": r"(wgmma|set|setp)\..*, (-?1|300)[,;]",
    "a literal for a register": r"(mma\.sp|movmatrix|stackrestore).* -?\d+(, \d)?;",
    "narrow elements in typed registers": r"wg?mma\..*\.([su][48]|b1|e4m3|e5m2)\b.*\{[fsu]\d",
    "floating-point registers as bits": r"redux\..*\.b32 .*f\d",
    "integer registers as bits": r"(atom|red|tex\.grad)\..*\{[su]\d",
    "a variable for its address": r"st\..*, in_global|prefetchu.*in_",
    "textures that fail by name when they are run": r"(tex|tld4)\..*(2dms|\[u64_\d+, u64)",
}


@dataclass(frozen=True)
class Verdicts:
    instruction: str
    ours: str
    theirs: str


def kernel(name: str, body: str) -> str:
    return f".entry {name}() {{ {instructions.registers_for(body)} {instructions.LABELS}{body}}}\n"


def ask_vgpu(lines: list[str]) -> list[str]:
    module = HEADER + "".join(kernel(f"k{number}", line) for number, line in enumerate(lines))
    return subprocess.check_output([FORM_TOOL, "judge"], input=module, text=True).splitlines()


def ask_ptxas(lines: list[str], scratch: Path) -> list[str]:
    """A last line that is wrong shows that ptxas got that far, and spares us its slow back end."""
    if not lines:
        return []
    scratch.write_text(HEADER + kernel("k", "\n".join(["", *lines, "add.u32 u32_0;"])))
    command = ["ptxas", "-arch=sm_90a", str(scratch), "-o", str(scratch.with_suffix(".cubin"))]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    first_line = HEADER.count("\n") + 2
    errors: dict[int, str] = {}
    for number, message in re.findall(r"line (\d+); (?:error|fatal) *: (.*)", report):
        errors.setdefault(int(number) - first_line, message)
    if len(lines) not in errors and "fatal" not in report:
        if len(lines) == 1:
            return [errors.get(0, CRASHED)]
        half = len(lines) // 2
        return ask_ptxas(lines[:half], scratch) + ask_ptxas(lines[half:], scratch)
    # A syntax error ends the run.
    judged = min(max(errors) + 1, len(lines))
    return [errors.get(at, OK) for at in range(judged)] + ask_ptxas(lines[judged:], scratch)


def candidates(forms: list[Form], per_form: int, seed: int) -> list[str]:
    words = defaultdict[str, set[str]](set)
    for form in forms:
        words[form["opcode"]].update(word for place in form["places"] for word in place if word)
    # Each form has its own stream, so that adding one leaves the others' instructions alone.
    streams = [Random(f"{seed} {form}") for form in forms]
    samples = [
        list(instructions.allowed(form, per_form, rng))
        for form, rng in zip(forms, streams, strict=True)
    ]
    lines = [str(sample) for group in samples for sample in group]
    verdicts = dict(zip(lines, ask_vgpu(lines), strict=True))
    renamed = []
    for group, rng in zip(samples, streams, strict=True):
        own_words = sorted(words[group[0].form["opcode"]])
        accepted = [sample for sample in group if verdicts[str(sample)] == OK]
        for sample in rng.choices(accepted or group, k=per_form):
            renamed.append(str(instructions.with_other_modifiers(sample, own_words, rng)))
            lines.append(str(instructions.with_other_operands(sample, rng)))
    # A changed name that vgpu accepts is one of a form's own, at most in another order.
    lines += [line for line, ours in zip(renamed, ask_vgpu(renamed), strict=True) if ours != OK]
    return list(dict.fromkeys(lines))


def compare(only: str, per_form: int, seed: int) -> list[Verdicts]:
    forms = [
        form
        for form in json.loads(subprocess.check_output([FORM_TOOL, "forms"]))
        # A call's operands depend on its callee, and the frontend's tests cover them.
        if re.fullmatch(only, form["opcode"]) and form["opcode"] != "call"
    ]
    lines = candidates(forms, per_form, seed)
    theirs = []
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, len(lines), BATCH):
            theirs += ask_ptxas(lines[start : start + BATCH], Path(folder, "batch.ptx"))
    return [Verdicts(*each) for each in zip(lines, ask_vgpu(lines), theirs, strict=True)]


def summary(disagreements: list[Verdicts], examples: int) -> str:
    """Groups them by opcode and reason, and shows the shortest of each group."""
    groups = defaultdict(list)
    for each in disagreements:
        reason = each.theirs if each.ours == OK else each.ours
        # ptxas checks many operands loosely or not at all, so those need no finer groups.
        reason = re.sub(r"^(operand-\w+):.*", r"\1", reason)
        opcode = re.split(r"[. ]", each.instruction)[0]
        reason = re.sub(rf"'{opcode}\b[^']*'", "it", reason.split(";")[0])
        groups[opcode, reason].append(re.sub(r"(\{[^,}]+, )[^}]{20,}", r"\1...", each.instruction))
    return "".join(
        f"{len(found):5} {reason}\n"
        + "".join(f"        {line}\n" for line in sorted(found, key=len)[:examples])
        for (_, reason), found in sorted(groups.items())
    )


def too_lenient(verdicts: list[Verdicts]) -> list[Verdicts]:
    return [
        each
        for each in verdicts
        if each.ours == OK
        and each.theirs not in (OK, CRASHED)
        and not any(re.match(pattern, each.instruction) for pattern in EXCUSED.values())
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=".*", help="a regular expression for the opcodes")
    parser.add_argument("--per-form", type=int, default=200, help="instructions of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--examples", type=int, default=1, help="how many to show of each group")
    options = parser.parse_args()

    verdicts = compare(options.only, options.per_form, options.seed)
    lenient = too_lenient(verdicts)
    strict = [each for each in verdicts if each.theirs == OK != each.ours]
    print(f"Only vgpu accepts:\n{summary(lenient, options.examples)}")
    print(f"Only ptxas accepts:\n{summary(strict, options.examples)}")
    valid = sum(each.ours == OK == each.theirs for each in verdicts)
    print(
        f"Of {len(verdicts)} instructions, both accept {valid}, only vgpu {len(lenient)}, "
        f"only ptxas {len(strict)}."
    )
    return 1 if lenient else 0


if __name__ == "__main__":
    sys.exit(main())
