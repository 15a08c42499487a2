"""A RayTeamPolicy: the part of a policy that a namespace's own administrators may write."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from webhook.policy import values
from webhook.policy.schema.base import Metadata, Strict, scalar
from webhook.policy.schema.documents import (
    APPLY,
    DEFAULTS,
    EXPIRES,
    FAILURE_POLICY,
    KINDS,
    NAMES,
    POD_SELECTOR,
    PRIORITY,
    WHEN,
    AcceleratorCondition,
    Instant,
    Kinds,
    Names,
    WorkloadSettings,
)
from webhook.policy.schema.pod import PodSelector
from webhook.policy.schema.settings import NodeSettings, Settings, SubmitterSettings

_PLATFORM_KEYS = ("overrides", "allow", "mode", "targetNamespace", "allowTargetNamespaces", "allowTeamPolicies")
_NAMESPACE_KEYS = ("namespaces", "excludeNamespaces", "namespaceSelector")
_PLATFORMS = "a team policy gives defaults in its own namespace, and no more. Ask your platform team for a RayPolicy."


class _TeamPart(Strict):
    """A part of a team policy, which says why each key that only the platform team may write is refused."""

    NOT_HERE: ClassVar[dict[str, str]] = dict.fromkeys(
        (*_PLATFORM_KEYS, *_NAMESPACE_KEYS, "treatAsUnset", "relaxes"), _PLATFORMS
    )


class TeamWhen(_TeamPart):
    """Defaults for the pods whose accelerators pass a test."""

    accelerators: AcceleratorCondition
    defaults: NodeSettings | None = Field(default=None, description=DEFAULTS)


class TeamSection(_TeamPart):
    """The defaults for one role or group."""

    defaults: Settings | None = Field(default=None, description=DEFAULTS)
    when: list[TeamWhen] = Field(default=[], description=WHEN)


class TeamSubmitterSection(_TeamPart):
    """The defaults for a job's submitter."""

    defaults: SubmitterSettings | None = Field(default=None, description=DEFAULTS)


class TeamWorkloadSection(_TeamPart):
    """The defaults for the resource itself."""

    defaults: WorkloadSettings | None = Field(default=None, description=DEFAULTS)


class TeamMatch(_TeamPart):
    """The pods of the namespace that a team policy is for."""

    kinds: Kinds | None = Field(default=None, description=KINDS)
    names: Names | None = Field(default=None, description=NAMES)
    pod_selector: PodSelector = Field(default_factory=PodSelector, description=POD_SELECTOR)


class TeamPolicySpec(_TeamPart):
    """Which pods a team policy is for, and the defaults for those pods."""

    apply: Literal["always", "optIn", "byName"] = Field(default="always", description=APPLY)
    failure_policy: Literal["Fail", "Ignore"] = Field(default="Fail", description=FAILURE_POLICY)
    priority: int = Field(default=0, description=PRIORITY)
    match: TeamMatch = Field(default_factory=TeamMatch, description="Which of the namespace's pods it is for")
    expires: Instant | None = Field(default=None, description=EXPIRES)
    workload: TeamWorkloadSection | None = Field(default=None, description="For the resource itself")
    all: TeamSection | None = Field(default=None, description="For heads and workers")
    head: TeamSection | None = Field(default=None, description="For heads")
    worker: TeamSection | None = Field(default=None, description="For workers")
    submitter: TeamSubmitterSection | None = Field(default=None, description="For a RayJob's submitter")
    groups: dict[str, TeamSection | None] = Field(default={}, description="By worker group name or pattern")


class TeamMetadata(Metadata):
    """A team policy's name and namespace."""

    namespace: Annotated[str, scalar(values.namespace)] | None = None


class RayTeamPolicy(Strict):
    """Defaults and presets for one namespace's Ray pods. It counts where a RayPolicy has allowTeamPolicies."""

    api_version: Literal["raypolicy.dev/v1"]
    kind: Literal["RayTeamPolicy"]
    metadata: TeamMetadata
    spec: TeamPolicySpec = Field(default_factory=TeamPolicySpec)
