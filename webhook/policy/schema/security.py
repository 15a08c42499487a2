"""A pod's security context, as far as a policy can set the context."""

from typing import Annotated, Literal

from pydantic import Field

from webhook.policy.schema.base import Strict, Text

_Id = Annotated[int, Field(ge=0, lt=2**31)]


class SeccompProfile(Strict):
    """The seccomp profile of a pod's containers."""

    type: Literal["RuntimeDefault", "Unconfined", "Localhost"]
    localhost_profile: Text | None = None


class PodSecurityContext(Strict):
    """The keys of a pod's securityContext. Each merges on its own."""

    run_as_non_root: bool | None = None
    run_as_user: _Id | None = None
    run_as_group: _Id | None = None
    fs_group: _Id | None = None
    fs_group_change_policy: Literal["OnRootMismatch", "Always"] | None = None
    supplemental_groups: list[_Id] | None = None
    seccomp_profile: SeccompProfile | None = None
