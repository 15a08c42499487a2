"""Fills in `${namespace}` and `${namespace.labels.KEY}` in a policy's text."""

import re
from collections.abc import Callable, Iterator
from typing import Self

from webhook.kube.objects import Json, Object, Path, map_at
from webhook.policy import values
from webhook.policy.namespaces import Namespace
from webhook.text import did_you_mean, listed

_TOKEN = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_NAMESPACE = "namespace"
_LABEL = "namespace.labels."
KNOWN = f"The placeholders are ${{{_NAMESPACE}}} and ${{{_LABEL}KEY}}. For a literal ${{, write $${{."
# What a placeholder stands for when a policy loads. It is valid wherever any namespace's name could be.
_SAMPLE = "namespace"


class UnfillableError(Exception):
    """A placeholder has no valid value in this namespace. The message never quotes an env value."""


class Template(str):
    """Text with placeholders. As a string, a template is the typed text."""

    check: Callable[[str], str]

    @classmethod
    def parse(cls, text: str, check: Callable[[str], str]) -> "str | Self":
        """Parse text for a place whose own parser is `check`. Text with no placeholder comes back plain."""
        if "${" not in text:
            return check(text)
        names = [_name_in(token) for token in _TOKEN.finditer(text) if token[1] is not None]
        sample = check(_substituted(text, lambda name: _SAMPLE))
        if not names:
            return sample
        template = cls(text)
        template.check = check
        return template

    def filled(self, namespace: Namespace) -> str:
        known = {_LABEL + key: value for key, value in namespace.labels} | {_NAMESPACE: namespace.name}
        names = dict.fromkeys(_names_in(self))
        if missing := [name.removeprefix(_LABEL) for name in names if name not in known]:
            raise UnfillableError(
                f"namespace {namespace.name} has no label {listed(missing)}. Ask for the namespace to be labelled."
            )
        try:
            return self.check(_substituted(self, known.__getitem__))
        except ValueError as error:
            raise UnfillableError(f"with {listed(f'${{{name}}}' for name in names)} filled in, {error}") from None


def uses_of_labels(policy: Object) -> Iterator[Path]:
    """Yield each place where a valid policy, as typed, needs a namespace's labels."""
    selector = ("spec", "match", "namespaceSelector")
    if any(map_at(policy, *selector).values()):
        yield selector
    yield from _placeholders_for_labels(policy.get("spec"), ("spec",))


def _placeholders_for_labels(value: Json, path: Path) -> Iterator[Path]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _placeholders_for_labels(item, (*path, key))
    elif value and any(name.startswith(_LABEL) for name in _names_in(value)):
        yield path


def templates_in(value: Json) -> Iterator[Template]:
    """Yield every text with placeholders in a value, at any depth."""
    if isinstance(value, Template):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from templates_in(item)


def filled(value: Json, namespace: Namespace) -> Json:
    """Fill every placeholder in a value. What is filled in stays text, and is never parsed again."""
    if isinstance(value, Template):
        return value.filled(namespace)
    if isinstance(value, dict):
        return {key: filled(item, namespace) for key, item in value.items()}
    return [filled(item, namespace) for item in value] if isinstance(value, list) else value


def _names_in(text: str) -> Iterator[str]:
    return (token[1] for token in _TOKEN.finditer(text) if token[1] is not None)


def _substituted(text: str, value_of: Callable[[str], str]) -> str:
    return _TOKEN.sub(lambda token: "${" if token[1] is None else value_of(token[1]), text)


def _name_in(token: re.Match[str]) -> str:
    name = token[1]
    if not token[2]:
        raise ValueError(f"a ${{ is not closed. {KNOWN}")
    if name.startswith(_LABEL):
        values.label_key(name.removeprefix(_LABEL))
    elif name != _NAMESPACE:
        # Whatever else is between the braces may be part of an env value, so only a plain name is repeated.
        shown = f" ${{{name}}}" if re.fullmatch(r"[A-Za-z_][\w./-]{0,80}", name) else ""
        raise ValueError(f"unknown placeholder{shown}.{did_you_mean(name, [_NAMESPACE])} {KNOWN}")
    return name
