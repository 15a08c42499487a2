"""The section `workload`: settings for the resource itself, and bounds on all of its pods together."""

from typing import Annotated

from pydantic import Field

from webhook.kube import fields
from webhook.policy import values
from webhook.policy.schema.base import AS_SCALAR, Cpus, FillableLabelValue, FillableText, Size, Strict, fillable
from webhook.policy.schema.settings import MetadataKey, Sets

_Number = Annotated[int, Field(ge=0, lt=2**31)]
_QueueName = Annotated[str, fillable(values.queue_name), AS_SCALAR]


class WorkloadSettings(Strict):
    """The resource's own fields. A key that a kind has no field for does nothing there."""

    queue: _QueueName | None = Field(default=None, description="Kueue's LocalQueue")
    queue_priority: _QueueName | None = Field(default=None, description="Kueue's WorkloadPriorityClass")
    labels: Annotated[dict[MetadataKey, FillableLabelValue], Sets(fields.LABELS)] = {}
    shutdown_after_job_finishes: bool | None = None
    ttl_seconds_after_finished: _Number | None = None
    active_deadline_seconds: Annotated[_Number, Field(gt=0)] | None = None
    idle_timeout_seconds: _Number | None = Field(default=None, description="The autoscaler's")


class Totals(Strict):
    """The most for the head, the submitter and every group at its largest, together."""

    accelerators: _Number | None = None
    cpu: Cpus | None = None
    memory: Size | None = None
    pods: _Number | None = None
    active_deadline_seconds: _Number | None = None


class WorkloadAllow(Strict):
    """Bounds on the whole workload."""

    queues: list[FillableText] | None = Field(default=None, description="Names or patterns")
    max: Totals = Field(default_factory=Totals)


class WorkloadSection(Strict):
    """The settings and bounds for the resource itself."""

    defaults: WorkloadSettings | None = None
    overrides: WorkloadSettings | None = None
    allow: WorkloadAllow | None = None
