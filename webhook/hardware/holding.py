"""The one answer to "which accelerators does this container hold?", in all the ways there are to hold one."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from webhook.hardware import claims
from webhook.hardware.claims import Inventory
from webhook.kinds.pod_sets import PodSet, faults_in
from webhook.kube import pods, quantity
from webhook.kube.devices import CLASS_PREFIX
from webhook.kube.draft import Draft
from webhook.kube.fields import ANNOTATIONS, LIMITS, REQUESTS, Field
from webhook.kube.objects import Json, Object, entries_at, map_at
from webhook.kube.pods import MIG_PREFIX, NEURON_CORE, NEURON_DEVICES, SHARING_ANNOTATIONS, TIME_SHARE, TPU
from webhook.policy.sharing import ALL_CORES, HAMI_CORES, KAI_CONTAINER, KAI_DEVICES, KAI_PREFIX, Sharing, is_annotation

# The resources that size a part of a device, as opposed to counting devices.
_SIZES = re.compile(r"/.*(?:mem|core|tiles|ratio|percent)", re.IGNORECASE)
# Accelerators that are not NVIDIA's, by their vendor or by what they are called. Network devices are not among them.
_OTHER_VENDORS = re.compile(
    r"huawei\.com/(?:ascend|npu)|(?:gpu|npu)\.intel\.com/|(?:cambricon|tenstorrent|mthreads|metax-tech|birentech)\.com/"
    r"|(?:furiosa|rebellions|graphcore|habana|iluvatar)\.ai/|qualcomm\.com/qaic|ibm\.com/spyre|amd\.com/[a-z]px_nps"
    r"|[^/]+/v?(?:npu|xpu|ipu|dcu|gcu|mlu|fpga)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Holding:
    """The accelerators of one container."""

    # Whole devices, MIG slices and time shares by resource, with explicit zeros.
    counts: Mapping[str, int]
    # Those of which the container has at least one.
    resources: list[str]
    # The key and the value of each annotation or resource that asks for a part of a GPU.
    shares: Mapping[str, Json]
    # The accelerators that the catalog has no model for.
    other_vendors: Mapping[str, int]
    # What it gets by Dynamic Resource Allocation: from the pod's claims, or by a limit that names a DeviceClass.
    claimed: Sequence[claims.Request]
    # The resources that only say that its cards are whole, and that must go with those cards.
    marks: Sequence[str] = ()

    @classmethod
    def of(cls, container: Object, pod_annotations: Object, spec: Object, inventory: Inventory) -> "Holding":
        requests, limits = (map_at(container, "resources", side) for side in ("requests", "limits"))
        return cls.of_values(requests, limits, pod_annotations, container, spec, inventory)

    @classmethod
    def of_values(
        cls,
        requests: Object,
        limits: Object,
        annotations: Object,
        container: Object,
        spec: Object,
        inventory: Inventory,
    ) -> "Holding":
        """Read what a container would hold with these requests and limits, in a pod with these annotations."""
        counts, others, catalog = {}, {}, inventory.catalog
        claimed = claims.of_container(container, spec, inventory) if "resourceClaims" in spec else []
        shares = {key: annotations[key] for key in SHARING_ANNOTATIONS if annotations.get(key) is not None}
        if shares and annotations.get(KAI_CONTAINER) not in (None, container.get("name")):
            shares = {}
        elif shares and annotations.get(KAI_DEVICES) is not None:
            shares[KAI_DEVICES] = annotations[KAI_DEVICES]
        for key in _memory_keys(container.get("name")):
            if annotations.get(key) is not None:
                shares[key] = annotations[key]
        extended = {
            name: value
            for side in (requests, limits)
            for name, value in side.items()
            if "/" in name and value is not None
        }
        for name, value in extended.items():
            number = whole(value)
            if name.startswith(CLASS_PREFIX):
                resource = claims.resource_of_class(name.removeprefix(CLASS_PREFIX), inventory)
                claimed += [claims.Request("", resource, number, ())] if resource and number else []
            elif catalog.is_accelerator(name):
                counts[name] = number
            elif name in catalog.found.aliases:
                claimed += [claims.Request("", catalog.found.aliases[name], number, ())] if number else []
            elif number and _OTHER_VENDORS.match(name):
                others[name] = number
            elif number and "gpu" in name:
                shares[name] = value
        resources = [name for name, number in counts.items() if number]
        if len(shares) == 1 and resources and whole(shares.get(HAMI_CORES)) == ALL_CORES:
            return cls(counts, resources, {}, others, claimed, [HAMI_CORES])
        return cls(counts, resources, shares, others, claimed)

    @property
    def devices(self) -> int:
        """How many devices, whole or in part, the container asks for by number."""
        numbers = (whole(value) for key, value in self.shares.items() if key.endswith(("-number", KAI_DEVICES)))
        others = (number for name, number in self.other_vendors.items() if not _SIZES.search(name))
        claimed = (request.number for request in self.claimed)
        return sum(self.counts.values()) + (sum(numbers) + sum(others) + sum(claimed) if self.has_uncounted else 0)

    @property
    def number(self) -> int:
        """How many accelerators the container counts as in bounds and in `when`. A lone share is one."""
        return self.devices or int(self.has_uncounted)

    @property
    def has_uncounted(self) -> bool:
        """Whether the container holds what is not in `counts`: a share, a claim or another vendor's accelerator."""
        return bool(self.shares or self.other_vendors or self.claimed)

    @property
    def is_empty(self) -> bool:
        return not (self.resources or self.has_uncounted)

    @property
    def has_parts_of_others(self) -> bool:
        return any(map(_SIZES.search, self.other_vendors))

    @property
    def fields(self) -> list[Field]:
        """The limits and annotations by which the container holds its accelerators."""
        return [field_of(key) for key in (*self.counts, *self.shares, *self.other_vendors)]

    def is_shared_by(self, sharing: Sharing) -> bool:
        """Whether the container has a share that has keys of its own, and all those keys are one system's."""
        keys = {*self.shares, *(name for name in self.resources if name == TIME_SHARE)}
        return bool(keys) and all(map(sharing.has_key, keys))


def _memory_keys(container_name: str | None) -> tuple[str, str]:
    """Return the annotations by which KAI gives one container a share."""
    return f"{KAI_PREFIX}{container_name}.gpu-memory.request", f"{KAI_PREFIX}{container_name}.gpu-memory.limit"


def whole(value: Json) -> int:
    return quantity.whole(quantity.parse_or_none(value) or 0)


def field_of(key: str) -> Field:
    """Return the limit or the annotation that has a key of a holding."""
    return ANNOTATIONS(key) if is_annotation(key) else LIMITS(key)


@lru_cache(maxsize=1024)
def is_held_by(field: Field) -> bool:
    """Whether a limit or an annotation gives a container a share or another vendor's accelerator."""
    if field.kind is LIMITS:
        return "gpu" in field.key or bool(_OTHER_VENDORS.match(field.key))
    is_kais = field.key in (*SHARING_ANNOTATIONS, KAI_CONTAINER, KAI_DEVICES) or field.key.startswith(KAI_PREFIX)
    return field.kind is ANNOTATIONS and is_kais


def may_be_accelerator(resource: str) -> bool:
    """Whether a resource's name is that of an accelerator or a share, as far as that can be told with no catalog."""
    is_named_otherwise = resource in (TPU, NEURON_CORE, *NEURON_DEVICES) or resource.startswith(MIG_PREFIX)
    return is_named_otherwise or is_held_by(LIMITS(resource))


def for_other_containers(annotations: Object) -> Object:
    """Return those of a pod's annotations that can give a share to another container than the main one."""
    if annotations.get(KAI_CONTAINER) is not None:
        return annotations
    return {key: value for key, value in annotations.items() if key.startswith(KAI_PREFIX)}


def of_main(pod: Draft, inventory: Inventory) -> Holding:
    """Return what the main container holds by now."""
    requests, limits, annotations = (pod.value(kind) or {} for kind in (REQUESTS, LIMITS, ANNOTATIONS))
    return Holding.of_values(requests, limits, annotations, pod.main, pod.arrived_spec, inventory)


def of_pod_set(pod_set: PodSet, inventory: Inventory) -> Holding:
    """Return what the main container held as it arrived."""
    return Holding.of(pod_set.main, map_at(pod_set.pod, "metadata", "annotations"), pod_set.pod["spec"], inventory)


def measure_for(pod: Object, inventory: Inventory) -> Callable[[Object], int]:
    """Return a function from a pod's container to the container's accelerators, in thousandths like every amount.

    A share by annotation goes to one container. Claims are the pod's, so they all count for its first container.
    """
    annotations, amounts = entries_at(pod, "metadata", "annotations"), {}
    claimed = sum(request.number for request in claims.of_pod(pod["spec"], inventory))
    for index, container in enumerate(pods.containers_in(pod["spec"])):
        held = Holding.of(container, for_other_containers(annotations) if index else annotations, {}, inventory)
        amounts[id(container)] = (held.number + (0 if index else claimed)) * quantity.UNIT
    return lambda container: amounts.get(id(container), 0)


def has_accelerator(pod_set: PodSet, inventory: Inventory) -> bool:
    """Whether a pod set is well formed and holds an accelerator in any way."""
    return not faults_in(pod_set) and total(pod_set.pod, inventory) > 0


def total(pod: Object, inventory: Inventory) -> int:
    """Return a pod's accelerators in thousandths, summed as the scheduler sums a resource."""
    return pods.total(pod["spec"], measure_for(pod, inventory))
