"""Flattens the settings under `defaults` or `overrides` into the entries of a layer."""

from collections.abc import Callable, Iterator

from pydantic.alias_generators import to_camel

from webhook.kube.fields import MOUNTS, PREFERRED
from webhook.kube.normal_form import fingerprint
from webhook.kube.objects import Json, Path
from webhook.policy import schema, settings
from webhook.policy.schema.base import as_json
from webhook.policy.settings import RESOURCES, ForContainers, Member
from webhook.policy.values import plain_path

_BY_RESOURCE: dict[str, Callable[[str], str]] = {
    "limitRatio": settings.ratio_key,
    "perAccelerator": settings.per_accelerator_key,
}
# A setting's key in a layer, its value, and its place in the source.
Entry = tuple[str, Json, Path]


def entries_of(source: schema.Strict) -> Iterator[Entry]:
    """Yield each setting that a source gives. Tolerations and pull secrets are not among the settings."""
    for name, value in source:
        if value is not None:
            yield from _entries(to_camel(name), value, type(source).model_fields[name].metadata)


def _entries(key: str, value: Json, markers: list[object]) -> Iterator[Entry]:
    kind = next((marker.kind for marker in markers if isinstance(marker, schema.Sets)), None)
    field = next((marker.field for marker in markers if isinstance(marker, schema.Adds)), None)
    if field:
        members = enumerate(as_json(value))
        yield from ((Member(field, fingerprint(member)), member, (key, index)) for index, member in members)
    elif kind and kind.has_keys:
        items = as_json(value).items()
        yield from ((kind(plain_path(name) if kind is MOUNTS else name), item, (key, name)) for name, item in items)
    elif key in _BY_RESOURCE:
        given = ((to_camel(resource), getattr(value, resource)) for resource in sorted(value.model_fields_set))
        yield from ((_BY_RESOURCE[key](RESOURCES[name]), amount, (key, name)) for name, amount in given)
    elif key == "preferredNodeLabels":
        yield from ((Member(PREFERRED, label), {label: text}, (key, label)) for label, text in value.items())
    elif key == "containers":
        inner = ((pattern, entry) for pattern, own in value.items() for entry in entries_of(own))
        yield from ((ForContainers(pattern, name), item, (key, pattern, *at)) for pattern, (name, item, at) in inner)
    elif not isinstance(value, list):
        yield kind() if kind else RESOURCES.get(key, key), value, (key,)
