"""Makes Ray and its autoscaler agree with the pod.

Touches RAY_OVERRIDE_RESOURCES on a pod, whose `ray start` is already written, and rayStartParams or the group's
resources on a template.
"""

import orjson

from webhook.kube import quantity
from webhook.kube.fields import LIMITS, REQUESTS, Field
from webhook.kube.objects import Json, Object, map_at
from webhook.mutations.pod import RayPod
from webhook.notes import Cause
from webhook.policy.plan import Grant, Plan
from webhook.rank import Rank
from webhook.ray import kuberay, start
from webhook.ray.fields import CUSTOM_RESOURCES, GROUP_RESOURCES, RESOURCE_OVERRIDES, START_PARAMS
from webhook.ray.kuberay import MIG_PREFIX
from webhook.ray.start import FLAGS

GPU_MEMORY = "gpu_memory"
_TYPE_PREFIX = "accelerator_type:"
_TAKEN_BACK = Cause("an earlier change was taken back")
_UNREADABLE = {
    RESOURCE_OVERRIDES: "RAY_OVERRIDE_RESOURCES comes from elsewhere or is not a JSON map",
    CUSTOM_RESOURCES: "rayStartParams.resources is not a plain JSON map",
}

# By Ray resource: the amount and its cause.
Updates = dict[str, tuple[Json, Cause]]


def apply(pod: RayPod, plan: Plan) -> None:
    resources = pod.chosen_resources()
    causes = _causes(pod, resources)
    if not (causes or plan.grant):
        return
    advertised = _advertised(pod)
    writers = pod.authorship.node_resource_writers(pod, advertised)
    updates = _size_updates(pod, plan, resources, causes, advertised, writers)
    if plan.grant:
        updates |= _grant_updates(pod, plan.grant, writers)
    updates = {name: update for name, update in updates.items() if update[0] != advertised.get(name)}
    if pod.is_template:
        _tell_group(pod, updates)
    elif updates:
        _add_to_map(pod, RESOURCE_OVERRIDES, updates)


def _advertised(pod: RayPod) -> Object:
    """The resources that the node would advertise as things stand."""
    given = pod.start
    if pod.is_template:
        return given.resources | {
            name: start.number(value) for name, value in map_at(pod.document, "resources").items()
        }
    return given.resources | (given.override or {})


def _size_updates(
    pod: RayPod, plan: Plan, resources: Object, causes: dict[str, Cause], advertised: Object, writers: dict[str, Rank]
) -> Updates:
    computed = kuberay.node_resources(resources)
    wanted = dict(computed)
    if plan.cpu_limit_is_derived:
        wanted["CPU"] = quantity.whole(pod.amount(REQUESTS("cpu")) or 0)
    if "memory" not in wanted and (request := pod.amount(REQUESTS("memory"))):
        wanted["memory"] = quantity.whole(request)
    if pod.is_template and plan.grant:
        causes |= {name: plan.grant.cause for name in wanted if name not in ("CPU", "memory", *causes)}
    updates: Updates = {}
    for name, cause in causes.items():
        value = wanted.get(name, 0)
        if writers.get(name) is Rank.AUTHOR:
            if name == "GPU" and value and not advertised[name]:
                pod.warn(f"the pod gets {value} GPUs by {cause}, but its own num-gpus of 0 hides them from Ray.", cause)
        elif name in advertised or (
            value and not (pod.is_template and _is_worked_out(name, value, computed, resources))
        ):
            updates[name] = value, cause
    return updates


def _causes(pod: RayPod, resources: Object) -> dict[str, Cause]:
    """The Ray resources whose source in the container has changed, and why."""
    causes: dict[str, Cause] = {}
    for side in (LIMITS, REQUESTS):
        for baseline in pod.authorship.baselines:
            now, then = resources[side.name], baseline[side.name]
            for resource in sorted(now.keys() | then.keys()):
                if now.get(resource) != then.get(resource) and (name := kuberay.ray_name(resource)):
                    causes.setdefault(name, pod.cause_of(side(resource)) or _TAKEN_BACK)
    return causes


def _is_worked_out(name: str, value: int, computed: dict[str, int], resources: Object) -> bool:
    """Whether KubeRay and the autoscaler both reach this value from the template without being told."""
    if name == "GPU":
        return not any(resource.startswith(MIG_PREFIX) for resource in map_at(resources, "limits"))
    return name == "memory" or (name != "HPU" and computed.get(name) == value)


def _grant_updates(pod: RayPod, grant: Grant, writers: dict[str, Rank]) -> Updates:
    gpu_bytes, ray_type, cause = grant
    wanted = {GPU_MEMORY: gpu_bytes} if gpu_bytes else {}
    # A running node finds its own type; only the autoscaler has to be told.
    if ray_type and (pod.is_template or _TYPE_PREFIX + ray_type in writers):
        wanted[_TYPE_PREFIX + ray_type] = 1
    earlier = {name: 0 for name in sorted(writers) if name == GPU_MEMORY or name.startswith(_TYPE_PREFIX)}
    return {name: (value, cause) for name, value in (earlier | wanted).items() if writers.get(name) is not Rank.AUTHOR}


def _tell_group(pod: RayPod, updates: Updates) -> None:
    # KubeRay refuses a group that sizes its nodes in both places.
    if pod.document.get("resources"):
        for name, (value, cause) in updates.items():
            pod.set(GROUP_RESOURCES(name), str(value), cause)
        return
    for name, flag in FLAGS.items():
        if name in updates:
            value, cause = updates.pop(name)
            pod.set(START_PARAMS(flag), str(value), cause)
    if updates:
        _add_to_map(pod, CUSTOM_RESOURCES, updates)


def _add_to_map(pod: RayPod, field: Field, updates: Updates) -> None:
    amounts = {name: amount for name, (amount, _) in updates.items()}
    existing = start.resource_map(field, pod.get(field))
    if existing is not None:
        cause = Cause.joint(sorted(cause for _, cause in updates.values()))
        pod.set(field, start.spelled(field, existing | amounts), cause)
        return
    wanted = orjson.dumps(amounts, option=orjson.OPT_SORT_KEYS).decode()
    pod.warn(f"{_UNREADABLE[field]}, so Ray was not told of the change. Add this to it yourself: {wanted}")
