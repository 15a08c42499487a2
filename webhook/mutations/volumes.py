"""Mounts volumes by path. Touches the main container's mounts, and adds volumes to the pod."""

import re
from itertools import count

from webhook.kube.fields import MOUNTS, VOLUMES, Field
from webhook.kube.objects import Object
from webhook.mutations.pod import PodUnderEdit
from webhook.policy.plan import Plan
from webhook.policy.schema.sources import MOUNT_OPTIONS
from webhook.policy.values import plain_path
from webhook.rank import Rank


def apply(pod: PodUnderEdit, plan: Plan) -> None:
    """Mount each volume of the plan, unless a stronger source has mounted another at the same path."""
    if MOUNTS not in plan.fields_by_kind:
        return
    for field, setting in sorted(plan.fields(MOUNTS)):
        mounts = mounts_at(pod, field.key)
        if setting.rank <= max(map(pod.writer, mounts), default=Rank.NOBODY):
            continue
        source = {key: value for key, value in setting.value.items() if key not in MOUNT_OPTIONS}
        options = {key: setting.value[key] for key in MOUNT_OPTIONS if setting.value.get(key)}
        volume = _volume_for(pod, field.key, source, mounts)
        pod.set(volume, source, setting.cause)
        # The volume that a replaced mount named stays, as another container may use it.
        for mount in mounts or [field]:
            pod.set(mount, {"name": volume.key, **options}, setting.cause)


def mounts_at(pod: PodUnderEdit, path: str) -> list[Field]:
    """List the mounts at a path in any spelling, as Kubernetes mounts one spelling over another."""
    spellings = [mount.get("mountPath") or "" for mount in pod.container.get("volumeMounts") or ()]
    return [
        MOUNTS(spelling) for spelling in spellings if spelling == path or (spelling and plain_path(spelling) == path)
    ]


def free_volume(pod: PodUnderEdit, name: str) -> Field:
    """Return a volume that the pod lacks, by a name or by that name with a number."""
    candidates = (VOLUMES(f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(field for field in candidates if pod.get(field) is None)


def _volume_for(pod: PodUnderEdit, path: str, source: Object, mounts: list[Field]) -> Field:
    mounted = [VOLUMES(str(pod.get(mount).get("name"))) for mount in mounts]
    # The kubelet cannot start a pod that has two volumes for one claim.
    every = [VOLUMES(str(volume.get("name"))) for volume in pod.spec.get("volumes") or ()]
    for field in mounted + (every if "persistentVolumeClaim" in source else []):
        if field.same(pod.get(field), source):
            return field
    return free_volume(pod, "raypolicy-" + (re.sub(r"[^a-z0-9]+", "-", path.lower())[-40:].strip("-") or "volume"))
