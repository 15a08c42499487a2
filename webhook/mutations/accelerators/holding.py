"""Which accelerators a pod holds, in all the ways there are to hold one."""

import re

from webhook.kube import pods, quantity
from webhook.kube.objects import Object, dig, map_at
from webhook.mutations.pod import PodUnderEdit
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


def _extended_resources(container: Object) -> Object:
    resources = container.get("resources")
    if not resources:
        return {}
    both = (resources.get("requests") or {}) | (resources.get("limits") or {})
    return {name: value for name, value in both.items() if "/" in name}


def counted(container: Object, catalog: Catalog) -> dict[str, int]:
    """The container's accelerators by resource, explicit zeros included."""
    return {
        name: quantity.whole(quantity.parse_or_none(value) or 0)
        for name, value in _extended_resources(container).items()
        if catalog.is_accelerator(name)
    }


def amount(container: Object, catalog: Catalog) -> int:
    """A container's accelerators in thousandths, like every other amount."""
    return sum(counted(container, catalog).values()) * quantity.UNIT


def total(spec: Object, catalog: Catalog) -> int:
    return pods.total(spec, lambda container: amount(container, catalog))


def of_other_vendors(container: Object, catalog: Catalog) -> list[str]:
    """The container's accelerators that the catalog has no model for."""
    return [
        name
        for name, value in _extended_resources(container).items()
        if not catalog.is_accelerator(name) and _OTHER_VENDORS.match(name) and quantity.parse_or_none(value)
    ]


def shares_gpu(pod: PodUnderEdit, container: Object, catalog: Catalog) -> bool:
    annotations = map_at(pod.pod, "metadata", "annotations")
    return any(key in annotations for key in SHARING_ANNOTATIONS) or any(
        "gpu" in name
        and not (catalog.is_accelerator(name) or _OTHER_VENDORS.match(name))
        and quantity.parse_or_none(value)
        for name, value in _extended_resources(container).items()
    )


def holds_uncounted(pod: PodUnderEdit, container: Object, catalog: Catalog) -> bool:
    """A share of a GPU, another vendor's accelerator, or a resource claim, which may be for either."""
    return bool(dig(container, ("resources", "claims")) or of_other_vendors(container, catalog)) or shares_gpu(
        pod, container, catalog
    )


def holds_any(pod: PodUnderEdit, container: Object, catalog: Catalog) -> bool:
    return any(counted(container, catalog).values()) or holds_uncounted(pod, container, catalog)
