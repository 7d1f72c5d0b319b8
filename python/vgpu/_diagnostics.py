"""Errors and findings, as plain data that can be compared and pickled."""

from dataclasses import dataclass

from ._core import ErrorKind


@dataclass(frozen=True, kw_only=True)
class Site:
    """An instruction and a thread that ran it, or else a call of the host."""

    description: str
    """Such as "4-byte shared store"."""
    kernel: str
    block: tuple[int, int, int] | None
    thread: tuple[int, int, int] | None
    ptx_file: str
    ptx_line: int
    source_file: str
    """Empty if the PTX has no line information."""
    source_line: int


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One bug, however many threads or launches run into it."""

    kind: str
    """Such as "race" or "out-of-bounds"."""
    space: str
    message: str
    variable: str
    offset: int | None
    """In bytes from the start of the variable."""
    advice: str
    site: Site
    related: tuple[Site, ...]
    text: str
    """All of it, ready to print."""

    def __str__(self) -> str:
        return self.text


class Error(Exception):
    """A failure of the device. Its text is ready to print."""

    kind: ErrorKind = ErrorKind.INVALID_ARGUMENT
    code: str = ""
    """Names a diagnostic, such as "out-of-bounds"."""
    site: Site | None = None
    """The thread that faulted."""


def describe_record(record: object) -> str:
    """The `repr` of the extension's structs."""
    fields = [
        f"{name}={getattr(record, name)!r}"
        for base in reversed(type(record).__mro__)
        for name, member in vars(base).items()
        if isinstance(member, property)
    ]
    return f"{type(record).__name__}({', '.join(fields)})"
