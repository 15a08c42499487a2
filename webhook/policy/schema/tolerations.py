"""A toleration, which policies and the catalog both take."""

from typing import Literal, Self

from pydantic import Field, model_validator

from webhook.policy.schema.base import FillableLabelValue, LabelKey, Strict


class Toleration(Strict):
    """A toleration, as in a pod."""

    key: LabelKey | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: FillableLabelValue | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = Field(default=None, gt=-(2**63), lt=2**63)

    @model_validator(mode="after")
    def _is_valid_in_a_pod(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value. Remove one of them.")
        if not self.key and self.operator != "Exists":
            raise ValueError("a toleration needs a key, unless its operator is Exists.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs effect: NoExecute.")
        return self
