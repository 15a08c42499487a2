"""Bytes to text, and the problems that point into it."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from webhook.text import one_line

# Where policies are: one folder or file, several, or None for the bundled policy.
Locations = Path | tuple[Path, ...] | None

MAX_FILE_BYTES = 8 * 2**20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Problem(NamedTuple):
    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return one_line(f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}")


class InputError(Exception):
    """Input that is wrong, with every problem found in it."""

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
    content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError.at(name, None, f"is larger than {MAX_FILE_BYTES // 2**20} MiB. Split it into several files.")
    return decode(name, content)


def decode(name: str, content: bytes) -> str:
    """Text with Unix line ends and no byte order mark."""
    encoding = next((encoding for mark, encoding in _BYTE_ORDER_MARKS if content.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError.at(name, line, f"is not valid {encoding.upper()} text. Save the file as UTF-8.") from None
    # Files joined with `cat` have a mark at the start of each.
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").replace("\n\ufeff", "\n")


def paths_in(locations: Locations) -> tuple[Path, ...]:
    return (locations,) if isinstance(locations, Path) else locations or ()


def is_yaml_name(name: str) -> bool:
    """Hidden files belong to editors and the kubelet."""
    return name.lower().endswith((".yaml", ".yml")) and not name.startswith(".")


def yaml_files(folder: Path) -> list[Path]:
    """The YAML files directly in a folder, in order of name."""
    try:
        return sorted(path for path in folder.iterdir() if is_yaml_name(path.name) and not path.is_dir())
    except OSError as error:
        raise UnreadableError.at(folder, None, f"cannot be read: {error.strerror}. Check the path.") from None
