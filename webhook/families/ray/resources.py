"""Where a Ray resource keeps its cluster, and what the resource says outside its groups."""

import re
from typing import NamedTuple

import orjson

from webhook.kube.objects import Object, Path, as_text, dig, map_at, text_at

ROLE_LABEL = "ray.io/node-type"
GROUP_LABEL = "ray.io/group"
CLUSTER_SPECS: dict[str, Path] = {
    "RayCluster": ("spec",),
    "RayJob": ("spec", "rayClusterSpec"),
    "RayService": ("spec", "rayClusterConfig"),
    "RayCronJob": ("spec", "jobTemplate", "rayClusterSpec"),
}


class Cluster(NamedTuple):
    """What a Ray resource says outside its groups that bears on the groups. Each of its pod sets shares the value."""

    autoscales: bool = False
    overwrites_command: bool = False
    # The groups whose pods the autoscaler resizes in place.
    resized_groups: frozenset[str] = frozenset()
    # The major and minor version of Ray, or (0, 0) if neither rayVersion nor the head's image says.
    ray_version: tuple[int, ...] = (0, 0)

    @classmethod
    def of(cls, resource: Object) -> "Cluster":
        """Read the value from a Ray resource."""
        autoscales = bool(dig(resource, (*cluster_path(resource), "enableInTreeAutoscaling")))
        return cls(
            autoscales,
            overwrites_command(resource),
            _resized_groups(resource),
            _ray_version(resource) if autoscales else (0, 0),
        )


def cluster_path(resource: Object) -> Path:
    """Return where the cluster's spec is. A RayCronJob's template has a spec of its own only from KubeRay 1.8 on."""
    if resource["kind"] == "RayCronJob" and dig(resource, ("spec", "jobTemplate", "spec")) is not None:
        return ("spec", "jobTemplate", "spec", "rayClusterSpec")
    return CLUSTER_SPECS[resource["kind"]]


def overwrites_command(document: Object) -> bool:
    """Whether a resource or a template tells KubeRay to leave the Ray container's command as written."""
    return as_text(dig(document, ("metadata", "annotations", "ray.io/overwrite-container-cmd"))).lower() == "true"


def _resized_groups(resource: Object) -> frozenset[str]:
    text = text_at(resource, "metadata", "annotations", "ray.io/ippr")
    try:
        return frozenset(map_at(orjson.loads(text or "{}"), "groups"))
    except orjson.JSONDecodeError:
        return frozenset()


def _ray_version(resource: Object) -> tuple[int, ...]:
    cluster = dig(resource, cluster_path(resource))
    image = text_at(cluster, "headGroupSpec", "template", "spec", "containers", 0, "image")
    tagged = re.search(r"/ray(?:-ml|-llm)?:([0-9]{1,3})\.([0-9]{1,3})", image)
    found = tagged or re.match(r"([0-9]{1,3})\.([0-9]{1,3})", text_at(cluster, "rayVersion"))
    return tuple(map(int, found.groups())) if found else (0, 0)
