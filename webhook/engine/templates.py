"""Renders one template of a Ray resource, through the same mutations as a pod."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from webhook import kueue
from webhook.authorship import Authorship, with_own_labels
from webhook.engine import inheritance, queueing, render
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Match, Matcher
from webhook.engine.updates import Update
from webhook.kube.fields import ANNOTATIONS
from webhook.kube.meaning import meaning
from webhook.kube.objects import Object
from webhook.mutations.pod import RayPod
from webhook.policy.annotations import asked_in, meant_for
from webhook.policy.plan import Plan
from webhook.ray.fields import RayDraft
from webhook.ray.targets import SUBMITTER, Target
from webhook.record import PREFIX, RECORD_FIELD, Record, encode, is_copied_annotation, is_marked


class Marking(Enum):
    """What becomes of a record with no changes in it. Where operators are trusted, any record says "admitted"."""

    NONE = auto()
    # Some policy matches the resource, so each template gets a record.
    ADMITTED = auto()
    # None does, so a record that someone else wrote must not stay.
    UNJUDGED = auto()


class Rendering(NamedTuple):
    """A group as today's policies would store it."""

    group: Object
    match: Match
    # None if no policy concerns it.
    pod: RayPod | None = None
    # Whether the incoming template already equals this result, apart from Kueue's additions.
    was_current: bool = False


@dataclass(frozen=True)
class TemplateRenderer:
    """Renders the templates of one resource."""

    matcher: Matcher
    inheritance: Inheritance
    # If false, a template is only checked, and gets nothing but copies of the resource's annotations.
    write: bool
    marking: Marking
    has_queue: bool
    # None for a new resource.
    update: Update | None

    def match(self, target: Target) -> Match:
        return self.matcher.match_target(with_own_labels(target), self.inheritance.asked_of(target))

    def plan(self, target: Target) -> Plan:
        return self.matcher.plan(target, self.match(target))

    def render(self, incoming: Authorship, stored: Authorship | None, bound_account: str | None) -> Rendering:
        """`stored` is the template that it replaces."""
        arrived = incoming.target
        if arrived.is_owned:
            return self._marked(self._render(incoming, incoming.under(incoming.record), None, bound_account), incoming)
        start = incoming.anew() if stored or self.write else incoming.without_copied_annotations()
        rendering = self._marked(self._render(incoming, start, stored, bound_account), incoming)
        added: Sequence[kueue.Entry] = incoming.kueues.certain
        if stored and self.update:
            added = queueing.additions_to_keep(rendering.group, stored, self.update)
        if not (added or incoming.kueues.certain):
            return rendering
        pod = kueue.with_added(rendering.group["template"], added)
        is_same = meaning(pod) == meaning(arrived.pod)
        return rendering._replace(group=rendering.group | {"template": arrived.pod if is_same else pod})

    def _marked(self, rendering: Rendering, incoming: Authorship) -> Rendering:
        if self.marking is Marking.NONE or incoming.target.role == SUBMITTER:
            return rendering
        draft = RayDraft(incoming.target._replace(document=rendering.group))
        if self.marking is Marking.UNJUDGED and rendering.pod is None:
            draft.write(RECORD_FIELD, None)
        elif not is_marked(draft.pod):
            before_kueue = _before_kueue(draft, incoming) if self.has_queue else None
            draft.write(RECORD_FIELD, encode((), asked_in(draft.pod), before_kueue))
        return rendering._replace(group=draft.document)

    def _render(
        self, incoming: Authorship, start: Authorship, stored: Authorship | None, bound_account: str | None
    ) -> Rendering:
        arrived = incoming.target if incoming.target.is_owned else incoming.before_kueue
        arrived = arrived._replace(labels=start.own_labels)
        own = meant_for(arrived.role, asked_in(start.target.pod))
        copies = self.inheritance.copies_for(arrived, own)
        asked = own | copies
        match = self.matcher.match_target(arrived, asked)
        # An opt-out on the resource has to be written down, or the template's own annotations would opt its pods in.
        if not match.policies and not (match.intent.opted_out and self.matcher.match_target(arrived, own).policies):
            stays = arrived.is_owned or not (stored or (self.write and incoming.answering(asked).is_stale))
            group = (arrived if stays else start.target).document
            return Rendering(group, match, was_current=group == arrived.document)

        pod = RayPod(start.answering(asked))
        for short, text in copies.items():
            pod.set(ANNOTATIONS(PREFIX + short), text, inheritance.CAUSE)
        written: RayDraft = pod if self.write else RayDraft(arrived._replace(document=pod.snapshot()), pod.changes)
        if match.policies:
            plan = self.matcher.plan(arrived, match)
            render.mutate(pod, plan if bound_account is None else plan._replace(bound_account=bound_account))
            pod.problems += self.inheritance.unknown_groups(own)
        # Submitter pods are never sent to us, so their template needs no copied annotations unless it is patched.
        if arrived.role == SUBMITTER and all(map(is_copied_annotation, written.changes)):
            return Rendering(start.target.document, match, pod)
        is_queued = self.has_queue or bool(self.update and self.update.was_admitted)
        made = Record(
            tuple(written.changes),
            asked,
            _before_kueue(written, incoming) if is_queued else None,
            start.authored.is_generated if arrived.role == SUBMITTER else False,
        )
        was_current = incoming.is_rendered_as(made) and not (match.problems or pod.problems)
        if is_queued and stored and self.update and self.write:
            queueing.signal_move(pod, stored, self.update)
            made = made._replace(changes=tuple(pod.changes))
        # Taking changes back and making them again may reorder a list, which is no reason to patch.
        if made.changes and incoming.is_rendered_as(made):
            return Rendering(arrived.document, match, pod, was_current)
        if written.document != pod.original:
            written.write(RECORD_FIELD, render.encoded(pod, made))
        return Rendering(written.document, match, pod, was_current)


def _before_kueue(written: RayDraft, incoming: Authorship) -> tuple[str, ...] | None:
    """What Kueue will find in the template. None if some of that may be its own already."""
    if incoming.target.is_owned:
        return incoming.record and incoming.record.before_kueue
    return None if incoming.kueues.doubtful else tuple(sorted(entry.name for entry in kueue.placement_in(written.pod)))
