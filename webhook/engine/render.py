"""Runs the mutations and checks on one pod or template."""

from collections.abc import Mapping

from webhook.engine import bounds
from webhook.engine.matching import Match, Matcher
from webhook.engine.outcome import Outcome, PodReport, title_of
from webhook.kube import shape
from webhook.kube.objects import Path, dig, list_at
from webhook.kube.record import RECORD, Record
from webhook.mutations import accelerator, held_devices, identity, placement, ray, resources, shm
from webhook.mutations.pod import RayPod
from webhook.policy import annotations
from webhook.policy.plan import plan_for
from webhook.ray.targets import Target

# Placement comes before the accelerator, which must see every selector; shm needs the memory; Ray is told last.
MUTATIONS = (
    resources.apply,
    placement.apply,
    accelerator.apply,
    held_devices.apply,
    shm.apply,
    identity.apply,
    ray.apply,
)
# Half of what the API server allows for all annotations together.
_LARGEST_RECORD = 128 * 1024


def faults_in(target: Target) -> list[shape.Fault]:
    """Why a pod or template cannot be worked on."""
    faults = shape.faults(target.document, shape.GROUP if target.is_template else shape.POD)
    if not faults and not list_at(target.pod, "spec", "containers"):
        return [shape.Fault((), "it has no containers. Add the Ray container.")]
    return faults


def open_pod(target: Target) -> RayPod:
    return RayPod(target.document, is_template=target.is_template, role=target.role, group=target.group)


def is_annotation(field: str) -> bool:
    return field.startswith("annotations.")


def match_target(matcher: Matcher, target: Target, asked: Mapping[str, str]) -> Match:
    return matcher.match(asked, annotations.scopes_of(target.role, target.group), target.labels)


def resume(pod: RayPod, stored: Record | None, asked: Mapping[str, str]) -> None:
    """Carry on from an earlier pass, whose values stand unless the annotations have been edited since."""
    if stored:
        pod.adopt(stored.changes)
    pod.note_baseline()
    if stored and stored.asked != asked:
        pod.undo(lambda field: not is_annotation(field))
        pod.note_baseline()


def mutate(pod: RayPod, matcher: Matcher, match: Match) -> None:
    plan = plan_for(match.policies, pod.role, pod.group, matcher.policies.catalog).with_annotations(match.layer)
    for mutation in MUTATIONS:
        mutation(pod, plan)
    bounds.check(pod, plan)


def write_record(pod: RayPod, asked: Mapping[str, str]) -> None:
    pod.write_record(asked)
    if len(dig(pod.pod, ("metadata", "annotations", RECORD)) or "") > _LARGEST_RECORD:
        pod.problems.append("the changes are too many to record. Use fewer affinity terms or name fewer models.")


def report(outcome: Outcome, target: Target, match: Match, pod: RayPod | None = None) -> None:
    summary = PodReport(
        target.role, target.group, target.labels, match.intent, match.policies, pod.changes if pod else ()
    )
    outcome.pods.append(summary)
    for notes, texts in (
        (outcome.problems, match.problems + (pod.problems if pod else [])),
        (outcome.warnings, match.warnings + (pod.warnings if pod else [])),
    ):
        for text in dict.fromkeys(texts):
            _note(outcome, notes, target, text)


def report_faults(outcome: Outcome, target: Target, match: Match, faults: list[shape.Fault]) -> None:
    """A malformed pod that no policy matches is not ours to refuse."""
    report(outcome, target, match)
    for fault in faults:
        _note(outcome, outcome.problems if match.policies else outcome.warnings, target, str(fault), fault.path)


def _note(outcome: Outcome, notes: list[str], target: Target, text: str, path: Path = ()) -> None:
    notes.append(f"{title_of(target.role, target.group)}: {text}")
    outcome.places[notes[-1]] = target.path + path


def render_pod(outcome: Outcome, matcher: Matcher, target: Target) -> None:
    asked = annotations.asked_in(target.document)
    match = match_target(matcher, target, asked)
    if faults := faults_in(target):
        report_faults(outcome, target, match, faults)
    elif not match.policies:
        report(outcome, target, match)
    else:
        pod = open_pod(target)
        resume(pod, pod.stored_record(), asked)
        mutate(pod, matcher, match)
        if pod.document != target.document:
            write_record(pod, asked)
            outcome.result = pod.document
        report(outcome, target, match, pod)
