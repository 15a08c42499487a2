"""A RayPolicy."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from webhook.kinds import BUNDLED
from webhook.kube import fields
from webhook.kube.quantity import UNIT
from webhook.policy import values
from webhook.policy.schema.base import (
    AS_SECONDS,
    AS_TEXT,
    IN_SECONDS,
    Count,
    Cpus,
    FillableLabelValue,
    FillableName,
    FillableText,
    LabelKey,
    Metadata,
    Name,
    Number,
    Positive,
    Seconds,
    Size,
    Strict,
    Text,
    fillable,
    matching,
    scalar,
)
from webhook.policy.schema.pod import PodSelector
from webhook.policy.schema.settings import MetadataKey, NodeSettings, Sets, Settings, Sizes, SubmitterSettings

API_VERSION = "raypolicy.dev/v1"

_namespace_pattern = matching(
    r"[-a-z0-9*?!\[\]]{1,200}", "matches no namespace. Write one name (research) or pattern (ml-*) an item."
)
_name_pattern = matching(
    r"[-a-z0-9.*?!\[\]]{1,253}", "matches no name. Write one name (llama-70b) or pattern (llama-*) an item."
)

NamespacePattern = Annotated[str, scalar(_namespace_pattern)]
Names = Annotated[list[Annotated[str, scalar(_name_pattern)]], Field(min_length=1)]
Instant = Annotated[datetime, scalar(values.instant), AS_TEXT]
# A WorkloadKind may add to these, so the compiler checks a name.
_KIND_NAMES = {"anyOf": [{"enum": BUNDLED.match_kinds}, {"type": "string", "pattern": "^[A-Z]"}]}
Kind = Annotated[str, scalar(str), WithJsonSchema(_KIND_NAMES)]
Kinds = Annotated[list[Kind], Field(min_length=1)]
KINDS = "The kinds of workload. Pod is a lone Ray pod, and PlainPod any other. Without it, all of Ray's and no others"
APPLY = "For every pod, for those with any raypolicy.dev/ annotation, or for those that name it in raypolicy.dev/policy"
FAILURE_POLICY = (
    "While no replica answers, Fail refuses each workload that an `always` policy is for, and Ignore passes it"
)
PRIORITY = "Between policies the higher one wins, and then the later name"
NAMES = "The names of the workloads, or patterns. Without it, all"
EXPIRES = "From this time on it matches nothing: 2027-01-15T00:00:00Z"
POD_SELECTOR = "Selects by the pod's labels"
WHEN = "Settings for some accelerators only. A later entry beats an earlier"
DEFAULTS = "Used where neither the pod nor an annotation says otherwise"
OVERRIDES = "Used whatever the pod and its annotations say"
BOUNDS = "Bounds on the final pod; a breach is refused"


class SubmitterMaximum(Sizes):
    """The most that a submitter may request or be limited to."""

    accelerators: Count | None = None


class Maximum(Sizes):
    """The most that one pod may request or be limited to."""

    shm: Size | None = None
    gpu_share: Annotated[int, scalar(lambda text: values.gpu_memory(text).size * UNIT)] | None = Field(
        default=None, description="The memory of all its slices and shares: 10GB"
    )
    accelerators: Count | None = None


class Allow(Strict):
    """Bounds on the final pod."""

    accelerators: list[Text] | None = Field(default=None, description="The models that a pod may have")
    service_accounts: list[FillableName] | None = Field(default=None, description="The accounts that a pod may have")
    priority_classes: list[FillableText] | None = Field(default=None, description="Names or patterns")
    max: Maximum = Field(default_factory=Maximum, description="The most that one pod may request or be limited to")


class AcceleratorCondition(Strict):
    """A test of the number and the models of a pod's accelerators."""

    min: Count | None = None
    max: Count | None = None
    models: Annotated[list[Text], Field(min_length=1)] | None = Field(
        default=None, description="Holds if every model that the pod may get is listed"
    )

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if not self.to_json():
            raise ValueError("say what to test: min, max or models.")
        if self.max is not None and self.max < (self.min or bool(self.models)):
            raise ValueError("no pod can meet this. Raise max, or lower min.")
        return self


class When(Strict):
    """Settings for the pods whose accelerators pass a test."""

    accelerators: AcceleratorCondition
    defaults: NodeSettings | None = Field(default=None, description=DEFAULTS)
    overrides: NodeSettings | None = Field(default=None, description=OVERRIDES)


class Section(Strict):
    """The settings and bounds for one role or group."""

    defaults: Settings | None = Field(default=None, description=DEFAULTS)
    overrides: Settings | None = Field(default=None, description=OVERRIDES)
    allow: Allow | None = Field(default=None, description=BOUNDS)
    when: list[When] = Field(default=[], description=WHEN)


class SubmitterAllow(Strict):
    """Bounds on a job's submitter."""

    accelerators: list[Text] | None = Field(default=None, description="With no accelerator bound here, `all` has them")
    service_accounts: list[FillableName] | None = None
    priority_classes: list[FillableText] | None = Field(default=None, description="Names or patterns")
    max: SubmitterMaximum = Field(default_factory=SubmitterMaximum)


class SubmitterSection(Strict):
    """The settings and bounds for a job's submitter."""

    NOT_HERE: ClassVar[dict[str, str]] = {"when": "a submitter has no accelerator to test. Move it to head or worker."}

    defaults: SubmitterSettings | None = Field(default=None, description=DEFAULTS)
    overrides: SubmitterSettings | None = Field(default=None, description=OVERRIDES)
    allow: SubmitterAllow | None = Field(default=None, description=BOUNDS)


_QueueName = Annotated[str, fillable(values.queue_name)]


class WorkloadSettings(Strict):
    """The resource's own fields. A key that a kind has no field for does nothing there."""

    queue: _QueueName | None = Field(default=None, description="Kueue's LocalQueue")
    queue_priority: _QueueName | None = Field(default=None, description="Kueue's WorkloadPriorityClass")
    labels: Annotated[dict[MetadataKey, FillableLabelValue], Sets(fields.LABELS)] = {}
    shutdown_after_job_finishes: bool | None = None
    ttl_seconds_after_finished: Seconds | None = None
    active_deadline_seconds: Annotated[Positive, IN_SECONDS, AS_SECONDS] | None = None
    idle_timeout_seconds: Seconds | None = Field(default=None, description="The autoscaler's")


class Totals(Strict):
    """The most for the head, the submitter and every group at its largest, together."""

    accelerators: Number | None = None
    cpu: Cpus | None = None
    memory: Size | None = None
    pods: Number | None = None
    active_deadline_seconds: Seconds | None = None
    models: dict[Text, Number] = Field(
        default={}, description="Accelerators by model. A pod that may get either of two counts against both"
    )


class WorkloadAllow(Strict):
    """Bounds on the whole workload."""

    queues: list[FillableText] | None = Field(default=None, description="Names or patterns")
    queue_priorities: list[FillableText] | None = Field(default=None, description="Names or patterns")
    required_labels: list[LabelKey] | None = Field(default=None, description="Keys that it must have a value for")
    max: Totals = Field(default_factory=Totals)


class WorkloadSection(Strict):
    """The settings and bounds for the resource itself."""

    defaults: WorkloadSettings | None = None
    overrides: WorkloadSettings | None = None
    allow: WorkloadAllow | None = None


class Match(Strict):
    """The pods that a policy is for."""

    kinds: Kinds | None = Field(default=None, description=KINDS)
    namespaces: list[NamespacePattern] | None = Field(default=None, description="Names or patterns. Without it, all")
    exclude_namespaces: list[NamespacePattern] = Field(default=[], description="Names or patterns")
    namespace_selector: PodSelector = Field(
        default_factory=PodSelector, description="Selects by the namespace's labels"
    )
    names: Names | None = Field(default=None, description=NAMES)
    pod_selector: PodSelector = Field(default_factory=PodSelector, description=POD_SELECTOR)


class PolicySpec(Strict):
    """Which pods a policy is for, and what the policy gives and allows those pods."""

    apply: Literal["always", "optIn", "byName"] = Field(default="always", description=APPLY)
    mode: Literal["enforce", "audit"] = Field(default="enforce", description="An audit only reports what it would do")
    failure_policy: Literal["Fail", "Ignore"] = Field(default="Fail", description=FAILURE_POLICY)
    priority: int = Field(default=0, description=PRIORITY)
    match: Match = Field(default_factory=Match, description="Which pods it is for. All parts must hold")
    relaxes: list[Name] = Field(default=[], description="The policies whose bounds this one's replace, key by key")
    expires: Instant | None = Field(default=None, description=EXPIRES)
    target_namespace: Annotated[str, fillable(values.namespace)] | None = Field(
        default=None, description="The namespace that what it matches belongs in"
    )
    allow_target_namespaces: list[NamespacePattern] = Field(
        default=[], description="Those that the annotation raypolicy.dev/namespace may name"
    )
    allow_team_policies: bool = Field(default=False, description="Lets RayTeamPolicies count for the pods it matches")
    treat_as_unset: Sizes = Field(
        default_factory=Sizes, description="Sizes that a client fills in, which any matching policy's default beats"
    )
    workload: WorkloadSection | None = Field(default=None, description="For the resource itself")
    all: Section | None = Field(default=None, description="For heads and workers")
    head: Section | None = Field(default=None, description="For heads")
    worker: Section | None = Field(default=None, description="For workers")
    submitter: SubmitterSection | None = Field(
        default=None, description="A RayJob's submitter; `all` does not reach it"
    )
    groups: dict[str, Section | None] = Field(default={}, description="By worker group name or pattern")


class RayPolicy(Strict):
    """Defaults, overrides and bounds for Ray pods, by role and namespace."""

    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["RayPolicy"]
    metadata: Metadata
    spec: PolicySpec = Field(default_factory=PolicySpec)
