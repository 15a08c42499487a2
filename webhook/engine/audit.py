"""Finds what the policies in audit mode would add, by comparing the real decision with a trial that enforces them all.

There is one trial however many they are. So a setting that another audit policy beats has no finding.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import orjson

from webhook.engine.outcome import Audit, Outcome, PodReport
from webhook.kube.fields import ENV, Field
from webhook.kube.objects import Json
from webhook.record.format import is_our_annotation

# How a cause names its policy. A problem has the causes of a bound and of the value that breaks it only in its text.
_POLICY = re.compile(r"policy (\S+) \(")


class OutOfTime(BaseException):
    """The caller's time for a decision is up. Not an Exception, so that nothing takes it for an internal error."""


@dataclass(slots=True)
class _Finding:
    text: str
    # None for a finding about the whole object.
    role: str | None
    # The audit policies that it is put down to.
    policies: Collection[str]


def add_findings(real: Outcome, trial: Outcome, names: set[str]) -> None:
    """Note in the real outcome how the trial of the named policies differs, in all and for each policy."""
    refusals, moves, changes = _refusals(real, trial, names), [], []
    if trial.namespace != real.namespace:
        text = f"would send it to namespace {trial.namespace} by {trial.moved_by}"
        moves.append(_Finding(text, None, _named_in(text, names) or names))
    # What is refused is not changed. If the real decision has the same problem, that holds for every audit policy.
    if len(refusals) == len(trial.problems):
        real_pods = {pod.title: pod for pod in real.pods}
        for pod in trial.pods:
            changes += _changes(real_pods.get(pod.title), pod, names)

    refusing = {name for finding in refusals for name in finding.policies}
    by_policy: dict[str, list[_Finding]] = {}
    for finding in refusals + moves:
        for name in finding.policies:
            by_policy.setdefault(name, []).append(finding)
    for finding in changes:
        for name in finding.policies:
            if name not in refusing:
                by_policy.setdefault(name, []).append(finding)

    for name, findings in sorted(by_policy.items()):
        roles = {finding.role for finding in findings if finding.role} or {pod.role for pod in trial.pods}
        real.audit_by_policy[name] = Audit(_texts(findings), name in refusing, sorted(roles))
    real.audit = _texts(refusals + moves if refusals else moves + changes)


def _refusals(real: Outcome, trial: Outcome, names: set[str]) -> list[_Finding]:
    known, found = set(real.problems), []
    pods = {problem: pod for pod in trial.pods for problem in pod.problems}
    for problem in trial.problems:
        if problem not in known:
            pod = pods.get(problem)
            policies = _named_in(problem, names) or _matching(pod, names)
            found.append(_Finding(f"would refuse: {problem}", pod.role if pod else None, policies))
    return found


def _changes(real: PodReport | None, trial: PodReport, names: set[str]) -> list[_Finding]:
    made: dict[Field, list[Json]] = {}
    if real:
        for change in real.changes:
            made.setdefault(change.field, []).append(change.new)
    title, role, found = trial.title, trial.role, []
    for field, _, new, cause in trial.changes:
        if new not in made.get(field, ()) and not is_our_annotation(field):
            text = f"{title}: would {_describe(field, new)}, by {cause}"
            found.append(_Finding(text, role, _named_in(cause, names)))
    touched = {change.field for change in trial.changes}
    found += [_Finding(f"{title}: would leave {field} as written", role, ()) for field in made if field not in touched]
    # A change that names no audit policy follows from those that do. But with no enforcing policy, any audit policy
    # that matches is enough to put the annotations and the catalog into effect.
    if unnamed := [finding for finding in found if not finding.policies]:
        named = {name for finding in found for name in finding.policies}
        others = named if named and real and real.policies else _matching(trial, names)
        for finding in unnamed:
            finding.policies = others
    return found


def _named_in(text: str, names: set[str]) -> set[str]:
    return names.intersection(_POLICY.findall(text))


def _matching(pod: PodReport | None, names: set[str]) -> set[str]:
    """Return the audit policies that match a pod set, or all of them if none does."""
    return (pod and names.intersection([policy.name for policy in pod.policies])) or names


def _texts(findings: list[_Finding]) -> list[str]:
    return list({finding.text: None for finding in findings})


def _describe(field: Field, new: Json) -> str:
    if new is None:
        return f"remove {field}"
    # Findings are logged, and env values never are.
    if field.kind is ENV or field.kind.of_main is ENV:
        return f"set {field}"
    return f"set {field} to {new if isinstance(new, str) else orjson.dumps(new).decode()}"
