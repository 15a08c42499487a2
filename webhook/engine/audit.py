"""Finds what the policies in audit mode would add, by comparing a decision that enforces them with the real one."""

from collections.abc import Callable

import orjson

from webhook.engine.outcome import Outcome
from webhook.kube.draft import Change
from webhook.kube.fields import ENV
from webhook.kube.normal_form import fingerprint


class OutOfTime(BaseException):
    """The caller's time for a decision is up. Not an Exception, so that nothing takes it for an internal error."""


def add_trial(real: Outcome, decide_enforced: Callable[[], Outcome]) -> None:
    """Add the audit findings to an outcome. An audit never refuses, even if the trial fails."""
    try:
        compare(real, decide_enforced())
    except OutOfTime:
        real.audit = ["not tried, as this object takes too long to compute."]
    except Exception as error:
        real.audit = [f"not tried, for an internal error in raypolicy ({type(error).__name__})."]


def compare(real: Outcome, trial: Outcome) -> None:
    """Note in the real outcome how the trial, which enforces the audit policies, differs."""
    real.audit = _findings(real, trial)
    real.audit_refuses = not set(trial.problems) <= set(real.problems)
    real.audit_matches = sorted(
        {(pod.role, policy.name) for pod in trial.pods for policy in pod.policies if policy.audit}
    )


def _findings(real: Outcome, trial: Outcome) -> list[str]:
    known = set(real.problems)
    found = [f"would refuse: {problem}" for problem in trial.problems if problem not in known]
    if trial.namespace != real.namespace:
        found.append(f"would send it to namespace {trial.namespace} by {trial.moved_by}")
    if trial.problems:
        return found
    made = {pod.title: {(change.field, fingerprint(change.new)): None for change in pod.changes} for pod in real.pods}
    for pod in trial.pods:
        already = made.get(pod.title, {})
        new = (change for change in pod.changes if (change.field, fingerprint(change.new)) not in already)
        found += (f"{pod.title}: would {_describe(change)}" for change in new)
        touched = {change.field for change in pod.changes}
        found += (f"{pod.title}: would leave {field} as written" for field, _ in already if field not in touched)
    return list(dict.fromkeys(found))


def _describe(change: Change) -> str:
    if change.new is None:
        return f"remove {change.field}, by {change.cause}"
    # Findings are logged, and env values never are.
    if change.field.kind is ENV:
        return f"set {change.field}, by {change.cause}"
    value = change.new if isinstance(change.new, str) else orjson.dumps(change.new).decode()
    return f"set {change.field} to {value}, by {change.cause}"
