"""Ray resources: which of their templates are rendered, and the checks on their own annotations."""

from webhook.engine import render, updates
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Matcher
from webhook.engine.outcome import Outcome, PodReport, title_of
from webhook.engine.templates import TemplateRenderer
from webhook.kube.editor import Editor
from webhook.kube.objects import Object, as_text, dig, map_at
from webhook.kube.record import PREFIX
from webhook.policy.annotations import asked_in
from webhook.policy.rules import Policy
from webhook.ray.targets import Target, is_owned_by_ray, template_targets


class Workload:
    def __init__(self, outcome: Outcome, matcher: Matcher, old: Object | None, *, write: bool) -> None:
        self._outcome = outcome
        self._matcher = matcher
        self._resource = resource = outcome.result
        self._is_new = old is None
        self._targets = template_targets(resource)
        self._inheritance = Inheritance(resource, self._targets, matcher.policies.catalog)
        old_targets = template_targets(old) if old else []
        self._old_targets = {(target.role, target.group): target for target in reversed(old_targets)}
        self._comparison = updates.Comparison(
            Inheritance(old or {}, old_targets, matcher.policies.catalog),
            self._inheritance,
            suspending=old is not None and updates.flips_suspend(old, resource),
        )
        self._renderer = TemplateRenderer(
            matcher,
            self._inheritance,
            write=write,
            is_owned=is_owned_by_ray(resource),
            is_autoscaling=bool(dig(old, ("spec", "enableInTreeAutoscaling"))),
            is_applied=old is not None and updates.applies_plain_manifest(old, resource),
        )

    def render(self) -> None:
        editor = Editor(self._resource)
        for target in self._targets:
            old = self._old_targets.get((target.role, target.group))
            group = self._kept(old, target) if old else None
            if group is None:
                group = self._renderer.render(self._outcome, target, old)
            if group != target.document:
                editor.set(target.path, group)
                self._outcome.result = editor.document
        if self._is_new or self._outcome.pods or self._inheritance.asked != self._comparison.old_inheritance.asked:
            self._check_resource_annotations()

    def _kept(self, old: Target, new: Target) -> Object | None:
        """The group to store if it is not to be rendered anew."""
        stored, carried = updates.record_of(old), updates.record_of(new)
        group = self._comparison.unchanged(old, new, stored, stored)
        if carried is None or carried == stored:
            return group
        # It was rendered elsewhere: by `mutate`, in its owner, or by us just before the API server asked again.
        if group is None and stored:
            group = self._comparison.unchanged(old, new, stored, carried)
        if group is None or self._renderer.is_owned:
            return group
        # Rendering a manifest under today's policies is how its author asks for them. An older rendering asks nothing.
        trial = Outcome(self._resource, self._resource, self._matcher.namespace)
        if self._renderer.render(trial, new, old) == new.document and not trial.problems:
            return None
        title = title_of(new.role, new.group)
        self._outcome.warnings.append(f"{title}: it was rendered under other policies, so the stored template stays.")
        return group

    def _check_resource_annotations(self) -> None:
        outcome, asked = self._outcome, self._inheritance.asked
        if not self._targets:
            # A RayJob with a clusterSelector runs on another cluster's pods. It can still have a target namespace.
            labels = {key: as_text(value) for key, value in map_at(self._resource, "metadata", "labels").items()}
            match = self._matcher.match(asked, ("",), labels)
            outcome.pods.append(PodReport("resource", "", labels, match.intent, match.policies, ()))
            if idle := [PREFIX + short for short in asked if short not in ("namespace", "enabled", "policy")]:
                outcome.warnings.append(f"no effect, as this resource has no pod templates: {', '.join(idle)}.")
        if problems := self._inheritance.problems():
            is_policed = outcome.policies if outcome.pods else policies_for(self._resource, self._matcher)
            report = outcome.problems if is_policed else outcome.warnings
            report[:0] = (f"metadata: {problem}" for problem in problems)


def policies_for(resource: Object, matcher: Matcher) -> list[Policy]:
    """The policies that match any template, for an UPDATE that renders none."""
    asked = asked_in(resource)
    matches = (render.match_target(matcher, each, asked | asked_in(each.pod)) for each in template_targets(resource))
    return list(dict.fromkeys(policy for match in matches for policy in match.policies))
