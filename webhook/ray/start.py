"""Reads what `ray start` will be told: from a pod's command and env, or from a group's parameters."""

import re
from typing import NamedTuple

import orjson

from webhook.kube import quantity
from webhook.kube.draft import Change
from webhook.kube.fields import Field
from webhook.kube.objects import Json, Object, as_text, map_at, text_at
from webhook.ray.fields import (
    CUSTOM_RESOURCES,
    GENERATED_COMMAND,
    GROUP_RESOURCES,
    RESOURCE_OVERRIDES,
    START_PARAMS,
    RayDraft,
)

FLAGS = {"CPU": "num-cpus", "GPU": "num-gpus", "memory": "memory"}
_FLAG = re.compile(r"--(num-cpus|num-gpus|memory|object-store-memory)[= ]+['\"]?([^\s;&'\"]+)")
_RESOURCES_FLAG = re.compile(r"--resources[= ]+['\"]*(\{[^{}]*\})")


class Start(NamedTuple):
    """The flags and the env that size a Ray node."""

    flags: dict[str, str]
    # What RAY_OVERRIDE_RESOURCES holds. None if that cannot be read from here.
    override: Object | None

    @classmethod
    def of(cls, pod: RayDraft) -> "Start":
        return cls(_flags(pod), override_of(pod.get(RESOURCE_OVERRIDES)))

    @property
    def resources(self) -> Object:
        """The flags as Ray resources. A value that is no number, such as `$CPUS`, stays text."""
        flags = self.flags
        custom = (custom_resources(flags["resources"]) if "resources" in flags else None) or {}
        return custom | {name: number(flags[flag]) for name, flag in FLAGS.items() if flag in flags}

    @property
    def object_store_bytes(self) -> int:
        size = number((self.override or {}).get("object_store_memory") or self.flags.get("object-store-memory"))
        return int(size) if isinstance(size, int | float) else 0


def _flags(pod: RayDraft) -> dict[str, str]:
    """The flags that size a node, as in rayStartParams."""
    if pod.is_template:
        return {name: as_text(value) for name, value in map_at(pod.document, "rayStartParams").items()}
    container = pod.container
    command = " ".join(map(str, (container.get("command") or []) + (container.get("args") or [])))
    start = command.find("ray start")
    # A command of the user's own either runs `ray start` itself or runs KubeRay's from the env.
    command = command[start:] if start >= 0 else text_at(pod.get(GENERATED_COMMAND), "value")
    found = dict(_FLAG.findall(command))
    if "--resources" in command and (match := _RESOURCES_FLAG.search(command)):
        found["resources"] = match[1]
    return found


def resources_set_by(change: Change) -> list[str]:
    """The node resources that a change gave an amount."""
    field, old, new, _ = change
    if field in (RESOURCE_OVERRIDES, CUSTOM_RESOURCES):
        before = resource_map(field, old) or {}
        return [name for name, amount in (resource_map(field, new) or {}).items() if before.get(name) != amount]
    if field.kind is START_PARAMS:
        return [name for name, flag in FLAGS.items() if flag == field.key]
    return [field.key] if field.kind is GROUP_RESOURCES else []


def resource_map(field: Field, value: Json) -> Object | None:
    """What a value of CUSTOM_RESOURCES or RESOURCE_OVERRIDES holds. None if that cannot be read from here."""
    return override_of(value) if field == RESOURCE_OVERRIDES else custom_resources(str(value or "{}"))


def spelled(field: Field, resources: Object) -> Json:
    """The value of CUSTOM_RESOURCES or RESOURCE_OVERRIDES that holds these resources."""
    text = orjson.dumps(resources, option=orjson.OPT_SORT_KEYS).decode()
    # This is the one quoting that the shell, KubeRay and the autoscaler all read. No key has a quote in it.
    return {"value": text} if field == RESOURCE_OVERRIDES else f"'{text}'"


def custom_resources(text: str) -> Object | None:
    """The `resources` start parameter, in any of the quotings that KubeRay's samples use. None if it is not plain."""
    inner = text.strip("'\" ").replace("\\", "")
    return None if re.search(r"[$`']", inner) else _json_map(inner)


def override_of(entry: Json) -> Object | None:
    """The resources in an env entry for RAY_OVERRIDE_RESOURCES."""
    if not entry:
        return {}
    return None if entry.get("valueFrom") else _json_map(text_at(entry, "value") or "{}")


def number(text: Json) -> Json:
    amount = quantity.parse_or_none(text)
    if amount is None:
        return text
    return amount / quantity.UNIT if amount % quantity.UNIT else amount // quantity.UNIT


def _json_map(text: str) -> Object | None:
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    is_flat = isinstance(parsed, dict) and not any(isinstance(value, dict | list) for value in parsed.values())
    return parsed if is_flat else None
