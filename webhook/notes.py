"""Why a value was set, and what a user is told.

Both types are strings, so both print as they read. Code reads the attributes and never parses the text.
"""

from collections.abc import Iterable
from typing import Self

_JOINER = " + "


class Cause(str):
    """The annotation, policy line or rule behind a change."""

    __slots__ = ("annotation", "policy_key", "sources")

    # The single causes that it is made of.
    sources: tuple[str, ...]
    # The key of the annotation that it names, if it names one.
    annotation: str | None
    # Where the setting is under its policy's spec, if the cause names a policy.
    policy_key: str

    def __new__(cls, *sources: str, annotation: str | None = None) -> Self:
        """Make one cause from the texts of its sources."""
        cause = super().__new__(cls, _JOINER.join(sources))
        cause.sources, cause.annotation, cause.policy_key = sources, annotation, ""
        return cause

    @classmethod
    def of_annotation(cls, key: str) -> Self:
        """Return the cause that names an annotation."""
        return cls(f"annotation {key}", annotation=key)

    @classmethod
    def joint(cls, causes: Iterable["Cause"]) -> Self:
        """Return one cause that names several, with no repeat."""
        sources: list[str] = []
        annotation = None
        for cause in dict.fromkeys(causes):
            sources += cause.sources
            annotation = annotation or cause.annotation
        return cls(*sources, annotation=annotation)

    @classmethod
    def from_record(cls, text: str) -> Self:
        """Return the cause that a record holds as text."""
        return cls(*text.split(_JOINER))


class Note(str):
    """A problem or a warning, and the place in the object that the note is about."""

    path: tuple[str | int, ...]
    annotation: str | None

    def __new__(cls, text: str, about: "Cause | Note | None" = None, path: tuple[str | int, ...] = ()) -> Self:
        """Make a note. `about` is the cause or note whose annotation the new note is about."""
        note = super().__new__(cls, text)
        note.path, note.annotation = path, about.annotation if about else None
        return note

    def under(self, title: str, path: tuple[str | int, ...] = ()) -> "Note":
        """Return the note as one about a part of a larger object."""
        return Note(f"{title}: {self}", self, path + self.path)
