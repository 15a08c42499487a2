"""The fields that raypolicy may write, under names that hold for a template and for the pods made from it.

A JSON pointer would not do: KubeRay and other webhooks add containers, volumes and env, which shifts every index.
A name is a kind, then a dot and a key if the kind has keys: `limits.cpu`, `env.HOME`, `serviceAccountName`.
"""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from webhook.kube import shape
from webhook.kube.meaning import meaning
from webhook.kube.objects import Json, Path
from webhook.kube.quantity import parse_or_none


class Base(Enum):
    GROUP = auto()
    POD = auto()
    SPEC = auto()
    RAY_CONTAINER = auto()


class Form(Enum):
    VALUE = auto()
    MAP_ENTRY = auto()
    NAMED_ITEM = auto()  # One item of a list, found by `Kind.name_key`.
    MEMBER = auto()  # One item of a list that is a set: each change adds or removes one.


class Kind(NamedTuple):
    base: Base
    path: Path
    form: Form
    shape: shape.Shape
    name_key: str = ""


_NODE_AFFINITY = ("affinity", "nodeAffinity")
REQUIRED_PATH = (*_NODE_AFFINITY, "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
REQUIRED = "requiredAffinity"
PREFERRED = "preferredAffinity"

KINDS: dict[str, Kind] = {
    "requests": Kind(Base.RAY_CONTAINER, ("resources", "requests"), Form.MAP_ENTRY, shape.Quantity),
    "limits": Kind(Base.RAY_CONTAINER, ("resources", "limits"), Form.MAP_ENTRY, shape.Quantity),
    "env": Kind(Base.RAY_CONTAINER, ("env",), Form.NAMED_ITEM, dict, "name"),
    "volumeMounts": Kind(Base.RAY_CONTAINER, ("volumeMounts",), Form.NAMED_ITEM, shape.MOUNT, "mountPath"),
    "volumes": Kind(Base.SPEC, ("volumes",), Form.NAMED_ITEM, shape.VOLUME, "name"),
    "nodeSelector": Kind(Base.SPEC, ("nodeSelector",), Form.MAP_ENTRY, shape.Scalar),
    "tolerations": Kind(Base.SPEC, ("tolerations",), Form.MEMBER, shape.TOLERATION),
    REQUIRED: Kind(Base.SPEC, REQUIRED_PATH, Form.VALUE, [shape.TERM]),
    PREFERRED: Kind(
        Base.SPEC, (*_NODE_AFFINITY, "preferredDuringSchedulingIgnoredDuringExecution"), Form.MEMBER, shape.PREFERENCE
    ),
    "serviceAccountName": Kind(Base.SPEC, ("serviceAccountName",), Form.VALUE, str),
    "serviceAccount": Kind(Base.SPEC, ("serviceAccount",), Form.VALUE, str),
    "imagePullSecrets": Kind(Base.SPEC, ("imagePullSecrets",), Form.VALUE, list),
    "priorityClassName": Kind(Base.SPEC, ("priorityClassName",), Form.VALUE, str),
    "priority": Kind(Base.SPEC, ("priority",), Form.VALUE, int),
    "preemptionPolicy": Kind(Base.SPEC, ("preemptionPolicy",), Form.VALUE, str),
    "annotations": Kind(Base.POD, ("metadata", "annotations"), Form.MAP_ENTRY, shape.Scalar),
    "rayStartParams": Kind(Base.GROUP, ("rayStartParams",), Form.MAP_ENTRY, shape.Scalar),
    "groupResources": Kind(Base.GROUP, ("resources",), Form.MAP_ENTRY, shape.Scalar),
}


class Place(NamedTuple):
    kind: Kind
    path: Path
    # How much of the path stays when a removal leaves it empty.
    keep: int


@lru_cache(maxsize=16)
def places(is_template: bool, ray_index: int) -> dict[str, Place]:
    """Where each kind of field is in a pod, or in the group spec around a template."""
    pod: Path = ("template",) if is_template else ()
    spec = (*pod, "spec")
    bases = {Base.GROUP: (), Base.POD: pod, Base.SPEC: spec, Base.RAY_CONTAINER: (*spec, "containers", ray_index)}
    found = {name: Place(kind, bases[kind.base] + kind.path, len(bases[kind.base])) for name, kind in KINDS.items()}
    # Older KubeRay requires rayStartParams, even if empty.
    return found | {"rayStartParams": found["rayStartParams"]._replace(keep=1)}


def kind_of(field: str) -> Kind:
    return KINDS[field.partition(".")[0]]


def accepts(field: str, value: Json) -> bool:
    """Whether `field` is one of ours and could hold `value`."""
    name, dot, key = field.partition(".")
    kind = KINDS.get(name)
    if kind is None or (not key if kind.form in (Form.MAP_ENTRY, Form.NAMED_ITEM) else dot):
        return False
    return not shape.faults(value, kind.shape)


def same(field: str, one: Json, other: Json) -> bool:
    if one == other:
        return True
    if one is None or other is None:
        return False
    if field.startswith(("requests.", "limits.")):
        return parse_or_none(one) == parse_or_none(other)
    return not isinstance(one, str) and bool(meaning(one) == meaning(other))
