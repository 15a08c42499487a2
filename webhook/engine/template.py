"""Renders one template of a workload through the mutations of a pod, with its record and what Kueue has added."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from webhook.engine import render, verify_pod
from webhook.engine.inheritance import Inheritance
from webhook.engine.match import Match, Matcher
from webhook.engine.request import Mode
from webhook.engine.siblings import Siblings
from webhook.engine.update import Update
from webhook.hardware import holding
from webhook.hardware.placement import Placement, admits
from webhook.hardware.reach import NEEDS_FIELD
from webhook.kinds.pod_sets import HEAD, PodSet, PodSetDraft, faults_in
from webhook.kube import selectors
from webhook.kube.draft import Change
from webhook.kube.fields import ANNOTATIONS, ENV, NODE_SELECTOR, REQUIRED
from webhook.kube.objects import Object
from webhook.kube.shape import Fault
from webhook.kube.store import Reference
from webhook.mutations.pod import Pod
from webhook.notes import Cause, Note
from webhook.policy.annotations import annotations_in, meant_for
from webhook.policy.values import NONE
from webhook.record import kueue
from webhook.record.authorship import Authorship
from webhook.record.format import KIND, NAME, PREFIX, UNPATCHED, is_our_annotation
from webhook.record.rewrite import Rewrite, without_record

_COPY_CAUSE = Cause("copied from the resource's annotations")
_KIND_CAUSE = Cause("a policy has match.kinds, and a pod does not show its workload's kind")
_NAME_CAUSE = Cause("a policy has match.names, and a pod does not show its workload's name")
_UNPATCHED_CAUSE = Cause("the install patches only pods")
_SIGNAL = ENV("RAYPOLICY_PLACEMENT")
_SIGNAL_CAUSE = Cause("Kueue chooses a flavor anew only when a container changes")


class Verdict(NamedTuple):
    """The group to store, and what is reported of it."""

    group: Object
    # None if the group is kept without asking today's policies.
    match: Match | None = None
    # None if no policy concerns it.
    pod: Pod | None = None
    # On an update, whether the incoming template already equals the rendering, apart from Kueue's additions.
    was_current: bool = False
    warnings: Sequence[str] = ()
    problems: Sequence[Note] = ()
    faults: Sequence[Fault] = ()


@dataclass
class Templates:
    """Renders the templates of one workload."""

    matcher: Matcher
    inheritance: Inheritance
    mode: Mode
    has_queue: bool = False
    # None for a new workload.
    update: Update | None = None
    # Whether the workload is inside an AppWrapper, which has the queue.
    is_wrapped: bool = False

    def match(self, pod_set: PodSet) -> Match:
        return self.matcher.match_template(pod_set, self.inheritance)

    def render_new(self, pod_set: PodSet) -> Verdict:
        """Render a template that replaces none, or one that cannot be read. A malformed one stays as it is."""
        if faults := faults_in(pod_set):
            return Verdict(pod_set.document, self.match(pod_set), faults=faults)
        return self.render(Authorship.read(pod_set), None)

    def render(self, incoming: Authorship, stored: Authorship | None) -> Verdict:
        """Render a template by today's policies. `stored` is the template that the incoming one replaces."""
        is_queued = self.has_queue or bool(self.update and self.update.was_admitted)
        rewrite = Rewrite(incoming, stored, is_queued=is_queued, only_checks=not self.mode.writes_templates)
        # An edit may keep what the workload has above a bound. A refresh asks for today's policies in full.
        before = render.pod_of(stored) if stored and self.update and not self.update.is_refresh else None
        verdict = self._mutate(rewrite, before)
        if before and verdict.pod and verdict.pod.problems:
            lenient = self._mutate(rewrite, before, has_leeway=True)
            if lenient.pod and len(lenient.pod.problems) < len(verdict.pod.problems):
                verdict = lenient
        group = verdict.group
        # Where operators are known, any record says "admitted". So one that someone else wrote must not stay.
        if self.mode.marks_templates and incoming.pod_set.is_node:
            rendered = incoming.pod_set.with_document(group)
            if verdict.pod or self._is_any_matched:
                group = rewrite.marked_as_checked(group, annotations_in(rendered.pod), has_queue=self.has_queue)
            else:
                group = without_record(rendered).document
        entries: Sequence[kueue.Entry] = incoming.kueue_additions.certain
        if stored and self.update:
            entries = _kueues_entries_to_keep(group, stored, self.update)
        return verdict._replace(group=rewrite.with_kueues_entries(group, entries))

    @cached_property
    def siblings(self) -> Siblings:
        return Siblings(self.inheritance, self.matcher)

    @cached_property
    def _is_any_matched(self) -> bool:
        return any(self.match(_without_copies(pod_set)).policies for pod_set in self.inheritance.pod_sets)

    def _mutate(self, rewrite: Rewrite, before: Pod | None, *, has_leeway: bool = False) -> Verdict:
        """Run the mutations on a template.

        With `has_leeway`, it may keep the models and the account that it had `before`, whatever the bounds say today.
        """
        pod_set = rewrite.arrived
        own = self.inheritance.own_of(rewrite.start.pod_set)
        copies = self.inheritance.copies_for(pod_set, own)
        asked = own | copies
        match = self.matcher.match_pod_set(pod_set, asked)
        # An opt-out on the workload has to be written down, or the template's own annotations would opt its pods in.
        if not match.policies and not (match.intent.opted_out and self.matcher.match_pod_set(pod_set, own).policies):
            group = rewrite.unmatched(asked)
            return Verdict(group, match, was_current=group == pod_set.document)

        pod = render.pod_of(rewrite.start.check_stale(asked))
        plan = self.matcher.plan(pod_set, match)
        self._annotate(pod, match, own, copies)
        if pod_set.is_node and (note := self.siblings.note_for(rewrite.start.pod_set, plan)):
            pod.set(NEEDS_FIELD, *note)
            if note[0] == NONE and not pod_set.is_for_cpus:
                pod.warnings += self.siblings.idle_choice(pod.role, plan)
        draft = rewrite.draft_to_store(pod)
        if match.policies:
            pod.default_limits = self.mode.default_limits.get(self.matcher.namespace, {})
            pod.is_queued = self.has_queue or self.is_wrapped
            if has_leeway and before:
                plan = plan.with_leeway(verify_pod.leeway_of(before, plan))
            render.mutate(pod, plan, self._bound_account(pod_set), before)
            render.warn_if_no_node(pod, self.matcher)
            self._check_own_annotations(pod, own)
        # A pod that is no node is never sent to us, so its template needs copied annotations only if it is patched.
        if not pod_set.is_node and all(is_our_annotation(change.field) for change in draft.changes):
            return Verdict(rewrite.start.pod_set.document, match, pod)
        was_current = False
        if self.update and rewrite.stored:
            was_current = not (match.problems or pod.problems) and rewrite.is_current(draft, asked)
            # Kueue has queued the owner of an owned template, and that has given any signal.
            if rewrite.is_queued and not pod_set.is_owned and draft is pod and self.inheritance.kind.signals_moves:
                _signal_move(pod, rewrite.stored, self.update)
        return Verdict(rewrite.recorded(draft, asked, pod), match, pod, was_current)

    def _bound_account(self, pod_set: PodSet) -> str | None:
        """Return the account that a group must keep. The operator has bound no rights to one that does not exist."""
        if not (self.update and (stored := self.update.old_groups.get(pod_set.key))):
            return None
        account = stored.bound_account(self.update.old.workload)
        reference = Reference("ServiceAccount", self.matcher.namespace, account or "")
        return None if reference.is_valid and self.matcher.store.missing([reference]) else account

    def _annotate(self, pod: Pod, match: Match, own: dict[str, str], copies: dict[str, str]) -> None:
        """Write the annotations by which a template's pods will match and resolve as the template has."""
        # A repeat of the workload's annotation that is not due goes, or the template's pods would take it as their own.
        repeats = meant_for(pod.role, annotations_in(pod.pod_set.pod)).keys() - own.keys() - copies.keys()
        for short in (*sorted(repeats), *copies):
            pod.set(ANNOTATIONS(PREFIX + short), copies.get(short), _COPY_CAUSE)
        family = pod.pod_set.family
        is_by_kind = any(family.is_general or family.name not in policy.whole_families for policy in match.policies)
        if is_by_kind and pod.pod_set.is_node:
            pod.set(ANNOTATIONS(KIND), self.matcher.kind, _KIND_CAUSE)
        if self.matcher.name and pod.pod_set.is_node and any(policy.names for policy in match.policies):
            owners = pod.get(ANNOTATIONS(NAME)) if pod.pod_set.is_owned else None
            pod.set(ANNOTATIONS(NAME), owners or self.matcher.name, _NAME_CAUSE)
        # Its record would otherwise pass for an admission once the install switches to `workloads: patch`.
        if not self.mode.writes_templates and self.mode.knows_operators and pod.changes and pod.pod_set.is_node:
            pod.set(ANNOTATIONS(UNPATCHED), "true", _UNPATCHED_CAUSE)

    def _check_own_annotations(self, pod: Pod, own: dict[str, str]) -> None:
        pod.problems += self.inheritance.unknown_groups(own)
        shared = self.inheritance.shared_with_workers(own) if pod.role == HEAD else ()
        if shared and not holding.of_main(pod, self.matcher).is_empty:
            cause = Cause.of_annotation(PREFIX + shared[0])
            fix = f"For the workers alone, write {PREFIX}worker.{shared[0]}."
            pod.warn(f"{cause} is on the head's template and on a worker's, so the head gets it too. {fix}", cause)


def _without_copies(pod_set: PodSet) -> PodSet:
    """Return a group without the annotations that were copied from its workload, which may have lost them since."""
    if pod_set.is_owned or faults_in(pod_set):
        return pod_set
    return Authorship.read(pod_set).without_copied_annotations().pod_set


def _signal_move(pod: Pod, stored: Authorship, update: Update) -> None:
    """Make Kueue choose a flavor again after a change of placement, or the pods would be charged to the old one."""
    placement = _constraints_text(pod.changes)
    own, before = Placement.of(pod).terms, Placement.of(PodSetDraft(stored.before_kueue)).terms
    has_moved = own != before and placement != _constraints_text(stored.surviving_changes)
    # Kueue does not look at selectors again, so it would not see that an author's own has left the flavor either.
    flavor = {entry.key: entry.value for entry in stored.kueue_additions.certain if entry.path == kueue.SELECTOR}
    if not update.is_suspended and not admits(own, selectors.term_of_labels(flavor)) and not has_moved:
        has_moved, placement = True, " or ".join(map(selectors.describe, own))
    if update.is_elastic:
        if has_moved:
            pod.refuse(
                "this edit needs other nodes, and Kueue never chooses a new flavor for an elastic workload. "
                "Delete it and create it again."
            )
        return
    earlier = [change for change in stored.surviving_changes if change.field == _SIGNAL]
    # Any other edit of a container makes Kueue choose again by itself.
    if not (has_moved or earlier) or kueue.requeues_for(stored.without(earlier).pod, pod.written_pod()):
        return
    # With no move the earlier signal stays, as its removal would restart the pods.
    signal = {"value": hashlib.sha256(placement.encode()).hexdigest()[:12]} if has_moved else earlier[0].new
    pod.set(_SIGNAL, signal, _SIGNAL_CAUSE)


def _constraints_text(changes: Iterable[Change]) -> str:
    parts: set[str] = set()
    for field, old, new, _ in changes:
        if field == REQUIRED:
            parts.update(map(str, selectors.added(old, new)))
        elif field.kind is NODE_SELECTOR:
            parts.add(f"{field}={new}")
    return " ".join(sorted(parts))


def _kueues_entries_to_keep(group: Object, stored: Authorship, update: Update) -> list[kueue.Entry]:
    """List the additions of Kueue's to the stored template that the new template must have too."""
    added = stored.kueue_additions.certain
    if update.is_suspended:
        return [entry for entry in added if entry.outlasts_admission]
    if added and not update.is_elastic and kueue.requeues_for(stored.pod_set.pod, group["template"]):
        # Kueue is about to stop it. Keep Kueue's labels, because their removal is how we recognise that update.
        return [entry for entry in added if not entry.is_placement]
    return list(added)
