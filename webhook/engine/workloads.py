"""Ray resources: which of their templates are rendered, and the checks on their own annotations."""

from webhook.authorship import Authorship
from webhook.engine import updates
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Matcher
from webhook.engine.outcome import Outcome, PodReport
from webhook.engine.templates import TemplateRenderer
from webhook.kube.editor import Editor
from webhook.kube.meaning import meaning
from webhook.kube.objects import Object, as_text, dig, map_at
from webhook.kube.pods import account_in
from webhook.notes import Note
from webhook.policy.annotations import asked_in
from webhook.policy.rules import Policy
from webhook.ray.fields import faults_in
from webhook.ray.targets import HEAD, Target, template_targets
from webhook.record import PREFIX

_OTHER_POLICIES = Note("it was rendered under other policies, so the stored template stays.")


class Workload:
    """One Ray resource that is being created or, given `old`, updated."""

    def __init__(self, outcome: Outcome, matcher: Matcher, old: Object | None, *, write: bool) -> None:
        self._outcome = outcome
        self._matcher = matcher
        self._resource = resource = outcome.result
        self._old = old
        self._targets = template_targets(resource)
        self._inheritance = Inheritance(resource, self._targets, matcher.policies.catalog)
        self._renderer = TemplateRenderer(matcher, self._inheritance, write)
        old_targets = template_targets(old) if old else []
        self._old_targets = {(target.role, target.group): target for target in reversed(old_targets)}
        old_inheritance = Inheritance(old or {}, old_targets, matcher.policies.catalog)
        self._update = updates.Update.of(old or resource, resource, old_inheritance, self._inheritance)

    def render(self) -> None:
        editor = Editor(self._resource)
        for target in self._targets:
            group = self._decide(target, self._old_targets.get((target.role, target.group)))
            if group != target.document:
                editor.set(target.path, group)
                self._outcome.result = editor.document
        if self._old is None or self._outcome.pods or self._inheritance.asked != self._update.old_inheritance.asked:
            self._check_resource_annotations()

    def _decide(self, target: Target, old: Target | None) -> Object:
        """The group as it should be stored."""
        arrived: Object = target.document
        faults, old_faults = faults_in(target), old and faults_in(old)
        if old and (faults or old_faults) and meaning(old.pod) == meaning(target.pod):
            return arrived
        if faults:
            self._outcome.report(
                target, self._matcher.match_target(target, self._inheritance.asked_of(target)), faults=faults
            )
            return arrived
        if old and not old_faults:
            stored = Authorship.read(old)
            incoming = Authorship.read_update(target, stored, is_applied=self._update.is_applied)
            verdict = updates.judge(stored, incoming, self._update)
        else:
            incoming, verdict = Authorship.read(target), updates.RENDER
        if verdict.keep is not None and not verdict.unless_current:
            return verdict.keep
        rendering = self._renderer.render(incoming, is_new=old is None, bound_account=self._bound_account(old))
        if verdict.keep is not None and (rendering.is_refused or rendering.group != arrived):
            self._outcome.warnings.append(_OTHER_POLICIES.under(target.title, target.path))
            return verdict.keep
        self._outcome.report(target, rendering.match, rendering.pod)
        return rendering.group

    def _bound_account(self, old: Target | None) -> str | None:
        """The account that a stored cluster's autoscaler has its RoleBinding for."""
        is_bound = old and old.role == HEAD and dig(self._old, ("spec", "enableInTreeAutoscaling"))
        return account_in(map_at(old.pod, "spec")) if old and is_bound else None

    def _check_resource_annotations(self) -> None:
        outcome, asked = self._outcome, self._inheritance.asked
        if not self._targets:
            # A RayJob with a clusterSelector runs on another cluster's pods. It can still have a target namespace.
            labels = {key: as_text(value) for key, value in map_at(self._resource, "metadata", "labels").items()}
            match = self._matcher.match(asked, ("",), labels)
            outcome.pods.append(PodReport("resource", "", labels, match.intent, match.policies, ()))
            if idle := [PREFIX + short for short in asked if short not in ("namespace", "enabled", "policy")]:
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
    matches = (matcher.match_target(each, asked | asked_in(each.pod)) for each in template_targets(outcome.original))
    return list(dict.fromkeys(policy for match in matches for policy in match.policies))
