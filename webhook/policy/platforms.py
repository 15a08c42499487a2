"""How each cloud or node labeller marks the nodes that have accelerators, from `catalog.yaml`."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic.alias_generators import to_snake

from webhook.files import nodes
from webhook.kube.objects import Object, labels_of, name_of

TPU_MODEL_LABEL = "cloud.google.com/gke-tpu-accelerator"
TPU_TOPOLOGY_LABEL = "cloud.google.com/gke-tpu-topology"
# GPU Feature Discovery's. The memory is in MiB.
PRODUCT_LABEL, MEMORY_LABEL = "nvidia.com/gpu.product", "nvidia.com/gpu.memory"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
INSTANCE_TYPE_LABELS = (INSTANCE_TYPE, "beta.kubernetes.io/instance-type", "karpenter.azure.com/sku-name")


@dataclass(frozen=True)
class Platform:
    """One cloud or node labeller, with the keys of its entry in `catalog.yaml`."""

    name: str
    model_label: str
    memory_label: str | None = None
    partition_label: str | None = None
    sharing_label: str | None = None
    # The signs that a cluster is on it, of which any one is enough. A label is KEY or KEY=VALUE.
    marks: Object = field(default_factory=dict)
    # Another platform whose entries in a bundled model hold here too, and the models that this one lacks.
    labels_of: str | None = None
    lacks: list[str] = field(default_factory=list)
    # Set where models are selected by their machines, and not by `model_label`: by which label, and which cloud's.
    instance_type_label: str | None = None
    instance_types_of: str | None = None
    also_in_lower_case: bool = False
    labels_are_taints: bool = False
    # Whether the model must be in the nodeSelector, which holds one value and no alternatives.
    needs_selector: bool = False
    tolerations: list[Object] = field(default_factory=list)

    @property
    def selecting_label(self) -> str:
        return self.instance_type_label or self.model_label

    @property
    def slice_labels(self) -> set[str]:
        """The labels that mark a node whose cards are divided or shared."""
        return {label for label in (self.partition_label, self.sharing_label) if label}

    @property
    def labels(self) -> set[str]:
        return {label for label in (self.model_label, self.memory_label) if label} | self.slice_labels

    def has_marked(self, node: Object) -> bool:
        if "namePrefix" in self.marks and name_of(node).startswith(self.marks["namePrefix"]):
            return True
        labels, wanted = labels_of(node), (mark.partition("=") for mark in self.marks.get("labels", ()))
        return any(key in labels and value in ("", labels[key]) for key, _, value in wanted)

    def labels_for(self, model: str) -> dict[str, list[str]]:
        """Return the labels of a bundled model's nodes. They are empty if they are not known."""
        entry = bundled()["models"][model]
        if self.instance_type_label:
            names = entry.get("instanceTypes", {}).get(self.instance_types_of, [])
            lower = [name.lower() for name in names] if self.also_in_lower_case else []
            return {self.instance_type_label: names + lower} if names else {}
        labels = {} if model in self.lacks else entry.get("labels", {}).get(self.labels_of or self.name, {})
        return {self.model_label: labels} if isinstance(labels, list) else labels


@cache
def bundled() -> Object:
    path = Path(__file__).with_name("catalog.yaml")
    data: Object = nodes.parse(path.name, path.read_text(encoding="utf-8"))[0].value()
    return data


@cache
def platforms() -> dict[str, Platform]:
    """Return the platforms by name, in order of preference."""
    return {
        name: Platform(name, **{to_snake(key): value for key, value in entry.items()})
        for name, entry in bundled()["platforms"].items()
    }


@cache
def accelerator_labels() -> frozenset[str]:
    """Return the node labels that only nodes with accelerators have, on any platform."""
    return frozenset({TPU_MODEL_LABEL, TPU_TOPOLOGY_LABEL}.union(*(known.labels for known in platforms().values())))


@cache
def bundled_by_label() -> dict[tuple[str, str], set[str]]:
    """Return the names of the bundled models whose nodes have each model label, on whatever platform."""
    found: dict[tuple[str, str], set[str]] = {}
    for platform in (one for one in platforms().values() if not one.instance_type_label):
        for name in bundled()["models"]:
            for key, values in list(platform.labels_for(name).items())[:1]:
                for value in values:
                    found.setdefault((key, value), set()).add(name)
    return found
