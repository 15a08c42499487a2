"""A Ray pod under edit, and the containers that KubeRay adds, which must agree with the Ray container.

The autoscaler and a worker's init container talk to the head, so both need Ray's TLS settings and the files that those
name. The autoscaler also reads and writes the head's /tmp/ray.
"""

from webhook.families.ray import node_resources, start, telling
from webhook.families.ray.fields import AUTOSCALER, AUTOSCALER_SIZE, TLS_ENV
from webhook.families.ray.object_store import Store
from webhook.families.ray.pod_set import runs_autoscaler
from webhook.families.ray.start import TYPE_LABEL, TYPE_PREFIX, Start
from webhook.kinds.pod_sets import HEAD
from webhook.kube.fields import ENV, LIMITS, MOUNTS, REQUESTS, Field, in_container, kind_in
from webhook.kube.objects import Object, entries_at, text_at
from webhook.mutations.pod import Decided, Pod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.values import plain_path
from webhook.rank import Rank

_SHARED_ENV = [*TLS_ENV, ENV("RAY_TMPDIR")]
_SESSIONS = "/tmp/ray"
_WAITER = "wait-gcs-ready"
_USUAL_SIZE = Cause("KubeRay drops its own sizes for the autoscaler once any is given")


class RayPod(Pod):
    """A Ray pod or template under edit."""

    def shm_user(self) -> Store:
        return Store(self)

    def other_containers(self) -> dict[str, bool]:
        return super().other_containers() | ({AUTOSCALER: True} if _has_autoscaler(self) else {})

    def containers_to_come(self) -> list[Object]:
        if self.is_template and _has_autoscaler(self):
            return [{"name": AUTOSCALER, "resources": _autoscaler_resources(self)}]
        return []

    def declines_gpus(self) -> bool:
        return bool(self._advertised().get("GPU") == 0)

    def names_model_to_framework(self) -> bool:
        """Whether the author gives Ray an accelerator type, as a resource or as a label."""
        writers = node_resources.writers_of(self, self._advertised())
        has_resource = any(name.startswith(TYPE_PREFIX) and writer is Rank.AUTHOR for name, writer in writers.items())
        return bool(has_resource or Start.of(self).type_label or TYPE_LABEL in self.pod_set.labels)

    def tell_framework(self, plan: Plan, decided: Decided) -> None:
        telling.apply(self, plan, decided)
        _keep_in_step(self)

    def _advertised(self) -> Object:
        return start.on_node(self).advertised | (Start.of(self).resources if self.is_template else {})


def _has_autoscaler(pod: Pod) -> bool:
    """Whether a pod is a head that runs the autoscaler, or a template for such a head."""
    return pod.role == HEAD and (pod.pod_set.shared.autoscales or runs_autoscaler(pod.pod_set))


def _keep_in_step(pod: Pod) -> None:
    """Give the companion the shared settings, if raypolicy has changed any. KubeRay copies a worker template's."""
    name = AUTOSCALER if _has_autoscaler(pod) else _WAITER
    if name == AUTOSCALER and pod.is_template:
        _keep_usual_sizes(pod)
    changed = pod.changed_fields
    is_changed = MOUNTS in [field.kind for field in changed] or not changed.isdisjoint(_SHARED_ENV)
    if not is_changed or (name == _WAITER and (pod.is_template or not pod.container_named(_WAITER))):
        return
    for fields in (_tls_fields(pod), _mounts_above(pod, [_SESSIONS] if name == AUTOSCALER else [])):
        if cause := pod.cause_of(*fields):
            for field in fields:
                pod.set(in_container(name, field), pod.get(field), cause)


def _tls_fields(pod: Pod) -> list[Field]:
    entries = [field for field in _SHARED_ENV if pod.get(field) is not None]
    return entries + _mounts_above(pod, [text_at(pod.get(field), "value") for field in entries])


def _mounts_above(pod: Pod, files: list[str]) -> list[Field]:
    paths = (text_at(mount, "mountPath") for mount in pod.value(MOUNTS) or ())
    return [MOUNTS(path) for path in paths if any(f"{file}/".startswith(plain_path(path) + "/") for file in files)]


def _autoscaler_resources(pod: Pod) -> Object:
    """Return the requests and limits that a head template's autoscaler will run with."""
    given = {side.name: pod.value(kind_in(AUTOSCALER, side)) for side in (REQUESTS, LIMITS)}
    usual = {name: AUTOSCALER_SIZE[name] for name in _left_at_usual_size(pod)}
    return {side: usual | entries_at(given, side) for side in ("requests", "limits")}


def _keep_usual_sizes(pod: Pod) -> None:
    names = _left_at_usual_size(pod)
    if len(names) == len(AUTOSCALER_SIZE):
        return  # With no size given, KubeRay uses its own.
    for name in names:
        for field in _size_fields(name):
            pod.set(field, AUTOSCALER_SIZE[name], _USUAL_SIZE)


def _left_at_usual_size(pod: Pod) -> list[str]:
    """Name the autoscaler's resources that have no size, unless the author gave it any and so chose them all."""
    names = []
    for name in AUTOSCALER_SIZE:
        given = [field for field in _size_fields(name) if pod.get(field) is not None]
        if not given:
            names.append(name)
        elif not all(pod.changes_to(field) and pod.changes_to(field)[0].old is None for field in given):
            return []
    return names


def _size_fields(name: str) -> list[Field]:
    return [in_container(AUTOSCALER, side(name)) for side in (REQUESTS, LIMITS)]
