"""`${namespace}` in a policy's text, and what it becomes in one namespace."""

import re
from collections.abc import Callable, Iterator
from typing import Self

from webhook.kube.objects import Json
from webhook.text import did_you_mean

_TOKEN = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_NAMESPACE = "namespace"
# What a placeholder stands for when a policy loads. It is valid wherever any namespace's name could be.
_SAMPLE = "namespace"


class UnfillableError(Exception):
    """A placeholder has no valid value in this namespace. The message never quotes an env value."""


class Template(str):
    """Text with placeholders. As a string it is what was typed."""

    check: Callable[[str], str]

    @classmethod
    def parse(cls, text: str, check: Callable[[str], str]) -> "str | Self":
        """`check` is the parser of the place where the text stands. Text with no placeholder comes back plain."""
        if "${" not in text:
            return check(text)
        names = [_name_in(token) for token in _TOKEN.finditer(text) if token[1] is not None]
        sample = check(_substituted(text, lambda name: _SAMPLE))
        if not names:
            return sample
        template = cls(text)
        template.check = check
        return template

    def filled(self, namespace: str) -> str:
        try:
            return self.check(_substituted(self, lambda name: namespace))
        except ValueError as error:
            raise UnfillableError(f"with ${{{_NAMESPACE}}} filled in, {error}") from None


def templates_in(value: Json) -> Iterator[Template]:
    if isinstance(value, Template):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from templates_in(item)


def filled(value: Json, namespace: str) -> Json:
    """A value is put in once, as text: nothing in it is read as a placeholder, as YAML or as another type."""
    if isinstance(value, Template):
        return value.filled(namespace)
    if isinstance(value, dict):
        return {key: filled(item, namespace) for key, item in value.items()}
    return [filled(item, namespace) for item in value] if isinstance(value, list) else value


def _substituted(text: str, value_of: Callable[[str], str]) -> str:
    return _TOKEN.sub(lambda token: "${" if token[1] is None else value_of(token[1]), text)


def _name_in(token: re.Match[str]) -> str:
    name, known = token[1], f"The placeholder is ${{{_NAMESPACE}}}. For a literal ${{, write $${{."
    if not token[2]:
        raise ValueError(f"a ${{ is not closed. {known}")
    if name != _NAMESPACE:
        # Whatever else is between the braces may be part of an env value, so only a plain name is repeated.
        shown = f" ${{{name}}}" if re.fullmatch(r"[A-Za-z_][\w./-]{0,80}", name) else ""
        raise ValueError(f"unknown placeholder{shown}.{did_you_mean(name, [_NAMESPACE])} {known}")
    return name
