"""An AcceleratorCatalog: a cluster's platform and models, and how the cluster divides its GPUs."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from webhook.policy import values
from webhook.policy.placeholders import templates_in
from webhook.policy.schema.base import GpuMemory, LabelKey, LabelValue, Metadata, Name, Strict, Text, matching, scalar
from webhook.policy.schema.pod import Toleration

PlatformName = Literal[
    "nvidia", "gke", "gke-autopilot", "eks", "eks-auto", "eks-node-groups", "karpenter", "aks", "aks-node-pools"
]
_Number = Annotated[int, scalar(partial(values.count, least=0, most=4096))]
# The systems for which each further key has a meaning.
_SYSTEMS_OF = {
    "replicas": ("timeSlicing",),
    "renamed": ("timeSlicing",),
    "memoryFactor": ("hami", "volcano"),
    "schedulerName": ("hami", "kai", "volcano"),
}


class SharingSpec(Strict):
    """How the cluster divides a GPU, and so what `gpuShare` gives a pod."""

    by: Literal["mig", "timeSlicing", "hami", "kai", "volcano"] = "mig"
    replicas: _Number | None = Field(default=None, description="timeSlicing: how many pods share a card")
    renamed: bool | None = Field(default=None, description="timeSlicing: the resource is nvidia.com/gpu.shared")
    memory_factor: _Number | None = Field(default=None, description="hami, volcano: the MiB in one unit of memory")
    scheduler_name: Annotated[str, scalar(values.object_name)] | None = Field(
        default=None, description="hami, kai, volcano: the scheduler, if it was installed under another name"
    )

    @model_validator(mode="after")
    def _keys_fit_system(self) -> Self:
        for key in self.to_json():
            if key in _SYSTEMS_OF and self.by not in _SYSTEMS_OF[key]:
                raise ValueError(
                    f"{key} is for {' or '.join(_SYSTEMS_OF[key])}, not {self.by}. Remove it, or change by."
                )
        if self.by == "timeSlicing" and (self.replicas or 0) < 2:
            raise ValueError("timeSlicing needs replicas of 2 or more, as in the device plugin's configuration.")
        if self.memory_factor == 0:
            raise ValueError("memoryFactor is the MiB in one unit of memory. Write 1 or more.")
        return self


_profile = matching(values.MIG_PROFILE, "is not a MIG profile. Write one such as 1g.5gb.")
_topology = matching(values.TOPOLOGY, "is not a TPU topology. Write one such as 2x2 or 2x2x1.")
_instance_type = matching(
    r"(?a)[-\w.*?!\[\]]{1,63}", "matches no instance type. Write a name (g5.xlarge) or a pattern (g5.*)."
)


class ModelSpec(Strict):
    """A further accelerator model, or changes to a bundled model."""

    resource: Annotated[str, scalar(values.resource_name)] | None = None
    memory: GpuMemory | None = Field(default=None, description="The size the card is sold as: 24GB")
    usable_memory: GpuMemory | None = Field(default=None, description="What its driver reports: 23034Mi")
    ray_type: Name | None = Field(default=None, description="The name in Ray's accelerator_type")
    aliases: list[Text] = []
    mig_profiles: list[Annotated[str, scalar(_profile)]] | None = None
    topologies: list[Annotated[str, scalar(_topology)]] | None = None
    instance_types: list[Annotated[str, scalar(_instance_type)]] | None = Field(
        default=None, description="Names or patterns. A pod that selects one has chosen this model"
    )
    node_labels: dict[LabelKey, Annotated[list[LabelValue], Field(min_length=1)]] | None = Field(
        default=None, description="A node has this model if, for each key, its label is one of the values"
    )


class CatalogSpec(Strict):
    """A cluster's platform and accelerator models."""

    platform: PlatformName = Field(
        default="nvidia", description="Whose labels the nodes have. A cluster's replicas find that out unless it is set"
    )
    mig_strategy: Literal["mixed", "single"] = Field(default="mixed", description="As set in NVIDIA's device plugin")
    available: list[Text] | None = Field(default=None, description="The models this cluster has, preferred first")
    sharing: SharingSpec | None = Field(default=None, description="How cards are divided. Without it, by MIG")
    tolerations: list[Toleration] = Field(default=[], description="Added to every pod that gets an accelerator")
    accelerators: dict[str, ModelSpec] = Field(default={}, description="Further models, or changes to built-in ones")

    @model_validator(mode="after")
    def _has_no_placeholder(self) -> Self:
        if any(templates_in([toleration.to_json() for toleration in self.tolerations])):
            raise ValueError("the catalog is the same for every namespace, so it takes no placeholder. Use a policy.")
        return self


class AcceleratorCatalog(Strict):
    """The accelerator models that a cluster has, and how its nodes are labelled. A cluster has one."""

    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["AcceleratorCatalog"]
    metadata: Metadata
    spec: CatalogSpec = Field(default_factory=CatalogSpec)
