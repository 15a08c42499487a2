"""Runs the mutations and checks on one pod or template."""

from collections.abc import Callable

from webhook import record
from webhook.authorship import Authorship, with_own_labels
from webhook.engine import bounds
from webhook.engine.matching import Matcher
from webhook.engine.outcome import Outcome
from webhook.mutations import (
    accelerator,
    conditions,
    env,
    held_devices,
    identity,
    overruled_selectors,
    placement,
    plain,
    ray,
    resources,
    shm,
    volumes,
)
from webhook.mutations.pod import RayPod
from webhook.policy import annotations
from webhook.policy.plan import Plan
from webhook.ray.fields import faults_in
from webhook.ray.targets import SUBMITTER, Target

Mutation = Callable[[RayPod, Plan], Plan | None]
# The accelerator must see every selector, and `when` must see the accelerator. shm needs the memory. Ray is told last.
MUTATIONS: tuple[Mutation, ...] = (
    overruled_selectors.apply,
    placement.apply,
    accelerator.apply,
    held_devices.apply,
    conditions.apply,
    resources.apply,
    held_devices.hide_gpus,
    identity.apply,
    plain.apply,
    env.apply,
    volumes.apply,
    shm.apply,
    ray.apply,
)
_FOR_SUBMITTERS: tuple[Mutation, ...] = (
    overruled_selectors.apply,
    placement.apply,
    resources.apply,
    identity.apply,
    plain.apply,
    env.apply,
    volumes.apply,
)
# Half of what the API server allows for all annotations together.
_LARGEST_RECORD = 128 * 1024


def open_pod(target: Target) -> RayPod:
    return RayPod(Authorship.read(target))


def mutate(pod: RayPod, plan: Plan) -> None:
    for mutation in _FOR_SUBMITTERS if pod.role == SUBMITTER else MUTATIONS:
        plan = mutation(pod, plan) or plan
    pod.problems += plan.problems
    pod.warnings += plan.warnings
    bounds.check(pod, plan)


def encoded(pod: RayPod, made: record.Record) -> str | None:
    """The text of a record for this pod, which is refused if that is too long."""
    text = record.encode(*made) if made.changes else None
    if len(text or "") > _LARGEST_RECORD:
        pod.refuse("the changes are too many to record. Use fewer affinity terms or name fewer models.")
    return text


def render_pod(outcome: Outcome, matcher: Matcher, target: Target) -> None:
    asked = annotations.asked_in(target.document)
    match = matcher.match_target(with_own_labels(target), asked)
    if (faults := faults_in(target)) or not match.policies:
        outcome.report(target, match, faults=faults)
        return
    pod = RayPod(Authorship.read(target).answering(asked))
    mutate(pod, matcher.plan(target, match))
    if pod.document != target.document:
        earlier = pod.stored_record()
        made = record.Record(tuple(pod.changes), asked, earlier.before_kueue if earlier else None)
        pod.write(record.RECORD_FIELD, encoded(pod, made))
        outcome.result = pod.document
    outcome.report(target, match, pod)
