"""Ray resources: which of their templates are rendered, and the checks on their own annotations."""

from webhook import kueue
from webhook.authorship import with_own_labels
from webhook.engine import consequences, refresh, submitter, updates
from webhook.engine.groups import GroupJudge
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Matcher
from webhook.engine.outcome import Outcome, PodReport
from webhook.engine.request import Request
from webhook.engine.templates import Marking, TemplateRenderer
from webhook.kube.editor import Editor
from webhook.kube.objects import as_text, dig, map_at
from webhook.notes import Cause, Note
from webhook.policy.annotations import REFRESH, Key, asked_in
from webhook.policy.rules import Policy
from webhook.ray import submitters
from webhook.ray.targets import SUBMITTER, Target, is_owned_by_ray, template_targets
from webhook.record import PREFIX, is_marked


class Workload:
    """One Ray resource that is being created or updated."""

    def __init__(self, outcome: Outcome, matcher: Matcher, request: Request) -> None:
        self._outcome = outcome
        self._matcher = matcher
        self._request = request
        self._resource = resource = outcome.result
        self._targets = template_targets(resource)
        self._inheritance = Inheritance(resource, self._targets, matcher.policies.catalog)
        old = request.old and request.old | {"kind": resource["kind"]}
        old_targets = template_targets(old) if old else []
        self._old_targets = {target.key: target for target in reversed(old_targets)}
        self._update = None
        if old:
            inheritances = Inheritance(old, old_targets, matcher.policies.catalog), self._inheritance
            self._update = updates.Update.of(old, resource, inheritances, request.field_manager)

    def render(self) -> None:
        outcome, request, editor = self._outcome, self._request, Editor(self._resource)
        has_queue = kueue.has_queue(self._resource)
        renderer = TemplateRenderer(
            self._matcher, self._inheritance, request.write_templates, self._marking(), has_queue, self._update
        )
        judge = GroupJudge(outcome, renderer)
        is_operators_cluster = request.is_from_trusted_operator and self._resource["kind"] == "RayCluster"
        edits: list[tuple[Target, Target]] = []
        for target in self._targets:
            if is_operators_cluster and is_marked(target.pod):
                continue
            old, reported = self._old_targets.get(target.key), len(outcome.pods)
            new = target._replace(document=judge.decide(target, old))
            if new.document != target.document:
                editor.set(target.path, new.document)
                outcome.result = editor.document
            is_ours = old and any(pod.policies or is_marked(old.pod) for pod in outcome.pods[reported:])
            if old and is_ours and updates.differ(old, new):
                edits.append((old, new))
        if is_operators_cluster and self._targets and not outcome.pods:
            return
        if not self._update or outcome.pods or self._inheritance.asked != self._update.old_inheritance.asked:
            self._check_resource_annotations()
        edits += self._render_submitter(judge, editor)
        if self._update and not outcome.problems:
            self._tell_consequences(self._update, edits)

    def _render_submitter(self, judge: GroupJudge, editor: Editor) -> list[tuple[Target, Target]]:
        old = self._update.old if self._update else None
        if not submitter.is_of_interest(judge, self._resource, old):
            return []
        stored, result = submitter.decide(judge, self._resource, old)
        path = submitters.template_path(self._resource)
        if path and (result and result.pod) != dig(self._resource, path):
            if result:
                editor.set(path, result.pod)
            else:
                editor.remove(path, keep=len(path) - 1)
            self._outcome.result = editor.document
        new = result or submitters.target_of(editor.document)
        is_ours = stored and new and (is_marked(stored.pod) or is_marked(new.pod))
        return [(stored, new)] if stored and new and is_ours and updates.differ(stored, new) else []

    def _marking(self) -> Marking:
        if not self._request.trusts_operators:
            return Marking.NONE
        asked = self._inheritance.asked_of
        is_policed = any(
            self._matcher.match_target(with_own_labels(target), asked(target)).policies for target in self._targets
        )
        return Marking.ADMITTED if is_policed else Marking.UNJUDGED

    def _tell_consequences(self, update: updates.Update, edits: list[tuple[Target, Target]]) -> None:
        if consequence := consequences.of_edit(self._resource, edits, was_admitted=update.was_admitted):
            self._outcome.warnings.append(Note(consequence))
        elif refresh.is_asked_for(update.old, self._resource):
            said = "refreshed." if edits else "it is up to date, so nothing changes."
            if is_owned_by_ray(self._resource):
                said = "no effect on a resource that another one made. Refresh that one."
            cause = Cause.of_annotation(REFRESH)
            self._outcome.warnings.append(Note(f"{cause}: {said}", cause))

    def _check_resource_annotations(self) -> None:
        outcome, asked = self._outcome, self._inheritance.asked
        if not self._targets:
            # A RayJob with a clusterSelector runs on another cluster's pods. It can still have a target namespace.
            labels = {key: as_text(value) for key, value in map_at(self._resource, "metadata", "labels").items()}
            match = self._matcher.match(asked, ("",), labels)
            outcome.pods.append(PodReport("resource", "", labels, match.intent, match.policies, ()))
            if idle := [
                PREFIX + short
                for short in asked
                if short not in ("namespace", "enabled", "policy") and Key.parse(short).scope != SUBMITTER
            ]:
                outcome.warnings.append(Note(f"no effect, as this resource has no pod templates: {', '.join(idle)}."))
        if problems := self._inheritance.problems():
            is_policed = policies_in_force(outcome, self._matcher)
            report = outcome.problems if is_policed else outcome.warnings
            report[:0] = (problem.under("metadata") for problem in problems)


def policies_in_force(outcome: Outcome, matcher: Matcher) -> list[Policy]:
    """Those that matched. For an update that rendered no template, those that would match one."""
    if outcome.pods:
        return outcome.policies
    asked = asked_in(outcome.original)
    matches = (
        matcher.match_target(with_own_labels(each), asked | asked_in(each.pod))
        for each in template_targets(outcome.original)
    )
    return list(dict.fromkeys(policy for match in matches for policy in match.policies))
