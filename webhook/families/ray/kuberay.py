"""What KubeRay works out for `ray start` from a container's requests and limits."""

from functools import lru_cache

from webhook.kube import quantity
from webhook.kube.objects import Json, Object, entries_at
from webhook.kube.pods import MIG_PREFIX, NEURON_CORE, NEURON_DEVICES, TPU, amount_in

NEURON_CORES = "neuron_cores"
# KubeRay passes these on in a quoted --resources of its own.
QUOTED_RESOURCES = (TPU, NEURON_CORE)
_RAY_NAMES = {"cpu": "CPU", "memory": "memory", TPU: "TPU", "habana.ai/gaudi": "HPU"}
_RAY_NAMES |= dict.fromkeys((NEURON_CORE, *NEURON_DEVICES), NEURON_CORES)


@lru_cache(maxsize=256)
def ray_name(resource: str) -> str | None:
    """Return Ray's name for a Kubernetes resource."""
    return "GPU" if resource.endswith("gpu") or resource.startswith(MIG_PREFIX) else _RAY_NAMES.get(resource)


def group_resource_name(key: str) -> str:
    """Return Ray's name for a key of a group's `resources`. KubeRay ignores the case of a key with a flag."""
    name = ray_name(key.lower())
    return name if name in ("CPU", "GPU", "memory") or (name and key in QUOTED_RESOURCES) else key


def neuron_devices(resources: Json) -> int:
    """Count the whole Neuron devices in a container's limits."""
    return sum(quantity.whole(amount_in(resources, "limits", name) or 0) for name in NEURON_DEVICES)


def node_resources(resources: Object, cores_per_neuron_device: int | None = None) -> dict[str, int]:
    """Return the Ray resources of a container with these requests and limits, counted as KubeRay counts."""
    found: dict[str, int] = {}
    limits = resources["limits"]
    for resource in sorted(limits):
        scale = cores_per_neuron_device if resource in NEURON_DEVICES else 1
        name = ray_name(resource)
        if scale and name and name not in found and (amount := quantity.parse_or_none(limits[resource])):
            found[name] = quantity.whole(amount) * scale
    if "CPU" not in found and (request := amount_in(resources, "requests", "cpu")):
        found["CPU"] = quantity.whole(request)
    return found


def worked_out_by_autoscaler(resources: Json) -> frozenset[str]:
    """Name the Ray resources that KubeRay and the autoscaler both derive. MIG slices are not derived."""
    has_slices = any(resource.startswith(MIG_PREFIX) for resource in entries_at(resources, "limits"))
    return frozenset(("CPU", "memory", "TPU") if has_slices else ("CPU", "memory", "TPU", "GPU"))
