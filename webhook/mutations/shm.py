"""Sizes /dev/shm, which a framework's processes share. Touches the memory volume mounted there, or adds one."""

from webhook.hardware import holding
from webhook.hardware.facts import Grant
from webhook.kube import quantity
from webhook.kube.fields import MEMORY_LIMIT, MEMORY_REQUEST, MOUNTS, VOLUMES, Field
from webhook.kube.objects import Object, dig
from webhook.kube.pods import ceiling_in
from webhook.mutations.pod import Pod, ShmUser
from webhook.mutations.volumes import free_volume, volumes_at
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.settings import Setting
from webhook.rank import Rank
from webhook.record.format import PREFIX

PATH = "/dev/shm"
_OUR_VOLUME = "raypolicy-shm"
_TOO_SMALL = Cause("the runtime's 64 MiB are too little for NCCL and data loaders")


def apply(pod: Pod, plan: Plan, grant: Grant | None) -> tuple[int, Cause] | None:
    """Size /dev/shm by the setting or by a changed memory, and return the bytes that the framework must keep to."""
    setting = plan.settings.get("shm")
    if not setting and pod.pod_set.family.operator.lacks_shm:
        _mount_for_accelerators(pod, plan, grant)
    memory_cause = pod.cause_of(MEMORY_LIMIT, MEMORY_REQUEST)
    if not (setting or memory_cause):
        return None
    volumes, user = mounted_volumes(pod), pod.shm_user()
    writers = {field: _size_writer(pod, field, volume) for field, volume in volumes.items()}
    sized = None
    if not all(map(is_memory, volumes.values())):
        if setting:
            pod.warn(f"{setting} is not applied: the volume at {PATH} is not a memory emptyDir.", setting.cause)
    elif setting and setting.rank > max(writers.values(), default=Rank.NOBODY):
        sized = (size, setting.cause) if (size := _apply_setting(pod, setting, volumes, user)) else None
    elif memory_cause and Rank.RECORDED not in writers.values():
        _follow_memory(
            pod, {field: volumes[field] for field in volumes if writers[field] is Rank.OPERATOR}, memory_cause
        )
    if memory_cause and not sized:
        _warn_if_above_memory(pod, memory_cause)
    return user.fit(sized, shm_follows_request=all(writer is Rank.OPERATOR for writer in writers.values()))


def mounted_volumes(pod: Pod) -> dict[Field, Object]:
    """Return the volumes at /dev/shm. There can be two, as KubeRay takes `/dev/shm/` for another path."""
    fields = [VOLUMES(name) for name in volumes_at(pod, PATH).values()]
    return {field: pod.get(field) or {} for field in fields}


def is_memory(volume: Object) -> bool:
    """Whether a volume is an emptyDir in memory."""
    return bool(dig(volume, ("emptyDir", "medium")) == "Memory")


def size_of(volume: Object) -> int | None:
    """Return an emptyDir's size limit, if the volume has one."""
    return quantity.parse_or_none(dig(volume, ("emptyDir", "sizeLimit")))


def _size_writer(pod: Pod, field: Field, volume: Object) -> Rank:
    """Return who sized a volume. An author who mounts a volume and gives no size leaves the size open."""
    writer = pod.writer(field)
    return Rank.NOBODY if writer is Rank.AUTHOR and size_of(volume) is None else writer


def _follow_memory(pod: Pod, operators: dict[Field, Object], cause: Cause) -> None:
    if memory := ceiling_in(pod.authorship.chosen_resources(pod), "memory"):
        for field, volume in operators.items():
            _resize(pod, field, volume, memory, cause)


def _warn_if_above_memory(pod: Pod, cause: Cause) -> None:
    limit = pod.amount(MEMORY_LIMIT)
    sizes = [size_of(volume) or 0 for volume in mounted_volumes(pod).values() if is_memory(volume)]
    if limit and max(sizes, default=0) > limit:
        memory, shm = (quantity.readable("memory", amount) for amount in (limit, max(sizes)))
        effect = "The pod is killed if it fills that. Ask for more memory, or for a smaller shm."
        pod.warn(f"the memory limit of {memory} (from {cause}) is below the {shm} of the pod's {PATH}. {effect}", cause)


def _apply_setting(pod: Pod, setting: Setting, volumes: dict[Field, Object], user: ShmUser) -> int | None:
    """Resize or add the volume by the setting, and return the new size, if any."""
    size: int | None
    size, share = setting.value
    limit = pod.amount(MEMORY_LIMIT)
    if share and (memory := ceiling_in(pod.resources, "memory")):
        size = min(max(quantity.scaled("memory", memory, share), user.shm_with_room), limit or quantity.LARGEST)
    elif share and share < 1:
        report = pod.problems if setting.rank is Rank.ANNOTATION else pod.warnings
        lack = f"the {pod.pod_set.family.main_title} container has no memory to take a share of"
        report.append(setting.note(f"{lack}. Set its memory, or give a size."))
        return None
    elif size and limit and size > limit:
        has = quantity.spell("memory", limit)
        pod.problems.append(
            setting.note(f"above the memory limit of {has}, which includes it. Use at most {has}, or auto.")
        )
        return None
    elif size and size < user.own_size:
        needs = quantity.spell("memory", user.own_size)
        pod.problems.append(setting.note(f"below {user.setting}, which lives in it. Use at least {needs}."))
        return None
    for field, volume in (volumes or _mount_new_volume(pod, setting.cause)).items():
        _resize(pod, field, volume, size, setting.cause)
    return size


def _mount_new_volume(pod: Pod, cause: Cause) -> dict[Field, Object]:
    volume = free_volume(pod, _OUR_VOLUME)
    pod.set(MOUNTS(PATH), {"name": volume.key}, cause)
    return {volume: {"emptyDir": {"medium": "Memory"}}}


def _mount_for_accelerators(pod: Pod, plan: Plan, grant: Grant | None) -> None:
    """Give a pod that got accelerators a /dev/shm as large as its memory, as KubeRay would, but within the caps.

    A pod whose author wrote the accelerators has asked for nothing, and gets only a warning.
    """
    if volumes_at(pod, PATH) or pod.arrived_spec.get("hostIPC") or holding.of_main(pod, plan).is_empty:
        return
    if not grant:
        pod.warn(f"it holds accelerators and mounts no {PATH}, and {_TOO_SMALL}. Set {PREFIX}shm: auto.")
        return
    sizes = [ceiling_in(pod.resources, "memory") or None]
    sizes += (cap.most for cap in plan.caps if cap.resource == "shm")
    if 0 not in sizes:
        cause = Cause.joint((_TOO_SMALL, grant.cause))
        for field, volume in _mount_new_volume(pod, cause).items():
            _resize(pod, field, volume, min(filter(None, sizes), default=None), cause)


def _resize(pod: Pod, field: Field, volume: Object, size: int | None, cause: Cause) -> None:
    empty_dir = volume["emptyDir"].copy()
    empty_dir.pop("sizeLimit", None)
    if size is not None:
        empty_dir["sizeLimit"] = quantity.spell("memory", size)
    pod.set(field, volume | {"emptyDir": empty_dir}, cause)
