"""Mounts volumes by path. Touches the main container's mounts, and adds volumes to the pod."""

import re
from itertools import count
from pathlib import PurePosixPath

from webhook.kube.fields import MOUNTS, VOLUMES, Field, in_container
from webhook.kube.objects import Object, dig, text_at
from webhook.kube.pods import containers_in
from webhook.mutations.pod import Pod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.schema.sources import MOUNT_OPTIONS
from webhook.policy.values import plain_path
from webhook.rank import Rank

_CLAIM = "persistentVolumeClaim"


def apply(pod: Pod, plan: Plan) -> None:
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
        if pod.get(volume) is None:
            pod.set(volume, source, setting.cause)
        elif _is_read_only(source) and not _is_read_only(pod.get(volume)):
            options["readOnly"] = True
        elif _is_read_only(pod.get(volume)) and not (_is_read_only(source) or options.get("readOnly")):
            pod.warn(f"{setting.cause} is read-only, as the pod's own volume for that claim is.", setting.cause)
        for mount in mounts or [field]:
            _move_sharers(pod, pod.get(mount), {"name": volume.key, **options}, setting.cause)
            pod.set(mount, {"name": volume.key, **options}, setting.cause)


def _is_read_only(source: Object) -> bool:
    return bool(dig(source, (_CLAIM, "readOnly")))


def _move_sharers(pod: Pod, old: Object | None, new: Object, cause: Cause) -> None:
    """Give the new volume to each other container that shared the files of a mount that is being replaced.

    The old volume stays, as a container may use another part of that volume.
    """
    if old is None or (old.get("name"), old.get("subPath")) == (new["name"], new.get("subPath")):
        return
    folder = PurePosixPath("/", text_at(old, "subPath"))
    others = [other for other in containers_in(pod.arrived_spec) if other.get("name") not in (None, pod.container_name)]
    for name, mount in [(other["name"], own) for other in others for own in pod.value_in(other, MOUNTS) or ()]:
        part = PurePosixPath("/", text_at(mount, "subPath"))
        if mount.get("name") == old.get("name") and part.is_relative_to(folder) and mount.get("mountPath"):
            below = "/".join(PurePosixPath(new.get("subPath") or "", part.relative_to(folder)).parts)
            moved = mount | {"name": new["name"], "subPath": below, "mountPath": None}
            moved = {key: value for key, value in moved.items() if value not in (None, "")}
            pod.set(in_container(name, MOUNTS(mount["mountPath"])), moved, cause)


def mounts_at(pod: Pod, path: str) -> list[Field]:
    """List the mounts at a path in any spelling, as Kubernetes mounts one spelling over another."""
    return [MOUNTS(spelling) for spelling in volumes_at(pod, path)]


def volumes_at(pod: Pod, path: str) -> dict[str, str]:
    """Return the name of the volume that is mounted at each spelling of a path."""
    found = {}
    for mount in pod.value(MOUNTS) or ():
        spelling = mount.get("mountPath")
        if spelling == path or (spelling and plain_path(spelling) == path):
            found[spelling] = str(mount.get("name"))
    return found


def free_volume(pod: Pod, name: str) -> Field:
    """Return a volume that the pod lacks, by a name or by that name with a number."""
    candidates = (VOLUMES(f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(field for field in candidates if pod.get(field) is None)


def _volume_for(pod: Pod, path: str, source: Object, mounts: list[Field]) -> Field:
    # The kubelet cannot start a pod that has two volumes for one claim.
    claim = dig(source, (_CLAIM, "claimName"))
    for volume in pod.value(VOLUMES) or ():
        if claim and dig(volume, (_CLAIM, "claimName")) == claim:
            return VOLUMES(str(volume.get("name")))
    name = "raypolicy-" + (re.sub(r"[^a-z0-9]+", "-", path.lower())[-40:].strip("-") or "volume")
    # Containers that are given one source at one path share one volume.
    ours = [VOLUMES(name)] if pod.changes_to(VOLUMES(name)) else []
    mounted = [VOLUMES(str(pod.get(mount).get("name"))) for mount in mounts]
    return next((field for field in mounted + ours if field.same(pod.get(field), source)), None) or free_volume(
        pod, name
    )
