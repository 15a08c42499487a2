"""Makes Ray and its autoscaler agree with the pod.

Touches RAY_OVERRIDE_RESOURCES on a pod, whose `ray start` is already written, and rayStartParams or the group's
resources on a template.
"""

import orjson

from webhook.kube import quantity
from webhook.kube.objects import Json, Object, map_at
from webhook.mutations import start_command
from webhook.mutations.pod import RayPod, amount_in
from webhook.mutations.start_command import FLAGS, OVERRIDE_FIELD
from webhook.policy.catalog import MIG_PREFIX, TPU
from webhook.policy.plan import Plan

GPU_MEMORY = "gpu_memory"
_TYPE_PREFIX = "accelerator_type:"
_RAY_NAMES = {TPU: "TPU", "aws.amazon.com/neuroncore": "neuron_cores", "habana.ai/gaudi": "HPU"}
_RAY_NAMES |= {"cpu": "CPU", "memory": "memory"}
_CUSTOM_FIELD = "rayStartParams.resources"

# By Ray resource: the value and its cause.
Updates = dict[str, tuple[Json, str]]


def apply(pod: RayPod, plan: Plan) -> None:
    resources = pod.chosen_resources()
    causes = _causes(pod, resources)
    if not (causes or pod.grant):
        return
    told = _told(pod)
    ours = _told_by_us(pod)
    updates = _size_updates(pod, resources, causes, told, ours) | _grant_updates(pod, told, ours)
    updates = {name: update for name, update in updates.items() if update[0] != told.get(name)}
    if updates:
        (_tell_group if pod.is_template else _tell_pod)(pod, updates)


def _ray_name(resource: str) -> str | None:
    return "GPU" if resource.endswith("gpu") or resource.startswith(MIG_PREFIX) else _RAY_NAMES.get(resource)


def _computed(resources: Json) -> dict[str, int]:
    """What KubeRay tells Ray about a container with these resources."""
    found: dict[str, int] = {}
    for resource, value in sorted(map_at(resources, "limits").items()):
        if (name := _ray_name(resource)) and (amount := quantity.parse_or_none(value)):
            found.setdefault(name, quantity.whole(amount))
    if "CPU" not in found and (request := amount_in(resources, "requests", "cpu")):
        found["CPU"] = quantity.whole(request)
    return found


def _told(pod: RayPod) -> Object:
    told = pod.start.resources
    if pod.is_template:
        return told | {name: start_command.number(value) for name, value in map_at(pod.document, "resources").items()}
    return told | (pod.start.override or {})


def _told_by_us(pod: RayPod) -> set[str]:
    """The Ray resources that an earlier pass set, which may be set again."""
    names = {name for name, flag in FLAGS.items() if pod.changes_to(f"rayStartParams.{flag}")}
    for field, old, new, _ in pod.changes:
        if field.startswith("groupResources."):
            names.add(field.partition(".")[2])
        elif field in (OVERRIDE_FIELD, _CUSTOM_FIELD):
            before, after = (
                (
                    start_command.override_of(each)
                    if field == OVERRIDE_FIELD
                    else start_command.custom_resources(str(each))
                )
                or {}
                for each in (old, new)
            )
            names.update(name for name, value in after.items() if before.get(name) != value)
    return names


def _size_updates(pod: RayPod, resources: Object, causes: dict[str, str], told: Object, ours: set[str]) -> Updates:
    computed = _computed(resources)
    wanted = dict(computed)
    if pod.cpu_limit_is_derived:
        wanted["CPU"] = quantity.whole(pod.amount("requests.cpu") or 0)
    if "memory" not in wanted and (request := pod.amount("requests.memory")):
        wanted["memory"] = quantity.whole(request)
    before = [_computed(baseline) for baseline in pod.baselines]
    if pod.is_template and pod.grant:
        causes |= {name: pod.grant.cause for name in wanted if name not in ("CPU", "memory", *causes)}
    updates: Updates = {}
    for name, cause in causes.items():
        value = wanted.get(name, 0)
        if name in told and name not in ours and all(told[name] != each.get(name) for each in before):
            if name == "GPU" and value and not told[name]:
                pod.warnings.append(
                    f"the pod gets {value} GPUs by {cause}, but its own num-gpus of 0 hides them from Ray."
                )
        elif name in told or (value and not (pod.is_template and _is_worked_out(name, value, computed, resources))):
            updates[name] = value, cause
    return updates


def _causes(pod: RayPod, resources: Object) -> dict[str, str]:
    """The Ray resources whose source in the container has changed, and why."""
    causes: dict[str, str] = {}
    for side in ("limits", "requests"):
        for baseline in pod.baselines:
            now, then = resources[side], baseline[side]
            for resource in sorted(now.keys() | then.keys()):
                if now.get(resource) != then.get(resource) and (name := _ray_name(resource)) and name not in causes:
                    causes[name] = pod.cause_of(f"{side}.{resource}") or "an earlier change was taken back"
    return causes


def _is_worked_out(name: str, value: int, computed: dict[str, int], resources: Object) -> bool:
    """Whether KubeRay and the autoscaler both reach this value from the template without being told."""
    if name == "GPU":
        return not any(resource.startswith(MIG_PREFIX) for resource in map_at(resources, "limits"))
    return name == "memory" or (name != "HPU" and computed.get(name) == value)


def _grant_updates(pod: RayPod, told: Object, ours: set[str]) -> Updates:
    if pod.grant is None:
        return {}
    gpu_bytes, ray_type, cause = pod.grant
    wanted = {GPU_MEMORY: gpu_bytes} if gpu_bytes else {}
    # A running node finds its own type; only the autoscaler has to be told.
    if ray_type and (pod.is_template or _TYPE_PREFIX + ray_type in told):
        wanted[_TYPE_PREFIX + ray_type] = 1
    stale = {name: 0 for name in sorted(ours) if name == GPU_MEMORY or name.startswith(_TYPE_PREFIX)}
    return {name: (value, cause) for name, value in (stale | wanted).items() if name in ours or name not in told}


def _tell_pod(pod: RayPod, updates: Updates) -> None:
    existing = pod.start.override
    if existing is None:
        pod.warnings.append(_not_told("RAY_OVERRIDE_RESOURCES comes from elsewhere or is not a JSON map", updates))
    else:
        pod.set(OVERRIDE_FIELD, {"value": _merged(existing, updates)}, _joint_cause(updates))


def _tell_group(pod: RayPod, updates: Updates) -> None:
    # KubeRay refuses a group that sizes its nodes in both places.
    if pod.document.get("resources"):
        for name, (value, cause) in updates.items():
            pod.set(f"groupResources.{name}", str(value), cause)
        return
    for name, flag in FLAGS.items():
        if name in updates:
            value, cause = updates.pop(name)
            pod.set(f"rayStartParams.{flag}", str(value), cause)
    existing = start_command.custom_resources(str(pod.get(_CUSTOM_FIELD) or "{}"))
    if updates and existing is None:
        pod.warnings.append(_not_told("rayStartParams.resources is not a plain JSON map", updates))
    elif updates and existing is not None:
        # The one quoting that the shell, KubeRay and the autoscaler all read. No key has a quote in it.
        pod.set(_CUSTOM_FIELD, f"'{_merged(existing, updates)}'", _joint_cause(updates))


def _merged(existing: Object, updates: Updates) -> str:
    merged = existing | {name: value for name, (value, _) in updates.items()}
    return orjson.dumps(merged, option=orjson.OPT_SORT_KEYS).decode()


def _joint_cause(updates: Updates) -> str:
    return " + ".join(sorted({cause for _, cause in updates.values()}))


def _not_told(reason: str, updates: Updates) -> str:
    return f"{reason}, so Ray was not told of the change. Add this to it yourself: {_merged({}, updates)}"
