"""Checks that the parts of a pod template that we read have the right types.

Mutating admission comes before schema validation, so a template arrives as it was typed. Null passes for absent.
"""

from dataclasses import dataclass
from typing import NamedTuple

from webhook.kube import quantity
from webhook.kube.objects import Json, Path, dotted


@dataclass(frozen=True)
class MapOf:
    values: "Shape"


class Quantity:
    """The shape of a Kubernetes quantity."""


class Scalar:
    """The shape of a string, for which a bare number or boolean will do."""


Shape = dict[str, "Shape"] | list["Shape"] | MapOf | type

_NAMES: dict[object, str] = {dict: "a map", list: "a list", str: "a string", int: "a whole number"}

RESOURCES: Shape = {"requests": MapOf(Quantity), "limits": MapOf(Quantity)}
TERM: Shape = {"matchExpressions": [{"key": str, "operator": str, "values": [Scalar]}]}
TOLERATION: Shape = {"key": str, "operator": str, "effect": str}
PREFERENCE: Shape = {"preference": TERM}
VOLUME: Shape = {"name": str, "emptyDir": {"sizeLimit": Quantity}}
MOUNT: Shape = {"name": str, "mountPath": str}
_CONTAINER: Shape = {
    "name": str,
    "resources": RESOURCES,
    "env": [dict],
    "volumeMounts": [MOUNT],
    "command": list,
    "args": list,
}
POD: Shape = {
    "metadata": {"annotations": dict, "labels": dict},
    "spec": {
        "containers": [_CONTAINER],
        "initContainers": [_CONTAINER],
        "resources": RESOURCES,
        "volumes": [VOLUME],
        "nodeSelector": MapOf(Scalar),
        "tolerations": [TOLERATION],
        "serviceAccountName": str,
        "serviceAccount": str,
        "priorityClassName": str,
        "imagePullSecrets": [dict],
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]},
                "preferredDuringSchedulingIgnoredDuringExecution": [PREFERENCE],
            }
        },
    },
}


class Fault(NamedTuple):
    path: Path
    cause: str

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.cause}" if self.path else self.cause


def faults(value: Json, shape: Shape) -> list[Fault]:
    """Each place where `value` is not of `shape`."""
    found: list[Fault] = []
    if value is not None:
        _visit(value, shape, (), found)
    return found


def _visit(value: Json, shape: Shape, path: Path, found: list[Fault]) -> None:
    """This runs on every review, so a value of just the right type is passed without a call."""
    if isinstance(shape, type):
        if cause := _leaf_fault(value, shape):
            found.append(Fault(path, cause))
    elif isinstance(shape, list):
        _visit_list(value, shape[0], path, found)
    elif type(value) is not dict:
        found.append(Fault(path, "must be a map."))
    else:
        for key, member in (shape if isinstance(shape, dict) else dict.fromkeys(value, shape.values)).items():
            item = value.get(key)
            if item is not None and type(item) is not member:
                _visit(item, member, (*path, key), found)


def _visit_list(value: Json, member: Shape, path: Path, found: list[Fault]) -> None:
    if type(value) is not list:
        found.append(Fault(path, "must be a list."))
        return
    for index, item in enumerate(value):
        if item is None:
            found.append(Fault((*path, index), "must not be empty."))
        elif type(item) is not member:
            _visit(item, member, (*path, index), found)


def _leaf_fault(value: Json, shape: type) -> str | None:
    if shape is Quantity:
        try:
            quantity.parse(value)
        except quantity.QuantityError as error:
            return str(error)
        return None
    if shape is Scalar:
        return "must be a string." if isinstance(value, dict | list) else None
    return None if isinstance(value, shape) else f"must be {_NAMES[shape]}."
