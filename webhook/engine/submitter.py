"""Decides on a RayJob's submitter template, which exists only if its author wrote one or a setting needs one."""

from webhook.authorship import Authorship
from webhook.engine.groups import GroupJudge
from webhook.kube.editor import Editor
from webhook.kube.objects import Object, dig
from webhook.notes import Note
from webhook.policy.annotations import Key, asked_in
from webhook.ray import submitters
from webhook.ray.fields import faults_in
from webhook.ray.targets import SUBMITTER, Target
from webhook.record import PREFIX, is_marked
from webhook.text import listed


def decide(judge: GroupJudge, resource: Object, old: Object | None) -> tuple[Target | None, Target | None]:
    """The stored submitter and the one to store. The latter is None where there is to be no template."""
    target, stored = submitters.target_of(resource), old and submitters.target_of(old)
    if target is None or not submitters.has_own_pod(resource):
        _warn_of_idle_settings(judge, resource, old)
        # KubeRay refuses a template in the other modes, so one that only we wrote has to go.
        return None, None if target is None or _is_ours_alone(target) else target
    if (
        stored
        and old
        and (image := submitters.head_image(resource)) != submitters.head_image(old)
        and _is_ours_alone(target)
    ):
        editor = Editor(target.pod)
        editor.set(("spec", "containers", 0, "image"), image)
        target = target.with_pod(editor.document)
    result = target._replace(document=judge.decide(target, stored or None))
    return stored or None, None if not is_marked(result.pod) and _is_ours_alone(target) else result


def is_of_interest(judge: GroupJudge, resource: Object, old: Object | None) -> bool:
    """Most jobs meet no policy or annotation for a submitter, and then theirs is not even read."""
    path = submitters.template_path(resource)
    templates = [dig(each, path) for each in (resource, old)] if path else []
    return (
        (bool(path) and any(SUBMITTER in policy.roles for policy in judge.renderer.matcher.covering))
        or any(map(is_marked, templates))
        or any(map(_asked_for_submitter, (resource, *templates)))
    )


def _is_ours_alone(target: Target) -> bool:
    return target.is_generated or (
        is_marked(target.pod) and not faults_in(target) and Authorship.read(target).authored.is_generated
    )


def _asked_for_submitter(document: Object) -> list[str]:
    return [PREFIX + short for short in asked_in(document) if Key.parse(short).scope == SUBMITTER]


def _warn_of_idle_settings(judge: GroupJudge, resource: Object, old: Object | None) -> None:
    asked = _asked_for_submitter(resource)
    if old is not None and asked == _asked_for_submitter(old):
        return
    if submitters.has_own_pod(resource):
        text = "its settings are not applied, as its image is not known for a job with a clusterSelector"
        judge.outcome.warnings.append(Note(f"submitter: {text}. Give the job a submitterPodTemplate."))
    elif asked and not judge.renderer.inheritance.is_owned:
        judge.outcome.warnings.append(Note(f"no effect, as this resource has no submitter pod: {listed(asked)}."))
