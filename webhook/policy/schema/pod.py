"""The parts of a pod that a policy writes just as a pod has them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from webhook.policy.schema.base import (
    AS_SECONDS,
    IN_SECONDS,
    FillableLabelValue,
    LabelKey,
    LabelValue,
    Number,
    Positive,
    Strict,
    Text,
)


class Toleration(Strict):
    """A toleration, as in a pod."""

    key: LabelKey | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: FillableLabelValue | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: Annotated[int, Field(gt=-(2**63), lt=2**63), IN_SECONDS, AS_SECONDS] | None = None

    @model_validator(mode="after")
    def _is_valid_in_a_pod(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value. Remove one of them.")
        if not self.key and self.operator != "Exists":
            raise ValueError("a toleration needs a key, unless its operator is Exists.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs effect: NoExecute.")
        return self


class Expression(Strict):
    """One requirement on a label."""

    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = []

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError("In and NotIn need values; Exists and DoesNotExist take none.")
        return self


class PodSelector(Strict):
    """A label selector, as in Kubernetes."""

    match_labels: dict[LabelKey, LabelValue] = {}
    match_expressions: list[Expression] = []


class SpreadConstraint(Strict):
    """A topology spread constraint, as in a pod. With no labelSelector, it spreads the group's own pods."""

    max_skew: Positive
    topology_key: LabelKey
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: PodSelector | None = None
    match_label_keys: list[LabelKey] | None = None
    min_domains: Positive | None = None
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    node_taints_policy: Literal["Honor", "Ignore"] | None = None

    @model_validator(mode="after")
    def _is_valid_in_a_pod(self) -> Self:
        if self.min_domains and self.when_unsatisfiable != "DoNotSchedule":
            raise ValueError("minDomains needs whenUnsatisfiable: DoNotSchedule.")
        selector = self.label_selector or PodSelector()
        selected = {*selector.match_labels, *(expression.key for expression in selector.match_expressions)}
        if twice := selected.intersection(self.match_label_keys or ()):
            raise ValueError(f"{min(twice)} is in both labelSelector and matchLabelKeys. Keep one.")
        return self


class SeccompProfile(Strict):
    """The seccomp profile of a pod's containers."""

    type: Literal["RuntimeDefault", "Unconfined", "Localhost"]
    localhost_profile: Text | None = None


class PodSecurityContext(Strict):
    """The keys of a pod's securityContext. Each merges on its own."""

    run_as_non_root: bool | None = None
    run_as_user: Number | None = None
    run_as_group: Number | None = None
    fs_group: Number | None = None
    fs_group_change_policy: Literal["OnRootMismatch", "Always"] | None = None
    supplemental_groups: list[Number] | None = None
    seccomp_profile: SeccompProfile | None = None
