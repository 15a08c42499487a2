"""The raypolicy.dev/ annotations: their keys, scopes and values."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from webhook.kinds.pod_sets import HEAD, WORKER
from webhook.kube import quantity
from webhook.kube.objects import Json, as_text, map_at
from webhook.notes import Cause, Note
from webhook.policy import settings, values
from webhook.policy.catalog import Catalog
from webhook.policy.rules import SUBMITTER
from webhook.policy.settings import Layer, Setting
from webhook.rank import Rank
from webhook.record.format import MARKS, PREFIX
from webhook.text import listed, nearest, shown

REFRESH = PREFIX + "refresh"
GROUP_SCOPE = "group."
ACCELERATOR_NAMES = ("accelerator", "gpu-memory", "partition", "gpu-share")
# These are for the resource itself. They take no scope, and are not copied to templates.
WORKLOAD_NAMES = ("namespace", "queue", "queue-priority")
_LONGEST_VALUE = 512


def _policy_names(text: str) -> tuple[str, ...]:
    names = tuple(name for name in map(str.strip, text.split(",")) if name)
    if not names:
        raise ValueError("name one or more byName policies, with commas between them.")
    return names


# By annotation name: the key in a layer, and the parser.
_SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "cpu": ("cpu", lambda text: values.sizing("cpu", text.split(","))),
    "memory": ("memory", lambda text: values.sizing("memory", text.split(","))),
    "ephemeral-storage": ("ephemeral-storage", lambda text: values.sizing("memory", text.split(","))),
    "accelerator": ("accelerator", values.accelerator),
    "gpu-memory": ("gpuMemory", values.gpu_memory),
    "gpu-share": ("gpuShare", values.gpu_memory),
    "partition": ("partition", values.partition),
    "shm": ("shm", values.shm),
    "service-account": ("serviceAccount", values.object_name),
    "queue": ("queue", values.queue_name),
    "queue-priority": ("queuePriority", values.queue_name),
    "policy": ("policy", _policy_names),
    "namespace": ("namespace", values.namespace),
    "enabled": ("enabled", values.switch),
}


class Key(NamedTuple):
    """An annotation's key without the prefix, as a scope such as `worker` and a setting's name."""

    scope: str
    name: str

    @classmethod
    def parse(cls, short: str) -> "Key":
        """Split a key at the last dot, as a group's name may have dots too."""
        scope, _, name = short.rpartition(".")
        return cls(scope, name)

    def __str__(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name


class Reading(NamedTuple):
    """What the annotations ask for one pod."""

    layer: Layer
    problems: list[Note]
    warnings: list[Note]


def annotations_in(document: Json) -> dict[str, str]:
    """Return an object's raypolicy.dev/ annotations without the prefix, less the record and a refresh."""
    return {
        key[len(PREFIX) :]: as_text(value)
        for key, value in map_at(document, "metadata", "annotations").items()
        if key.startswith(PREFIX) and key not in MARKS and key != REFRESH
    }


def near_misses(document: Json) -> list[Note]:
    """Warn of each annotation whose prefix is nearly raypolicy's, as such an annotation does nothing."""
    warnings = []
    for key in map_at(document, "metadata", "annotations"):
        if key[:1] in "rR" and (meant := _meant_key(key)):
            cause = Cause.of_annotation(key[:_LONGEST_VALUE])
            warnings.append(Note(f"{cause}: no effect, as its prefix is wrong. Did you mean {meant}?", cause))
    return warnings


@lru_cache(maxsize=256)
def _meant_key(key: str) -> str | None:
    if key.startswith((PREFIX, "ray.io/", "relay." + PREFIX)):
        return None
    parts = re.fullmatch(
        r"(ray[._-]?[a-z]{4,9})(?:\.(?:dev|io|com|org|ai|k8s\.io))*[/.:_-](.{1,200})", key, re.IGNORECASE
    )
    return PREFIX + parts[2] if parts and nearest(parts[1].replace(".", ""), ["raypolicy"]) else None


def asks_for_something(texts: Mapping[str, str]) -> bool:
    """Whether any annotation is more than a switch. Such an annotation opts in every role."""
    return any(Key.parse(short).name != "enabled" for short in texts)


def scopes_of(role: str, group: str) -> tuple[str, ...]:
    """List the scopes that reach a pod, widest first."""
    return ("", WORKER, GROUP_SCOPE + group) if role == WORKER else ("", role)


def meant_for(role: str, texts: Mapping[str, str]) -> dict[str, str]:
    """Drop the annotations that a role never sees. A submitter sees its own scope and the choice of policies."""
    if role != SUBMITTER:
        return dict(texts)
    return {
        short: text for short, text in texts.items() if short in ("policy", "enabled") or Key.parse(short).scope == role
    }


def keys_for_starter(document: Json) -> list[str]:
    """List an object's annotations that are for the pod which only starts its job."""
    return [PREFIX + short for short in annotations_in(document) if Key.parse(short).scope == SUBMITTER]


def read(texts: Mapping[str, str], scopes: tuple[str, ...], catalog: Catalog) -> Reading:
    """Check every annotation, for whichever pod, and combine the annotations in `scopes` into settings."""
    if sum(map(len, (*texts, *texts.values(), *scopes))) > _LONGEST_VALUE:
        return _read(texts.items(), scopes, catalog)
    layer, problems, warnings = _read_short(tuple(texts.items()), scopes, catalog)
    return Reading(layer.copy(), problems.copy(), warnings.copy())


def _read(texts: Iterable[tuple[str, str]], scopes: tuple[str, ...], catalog: Catalog) -> Reading:
    by_scope: dict[str, Layer] = {scope: {} for scope in scopes}
    problems, warnings = [], []
    for short, text in texts:
        try:
            if len(short) + len(text) > _LONGEST_VALUE:
                raise ValueError(f"it is longer than {_LONGEST_VALUE} characters. Shorten it.")
            scope, name, setting, too_small = _parse(short, text, catalog)
        except ValueError as error:
            problems.append(problem_with(short, text, str(error)))
            continue
        if too_small:
            problems.append(setting.note(f"no pod can run with so little. {too_small}"))
            # kubectl shows a warning on a line of its own, and this mistake is easy to read past.
            if text.strip().endswith("m"):
                warnings.append(Note(f"{setting.cause}: {too_small}", setting.cause))
        elif scope in by_scope:
            by_scope[scope][name] = setting
    layers = []
    for layer in filter(None, by_scope.values()):
        try:
            layers.append(settings.combine_accelerator(layer))
        except settings.ConflictError as error:
            problems.append(error.note)
    return Reading(settings.merge_scopes(layers), problems, warnings)


# Many workloads ask for the same few things.
_read_short = lru_cache(maxsize=1024)(_read)


def problem_with(short: str, text: str, reason: str) -> Note:
    cause = Cause.of_annotation(PREFIX + short[:_LONGEST_VALUE])
    return Note(f"{cause}: {shown(text)}: {reason}", cause)


@lru_cache(maxsize=2048)
def _parse(short: str, text: str, catalog: Catalog) -> tuple[str, str, Setting, str | None]:
    key = Key.parse(short)
    if key.name not in _SETTINGS or not is_scope(key.scope) or str(key) != short:
        raise ValueError(_unknown_key(key))
    if key.name in WORKLOAD_NAMES and key.scope:
        raise ValueError(f"a {key.name} is for the whole object and takes no scope. Write {PREFIX}{key.name}.")
    if key.scope == SUBMITTER and key.name in (*ACCELERATOR_NAMES[1:], "shm"):
        raise ValueError("a submitter runs no Ray node, so it gets no accelerator and no shm. Use head. or worker.")
    name, parse = _SETTINGS[key.name]
    value = values.no_accelerator(text) if key == (SUBMITTER, "accelerator") else parse(text)
    if name == "accelerator":
        value = catalog.find_all(value.models, exactly=True), value.number
    too_small = size_warning(text.split(",")) if name in ("memory", "ephemeral-storage", "shm") else None
    cause = Cause.of_annotation(PREFIX + short, setting=key.name)
    return key.scope, name, Setting(value, Rank.ANNOTATION, cause, shown(text)), too_small


def size_warning(sizes: list[str]) -> str | None:
    """Word why the first implausibly small size among some is a mistake."""
    return next(filter(None, map(quantity.tiny_size_warning, sizes)), None)


def is_scope(scope: str) -> bool:
    """Whether a text is a valid scope. The empty scope reaches head and workers."""
    return scope in ("", HEAD, WORKER, SUBMITTER) or (scope.startswith(GROUP_SCOPE) and scope != GROUP_SCOPE)


def _unknown_key(key: Key) -> str:
    scope, name = key
    if joined := re.fullmatch(r"(head|worker|submitter)s?[-_](.+)", name, re.IGNORECASE):
        scope, name = joined[1].lower(), joined[2]
    if not is_scope(scope):
        scope = nearest(scope, (HEAD, WORKER, SUBMITTER)) or GROUP_SCOPE + scope.split(".", 1)[-1]
    meant = nearest(name, (*_SETTINGS, "refresh"))
    hint = (
        f" Did you mean {PREFIX}{Key('' if meant in (*WORKLOAD_NAMES, 'refresh') else scope, meant)}?" if meant else ""
    )
    scopes = "a scope before one is head., worker., submitter. or group.<name>"
    return f"unknown key.{hint} The settings are {listed(_SETTINGS)}; {scopes}."
