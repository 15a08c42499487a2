"""Reading plain JSON objects, in which any map may be absent or null."""

from collections.abc import Iterable, Iterator
from typing import Any

Json = Any
Object = dict[str, Json]
Path = tuple[str | int, ...]


def dig(document: Json, path: Iterable[str | int]) -> Json:
    """The value at a path, or None if anything on the way is missing or of another type."""
    try:
        for step in path:
            document = document[step]
    except (LookupError, TypeError):
        return None
    return document


def map_at(document: Json, *path: str | int) -> Object:
    value = dig(document, path)
    return value if isinstance(value, dict) else {}


def list_at(document: Json, *path: str | int) -> list[Json]:
    value = dig(document, path)
    return value if isinstance(value, list) else []


def text_at(document: Json, *path: str | int) -> str:
    value = dig(document, path)
    return value if isinstance(value, str) else ""


def as_text(value: Json) -> str:
    """A scalar as its author would have typed it in quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def levels_of(level: list[Json]) -> Iterator[list[Json]]:
    """The values that these hold, then the values that those hold, and so on. It does not recurse."""
    while level := [
        child
        for value in level
        if isinstance(value, dict | list)
        for child in (value.values() if isinstance(value, dict) else value)
    ]:
        yield level


def is_deeper(values: list[Json], levels: int) -> bool:
    return any(depth >= levels for depth, _ in enumerate(levels_of(values)))


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
