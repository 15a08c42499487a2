"""The one answer to "which accelerators does this container hold?", in all the ways there are to hold one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from webhook.kube import pods, quantity
from webhook.kube.draft import Draft
from webhook.kube.objects import Json, Object, map_at
from webhook.policy.catalog import Catalog

# KAI Scheduler shares a GPU by these annotations, with no resource.
SHARING_ANNOTATIONS = ("gpu-fraction", "gpu-memory")
# Accelerators that are not NVIDIA's, by their vendor or by what they are called. Network devices are not among them.
_OTHER_VENDORS = re.compile(
    r"huawei\.com/(?:ascend|npu)|(?:gpu|npu)\.intel\.com/|(?:cambricon|tenstorrent|mthreads|metax-tech|birentech)\.com/"
    r"|(?:furiosa|rebellions|graphcore|habana|iluvatar)\.ai/|qualcomm\.com/qaic|ibm\.com/spyre|amd\.com/[a-z]px_nps"
    r"|[^/]+/v?(?:npu|xpu|ipu|dcu|gcu|mlu|fpga)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Holding:
    """The accelerators of one container. Read the value anew after an edit, as mutations change what a pod holds."""

    # Whole devices and MIG slices by resource, with explicit zeros.
    counts: Mapping[str, int]
    # The key and the value of each annotation or resource that asks for a part of a GPU.
    shares: Mapping[str, Json]
    # The accelerators that the catalog has no model for.
    other_vendors: Mapping[str, int]
    has_claims: bool

    @classmethod
    def of(cls, container: Object, pod_annotations: Object, catalog: Catalog) -> "Holding":
        """Read what a container holds."""
        resources = container.get("resources") or {}
        counts, others = {}, {}
        shares = {key: pod_annotations[key] for key in SHARING_ANNOTATIONS if key in pod_annotations}
        for name, value in ((resources.get("requests") or {}) | (resources.get("limits") or {})).items():
            if "/" not in name:
                continue
            number = quantity.whole(quantity.parse_or_none(value) or 0)
            if catalog.is_accelerator(name):
                counts[name] = number
            elif number and _OTHER_VENDORS.match(name):
                others[name] = number
            elif number and "gpu" in name:
                shares[name] = value
        return cls(counts, shares, others, bool(resources.get("claims")))

    @property
    def count(self) -> int:
        """How many accelerators the container counts as in bounds and in `when`."""
        return sum(self.counts.values())

    @property
    def resources(self) -> list[str]:
        """The resources of which the container has at least one device or slice."""
        return [name for name, number in self.counts.items() if number]

    @property
    def has_uncounted(self) -> bool:
        """Whether the container has a share, another vendor's accelerator, or a claim, which may be for either."""
        return bool(self.shares or self.other_vendors or self.has_claims)

    @property
    def is_empty(self) -> bool:
        """Whether the container holds no accelerator in any way."""
        return not (self.resources or self.has_uncounted)


def of_main(pod: Draft, catalog: Catalog) -> Holding:
    """Return what the main container holds."""
    return Holding.of(pod.container, map_at(pod.pod, "metadata", "annotations"), catalog)


def of_every(pod: Draft, catalog: Catalog) -> list[Holding]:
    """Return what each container holds, the init containers included."""
    annotations = map_at(pod.pod, "metadata", "annotations")
    return [Holding.of(container, annotations, catalog) for container in pods.containers_in(pod.spec)]


def amount(container: Object, catalog: Catalog) -> int:
    """Return a container's accelerators in thousandths, like every other amount."""
    return Holding.of(container, {}, catalog).count * quantity.UNIT


def total(spec: Object, catalog: Catalog) -> int:
    """Return a pod's accelerators in thousandths, summed as the scheduler sums a resource."""
    return pods.total(spec, lambda container: amount(container, catalog))
