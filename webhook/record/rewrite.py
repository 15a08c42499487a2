"""The group to store when a workload is admitted: a new rendering with its record, or the stored one kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from webhook.kinds.pod_sets import PodSet, PodSetDraft
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Object
from webhook.notes import Notes
from webhook.record import history, kueue
from webhook.record.authorship import Authorship
from webhook.record.format import PREFIX, RECORD_FIELD, Record, encode, has_record, write_record


class Rewrite:
    """One template that is rendered anew: what the rendering starts from, and what is stored of the result.

    `only_checks` is the chart's `workloads: check`. The mutations then run for their problems alone, and the template
    gets nothing but its annotations. In each method, `asked` are the annotations that the rendering answers.
    """

    def __init__(self, incoming: Authorship, stored: Authorship | None, *, is_queued: bool, only_checks: bool) -> None:
        self._incoming, self.stored = incoming, stored
        self.is_queued, self._only_checks = is_queued, only_checks
        self._is_owned = incoming.pod_set.is_owned
        if self._is_owned:
            # The owner's rendering stands, so that the template stays equal to the one that it was made from.
            self.start = incoming.with_changes_of(incoming.record)
        elif only_checks and not stored:
            self.start = incoming.without_copied_annotations()
        else:
            self.start = incoming.reset_to_authored()
        # What the policies are matched against.
        self.arrived = incoming.pod_set if self._is_owned else incoming.before_kueue
        self.arrived = replace(self.arrived, labels=self.start.own_labels)

    def unmatched(self, asked: Mapping[str, str]) -> Object:
        """Return the group if no policy matches. Earlier changes go if it is edited, or they answer other requests."""
        is_outdated = self.stored or (not self._only_checks and self._incoming.check_stale(asked).is_stale)
        group: Object = (self.start.pod_set if is_outdated and not self._is_owned else self.arrived).document
        return group

    def draft_to_store(self, pod: PodSetDraft) -> PodSetDraft:
        """Given the draft that the mutations are about to change, return the one that is stored afterwards."""
        if self._only_checks:
            return PodSetDraft(self.arrived.with_document(pod.written()), pod.changes)
        return pod

    def is_current(self, draft: PodSetDraft, asked: Mapping[str, str]) -> bool:
        """Whether the incoming template has the draft's changes already, and their record."""
        return self._incoming.is_rendered_as(self._record_of(draft, asked))

    def recorded(self, draft: PodSetDraft, asked: Mapping[str, str], notes: Notes) -> Object:
        """Return a draft's group with the record of its changes."""
        record = self._record_of(draft, asked)
        # Taking changes back and making them again may reorder a list, which is no reason to patch.
        if record.changes and self._incoming.is_rendered_as(record):
            group: Object = self.arrived.document
            return group
        if draft.written() != self.start.pod_set.document:
            write_record(draft, record, notes)
        return draft.written()

    def marked_as_checked(self, group: Object, asked: Mapping[str, str], *, has_queue: bool) -> Object:
        """Return a group whose pods an operator may create unasked: with a record, even if that is empty."""
        draft = PodSetDraft(self.arrived.with_document(group))
        if not has_record(draft.written_pod()):
            empty = Record((), asked)
            draft.write(RECORD_FIELD, encode(self._with_queue_notes(empty, draft) if has_queue else empty))
        return draft.written()

    def with_kueues_entries(self, group: Object, entries: Sequence[kueue.Entry]) -> Object:
        """Return a rendered group with entries of Kueue's. An owned template has never been without them."""
        if self._is_owned or not (entries or self._incoming.kueue_additions.certain):
            return group
        template, incoming = kueue.with_added(group["template"], entries), self._incoming.pod_set.pod
        return group | {"template": incoming if normalized(template) == normalized(incoming) else template}

    def _record_of(self, draft: PodSetDraft, asked: Mapping[str, str]) -> Record:
        is_generated = not self.arrived.is_node and self.start.authored.is_generated
        record = Record(tuple(draft.changes), asked, is_generated=is_generated)
        return self._with_queue_notes(record, draft) if self.is_queued else record

    def _with_queue_notes(self, record: Record, draft: PodSetDraft) -> Record:
        """Add the entries that Kueue will find in the template, unless Kueue may have written one of those.

        A later update takes every other entry to be Kueue's.
        """
        if self._is_owned:
            earlier = self._incoming.record or record
            return record._replace(before_kueue=earlier.before_kueue, keys_before_kueue=earlier.keys_before_kueue)
        if self._incoming.kueue_additions.doubtful:
            return record
        names = sorted(entry.name for entry in kueue.selector_and_tolerations(draft.written_pod()))
        metadata = kueue.labels_and_annotations(draft.written_pod())
        keys = sorted(entry.key_name for entry in metadata if not entry.key.startswith(PREFIX))
        return record._replace(before_kueue=tuple(names), keys_before_kueue=tuple(keys))


def was_rendered(pod_set: PodSet) -> bool:
    """Whether a pod set has been through raypolicy. It may be malformed, and so may its record."""
    return has_record(pod_set.pod)


def without_record(pod_set: PodSet) -> PodSet:
    draft = PodSetDraft(pod_set)
    draft.write(RECORD_FIELD, None)
    return pod_set.with_document(draft.written())


def as_stored(stored: Authorship, incoming: Authorship, *, is_being_suspended: bool) -> Object:
    """Return the incoming group with the stored values in each key that raypolicy may have written."""
    kept = stored.pod_set
    if is_being_suspended:
        left = {entry.name for entry in incoming.kueue_additions.certain}
        ended = [entry for entry in stored.kueue_additions.certain if entry.name not in left]
        kept = kept.with_pod(kueue.without(kept.pod, [entry for entry in ended if not entry.outlasts_admission]))
    ours = tuple(kept.group_shape) if stored.record else ("template",)
    group = {key: value for key, value in incoming.pod_set.document.items() if key in kept.document or key not in ours}
    return group | {key: kept.document[key] for key in ours if key in kept.document}


def as_stopped(stored: Authorship, incoming: Authorship) -> Object:
    """Return the stored group without the entries that Kueue has just removed.

    On a stop, Kueue restores the fields that it queued, which would undo the author's later edits and the record.
    """
    kept = kueue.with_added(stored.before_kueue.pod, incoming.kueue_additions.certain)
    if stored.record is None:  # Nothing then says which labels and annotations an admission check added.
        left = kueue.labels_and_annotations(incoming.pod_set.pod)
        kept = kueue.without(kept, [entry for entry in kueue.labels_and_annotations(kept) if entry not in left])
    arrived: Object = incoming.pod_set.document
    return arrived if normalized(kept) == normalized(incoming.pod_set.pod) else arrived | {"template": kept}


def with_stored_changes(stored: Authorship, incoming: Authorship) -> Object:
    """Return the incoming group with the changes in the stored record, and with no others.

    Kueue sends the stored template with its additions. A manifest that flips `suspend` comes without our changes.
    """
    record, authored = stored.record, incoming.authored
    if incoming.is_rendered_as(record) or not (record or was_rendered(incoming.pod_set)):
        return incoming.arrived.original
    draft = PodSetDraft(authored.with_pod(kueue.with_added(authored.pod, incoming.kueue_additions.certain)))
    if record:
        history.redo(draft, record.changes)
        draft.write(RECORD_FIELD, encode(record._replace(changes=tuple(draft.changes))))
    return draft.written()
