"""What the manual says of records and sizes, written again with none of the product's code, to check that code by."""

import json
import re
from copy import deepcopy

from kubernetes.utils import parse_quantity

RECORD = "raypolicy.dev/applied"
_NODE_AFFINITY = ("affinity", "nodeAffinity")
_IN_SPEC = {
    "requiredAffinity": (*_NODE_AFFINITY, "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"),
    "preferredAffinity": (*_NODE_AFFINITY, "preferredDuringSchedulingIgnoredDuringExecution"),
}
_NAME_KEYS = {"env": "name", "volumes": "name", "volumeMounts": "mountPath"}


def taken_back(pod):
    """The pod with each change in its record undone. A change that the pod does not have fails the test."""
    pod = deepcopy(pod)
    text = pod["metadata"].get("annotations", {}).pop(RECORD, None)
    for change in json.loads(text)["changes"] if text else ():
        kind, _, key = change["field"].partition(".")
        *above, last = _path_of(kind)
        parent = pod
        for step in above:
            parent = parent[step] if isinstance(step, int) else parent.setdefault(step, {})
        if kind in _NAME_KEYS:
            old, new = (change[side] and {_NAME_KEYS[kind]: key, **change[side]} for side in ("old", "new"))
            _swap(parent.setdefault(last, []), new, old)
        elif kind in ("tolerations", "preferredAffinity"):
            _swap(parent.setdefault(last, []), change["new"], change["old"])
        else:
            parent, last = (parent.setdefault(last, {}), key) if key else (parent, last)
            assert parent.get(last) == change["new"], change
            parent[last] = change["old"]
    return pod


def canonical(value, key=""):
    """The value with no empty parts, with quantities as numbers, and with tolerations in one order."""
    if isinstance(value, dict):
        parts = {name: canonical(item, key if key in ("requests", "limits") else name) for name, item in value.items()}
        return {name: item for name, item in parts.items() if item not in (None, {}, [])}
    if isinstance(value, list):
        items = [canonical(item) for item in value]
        return sorted(items, key=lambda item: sorted(item.items())) if key == "tolerations" else items
    return parse_quantity(value) if key in ("requests", "limits", "sizeLimit") and value is not None else value


def size_of(pod, name):
    """What a cap of this name is compared with, for a pod whose only container of the author's is the first."""
    resources = canonical(pod["spec"]["containers"][0].get("resources") or {})
    amounts = resources.get("requests", {}) | resources.get("limits", {})
    if name == "accelerators":
        is_shared = "nvidia.com/gpumem" in amounts or "gpu-memory" in pod["metadata"].get("annotations", {})
        devices = (
            amount for key, amount in amounts.items() if re.search(r"/(gpu|gpu.shared|vgpu-number|tpu|mig-.*)$", key)
        )
        return sum(devices) or int(is_shared)
    return amounts.get(name, 0)


def _path_of(kind):
    if kind in ("labels", "annotations"):
        return ("metadata", kind)
    if kind in ("requests", "limits"):
        return ("spec", "containers", 0, "resources", kind)
    if kind in ("env", "volumeMounts"):
        return ("spec", "containers", 0, kind)
    return ("spec", *_IN_SPEC.get(kind, (kind,)))


def _swap(items, present, earlier):
    index = len(items) if present is None else items.index(present)
    items[index : index + 1] = [] if earlier is None else [earlier]
