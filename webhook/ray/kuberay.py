"""What KubeRay adds when it makes a pod from a template, and what it works out for `ray start`."""

from webhook.kube import quantity
from webhook.kube.fields import VOLUMES
from webhook.kube.objects import Json, Object, dig, map_at, text_at
from webhook.kube.pods import amount_in
from webhook.ray.targets import HEAD, Target

MIG_PREFIX = "nvidia.com/mig-"
TPU = "google.com/tpu"
NEURON_CORE = "aws.amazon.com/neuroncore"
NEURON_DEVICES = ("aws.amazon.com/neuron", "aws.amazon.com/neurondevice")
NEURON_CORES = "neuron_cores"
# KubeRay passes these on in a quoted --resources of its own.
QUOTED_RESOURCES = (TPU, NEURON_CORE)
SHM_VOLUME = VOLUMES("shared-mem")
_AUTOSCALER = "autoscaler"
_SUBMITTER = "ray-job-submitter"
_COLLECTOR = "ray-history-collector"
_WORKER_INIT = "wait-gcs-ready"
_NAME_LENGTH = 50
_RAY_NAMES = {
    "cpu": "CPU",
    "memory": "memory",
    TPU: "TPU",
    **dict.fromkeys((NEURON_CORE, *NEURON_DEVICES), NEURON_CORES),
    "habana.ai/gaudi": "HPU",
}


def ray_name(resource: str) -> str | None:
    """Ray's name for a Kubernetes resource."""
    return "GPU" if resource.endswith("gpu") or resource.startswith(MIG_PREFIX) else _RAY_NAMES.get(resource)


def group_resource_name(key: str) -> str:
    """Ray's name for a key of a group's `resources`, whose case KubeRay ignores for those that have a flag."""
    name = ray_name(key.lower())
    return name if name in ("CPU", "GPU", "memory") else key


def neuron_devices(resources: Json) -> int:
    return sum(quantity.whole(amount_in(resources, "limits", each) or 0) for each in NEURON_DEVICES)


def node_resources(resources: Json, cores_per_neuron_device: int | None = None) -> dict[str, int]:
    """What Ray has in a container with these requests and limits, counted as KubeRay counts."""
    found: dict[str, int] = {}
    for resource, value in sorted(map_at(resources, "limits").items()):
        scale = cores_per_neuron_device if resource in NEURON_DEVICES else 1
        if scale and (name := ray_name(resource)) and (amount := quantity.parse_or_none(value)):
            found.setdefault(name, quantity.whole(amount) * scale)
    if "CPU" not in found and (request := amount_in(resources, "requests", "cpu")):
        found["CPU"] = quantity.whole(request)
    return found


def worked_out_by_autoscaler(resources: Json) -> frozenset[str]:
    """The Ray resources that both KubeRay and the autoscaler take from such a container. MIG slices are not."""
    has_slices = any(resource.startswith(MIG_PREFIX) for resource in map_at(resources, "limits"))
    return frozenset(("CPU", "memory", "TPU") if has_slices else ("CPU", "memory", "TPU", "GPU"))


def runs_autoscaler(target: Target) -> bool:
    if target.role != HEAD or target.is_template:
        return False
    return any(container.get("name") == _AUTOSCALER for container in target.pod["spec"]["containers"])


def is_own_account(target: Target, account: str) -> bool:
    """Whether this is the account that KubeRay makes for a head pod's autoscaler."""
    cluster = text_at(target.pod, "metadata", "labels", "ray.io/cluster")[-_NAME_LENGTH:]
    return runs_autoscaler(target) and account == (cluster if cluster[:1].isalpha() else "r" + cluster[1:])


def is_own_container(target: Target, container: Object) -> bool:
    """Whether KubeRay added a container other than Ray's. They are known by name only."""
    name = container.get("name")
    if target.is_template:
        # In SidecarMode, a RayJob's submitter is already in the template of the cluster that it makes.
        return target.is_owned and target.role == HEAD and name == _SUBMITTER
    if target.role == HEAD:
        return name in (_AUTOSCALER, _SUBMITTER, _COLLECTOR)
    return name == _COLLECTOR or (name == _WORKER_INIT and not container.get("restartPolicy"))


def will_add_shm(target: Target) -> bool:
    """Whether the pods of a template that mounts nothing at /dev/shm get a volume the size of their memory."""
    return target.is_template and dig(target.document, ("rayStartParams", "plasma-directory")) is None
