"""The catalog's `sharing`: how a cluster divides its GPUs."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from webhook.policy import values
from webhook.policy.schema.base import AS_SCALAR, Strict, scalar

_Number = Annotated[int, scalar(partial(values.count, least=0, most=4096)), AS_SCALAR]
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
    scheduler_name: Annotated[str, scalar(values.object_name), AS_SCALAR] | None = Field(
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
