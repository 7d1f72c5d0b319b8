#!/usr/bin/env python3
"""Writes docs/instructions.md from the table of forms."""

import json
import re
import subprocess
from collections import defaultdict

from instructions import FORM_TOOL, ROOT

PAGE = ROOT / "docs/instructions.md"
INTRODUCTION = """\
# Instructions

These are the PTX instructions that vgpu runs, with the operands that NVIDIA's PTX manual gives
them. Braces hold choices, and `?` marks a modifier that may be left out. Results have an H100's
bits unless a note says otherwise. Valid PTX that is not here (`multimem`, and all that needs sm_100
or later) fails only the kernels that use it, by name.

This page is generated from the table of forms: `cmake --build build --target instructions_page`.
"""

# The choices for each modifier, where "" leaves it out.
Place = tuple[str, ...]
Pattern = tuple[Place, ...]


def read(text: str) -> Pattern:
    places = []
    for place in text.split("."):
        words = place.removesuffix("?")
        choices = words[1:-1].split(",") if re.fullmatch(r"\{[^{}]*\}", words) else [words]
        places.append((*choices, "") if place.endswith("?") else tuple(choices))
    return tuple(places)


def shortened(numbers: list[int]) -> str:
    """Leaves out the middle of a long run of even steps at the end: 8,16,24,...,256."""
    start = len(numbers) - 2
    while start > 0 and numbers[start] - numbers[start - 1] == numbers[-1] - numbers[-2]:
        start -= 1
    shown = [*numbers[: start + 2], "...", numbers[-1]] if len(numbers) - start > 4 else numbers
    return ",".join(map(str, shown))


def show(pattern: Pattern) -> str:
    parts = []
    for place in pattern:
        words = [word for word in place if word]
        text = words[0] if len(words) == 1 else "{" + ",".join(words) + "}"
        parts.append(text + "?" * ("" in place))
    return re.sub(
        r"(?<=\{)\d+(,\d+)+(?=\})",
        lambda run: shortened([int(number) for number in run[0].split(",")]),
        ".".join(parts),
    )


def joined(first: Pattern, second: Pattern) -> Pattern | None:
    """The pattern that allows just what the two do, if they differ in only one modifier."""
    if len(first) > len(second):
        first, second = second, first
    if len(second) - len(first) > 1:
        return None
    for at, theirs in enumerate(second):
        ours = first if len(first) == len(second) else (*first[:at], ("",), *first[at:])
        if ours[:at] == second[:at] and ours[at + 1 :] == second[at + 1 :]:
            words = tuple(dict.fromkeys(ours[at] + theirs))
            if len(words) == 1 or not any("{" in word for word in words):
                return (*second[:at], words, *second[at + 1 :])
    return None


def merged(patterns: list[Pattern]) -> list[Pattern]:
    """Joins patterns for as long as any can be. Nearer ones go first: they are the most alike."""
    result: list[Pattern] = []
    for pattern in patterns:
        for at in reversed(range(len(result))):
            if pattern[0] == result[at][0] and (both := joined(result[at], pattern)):
                result[at] = both
                break
        else:
            result.append(pattern)
    return result if len(result) == len(patterns) else merged(result)


def section(title: str, definitions: list[tuple[str, str]]) -> str:
    by_caveat: dict[str, list[Pattern]] = defaultdict(list, {"": []})
    for pattern, caveat in definitions:
        by_caveat[caveat].append(read(pattern))
    lines, notes = "", ""
    for number, (caveat, patterns) in enumerate(by_caveat.items()):
        mark = f"    (note {number})" if caveat else ""
        lines += "".join(f"{show(pattern)}{mark}\n" for pattern in merged(patterns))
        notes += f"{number}. {caveat}\n" if caveat else ""
    return f"\n## {title}\n\n```text\n{lines}```\n" + (f"\n{notes}" if notes else "")


def page() -> str:
    families = json.loads(subprocess.check_output([FORM_TOOL, "families"]))
    return INTRODUCTION + "".join(section(*family) for family in families)


if __name__ == "__main__":
    PAGE.write_text(page())
