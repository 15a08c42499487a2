"""The annotation that lists each change made to a pod or template. docs/architecture.md gives its format."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from webhook.kube.objects import Json

PREFIX = "raypolicy.dev/"
RECORD = PREFIX + "applied"
VERSION = 1
# Far deeper than any value we write, and shallow enough to be written back.
_DEEPEST_VALUE = 16


class Change(NamedTuple):
    field: str
    old: Json
    new: Json
    cause: str


class Record(NamedTuple):
    changes: tuple[Change, ...]
    # The raypolicy.dev/ annotations that the changes answer. If they have been edited since, the changes are stale.
    asked: Mapping[str, str]


def encode(changes: Iterable[Change], asked: Mapping[str, str]) -> str:
    entries = [{"field": field, "old": old, "new": new, "by": cause} for field, old, new, cause in changes]
    return orjson.dumps({"v": VERSION, "asked": asked, "changes": entries}, option=orjson.OPT_SORT_KEYS).decode()


def decode(text: object) -> Record | None:
    """Anyone can write the annotation, so whatever is not a well-formed record counts as none."""
    if not isinstance(text, str):
        return None
    try:
        stored = orjson.loads(text)
        changes = tuple(Change(entry["field"], entry["old"], entry["new"], entry["by"]) for entry in stored["changes"])
        well_formed = (
            stored["v"] == VERSION
            and all(isinstance(value, str) for value in stored["asked"].values())
            and all(isinstance(change.field, str) and isinstance(change.cause, str) for change in changes)
            and all(_is_shallow(change.old) and _is_shallow(change.new) for change in changes)
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return Record(changes, stored["asked"]) if well_formed else None


def _is_shallow(value: Json, depth: int = _DEEPEST_VALUE) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return not isinstance(value, list) or (depth > 0 and all(_is_shallow(item, depth - 1) for item in value))
