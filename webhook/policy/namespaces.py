"""Namespaces and their labels, as far as the engine is told of them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

NAME_LABEL = "kubernetes.io/metadata.name"


class Namespace(NamedTuple):
    name: str
    # A set, so that what follows from a namespace can be cached by its value.
    labels: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def of(cls, name: str, labels: Mapping[str, str]) -> "Namespace":
        """The API server gives every namespace its name as a label."""
        return cls(name, frozenset({**labels, NAME_LABEL: name}.items()))


class UnseenNamespace(BaseException):
    """A lookup does not know this namespace yet, and its caller must fetch it. It is no error of the engine's."""

    def __init__(self, name: str) -> None:
        self.name = name


Lookup = Callable[[str], Namespace]


def unlabelled(name: str) -> Namespace:
    return Namespace.of(name, {})
