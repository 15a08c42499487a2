"""What the engine decided about one object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.kube.editor import json_patch
from webhook.kube.objects import Object, Path
from webhook.kube.record import Change
from webhook.policy.rules import Intent, Policy
from webhook.ray.targets import HEAD
from webhook.text import listed


class PodReport(NamedTuple):
    """One pod, or one group's template."""

    role: str
    group: str
    labels: Mapping[str, str]
    intent: Intent
    policies: tuple[Policy, ...]
    # Everything that its record lists afterwards, earlier passes included.
    changes: Sequence[Change]

    @property
    def title(self) -> str:
        return title_of(self.role, self.group)


def title_of(role: str, group: str) -> str:
    return HEAD if role == HEAD else f"group {group}" if group else role


@dataclass(slots=True)
class Outcome:
    original: Object
    # The original itself if nothing changes or the object is refused.
    result: Object
    namespace: str
    pods: list[PodReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # What the policies in audit mode would add.
    audit: list[str] = field(default_factory=list)
    audit_refuses: bool = False
    # Each role and audit policy that matched.
    audit_matches: list[tuple[str, str]] = field(default_factory=list)
    # For each problem and warning about one template or field, where that is in the object.
    places: dict[str, Path] = field(default_factory=dict)
    moved_by: str | None = None

    def patch(self) -> list[Object]:
        return [] if self.result is self.original else json_patch(self.original, self.result)

    @property
    def policies(self) -> list[Policy]:
        return list(dict.fromkeys(policy for pod in self.pods for policy in pod.policies))

    @property
    def notices(self) -> list[str]:
        """The warnings and the audit findings, as a user is shown them."""
        return [*self.warnings, *(f"audit: {finding}" for finding in self.audit)]

    @property
    def refusal(self) -> str:
        """Every problem, on one line: an operator's event shows no more."""
        numbered = [f"({number}) {problem}" for number, problem in enumerate(self.problems, 1)]
        return " ".join([*(numbered if len(numbered) > 1 else self.problems), self.policies_in_force]).rstrip()

    @property
    def policies_in_force(self) -> str:
        return f"Policies in force: {listed(each.name for each in self.policies)}." if self.policies else ""
