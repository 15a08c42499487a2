"""Turns bytes into text, and defines the problems that point into that text."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from webhook.text import one_line

# Where policies are: one folder or file, several, or None for the bundled policy.
Locations = Path | tuple[Path, ...] | None

MAX_FILE_BYTES = 8 * 2**20


class Place(NamedTuple):
    """A file or a policy object, and a line if there is one. It prints as `FILE:LINE`."""

    file: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Problem(NamedTuple):
    """One fault or warning in the input, with its place."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return one_line(f"{Place(self.file, self.line)}: {self.message}")


class InputError(Exception):
    """Wrong input, with every problem that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))

    @classmethod
    def at(cls, file: object, line: int | None, message: str) -> "InputError":
        return cls([Problem(str(file), line, message)])


class UnreadableError(InputError):
    """Input that could not be opened at all."""


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return read_stream(str(path), stream)
    except OSError as error:
        raise UnreadableError.at(path, None, f"cannot be read: {error.strerror}. Check the path.") from None


def read_stream(name: str, stream: BinaryIO) -> str:
    """Read a stream as text, and refuse a stream above the size limit without reading the rest."""
    content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError.at(name, None, f"is larger than {MAX_FILE_BYTES // 2**20} MiB. Split it into several files.")
    return decode(name, content)


def decode(name: str, content: bytes) -> str:
    """Return UTF-8, UTF-16 or UTF-32 as text with Unix line ends and no byte order mark."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError.at(name, line, f"is not valid {encoding.upper()} text. Save the file as UTF-8.") from None
    # Files joined with `cat` have a mark at the start of each.
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").replace("\n\ufeff", "\n")


def paths_in(locations: Locations) -> tuple[Path, ...]:
    """Return locations as a tuple, which is empty for the bundled policy."""
    return (locations,) if isinstance(locations, Path) else locations or ()


def is_yaml_name(name: str) -> bool:
    """Whether a file is YAML by its name. Hidden files are not, as they belong to editors and the kubelet."""
    return name.lower().endswith((".yaml", ".yml")) and not name.startswith(".")


def yaml_files(folder: Path) -> list[Path]:
    """List the YAML files directly in a folder, in order of name."""
    try:
        return sorted(path for path in folder.iterdir() if is_yaml_name(path.name) and not path.is_dir())
    except OSError as error:
        raise UnreadableError.at(folder, None, f"cannot be read: {error.strerror}. Check the path.") from None
