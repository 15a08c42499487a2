"""The size of /dev/shm, where Ray keeps its object store. Touches the memory volume mounted there, or adds one."""

from itertools import count
from posixpath import normpath

from webhook.kube import quantity
from webhook.kube.fields import LIMITS, MOUNTS, REQUESTS, VOLUMES, Field
from webhook.kube.objects import Object, dig
from webhook.kube.pods import ceiling_in
from webhook.mutations.pod import RayPod
from webhook.notes import Cause
from webhook.policy.plan import Plan
from webhook.policy.settings import Setting
from webhook.rank import Rank

PATH = "/dev/shm"
_OUR_VOLUME = "raypolicy-shm"


def apply(pod: RayPod, plan: Plan) -> None:
    setting = plan.settings.get("shm")
    memory_cause = pod.cause_of(LIMITS("memory"), REQUESTS("memory"))
    if not (setting or memory_cause):
        return
    volumes = mounted_volumes(pod)
    if not all(map(is_memory, volumes.values())):
        if setting:
            pod.warn(f"{setting} is not applied: the volume at {PATH} is not a memory emptyDir.", setting.cause)
        return
    writers = {field: _size_writer(pod, field, volume) for field, volume in volumes.items()}
    if setting and setting.rank > max(writers.values(), default=Rank.NOBODY):
        _apply_setting(pod, setting, volumes)
    elif (
        memory_cause
        and Rank.RECORDED not in writers.values()
        and (memory := ceiling_in(pod.chosen_resources(), "memory"))
    ):
        for field in (field for field, writer in writers.items() if writer is Rank.KUBERAY):
            _resize(pod, field, volumes[field], memory, memory_cause)


def mounted_volumes(pod: RayPod) -> dict[Field, Object]:
    """By field name. There can be two, as KubeRay takes `/dev/shm/` for another path and adds its own."""
    volumes = {}
    for mount in pod.container.get("volumeMounts") or ():
        path = mount.get("mountPath") or ""
        if path == PATH or ("shm" in path and normpath(f"/{path.lstrip('/')}") == PATH):
            field = VOLUMES(str(mount.get("name")))
            volumes[field] = pod.get(field) or {}
    return volumes


def is_memory(volume: Object) -> bool:
    return bool(dig(volume, ("emptyDir", "medium")) == "Memory")


def size_of(volume: Object) -> int | None:
    return quantity.parse_or_none(dig(volume, ("emptyDir", "sizeLimit")))


def _size_writer(pod: RayPod, field: Field, volume: Object) -> Rank:
    """An author who mounts a volume and gives it no size leaves the size open."""
    writer = pod.writer(field)
    return Rank.NOBODY if writer is Rank.AUTHOR and size_of(volume) is None else writer


def _apply_setting(pod: RayPod, setting: Setting, volumes: dict[Field, Object]) -> None:
    size, share = setting.value
    store = pod.start.object_store_bytes * quantity.UNIT
    limit, memory = pod.amount(LIMITS("memory")), ceiling_in(pod.container.get("resources"), "memory")
    if share and memory:
        size = max(quantity.scaled("memory", memory, share), store)
    elif share and share < 1:
        report = pod.problems if setting.rank is Rank.ANNOTATION else pod.warnings
        report.append(
            setting.note("the Ray container has no memory to take a share of. Set its memory, or give a size.")
        )
        return
    elif size and limit and size > limit:
        has = quantity.spell("memory", limit)
        pod.problems.append(
            setting.note(f"above the memory limit of {has}, which includes it. Use at most {has}, or auto.")
        )
        return
    elif size and size < store:
        needs = quantity.spell("memory", store)
        pod.problems.append(setting.note(f"below --object-store-memory, which lives in it. Use at least {needs}."))
        return
    for field, volume in (volumes or _mount_new_volume(pod, setting.cause)).items():
        _resize(pod, field, volume, size, setting.cause)


def _mount_new_volume(pod: RayPod, cause: Cause) -> dict[Field, Object]:
    names = (f"{_OUR_VOLUME}-{number}" if number > 1 else _OUR_VOLUME for number in count(1))
    name = next(name for name in names if pod.get(VOLUMES(name)) is None)
    pod.set(MOUNTS(PATH), {"name": name}, cause)
    return {VOLUMES(name): {"emptyDir": {"medium": "Memory"}}}


def _resize(pod: RayPod, field: Field, volume: Object, size: int | None, cause: Cause) -> None:
    empty_dir = {key: value for key, value in volume["emptyDir"].items() if key != "sizeLimit"}
    if size is not None:
        empty_dir["sizeLimit"] = quantity.spell("memory", size)
    pod.set(field, volume | {"emptyDir": empty_dir}, cause)
