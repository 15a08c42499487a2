"""Checks one YAML document against its model, and words each error with file, line, cause and suggestion."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from webhook.files.nodes import MAX_DEPTH, Node
from webhook.files.source import InputError, Place, Problem
from webhook.kube.objects import Json, Object, Path, as_text, dotted, map_at, text_at
from webhook.policy.schema import POLICY_KIND, TEAM_KIND, Strict
from webhook.text import did_you_mean, listed, shown

ModelT = TypeVar("ModelT", bound=Strict)

_EXPECTED = {
    "model_type": "must be a map of keys and values. Check the indentation.",
    "dict_type": "must be a map of keys and values. Check the indentation.",
    "list_type": "must be a list. Write [one, two], or one '- item' a line.",
    "int_parsing": "must be a whole number.",
    "int_type": "must be a whole number.",
    "bool_parsing": "must be true or false.",
    "too_short": "must not be empty.",
}


@dataclass(frozen=True)
class Document:
    """A policy, catalog or test case as typed, with every scalar still text."""

    file: str
    root: Node
    data: Json

    @classmethod
    def of(cls, file: str, root: Node) -> "Document":
        return cls(file, root, root.value(as_typed=True))

    @classmethod
    def of_object(cls, stored: Object) -> "Document":
        """Make the document for an object of the API server, which has a title for a file and no lines."""
        metadata = {key: value for key, value in map_at(stored, "metadata").items() if key in ("name", "namespace")}
        data = {key: value for key, value in stored.items() if key != "status"} | {"metadata": metadata}
        return cls(title_of(stored), Node("scalar", 0, 0, 0), _as_typed(data, MAX_DEPTH))

    @property
    def kind(self) -> str:
        return text_at(self.data, "kind")

    @property
    def is_policy(self) -> bool:
        return self.kind in (POLICY_KIND, TEAM_KIND)

    @property
    def title(self) -> str:
        return title_of(self.data)

    def place(self, path: Path) -> Place:
        return Place(self.file, self.root.line_of(path) or None)  # A policy object has line 0.

    def problem(self, path: Path, message: str) -> Problem:
        """Return a problem at a key's line, with the key's path in front of the message."""
        # An env entry written as NAME=value is read as one key, and the place must not repeat the value.
        steps = tuple(step.partition("=")[0] if isinstance(step, str) and "env" in path else step for step in path)
        return Problem(self.file, self.root.line_of(path), f"{dotted(steps)}: {message}" if path else message)

    def validate(self, model: type[ModelT]) -> ModelT:
        """Return the document as a model, or raise an InputError with every problem."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise InputError(map(self._explain, error.errors())) from None

    def _explain(self, error: Mapping[str, Any]) -> Problem:
        path: Path = tuple(step for step in error["loc"] if step != "[key]")
        match error["type"]:
            case "extra_forbidden":
                # `Strict` has put the cause in place of the key's value.
                return self.problem(path[:-1], error["input"])._replace(line=self.root.line_of(path))
            case "missing":
                return self.problem(path[:-1], f"{path[-1]} is missing. Add it.")
            case "value_error":
                return self.problem(path, str(error["ctx"]["error"]))
            case "literal_error":
                choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
                hint = did_you_mean(str(error["input"]), choices)
                return self.problem(path, f"{shown(error['input'])} is not one of {listed(choices)}.{hint}")
        return self.problem(path, _EXPECTED.get(error["type"], f"{error['msg']}."))


def title_of(document: Json) -> str:
    names = (text_at(document, "metadata", key) for key in ("namespace", "name"))
    return f"{text_at(document, 'kind')} {'/'.join(filter(None, names))}"


def _as_typed(value: Json, levels: int) -> Json:
    """Turn every scalar into text, and cut off what is nested deeper than any valid policy."""
    if isinstance(value, dict):
        return {key: _as_typed(item, levels - 1) for key, item in value.items()} if levels else {}
    if isinstance(value, list):
        return [_as_typed(item, levels - 1) for item in value] if levels else []
    return None if value is None else as_text(value)
