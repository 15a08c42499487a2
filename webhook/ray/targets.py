"""Finds the Ray pods in an object: the pod itself, or the templates of a Ray resource."""

from typing import NamedTuple

import orjson

from webhook.kube.objects import Json, Object, Path, as_text, dig, list_at, map_at, text_at

HEAD = "head"
WORKER = "worker"
SUBMITTER = "submitter"
ROLE_LABEL = "ray.io/node-type"
GROUP_LABEL = "ray.io/group"
_HEAD_GROUP = "headgroup"
CLUSTER_SPECS: dict[str, Path] = {
    "RayCluster": ("spec",),
    "RayJob": ("spec", "rayClusterSpec"),
    "RayService": ("spec", "rayClusterConfig"),
    "RayCronJob": ("spec", "jobTemplate", "rayClusterSpec"),
}
_KUBERAY_LABELS = {
    "ray.io/is-ray-node": "yes",
    "app.kubernetes.io/name": "kuberay",
    "app.kubernetes.io/created-by": "kuberay-operator",
}


class Cluster(NamedTuple):
    """What a Ray resource says outside its groups that bears on them."""

    # Whether another Ray resource made it.
    is_owned: bool = False
    autoscales: bool = False
    overwrites_command: bool = False
    resized_groups: frozenset[str] = frozenset()

    @classmethod
    def of(cls, resource: Object) -> "Cluster":
        return cls(
            is_owned_by_ray(resource),
            bool(dig(resource, (*cluster_path(resource), "enableInTreeAutoscaling"))),
            _overwrites_command(resource),
            _resized_groups(resource),
        )


class Target(NamedTuple):
    """One Ray pod, or one group of a Ray resource."""

    role: str
    group: str
    # The pod, or the group spec around a template, and where that is in its resource.
    document: Json
    path: Path
    # For a template, the labels that its pods will have.
    labels: dict[str, str]
    cluster: Cluster = Cluster()
    # Whether it is a submitter with KubeRay's own template, which its author never wrote.
    is_generated: bool = False

    @property
    def is_owned(self) -> bool:
        return self.cluster.is_owned

    @property
    def overwrites_command(self) -> bool:
        """Whether KubeRay is told to leave the Ray container's command as it is."""
        return self.cluster.overwrites_command or _overwrites_command(self.pod)

    @property
    def is_resized_in_place(self) -> bool:
        return self.group in self.cluster.resized_groups

    @property
    def key(self) -> tuple[str, str]:
        """What makes it the same group in another version of its resource."""
        return self.role, self.group

    @property
    def title(self) -> str:
        return title_of(self.role, self.group)

    @property
    def is_template(self) -> bool:
        return bool(self.path)

    @property
    def pod(self) -> Object:
        return map_at(self.document, "template") if self.path else self.document

    def path_to(self, inner: Path) -> Path:
        """Where a part of `document` is in the resource. A submitter's template has no group around it."""
        return self.path + (inner[1:] if self.role == SUBMITTER else inner)

    def with_pod(self, pod: Object) -> "Target":
        return self._replace(document=self.document | {"template": pod} if self.path else pod)


def title_of(role: str, group: str) -> str:
    return HEAD if role == HEAD else f"group {group}" if group else role


def is_ray_resource(document: Json) -> bool:
    return text_at(document, "kind") in CLUSTER_SPECS and text_at(document, "apiVersion").startswith("ray.io/")


def cluster_path(resource: Object) -> Path:
    """In KubeRay 1.8 a RayCronJob's template has metadata and a spec. In earlier ones it is the spec itself."""
    if resource["kind"] == "RayCronJob" and dig(resource, ("spec", "jobTemplate", "spec")) is not None:
        return ("spec", "jobTemplate", "spec", "rayClusterSpec")
    return CLUSTER_SPECS[resource["kind"]]


def is_owned_by_ray(document: Object) -> bool:
    return any(map(is_ray_resource, list_at(document, "metadata", "ownerReferences")))


def suspension(resource: Object) -> tuple[bool, bool]:
    """Whether the resource is suspended, and whether its cluster is."""
    cluster = cluster_path(resource)
    return bool(dig(resource, ("spec", "suspend"))), bool(dig(resource, (*cluster, "suspend")))


def pod_count(target: Target) -> int:
    """How many pods a group has, or 1 for a pod."""
    group = target.document
    if not (target.is_template and target.role == WORKER and isinstance(group, dict)):
        return 1
    replicas, least, most, hosts = (
        count if isinstance(count := group.get(key), int) else None
        for key in ("replicas", "minReplicas", "maxReplicas", "numOfHosts")
    )
    wanted = 0 if group.get("suspend") else max(replicas or 0, least or 0)
    return (wanted if most is None else min(wanted, most)) * (hosts or 1)


def is_finished(resource: Object) -> bool:
    return text_at(resource, "status", "jobDeploymentStatus") in ("Complete", "Failed", "ValidationFailed")


def pod_target(document: Object) -> Target | None:
    labels = map_at(document, "metadata", "labels")
    role = labels.get(ROLE_LABEL)
    if document.get("kind") != "Pod" or role not in (HEAD, WORKER):
        return None
    labels = {key: value if isinstance(value, str) else as_text(value) for key, value in labels.items()}
    return Target(role, labels.get(GROUP_LABEL, ""), document, (), labels)


def template_targets(resource: Object) -> list[Target]:
    cluster = cluster_path(resource)
    workers = list_at(resource, *cluster, "workerGroupSpecs")
    targets, whole = [], Cluster.of(resource)
    if dig(resource, (*cluster, "headGroupSpec")) is not None:
        targets.append(_template(resource, whole, HEAD, _HEAD_GROUP, (*cluster, "headGroupSpec")))
    for index, worker in enumerate(workers):
        name = as_text(dig(worker, ("groupName",)))
        targets.append(_template(resource, whole, WORKER, name, (*cluster, "workerGroupSpecs", index)))
    return targets


def targets_in(document: Object) -> list[Target]:
    if is_ray_resource(document):
        return template_targets(document)
    return [target] if (target := pod_target(document)) else []


def _overwrites_command(document: Object) -> bool:
    return as_text(dig(document, ("metadata", "annotations", "ray.io/overwrite-container-cmd"))).lower() == "true"


def _resized_groups(resource: Object) -> frozenset[str]:
    try:
        return frozenset(
            map_at(orjson.loads(text_at(resource, "metadata", "annotations", "ray.io/ippr") or "{}"), "groups")
        )
    except orjson.JSONDecodeError:
        return frozenset()


def _template(resource: Object, whole: Cluster, role: str, group: str, path: Path) -> Target:
    document = dig(resource, path)
    written = map_at(document, "template", "metadata", "labels") | map_at(document, "labels")
    labels = _KUBERAY_LABELS | {key: as_text(value) for key, value in written.items()}
    # The cluster that a job or service makes gets a random suffix, so here only the label's presence is right.
    cluster = text_at(resource, "metadata", "name")
    labels |= {ROLE_LABEL: role, GROUP_LABEL: group, "ray.io/cluster": cluster}
    return Target(role, group, document, path, labels, whole)
