"""The fields of a Ray group beside its template, and how a Ray pod or group is opened for editing."""

from collections.abc import Iterable

from webhook.kube import shape
from webhook.kube.draft import Change, Draft, last_named
from webhook.kube.fields import ENV, POD_KINDS, Base, Field, FieldKind, Form
from webhook.kube.objects import Object, list_at
from webhook.ray import limits
from webhook.ray.targets import Target

# Older KubeRay requires rayStartParams, even if empty.
START_PARAMS = FieldKind(
    "rayStartParams", Base.AROUND_TEMPLATE, ("rayStartParams",), Form.MAP_ENTRY, shape.Scalar, is_required=True
)
GROUP_RESOURCES = FieldKind("groupResources", Base.AROUND_TEMPLATE, ("resources",), Form.MAP_ENTRY, shape.Scalar)
GROUP_LABELS = FieldKind("groupLabels", Base.AROUND_TEMPLATE, ("labels",), Form.MAP_ENTRY, shape.Scalar)
CUSTOM_RESOURCES = START_PARAMS("resources")
RESOURCE_OVERRIDES = ENV("RAY_OVERRIDE_RESOURCES")
LABEL_OVERRIDES = ENV("RAY_OVERRIDE_LABELS")
GENERATED_COMMAND = ENV("KUBERAY_GEN_RAY_START_CMD")

KINDS = {kind.name: kind for kind in (*POD_KINDS, START_PARAMS, GROUP_RESOURCES, GROUP_LABELS)}
_GROUP: shape.Shape = {
    "template": shape.POD,
    "rayStartParams": shape.MapOf(shape.Scalar),
    "resources": shape.MapOf(shape.Scalar),
    "labels": shape.MapOf(shape.Scalar),
    "numOfHosts": int,
}


def named(name: str) -> Field | None:
    """The field that a record or a test case names, if there is one."""
    kind_name, dot, key = name.partition(".")
    kind = KINDS.get(kind_name)
    return kind(key) if kind and (key if kind.has_keys else not dot) else None


def faults_in(target: Target) -> list[shape.Fault]:
    """Why a pod or template cannot be opened."""
    faults = shape.faults(target.document, _GROUP if target.is_template else shape.POD)
    if not faults and not list_at(target.pod, "spec", "containers"):
        return [shape.Fault((), "it has no containers. Add the Ray container.")]
    return faults or limits.excesses(target.pod, ("template",) if target.is_template else ())


class RayDraft(Draft):
    """A Ray pod, or a group with its template, under edit. Its main container is the Ray container."""

    def __init__(self, target: Target, changes: Iterable[Change] = ()) -> None:
        self.is_template = target.is_template
        # The flags of a pod's `ray start`, once they have been read. No edit changes its command.
        self.command_flags: dict[str, str] | None = None
        # KubeRay takes a template's first container. In a pod, a mesh proxy may have been put before it.
        if self.is_template:
            super().__init__(target.document, ("template",), 0, changes)
        else:
            super().__init__(target.document, (), _ray_index(target.document["spec"]["containers"]), changes)


def _ray_index(containers: list[Object]) -> int:
    if len(containers) > 1:
        for index, container in enumerate(containers):
            if last_named(container.get("env") or [], "name", GENERATED_COMMAND.key) is not None:
                return index
    return 0
