"""The fields that size a Ray node: a group's fields beside its template, and the env that Ray reads."""

from webhook.kube import shape
from webhook.kube.fields import ENV, Base, FieldKind, Form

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

_TEXTS = dict.fromkeys(("rayStartParams", "resources", "labels"), shape.MapOf(shape.Scalar))
GROUP_SHAPE: shape.Shape = {"template": shape.POD, **_TEXTS, "numOfHosts": int}
