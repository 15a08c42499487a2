"""Reads plain JSON objects, in which any map may be absent or null."""

from collections.abc import Iterable, Iterator
from typing import Any

Json = Any
Object = dict[str, Json]
Path = tuple[str | int, ...]

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def dig(document: Json, path: Iterable[str | int]) -> Json:
    """Return the value at a path, or None if anything on the way is missing or of another type."""
    try:
        for step in path:
            document = document[step]
    except (LookupError, TypeError):
        return None
    return document


# `map_at`, `list_at` and `text_at` do not call `dig`, as a review calls them dozens of times.
def map_at(document: Json, *path: str | int) -> Object:
    try:
        for step in path:
            document = document[step]
    except (LookupError, TypeError):
        return {}
    return document if isinstance(document, dict) else {}


def entries_at(document: Json, *path: str | int) -> Object:
    """Return the map at a path without its null entries, which the API server prunes from a workload."""
    entries = map_at(document, *path)
    if None in entries.values():
        return {key: value for key, value in entries.items() if value is not None}
    return entries


def count_at(document: Json, *path: str | int) -> int | None:
    """Return the whole number at a path, with 0 for a negative one, or None for any other value."""
    value = dig(document, path)
    return max(int(value), 0) if is_whole(value) else None


def is_whole(value: Json) -> bool:
    """Whether a value is a whole number. The API server takes 2.0 for 2, but not true for 1."""
    if isinstance(value, float):
        return value.is_integer()
    return isinstance(value, int) and not isinstance(value, bool)


def list_at(document: Json, *path: str | int) -> list[Json]:
    try:
        for step in path:
            document = document[step]
    except (LookupError, TypeError):
        return []
    return document if isinstance(document, list) else []


def text_at(document: Json, *path: str | int) -> str:
    try:
        for step in path:
            document = document[step]
    except (LookupError, TypeError):
        return ""
    return document if isinstance(document, str) else ""


def as_text(value: Json) -> str:
    """Return a scalar as an author would type the scalar in quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def levels_of(level: list[Json]) -> Iterator[list[Json]]:
    """Yield the children of some values, then the grandchildren, and so on, with no recursion to overflow."""
    while True:
        holders = (value for value in level if isinstance(value, dict | list))
        if not (level := [child for value in holders for child in (value.values() if type(value) is dict else value)]):
            return
        yield level


def is_deeper(values: list[Json], levels: int) -> bool:
    return any(depth >= levels for depth, _ in enumerate(levels_of(values)))


def dotted(path: Path) -> str:
    """Spell a path as Kubernetes does in messages, such as `spec.containers[0]`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def name_of(document: Json) -> str:
    return text_at(document, "metadata", "name")


def uid_of(document: Json) -> str:
    return text_at(document, "metadata", "uid")


def key_of(document: Json) -> tuple[str, str]:
    """Return an object's namespace, which is empty for a cluster-scoped object, and its name."""
    return text_at(document, "metadata", "namespace"), name_of(document)


def labels_of(document: Json) -> Object:
    return map_at(document, "metadata", "labels")


def true_conditions(document: Json) -> dict[str, Object]:
    conditions = list_at(document, "status", "conditions")
    return {text_at(held, "type"): held for held in conditions if text_at(held, "status") == "True"}
