"""Renders one template of a Ray resource, through the same mutations as a pod."""

from dataclasses import dataclass
from typing import NamedTuple

from webhook.authorship import Authorship
from webhook.engine import inheritance, render
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Match, Matcher
from webhook.kube.fields import ANNOTATIONS
from webhook.kube.objects import Object
from webhook.mutations.pod import RayPod
from webhook.policy.annotations import asked_in
from webhook.ray.fields import RayDraft
from webhook.record import PREFIX, RECORD_FIELD, Record


class Rendering(NamedTuple):
    """A group as today's policies would store it."""

    group: Object
    match: Match
    # None if no policy concerns it.
    pod: RayPod | None = None

    @property
    def is_refused(self) -> bool:
        return bool(self.match.problems or (self.pod and self.pod.problems))


@dataclass(frozen=True)
class TemplateRenderer:
    """Renders the templates of one resource."""

    matcher: Matcher
    inheritance: Inheritance
    # Without it, a template is checked and gets only the resource's annotations.
    write: bool

    def render(self, incoming: Authorship, *, is_new: bool, bound_account: str | None) -> Rendering:
        arrived = incoming.target
        carries_on = arrived.is_owned or (is_new and not self.write)
        if not carries_on:
            start = incoming.anew()
        else:
            start = incoming.under(incoming.record) if arrived.is_owned else incoming.without_copied_annotations()
        own = asked_in(start.target.pod)
        copies = self.inheritance.copies_for(arrived, own)
        asked = own | copies
        match = self.matcher.match_target(arrived, asked)
        # An opt-out on the resource has to be written down, or the template's own annotations would opt its pods in.
        if not match.policies and not (match.intent.opted_out and self.matcher.match_target(arrived, own).policies):
            is_up_to_date = is_new and not incoming.answering(asked).is_stale
            return Rendering((arrived if carries_on or is_up_to_date else start.target).document, match)

        pod = RayPod(start.answering(asked))
        for short, text in copies.items():
            pod.set(ANNOTATIONS(PREFIX + short), text, inheritance.CAUSE)
        written: RayDraft = pod if self.write else RayDraft(arrived._replace(document=pod.snapshot()), pod.changes)
        if match.policies:
            plan = self.matcher.plan(arrived, match)
            render.mutate(pod, plan if bound_account is None else plan._replace(bound_account=bound_account))
            pod.problems += self.inheritance.unknown_groups(own)
        made = Record(tuple(written.changes), asked)
        # Taking changes back and making them again may reorder a list, which is no reason to patch.
        if made.changes and incoming.is_rendered_as(made):
            return Rendering(arrived.document, match, pod)
        if written.document != pod.original:
            written.write(RECORD_FIELD, render.encoded(pod, made))
        return Rendering(written.document, match, pod)
