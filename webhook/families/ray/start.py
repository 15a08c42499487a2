"""Reads what `ray start` will be told: from a container's command and env, or from a group's parameters."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import orjson

from webhook.families.ray import fields, kuberay
from webhook.families.ray.fields import (
    CUSTOM_RESOURCES,
    GENERATED_COMMAND,
    GROUP_LABELS,
    GROUP_RESOURCES,
    RESOURCE_OVERRIDES,
    START_PARAMS,
)
from webhook.kinds.pod_sets import PodSet, PodSetDraft
from webhook.kube import quantity
from webhook.kube.draft import Change
from webhook.kube.fields import Field
from webhook.kube.objects import Json, Object, as_text, entries_at, text_at

STORE = "object_store_memory"
TYPE_PREFIX = "accelerator_type:"
TYPE_LABEL = "ray.io/accelerator-type"
# By Ray resource, the flag that sets it. The others go in --resources.
FLAGS = {"CPU": "num-cpus", "GPU": "num-gpus", "memory": "memory", STORE: "object-store-memory"}

# It ends where the shell ends it: at a separator, a comment or a line break that is not quoted or escaped.
# A pattern that begins with a letter is found much sooner than one that begins with `\b`.
_RAY_START = re.compile(
    r"""ray(?<!\wray)\s+start\b((?:[^;&|\n'"\\#>]++|>&?|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|(?<!\s)#)*+)""", re.DOTALL
)
_FLAG = re.compile(r"--(num-cpus|num-gpus|memory|object-store-memory|plasma-directory|labels)[= ]+['\"]?([^\s'\"]+)")
_RESOURCES_FLAG = re.compile(r"--resources[= ]+['\"]*(\{[^{}]*\})")
_TYPE_IN_LABELS = re.compile(rf"{re.escape(TYPE_LABEL)}=([-\w.]+)")
# The ways to run KubeRay's command in which a shell reads its quotes. Kubernetes itself fills in $(NAME).
_EVALUATED = re.compile(
    rf"""(?:\beval\s+"?|\s-\w*c\s+(?:--\s+)?")\$\{{?{GENERATED_COMMAND.key}|\$\({GENERATED_COMMAND.key}\)"""
)


@dataclass(slots=True)
class Start:
    """The flags and the env that size a Ray node."""

    flags: dict[str, str]
    # What RAY_OVERRIDE_RESOURCES holds. None if that cannot be read from here.
    override: Object | None

    @classmethod
    def of(cls, pod: PodSetDraft) -> "Start":
        """Read a pod's command and env, or a template's group, which is all that the autoscaler reads."""
        if pod.is_template:
            return cls(_group_flags(pod), {})
        flags = _flags_in(_command_of(pod.main))
        if flags is None:
            flags = _flags_in(text_at(pod.get(GENERATED_COMMAND), "value")) or {}
        return cls(flags, override_of(pod.get(RESOURCE_OVERRIDES)))

    @property
    def resources(self) -> Object:
        """The flags as Ray resources. A value that is no number, such as `$CPUS`, stays text."""
        flags = self.flags
        found = (custom_resources(flags["resources"]) if "resources" in flags else None) or {}
        for name, flag in FLAGS.items():
            if flag in flags:
                found[name] = number(flags[flag])
        return found

    @property
    def type_label(self) -> str | None:
        """The accelerator type in the `--labels` flag or in the group's labels."""
        match = "labels" in self.flags and _TYPE_IN_LABELS.search(self.flags["labels"])
        return match[1] if match else None

    @property
    def may_name_store(self) -> bool:
        """Whether any flag or the env could give the object store's size."""
        return bool(self.override) or FLAGS[STORE] in self.flags or "resources" in self.flags

    @property
    def advertised(self) -> Object:
        """The resources that the node will offer: those of the flags, and over them those of the env."""
        return self.resources | (self.override or {})


class Launch(NamedTuple):
    """How a template's Ray container starts, and so how much of the group's parameters reaches Ray."""

    # The flags of a `ray start` that the author wrote.
    own_flags: dict[str, str]
    gets_parameters: bool
    # A bare $KUBERAY_GEN_RAY_START_CMD keeps the quotes around --resources, and Ray then refuses to start.
    takes_quotes: bool

    @classmethod
    def of(cls, pod_set: PodSet, container: Object) -> "Launch":
        """Read the launch from a container's own command."""
        command = _command_of(container)
        if not (command or overwrites_command(pod_set)):
            return _GENERATED
        own = _flags_in(command)
        if GENERATED_COMMAND.key in command:
            return cls(own or {}, own is None, takes_quotes=bool(_EVALUATED.search(command)))
        # A script that we cannot see may run KubeRay's command in either way, or its own.
        is_hidden = own is None and overwrites_command(pod_set)
        return cls(own or {}, own is None and not is_hidden, takes_quotes=not is_hidden)


_GENERATED = Launch({}, gets_parameters=True, takes_quotes=True)


def overwrites_command(pod_set: PodSet) -> bool:
    """Whether the resource or the template tells KubeRay to leave the Ray container's command as written."""
    return pod_set.shared.overwrites_command or fields.overwrites_command(pod_set.pod)


def is_resized_in_place(pod_set: PodSet) -> bool:
    """Whether the autoscaler resizes the group's pods in place."""
    return pod_set.group in pod_set.shared.resized_groups


def on_node(pod: PodSetDraft) -> Start:
    """Return what the Ray node will be started with. For a template, KubeRay's derived amounts are left out."""
    if not pod.is_template:
        return Start.of(pod)
    launch = Launch.of(pod.pod_set, pod.main)
    flags = _group_flags(pod) if launch.gets_parameters else launch.own_flags
    return Start(flags, override_of(pod.get(RESOURCE_OVERRIDES)))


def resources_set_by(change: Change) -> list[str]:
    """Name the Ray resources to which a change gave an amount."""
    field, old, new, _ = change
    if field in (RESOURCE_OVERRIDES, CUSTOM_RESOURCES):
        before = resource_map(field, old) or {}
        return [name for name, amount in (resource_map(field, new) or {}).items() if before.get(name) != amount]
    if field.kind is START_PARAMS:
        return [name for name, flag in FLAGS.items() if flag == field.key]
    return [kuberay.group_resource_name(field.key)] if field.kind is GROUP_RESOURCES else []


def resource_map(field: Field, value: Json) -> Object | None:
    """Return the resources in a value of CUSTOM_RESOURCES or RESOURCE_OVERRIDES, or None if unreadable."""
    return override_of(value) if field == RESOURCE_OVERRIDES else custom_resources(str(value or "{}"))


def spelled(field: Field, resources: Object) -> Json:
    """Return the value of CUSTOM_RESOURCES or RESOURCE_OVERRIDES that holds some resources."""
    if not resources:
        return None
    text = orjson.dumps(resources, option=orjson.OPT_SORT_KEYS).decode()
    # This is the one quoting that the shell, KubeRay and the autoscaler all read.
    return {"value": text} if field == RESOURCE_OVERRIDES else f"'{text}'"


def custom_resources(text: str) -> Object | None:
    """Parse the `resources` parameter in any quoting of KubeRay's samples, or return None if not plain JSON."""
    inner = text.strip("'\" ")
    found = _json_map(inner)
    if found is None:
        found = _json_map(re.sub(r'\\(["\\])', r"\1", inner))
    # An escape can hide a quote, so what is tested is the text that would be written back into a shell line.
    return None if found is None or re.search(r"[$`'\\]", orjson.dumps(found).decode()) else found


def override_of(entry: Json) -> Object | None:
    """Parse the env entry RAY_OVERRIDE_RESOURCES, or return None if the value comes from elsewhere."""
    if not entry:
        return {}
    return None if entry.get("valueFrom") else _json_map(text_at(entry, "value") or "{}")


def number(text: Json) -> Json:
    """Return a quantity as a number, and any other text unchanged."""
    amount = quantity.parse_or_none(text)
    if amount is None:
        return text
    return amount / quantity.UNIT if amount % quantity.UNIT else amount // quantity.UNIT


def _command_of(container: Object) -> str:
    return " ".join(map(str, (container.get("command") or []) + (container.get("args") or [])))


@lru_cache(maxsize=4)  # One review reads a command several times.
def _flags_in(command: str) -> dict[str, str] | None:
    """Parse the flags of `ray start` in a command, or return None if the command has no `ray start`."""
    found = _RAY_START.findall(command)
    for arguments in found:
        if "--" in arguments:
            flags = dict(_FLAG.findall(arguments))
            if "--resources" in arguments and (match := _RESOURCES_FLAG.search(arguments)):
                flags["resources"] = match[1]
            return flags
    return {} if found else None


def _group_flags(pod: PodSetDraft) -> dict[str, str]:
    """Return the start parameters, with the group's `resources` and `labels` merged in as KubeRay merges them."""
    flags = {name: as_text(value) for name, value in entries_at(pod.value(START_PARAMS)).items()}
    if resources := entries_at(pod.value(GROUP_RESOURCES)):
        named = {kuberay.group_resource_name(key): number(value) for key, value in resources.items()}
        flags |= {flag: str(named.pop(name)) for name, flag in FLAGS.items() if name in named}
        flags["resources"] = orjson.dumps(named).decode()
    if model := text_at(pod.value(GROUP_LABELS), TYPE_LABEL):
        flags["labels"] = f"{TYPE_LABEL}={model}"
    return flags


def _json_map(text: str) -> Object | None:
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    is_flat = isinstance(parsed, dict) and not any(isinstance(value, dict | list) for value in parsed.values())
    return parsed if is_flat else None
