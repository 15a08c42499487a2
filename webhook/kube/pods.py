"""The names of a pod's resources, and readers of its sizes, its account and the signs that admission plugins leave."""

import re
from collections.abc import Callable, Iterable

from webhook.kube import quantity
from webhook.kube.fields import LIMITS, REQUESTS, Field
from webhook.kube.objects import Json, Object, dig, entries_at, list_at, text_at

NVIDIA = "nvidia.com/gpu"
MIG_PREFIX = "nvidia.com/mig-"
# NVIDIA's name for a time-sliced replica, where its plugin is set to rename the resource.
TIME_SHARE = "nvidia.com/gpu.shared"
TPU = "google.com/tpu"
NEURON_CORE = "aws.amazon.com/neuroncore"
NEURON_DEVICES = ("aws.amazon.com/neuron", "aws.amazon.com/neurondevice")
# KAI Scheduler shares a GPU by these annotations, with no resource.
SHARING_ANNOTATIONS = ("gpu-fraction", "gpu-memory")

HUGE_PAGES_PREFIX = "hugepages-"
# A ReplicaSet's pods have this if a Deployment made the ReplicaSet.
DEPLOYMENTS_LABEL = "pod-template-hash"
LIMIT_RANGER = "kubernetes.io/limit-ranger"
_LARGEST_IN_JSON = 2**63 - 1
_LIMIT_RANGER_ENTRY = re.compile(r"(request|limit) for container (\S+)$")
# `$$` is an escaped `$`.
_ENV_REFERENCE = re.compile(r"\$\$|\$\(([^()]*)\)")


def vendor_of(resource: str) -> str:
    return resource.partition("/")[0]


def containers_in(spec: Object) -> list[Object]:
    return [*spec["containers"], *(spec.get("initContainers") or ())]


def account_in(spec: Object) -> str:
    return text_at(spec, "serviceAccountName") or text_at(spec, "serviceAccount")


def default_pull_policy(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def has_devices(pod: Json) -> bool:
    """Whether a pod or a template, of any shape, has an extended resource, a claim or a share by annotation."""
    containers = list_at(pod, "spec", "containers") + list_at(pod, "spec", "initContainers")
    return (
        any(map(has_extended_resource, containers))
        or bool(list_at(pod, "spec", "resourceClaims"))
        or not entries_at(pod, "metadata", "annotations").keys().isdisjoint(SHARING_ANNOTATIONS)
    )


def has_extended_resource(container: Json) -> bool:
    return any("/" in name for name in ceilings_in(dig(container, ("resources",))))


def env_references(entry: Object) -> list[str]:
    """List the names that an env entry uses as $(NAME). Kubernetes fills in only earlier entries."""
    text = entry.get("value")
    return list(filter(None, _ENV_REFERENCE.findall(text))) if isinstance(text, str) and "$(" in text else []


def amount_in(resources: Json, side: str, name: str) -> int | None:
    return quantity.parse_or_none(dig(resources, (side, name)))


def ceiling_in(resources: Json, name: str) -> int | None:
    """Return a resource's limit, or else its request."""
    limit = amount_in(resources, "limits", name)
    return amount_in(resources, "requests", name) if limit is None else limit


def request_in(resources: Json, name: str) -> int | None:
    """Return a resource's request. A limit with no request is also the request."""
    request = amount_in(resources, "requests", name)
    return amount_in(resources, "limits", name) if request is None else request


def ceilings_in(resources: Json) -> Object:
    """Return each resource's limit, or else its request, as written."""
    return entries_at(resources, "requests") | entries_at(resources, "limits")


def has_cpu_or_memory(resources: Json) -> bool:
    """Whether the `resources` of a container or of a pod's spec name CPU or memory, with any amount."""
    return not ceilings_in(resources).keys().isdisjoint(("cpu", "memory"))


def total(spec: Object, measure: Callable[[Object], int | None]) -> int:
    """Sum a measure over a pod as the scheduler does: an init container runs alone, unless it is a sidecar."""
    sidecars = peak = 0
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars += measure(container) or 0
        else:
            peak = max(peak, sidecars + (measure(container) or 0))
    return max(peak, sidecars + sum(measure(container) or 0 for container in spec.get("containers") or ()))


def total_requested(spec: Object, name: str) -> int:
    return total(spec, lambda container: request_in(container.get("resources"), name))


def limit_range_defaults(pod: Object, container_name: str | None) -> frozenset[Field]:
    """Return the requests and limits that a LimitRange gave one container, by the plugin's own note."""
    note = text_at(pod, "metadata", "annotations", LIMIT_RANGER)
    if not note:
        return frozenset()
    found: list[Field] = []
    for entry in note.removeprefix("LimitRanger plugin set: ").split("; "):
        match = _LIMIT_RANGER_ENTRY.search(entry)
        if match and match[2] == container_name:
            kind = REQUESTS if match[1] == "request" else LIMITS
            found += (kind(name.strip()) for name in entry[: match.start()].split(","))
    return frozenset(found)


def default_limits_in(limit_ranges: Iterable[Object]) -> dict[str, dict[str, int]]:
    """Return, by namespace, the lowest limit of each size that LimitRanges give to a container with none."""
    found: dict[str, dict[str, int]] = {}
    for limit_range in limit_ranges:
        for item in list_at(limit_range, "spec", "limits"):
            for name in ("cpu", "memory", "ephemeral-storage") if item.get("type") == "Container" else ():
                if (amount := amount_in(item, "default", name)) is not None:
                    lowest = found.setdefault(text_at(limit_range, "metadata", "namespace"), {})
                    lowest[name] = min(amount, lowest.get(name, _LARGEST_IN_JSON))
    return found


def was_filled_in(pod: Object, spec_key: str, *below: str) -> bool:
    """Whether the pod shows that an admission plugin, not the client, gave a key of the spec its value."""
    # The API server notes what the client sent before any admission plugin runs.
    managers = list_at(pod, "metadata", "managedFields")
    return bool(managers) and all(
        dig(manager, ("fieldsV1", "f:spec", f"f:{spec_key}", *below)) is None for manager in managers
    )
