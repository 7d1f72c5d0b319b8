"""Reads the examples out of the manual's pages and out of `--help`."""

import re
import textwrap
from dataclasses import dataclass

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
INDENTED = re.compile(r"^    (vgpu .*)", re.MULTILINE)
# Code within a sentence is a command if it names a program and a file, with nothing to fill in.
INLINE = re.compile(r"`((?:vgpu \w+|python|pytest|scripts/build|cmake) [^`\n]*[./_][^`\n]*)`")
PLACEHOLDER = re.compile(r"\b[A-Z]{3,}\b")


@dataclass
class Command:
    line: str
    output: str | None = None

    @property
    def status(self):
        stated = re.search(r"# exits with (\d+)", self.line)
        return int(stated[1]) if stated else 0


def blocks(text, language):
    return [textwrap.dedent(body) for name, body in FENCED.findall(text) if name == language]


def commands_of_prose(text):
    inline = [line for line in INLINE.findall(text) if not PLACEHOLDER.search(line)]
    return [Command(line) for line in INDENTED.findall(text) + inline]


def commands_of_block(language, body):
    if language == "sh":
        return [Command(line.strip()) for line in body.splitlines() if line.strip()]
    if language == "console":
        exchanges = re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]
        return [Command(*exchange.split("\n", 1)) for exchange in exchanges]
    return []


def commands_of_page(text):
    first, *rest = FENCED.split(text)
    commands = commands_of_prose(first)
    for language, body, prose in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        commands += commands_of_block(language, body) + commands_of_prose(prose)
    return commands


def commands_of_help(text):
    return [Command(line) for line in re.findall(r"^  (vgpu .*)", text, re.MULTILINE)]
