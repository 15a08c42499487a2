"""The update rule: a stored group stays unless its author changed an input of its rendering, or asked for a refresh.

A changed template starts a second cluster under a RayService and recreates every pod under `upgradeStrategy: Recreate`.
So the stored and the incoming template are compared as their author wrote them. An update is sent only if it changes a
template or what `reads` lists in `kinds.yaml`, so whatever else the rule comes to depend on must be added there.
"""

from webhook.engine import render, verify
from webhook.engine.siblings import Siblings
from webhook.engine.template import Templates, Verdict
from webhook.engine.update import Update, differ
from webhook.kinds.pod_sets import PodSet, PodSetDraft, faults_in
from webhook.kube.fields import ANNOTATIONS, Field
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Object
from webhook.kube.pods import SHARING_ANNOTATIONS
from webhook.notes import Note
from webhook.policy.annotations import REFRESH
from webhook.policy.plan import Plan
from webhook.policy.settings import Setting
from webhook.policy.values import NONE
from webhook.rank import Rank
from webhook.record import kueue, rewrite
from webhook.record.authorship import Authorship
from webhook.record.format import GROUP, KIND, NAME, PATCHED_CONTAINER, RECORD
from webhook.text import listed

_FIXED = "this would change its template, and Kubernetes lets no {kind} do that. Delete it and create it again."


class UpdateRule:
    """Keeps the stored groups of one workload, and has `templates` render those that it does not keep."""

    def __init__(self, templates: Templates, update: Update) -> None:
        self._templates, self._update, self._matcher = templates, update, templates.matcher
        self._stored_siblings = Siblings(update.old, templates.matcher)

    def decide(self, pod_set: PodSet, old: PodSet) -> Verdict:
        """Decide on a group that replaces `old`."""
        update, as_it_comes = self._update, Verdict(pod_set.document)
        if faults_in(pod_set) or faults_in(old):
            is_unedited = normalized(old.pod) == normalized(pod_set.pod)
            return as_it_comes if is_unedited else self._templates.render_new(pod_set)
        stored = Authorship.read_stored(old, update.old_applies)
        # A template that is none of our business does not get back selector entries that may have been Kueue's.
        if stored.kueue_additions.doubtful and not (stored.record or rewrite.was_rendered(pod_set)):
            match = self._templates.match(pod_set)
            if not (match.policies or match.warnings):
                return as_it_comes
        applies = update.new_applies if update.is_applied else None
        incoming = Authorship.read_update(pod_set, stored, applies, update.request.field_manager)
        if update.new.kind.is_fixed:
            return self._keep_fixed(stored, incoming)
        if update.new.kind.rolls and not update.is_applied and self._is_sound_rollback(stored, incoming):
            return as_it_comes
        verdict = self._keep_or_render(stored, incoming)
        # When the API server calls a second time, the applier still owns the fields that we have changed since.
        # Such a call needs no patch. So a call that needs one is the first, and has the applier's own values.
        if applies and incoming.record == stored.record and verdict.group != pod_set.document:
            as_sent = incoming.as_sent_by(update.request.field_manager, applies)
            if as_sent is not incoming:
                return self._keep_or_render(stored, as_sent)
        return verdict

    def _keep_or_render(self, stored: Authorship, incoming: Authorship) -> Verdict:
        update, pod_set, warnings = self._update, incoming.pod_set, []
        stored, incoming, guessed = stored.resolve_kueue_entries(incoming, update.old_applies)
        if guessed and not update.is_suspended:
            stays = f"what Kueue may have added stays: {listed(entry.name for entry in guessed)}."
            warnings.append(f"{stays} If you meant to remove any of it, do so while the workload is not admitted.")
        kept, has_rival = self._kept(stored, incoming)
        # Anyone can flip `suspend` as Kueue does.
        if kept and update.flips_suspend and not update.request.is_from_kueue:
            plan = self._matcher.plan(pod_set, self._templates.match(pod_set))
            if _drops_enforced_value(stored, kept, plan):
                kept = None
        if kept and (update.edits_annotations or update.adds_or_removes_groups):
            # Both are by today's policies, so that only this update can make them differ.
            note, new_note = self._stored_siblings.note_of(stored), self._templates.siblings.note_of(incoming)
            if note != new_note and update.edits_annotations:
                kept = None
            elif (note == NONE) != (new_note == NONE):
                would = f"a new workload would give it {'no' if new_note == NONE else 'an'} accelerator"
                warnings.append(f"it stays as it is, but {would}, by what the others hold. For that, set {REFRESH}.")
        if kept and not (update.is_refresh or has_rival):
            return Verdict(kept, warnings=warnings)

        rendered = self._templates.render(incoming, stored)
        if kept and update.is_refresh:
            # A new record alone, such as one with a renamed policy, is not worth a restart.
            if not _differ_beyond_marks(pod_set, kept, rendered.group):
                rendered = rendered._replace(group=kept)
        elif kept and not rendered.was_current:
            warnings.append("it was rendered under other policies, so the stored template stays.")
            return Verdict(kept, warnings=warnings)
        return rendered._replace(warnings=warnings)

    def _kept(self, stored: Authorship, incoming: Authorship) -> tuple[Object | None, bool]:
        """Return the group to store, or None if its author has edited the group, and whether it has a rival.

        A rival is the incoming template's own rendering, from `mutate` or from raypolicy before a reinvocation.
        """
        # This comes first, because a stop looks like an edit.
        if self._is_stop_by_kueue(stored.pod_set, incoming.pod_set):
            return rewrite.as_stopped(stored, incoming), False
        if self._update.request.is_from_kueue:
            return self._if_unedited(stored, incoming) or incoming.pod_set.document, False
        if incoming.record in (None, stored.record):
            return self._if_unedited(stored, incoming), False
        group = self._if_unedited(stored, incoming.with_changes_of(stored.record))
        if group is None and stored.record:
            group = self._if_unedited(stored, incoming)
        return group, not incoming.pod_set.is_owned

    def _if_unedited(self, stored: Authorship, incoming: Authorship) -> Object | None:
        update, before, after = self._update, stored.authored, incoming.authored
        # Some inputs count only where the stored changes depend on them. Those of a stand-in are on its real object.
        changes = stored.surviving_changes if stored.record or update.request.is_stand_in else None
        if self._edits_what_is_asked(stored, incoming) or before.render_inputs(changes) != after.render_inputs(changes):
            return None
        if normalized(before.pod) == normalized(after.pod):
            return rewrite.as_stored(stored, incoming, is_being_suspended=update.suspends)
        if update.flips_suspend and update.may_be_from_kueue and self._may_be_kueues_edit(stored, incoming):
            return rewrite.with_stored_changes(stored, incoming)
        return None

    def _edits_what_is_asked(self, stored: Authorship, incoming: Authorship) -> bool:
        return self._update.old.annotations_for(stored.authored) != self._update.new.annotations_for(incoming.authored)

    def _may_be_kueues_edit(self, stored: Authorship, incoming: Authorship) -> bool:
        """Whether Kueue could have made an edit as it flipped `suspend`: it adds on a start, and removes on a stop."""
        before, after = stored.authored.pod, incoming.authored.pod
        # With `beforeKueue` in the record, Kueue's labels must prove that Kueue made the edit.
        needs_no_labels = self._templates.has_queue and not (stored.record and stored.record.before_kueue is not None)
        if self._update.is_suspended:
            return needs_no_labels and kueue.only_adds(after, before)
        return (needs_no_labels or kueue.is_admitted(incoming.pod_set.pod)) and kueue.only_adds(before, after)

    def _is_stop_by_kueue(self, old: PodSet, new: PodSet) -> bool:
        update = self._update
        return (
            update.may_be_from_kueue
            and update.suspends
            and update.was_admitted
            and not (update.is_admitted or update.is_applied or update.edits_annotations)
            and new.beside_template(old.document) == new.beside_template(new.document)
            and kueue.only_kueue_fields_differ(old.pod, new.pod)
        )

    def _keep_fixed(self, stored: Authorship, incoming: Authorship) -> Verdict:
        """Keep the stored changes in a template that can never be rendered again."""
        update, old, pod_set = self._update, stored.pod_set, incoming.pod_set
        if update.request.is_from_kueue:
            return Verdict(pod_set.document)
        if update.asks_for_refresh or self._edits_what_is_asked(stored, incoming):
            rendered = self._templates.render(incoming, stored)
            if _differ_beyond_marks(pod_set, old.document, rendered.group):
                refusal = Note(_FIXED.format(kind=pod_set.family.title))
                return rendered if update.request.is_preview else Verdict(pod_set.document, problems=[refusal])
        for reading in (incoming.with_changes_of(stored.record), incoming):
            if kept := self._if_unedited(stored, reading):
                return Verdict(kept)
        # Kubernetes lets some fields change while a job is suspended, and refuses the rest.
        edited = pod_set.with_document(rewrite.with_stored_changes(stored, incoming))
        match = self._templates.match(edited)
        lost = _replaced_overrides(stored, edited.document, self._matcher.plan(edited, match))
        problems = [override.note("an edit cannot replace that.") for override in lost]
        return Verdict(edited.document, problems=problems + verify.pod_set_problems(self._matcher, match, edited, old))

    def _is_sound_rollback(self, stored: Authorship, incoming: Authorship) -> bool:
        """Whether a template is an earlier rendering, as `rollout undo` sends, that no override or bound rules out."""
        pod_set, record = incoming.pod_set, incoming.record
        if record is None or record == stored.record or not incoming.is_rendered_as(record):
            return False
        match = self._templates.match(pod_set)
        if record.asked != self._update.new.annotations_for(incoming.authored) or match.problems or not match.policies:
            return False
        pod = render.pod_of(incoming)
        render.mutate(pod, self._matcher.plan(pod_set, match), stored=render.pod_of(stored))
        causes = (change.cause for change in pod.changes if change not in record.changes)
        if pod.problems or any("overrides" in cause.policy_key.split(".") for cause in causes):
            return False
        return not verify.pod_set_problems(self._matcher, match, pod_set, stored.pod_set)


def _differ_beyond_marks(pod_set: PodSet, old: Object, new: Object) -> bool:
    """Whether two versions of a group differ in more than the record and the marks that no admission depends on."""
    marks = (RECORD, NAME, KIND, PATCHED_CONTAINER, GROUP) if pod_set.family.is_general else (RECORD, NAME)
    unmarked = []
    for group in (old, new):
        draft = PodSetDraft(pod_set.with_document(group))
        for key in marks:
            draft.write(ANNOTATIONS(key), None)
        unmarked.append(pod_set.with_document(draft.written()))
    return differ(*unmarked)


def _drops_enforced_value(stored: Authorship, kept: Object, plan: Plan) -> bool:
    """Whether a kept group lacks a value that a policy gave."""
    before, after = PodSetDraft(stored.before_kueue), PodSetDraft(stored.pod_set.with_document(kept))
    enforced = [field for field, _, new, _ in stored.surviving_changes if field.kind.has_keys and new is not None]
    enforced += map(ANNOTATIONS, SHARING_ANNOTATIONS)
    is_same = all(field.same(before.get(field), after.get(field)) for field in enforced)
    return not is_same or bool(_replaced_overrides(stored, kept, plan))


def _replaced_overrides(stored: Authorship, kept: Object, plan: Plan) -> list[Setting]:
    """List the overrides of plain fields whose value the stored template has, and a kept group lacks."""
    before, after = PodSetDraft(stored.before_kueue), PodSetDraft(stored.pod_set.with_document(kept))
    overrides = {key: one for key, one in plan.settings.items() if type(key) is Field and one.rank is Rank.OVERRIDE}
    held = (field for field, setting in overrides.items() if before.get(field) == setting.value)
    return [overrides[field] for field in held if not field.same(before.get(field), after.get(field))]
