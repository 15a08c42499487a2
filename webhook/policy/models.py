"""One accelerator model: as it is bundled for a platform, as a catalog changes it, and the spellings of its name."""

import re
from dataclasses import dataclass, replace
from functools import cache

from webhook.kube.objects import Object, list_at
from webhook.kube.pods import NVIDIA
from webhook.kube.selectors import Requirement, Term
from webhook.policy import values
from webhook.policy.platforms import Platform, bundled
from webhook.policy.schema import ModelSpec


@dataclass(frozen=True, eq=False)
class Model:
    """One kind of accelerator."""

    name: str
    resource: str = NVIDIA
    sold_bytes: int | None = None
    driver_bytes: int | None = None
    ray_type: str | None = None
    aliases: tuple[str, ...] = ()
    mig_profiles: tuple[str, ...] = ()
    topologies: tuple[str, ...] = ()
    # The labels of the model's nodes on this platform. Empty if that is not known: the model cannot be selected.
    labels: Term = ()
    # Patterns, in lower case, for the machines that have whole cards of the model.
    instance_types: tuple[str, ...] = ()
    neuron_cores: int | None = None
    # For taints that only the model's nodes have, such as that of an Arm processor.
    tolerations: tuple[Object, ...] = ()
    # Whether the model is left out where no model is named and the platform team has listed none.
    is_by_name_only: bool = False
    # Whether this only stands for a name in a policy that the catalog no longer has.
    is_missing: bool = False
    # The machines that have only a part of a card.
    partial_instance_types: tuple[str, ...] = ()
    # For a name that stands for only some of a model's nodes, that model.
    variant_of: "Model | None" = None

    @property
    def base(self) -> "Model":
        """The model that bounds and `available` know."""
        return self.variant_of or self

    @property
    def is_gpu(self) -> bool:
        return self.resource.endswith("gpu")

    @property
    def usable_bytes(self) -> int | None:
        """The memory that the driver reports, or else the size that the card is sold as."""
        return self.driver_bytes or self.sold_bytes


@cache
def bundled_spellings() -> dict[str, str]:
    """Map each folded spelling to a model's name. A name beats an alias, and an alias beats a label value."""
    models = bundled()["models"]
    spellings = [
        (value, name)
        for name, entry in models.items()
        for labels in (*entry.get("labels", {}).values(), entry.get("instanceTypes", {}).get("azure", []))
        for value in (labels if isinstance(labels, list) else next(iter(labels.values())))
    ]
    spellings += ((alias, name) for name, entry in models.items() for alias in entry.get("aliases", ()))
    spellings += zip(models, models, strict=True)
    return {fold(spelling): name for spelling, name in spellings}


def fold(spelling: str) -> str:
    """Return the form in which two spellings of a name, such as `a100_80gb` and `A100-80G`, are equal."""
    return re.sub(r"(?<=[0-9])gb$", "g", re.sub(r"[\s._-]", "", spelling.lower()))


def _label_term(labels: dict[str, list[str]]) -> Term:
    return tuple(Requirement(key, "In", tuple(choices)) for key, choices in labels.items())


def bundled_model(name: str, platform: Platform) -> Model:
    entry, cloud = bundled()["models"][name], platform.labels_of or platform.name
    sold, driver = (values.gpu_memory(entry[key]).size if key in entry else None for key in ("memory", "usableMemory"))
    missing = list_at(entry, "missingProfiles", cloud)
    return Model(
        name=name,
        resource=entry["resource"],
        sold_bytes=sold,
        driver_bytes=driver,
        ray_type=entry.get("rayType"),
        aliases=tuple(entry.get("aliases", ())),
        mig_profiles=tuple(profile for profile in entry.get("migProfiles", ()) if profile not in missing),
        topologies=tuple(entry.get("topologies", ())),
        neuron_cores=entry.get("neuronCores"),
        tolerations=tuple(list_at(entry, "tolerations", cloud)),
        is_by_name_only=entry.get("byNameOnly", False),
        partial_instance_types=tuple(list_at(entry, "partialInstanceTypes", cloud)),
        labels=_label_term(platform.labels_for(name)),
        instance_types=tuple(one.lower() for names in entry.get("instanceTypes", {}).values() for one in names),
    )


def changed_by(model: Model, spec: ModelSpec, platform: Platform) -> Model:
    # The first label is taken to be the one that names the model, and Helm sorts a map's keys.
    labels = sorted((spec.node_labels or {}).items(), key=lambda label: label[0] != platform.model_label)
    if spec.memory and spec.memory.size != model.sold_bytes:
        model = replace(model, sold_bytes=spec.memory.size, driver_bytes=None)
    if spec.instance_types is not None:
        model = replace(model, instance_types=tuple(name.lower() for name in spec.instance_types))
        names = [name for name in spec.instance_types if not re.search(r"[*?\[]", name)]
        if platform.instance_type_label and names:
            model = replace(model, labels=_label_term({platform.instance_type_label: names}))
    return replace(
        model,
        resource=spec.resource or model.resource,
        driver_bytes=spec.usable_memory.size if spec.usable_memory else model.driver_bytes,
        ray_type=spec.ray_type or model.ray_type,
        aliases=model.aliases + tuple(spec.aliases),
        mig_profiles=model.mig_profiles if spec.mig_profiles is None else tuple(spec.mig_profiles),
        topologies=model.topologies if spec.topologies is None else tuple(spec.topologies),
        labels=model.labels if spec.node_labels is None else _label_term(dict(labels)),
    )
