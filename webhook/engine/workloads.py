"""Ray resources: which of their templates are rendered, and the checks on their own annotations."""

from webhook import kueue
from webhook.authorship import Authorship, applies
from webhook.engine import updates
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Match, Matcher
from webhook.engine.outcome import Outcome, PodReport
from webhook.engine.request import Request
from webhook.engine.templates import Rendering, TemplateRenderer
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
from webhook.text import listed


class Workload:
    """One Ray resource that is being created or updated."""

    def __init__(self, outcome: Outcome, matcher: Matcher, request: Request) -> None:
        self._outcome = outcome
        self._matcher = matcher
        self._resource = resource = outcome.result
        self._old = old = request.old and request.old | {"kind": resource["kind"]}
        self._targets = template_targets(resource)
        self._inheritance = Inheritance(resource, self._targets, matcher.policies.catalog)
        old_targets = template_targets(old) if old else []
        self._old_targets = {target.key: target for target in reversed(old_targets)}
        self._update = None
        if old:
            inheritances = Inheritance(old, old_targets, matcher.policies.catalog), self._inheritance
            self._update = updates.Update.of(old, resource, inheritances, request.field_manager)
        self._renderer = TemplateRenderer(
            matcher, self._inheritance, request.write_templates, kueue.has_queue(resource), self._update
        )

    def render(self) -> None:
        editor = Editor(self._resource)
        for target in self._targets:
            group = self._decide(target, self._old_targets.get(target.key))
            if group != target.document:
                editor.set(target.path, group)
                self._outcome.result = editor.document
        if not self._update or self._outcome.pods or self._inheritance.asked != self._update.old_inheritance.asked:
            self._check_resource_annotations()

    def _decide(self, target: Target, old: Target | None) -> Object:
        """The group as it should be stored."""
        arrived: Object = target.document
        faults, old_faults = faults_in(target), old and faults_in(old)
        if old and (faults or old_faults) and meaning(old.pod) == meaning(target.pod):
            return arrived
        if faults:
            self._outcome.report(target, self._match(target), faults=faults)
            return arrived
        if old is None or old_faults or self._update is None:
            return self._accept(target, self._renderer.render(Authorship.read(target), None, self._bound_account(old)))
        stored = Authorship.read(old)
        # With no part in it, we have no reason to guess which of a dropped selector's entries were Kueue's.
        if stored.kueues.doubtful and not (stored.record or self._inheritance.asked or self._match(target).policies):
            return arrived
        return self._decide_update(target, stored, self._update)

    def _decide_update(self, target: Target, stored: Authorship, update: updates.Update) -> Object:
        is_plain_manifest = update.is_applied and not applies.is_rendered_manifest(self._resource)
        incoming = Authorship.read_update(target, stored, is_applied=is_plain_manifest)
        if stored.kueues.doubtful:
            stored, incoming = self._settle_doubts(stored, incoming, update)
        keep, unless_current = updates.judge(stored, incoming, update)
        if keep is not None and not unless_current:
            return keep
        rendering = self._renderer.render(incoming, stored, self._bound_account(stored.target))
        if keep is None or rendering.was_current:
            return self._accept(target, rendering)
        self._warn(target, "it was rendered under other policies, so the stored template stays.")
        return keep

    def _settle_doubts(
        self, stored: Authorship, incoming: Authorship, update: updates.Update
    ) -> tuple[Authorship, Authorship]:
        target = incoming.target
        previous = applies.last_applied_template(self._old or {}, target)
        settled, incoming = stored.settled_by(incoming, previous)
        guessed = settled.kueues.certain[len(stored.kueues.certain) :]
        if guessed and previous is None and not update.is_suspended:
            self._warn(
                target,
                f"what Kueue may have added stays: {listed(entry.name for entry in guessed)}. "
                "If you meant to remove any of it, do so while the workload is not admitted.",
            )
        return settled, incoming

    def _accept(self, target: Target, rendering: Rendering) -> Object:
        self._outcome.report(target, rendering.match, rendering.pod)
        return rendering.group

    def _warn(self, target: Target, text: str) -> None:
        self._outcome.warnings.append(Note(text).under(target.title, target.path))

    def _match(self, target: Target) -> Match:
        return self._matcher.match_target(target, self._inheritance.asked_of(target))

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
