"""What the engine decided about one object."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.engine.match import Match, Matcher
from webhook.kinds.pod_sets import PodSet, title_of
from webhook.kube.draft import Change
from webhook.kube.editor import json_patch
from webhook.kube.objects import Object, Path
from webhook.kube.shape import Fault
from webhook.mutations.pod import Pod
from webhook.notes import Cause, Note
from webhook.policy.annotations import annotations_in
from webhook.policy.rules import Intent, Policy, Subject
from webhook.record.authorship import with_own_labels
from webhook.text import listed


class PodReport(NamedTuple):
    """The policies that matched one pod set, and the changes made to that pod set."""

    role: str
    group: str
    labels: Mapping[str, str]
    intent: Intent
    policies: tuple[Policy, ...]
    # Everything that its record lists afterwards, earlier passes included.
    changes: Sequence[Change]
    # As the outcome lists them.
    problems: Sequence[Note]
    subject: Subject
    # Inside an AppWrapper, the place of the pod set's workload, and that workload's kind and name.
    wrapped_at: Path = ()
    wrapped_title: str = ""
    # Words why each `when` entry has missed.
    missed_entries: Callable[[], dict[Cause, str]] = dict

    @property
    def title(self) -> str:
        """The pod set's name in messages."""
        title = title_of(self.role, self.group)
        return f"{self.wrapped_title}: {title}" if self.wrapped_at else title


@dataclass(slots=True)
class Audit:
    """What one policy in audit mode would do to an object, and the roles that it would do that to."""

    findings: list[str]
    refuses: bool
    roles: list[str]


@dataclass(slots=True)
class Outcome:
    """An object, its patched version or its problems, and the warnings for its author."""

    original: Object
    # The original itself if nothing changes or the object is refused.
    result: Object
    namespace: str
    pods: list[PodReport] = field(default_factory=list)
    problems: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    # What the policies in audit mode would add if all were enforced, and the part of each that has a finding.
    audit: list[str] = field(default_factory=list)
    audit_by_policy: dict[str, Audit] = field(default_factory=dict)
    moved_by: str | None = None
    # The namespace, if it is refused for being in another.
    belongs_in: str | None = None

    def report(self, pod_set: PodSet, match: Match, pod: Pod | None = None, faults: Sequence[Fault] = ()) -> None:
        """Add what became of one pod or template."""
        problems = match.problems + (pod.problems if pod else [])
        warnings = match.warnings + (pod.warnings if pod else [])
        for fault in faults:
            note = Note(str(fault), path=pod_set.path_to(fault.path)[len(pod_set.path) :])
            # A malformed pod that no policy matches is not ours to refuse.
            (problems if match.policies else warnings).append(note)
        if problems:
            problems = [note.under(pod_set.title, pod_set.path) for note in dict.fromkeys(problems)]
            self.problems += problems
        if warnings:
            self.warnings += [note.under(pod_set.title, pod_set.path) for note in dict.fromkeys(warnings)]
        changes = pod.changes if pod else ()
        role, group, labels = pod_set.role, pod_set.group, pod_set.labels
        values = role, group, labels, match.intent, match.policies, changes, problems, match.subject
        self.pods.append(PodReport(*values, missed_entries=pod.missed_entries if pod else dict))

    def patch(self) -> list[Object]:
        """Return the JSON patch from the original to the result."""
        return [] if self.result is self.original else json_patch(self.original, self.result)

    @property
    def policies(self) -> list[Policy]:
        """The policies that matched any pod set."""
        return list({policy: None for pod in self.pods for policy in pod.policies})

    def matching(self, matcher: Matcher) -> list[Policy]:
        """List the policies that matched or, for an update that rendered no template, would match a template."""
        if self.pods:
            return self.policies
        annotations = annotations_in(self.original)
        matches = (
            matcher.match_pod_set(with_own_labels(pod_set), annotations | annotations_in(pod_set.pod))
            for pod_set in matcher.table.pod_sets_in(self.original)
        )
        return list({policy: None for match in matches for policy in match.policies})

    @property
    def notices(self) -> list[Note]:
        """The warnings as a user sees them, with one more for each audit policy that has a finding."""
        audits = [_summary(name, audit.findings) for name, audit in self.audit_by_policy.items()] or self.audit[:1]
        return [*self.warnings, *(Note(f"audit: {summary}") for summary in audits)]

    @property
    def refusal(self) -> str:
        """Every problem on one line, as an operator's event shows no more."""
        numbered = [f"({number}) {problem}" for number, problem in enumerate(self.problems, 1)]
        return " ".join([*(numbered if len(numbered) > 1 else self.problems), self.policies_in_force]).rstrip()

    @property
    def policies_in_force(self) -> str:
        """The sentence that names the matching policies in a refusal."""
        return f"Policies in force: {listed(policy.name for policy in self.policies)}." if self.policies else ""


def _summary(policy: str, findings: list[str]) -> str:
    if len(findings) == 1:
        return findings[0]
    return f"{findings[0]} (and {len(findings) - 1} more by policy {policy}; `raypolicy status --audit` lists them)"
