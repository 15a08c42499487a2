"""Reads one pod or template once, with the record and the signs that other writers leave."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse

import orjson

from webhook.kinds.pod_sets import PodSet, PodSetDraft, faults_in
from webhook.kube import fields, pods
from webhook.kube.draft import Change
from webhook.kube.fields import ACCOUNT, LABELS, LIMITS, NODE_SELECTOR, PRIORITY_CLASS, REQUESTS, SCHEDULER, Field, Form
from webhook.kube.objects import Json, Object, as_text, map_at, text_at
from webhook.rank import Rank
from webhook.record import history, kueue
from webhook.record.applies import Applies
from webhook.record.format import RECORD, RECORD_FIELD, Record, decode, is_copied_annotation
from webhook.record.kueue import Additions

_EMPTY_IS_UNSET = frozenset((PRIORITY_CLASS, fields.RUNTIME_CLASS, SCHEDULER))
_MAY_BE_FILLED_IN = frozenset((SCHEDULER, PRIORITY_CLASS, fields.PULL_SECRETS, fields.PULL_POLICY, fields.GRACE_PERIOD))
_USUAL_GRACE_SECONDS = 30


@dataclass(eq=False)
class Authorship:
    """A well-formed pod set as it arrived and as its author wrote it, with the writer of each field.

    It is never changed. It is not frozen only because that would cost each review time.
    """

    pod_set: PodSet
    # The record that it carries.
    record: Record | None
    # The changes that count as raypolicy's, whether or not they still hold.
    claimed: tuple[Change, ...]
    kueue_additions: Additions
    filled_by_limit_range: frozenset[Field] = frozenset()
    # Whether its annotations have been edited since the record was written.
    is_stale: bool = False

    @classmethod
    def read(cls, pod_set: PodSet) -> "Authorship":
        """Read a pod set, and count the changes in its record as raypolicy's."""
        pod = pod_set.pod
        annotations = map_at(pod, "metadata", "annotations")
        record = decode(annotations[RECORD]) if RECORD in annotations else None
        made = cls(pod_set, record, record.changes if record else (), Additions.read(pod, record))
        if pods.LIMIT_RANGER in annotations and not pod_set.is_template:
            made.filled_by_limit_range = pods.limit_range_defaults(pod, pod_set.main.get("name"))
        return made

    @classmethod
    def read_stored(cls, pod_set: PodSet, applies: Applies) -> "Authorship":
        """Read a stored template, in which a recorded value is the author's if the author has applied it since."""
        stored = cls.read(pod_set)
        if not stored.claimed or applies.is_rendered(stored.arrived):
            return stored
        return replace(stored, claimed=applies.less_what_authors_wrote(stored.claimed, stored.arrived))

    @classmethod
    def read_update(cls, pod_set: PodSet, stored: "Authorship", applies: Applies | None, manager: str) -> "Authorship":
        """Read a template that replaces the `stored` one. `applies` is given if `manager` is applying a manifest."""
        arrived = PodSetDraft(pod_set)
        text = arrived.get(RECORD_FIELD)
        carried = stored.record if text == stored.arrived.get(RECORD_FIELD) else decode(text)
        claimed = carried.changes if carried else ()
        if carried == stored.record:
            if applies is None:
                claimed = stored.claimed
            elif claimed and not applies.is_rendered(arrived):
                claimed = applies.less_what_authors_wrote(claimed, arrived)
        elif carried is None and text is not None:
            claimed = stored.claimed  # No manifest has a broken record, so this is an edit of the stored template.
        elif applies:
            # The manifest has replaced or removed the record, and the apply has left our values in the maps.
            known = {change.field for change in claimed if change.field.kind.form is not Form.MEMBER}
            others = (change for change in stored.claimed if change.field not in known and change not in claimed)
            left = applies.less_what_authors_wrote((change for change in others if change.new is not None), arrived)
            claimed += applies.less_what_was_sent(left, arrived, manager)
        return cls(pod_set, carried, claimed, stored.kueue_additions.within(pod_set.pod))

    def as_sent_by(self, manager: str, applies: Applies) -> "Authorship":
        """Return the reading that holds if the template is just as a server-side apply has left the template."""
        if applies.is_rendered(self.arrived):
            return self
        claimed = applies.less_what_was_sent(self.claimed, self.arrived, manager)
        return self if claimed == self.claimed else replace(self, claimed=claimed)

    def resolve_kueue_entries(
        self, incoming: "Authorship", stored_applies: Applies
    ) -> tuple["Authorship", "Authorship", tuple[kueue.Entry, ...]]:
        """Return a stored template and its update, with the doubtful entries that the update shows to be Kueue's.

        The third value lists the entries for which that is a guess, as no earlier manifest is at hand.
        """
        if not self.kueue_additions.doubtful:
            return self, incoming, ()
        manifest = stored_applies.last_applied(incoming.pod_set)
        previous = manifest.pod_set.pod if manifest else None
        settled = self.kueue_additions.settled(incoming.pod_set.pod, incoming.record, previous)
        guessed = settled.certain[len(self.kueue_additions.certain) :] if previous is None else ()
        incoming = replace(incoming, kueue_additions=settled.within(incoming.pod_set.pod))
        return replace(self, kueue_additions=settled), incoming, guessed

    @cached_property
    def arrived(self) -> PodSetDraft:
        """The values that it arrived with, for reading only."""
        return PodSetDraft(self.pod_set)

    def is_in_effect(self, change: Change) -> bool:
        """Whether the pod set arrived with the value that a change wrote."""
        return history.is_in_effect(self.arrived, change)

    @property
    def surviving_changes(self) -> list[Change]:
        """The changes of raypolicy's that the pod set still has."""
        return self._surviving_changes if self.claimed else []

    @cached_property
    def _surviving_changes(self) -> list[Change]:
        return history.surviving_changes(self._unqueued, self.claimed)

    def is_rendered_as(self, record: Record | None) -> bool:
        """Whether the pod set carries a record, with every change of that record in effect."""
        if record is None or record != self.record:
            return False
        return all(history.is_in_effect(self._unqueued, change) for change in record.changes)

    @cached_property
    def before_kueue(self) -> PodSet:
        """The pod set without the entries that Kueue has certainly added."""
        added = self.kueue_additions.certain
        return self.pod_set.with_pod(kueue.without(self.pod_set.pod, added)) if added else self.pod_set

    @cached_property
    def _unqueued(self) -> PodSetDraft:
        return PodSetDraft(self.before_kueue) if self.kueue_additions.certain else self.arrived

    @cached_property
    def authored(self) -> PodSet:
        """The pod set without Kueue's entries and raypolicy's changes."""
        draft = PodSetDraft(self.before_kueue)
        history.undo(draft, self.surviving_changes)
        draft.write(RECORD_FIELD, None)
        # Kueue also stores the operator's own template, from 0.19 on, and leaves no record of that.
        is_generated = not self.pod_set.is_node and self.pod_set.operator_would_write(draft.written_pod())
        return replace(self.pod_set, document=draft.written(), labels=self.own_labels, is_generated=is_generated)

    @property
    def own_labels(self) -> dict[str, str]:
        """The labels that decide which policies match. A label that a policy gave is left out."""
        labels = self.pod_set.labels
        for field, old, new, _ in self.claimed:
            if field.kind in (LABELS, self.pod_set.group_labels) and labels.get(field.key) == new:
                labels = {key: value for key, value in labels.items() if key != field.key}
                labels |= {} if old is None else {field.key: as_text(old)}
        return labels

    def with_changes_of(self, record: Record | None) -> "Authorship":
        """Return a copy that counts the changes in `record` as raypolicy's.

        The update rule must take the stored record's changes out of the incoming template, whichever record that
        template carries.
        """
        claimed = record.changes if record else ()
        return self if claimed == self.claimed else replace(self, claimed=claimed)

    def without(self, changes: Iterable[Change]) -> PodSet:
        """Return the pod set without Kueue's entries and some of the surviving changes."""
        draft = PodSetDraft(self.before_kueue)
        history.undo(draft, changes)
        return self.pod_set.with_document(draft.written())

    def without_copied_annotations(self) -> "Authorship":
        """Return a copy without the annotations that raypolicy copied from the workload."""
        pod_set = self.without(filter(is_copied_annotation, self.surviving_changes))
        additions = Additions((), self.kueue_additions.doubtful)
        return replace(self, pod_set=pod_set, kueue_additions=additions)

    def with_copied_annotations_only(self) -> PodSet:
        """Return the author's pod set with the copied annotations, as the workload may not be at hand."""
        claimed = tuple(filterfalse(is_copied_annotation, self.claimed))
        return replace(self, claimed=claimed).authored

    def reset_to_authored(self) -> "Authorship":
        """Return the author's pod set with no record, from which a rendering starts afresh."""
        additions = Additions((), self.kueue_additions.doubtful)
        return Authorship(self.authored, None, (), additions)

    def without_doubled_mounts(self) -> "Authorship":
        """Return a copy without each mount of raypolicy's at a path where a later webhook has added another."""
        draft = PodSetDraft(self.pod_set)
        for field, old, new, _ in self.claimed:
            if old is None and new and field.of_main.kind is fields.MOUNTS:
                mounts = draft.value(field.kind) or []
                others = [mount for mount in mounts if mount != new | {"mountPath": field.key}]
                if len(others) < len(mounts) and any(mount.get("mountPath") == field.key for mount in others):
                    draft.write_all(field.kind, others)
        if draft.written() is self.pod_set.document:
            return self
        containers = pods.containers_in(draft.written_pod()["spec"])
        used = {mount.get("name") for container in containers for mount in container.get("volumeMounts") or ()}
        for field, old, _, _ in self.claimed:
            if old is None and field.kind is fields.VOLUMES and field.key not in used:
                draft.write(field, None)
        return replace(self, pod_set=self.pod_set.with_document(draft.written()))

    def check_stale(self, annotations: Mapping[str, str]) -> "Authorship":
        """Return a copy that is marked stale if the record answers other annotations than these."""
        return replace(self, is_stale=True) if self.record and self.record.asked != annotations else self

    @property
    def stale(self) -> list[Change]:
        """The changes that answer annotations which have been edited since."""
        return list(filterfalse(is_copied_annotation, self.surviving_changes)) if self.is_stale else []

    @cached_property
    def baselines(self) -> list[Object]:
        """The main container's resources as the operator may have seen them when the operator made the pod."""
        if not (self.claimed or self.is_stale or self.filled_by_limit_range):
            resources = self.pod_set.main.get("resources") or {}
            return [{"requests": resources.get("requests") or {}, "limits": resources.get("limits") or {}}]
        draft = PodSetDraft(self.pod_set, self.surviving_changes)
        found = [self.chosen_resources(draft)]
        if self.is_stale:
            history.undo(draft, self.stale)
            found.append(self.chosen_resources(draft))
        return found

    def chosen_resources(self, draft: PodSetDraft) -> Object:
        """Return a draft's requests and limits less a LimitRange's defaults, which the operator never sees."""
        chosen = {"requests": dict(draft.value(REQUESTS) or ()), "limits": dict(draft.value(LIMITS) or ())}
        for field in self.filled_by_limit_range:
            if not draft.changes_to(field):
                chosen[field.kind.name].pop(field.key, None)
        return chosen

    def writer(self, draft: PodSetDraft, field: Field) -> Rank:
        """Return who gave a field the value that the field has in a draft of this pod set."""
        # Only a recorded value counts. Anyone could write a record of a removal, to keep a default away.
        for change in draft.changes_to(field):
            if change.new is not None:
                return Rank.RECORDED
        if field == ACCOUNT:
            return self.account_writer(draft.get(ACCOUNT) or draft.get(fields.ACCOUNT_ALIAS) or "")
        value = draft.get(field)
        if value is None or (not value and field in _EMPTY_IS_UNSET):
            return Rank.NOBODY
        if field in self.filled_by_limit_range:
            return Rank.API_SERVER
        if (field in _MAY_BE_FILLED_IN or field.kind.container) and self._was_filled_in(field, value):
            return Rank.API_SERVER
        if self.pod_set.is_generated and field.kind in (REQUESTS, LIMITS):
            return Rank.OPERATOR
        if field.kind is NODE_SELECTOR and any(
            entry[:2] == (kueue.SELECTOR, field.key) for entry in self.kueue_additions.certain
        ):
            return Rank.KUEUE
        if field.kind is fields.VOLUMES and self._is_operators_shm(field.key, value):
            return Rank.OPERATOR
        return Rank.AUTHOR

    @cached_property
    def maybe_added_by_kueue(self) -> frozenset[str]:
        """The names of the entries that Kueue added, or may have."""
        return frozenset(entry.name for entries in self.kueue_additions for entry in entries)

    def account_writer(self, account: str) -> Rank:
        """Return who would have named a service account, if raypolicy did not."""
        if account in ("", "default"):
            return Rank.API_SERVER
        return Rank.OPERATOR if self.pod_set.operator_wrote_account(account) else Rank.AUTHOR

    def container_writer(self, container: Object) -> Rank:
        """Return who added a container: the operator or the author."""
        return Rank.OPERATOR if self.pod_set.operator_wrote_container(container) else Rank.AUTHOR

    def _was_filled_in(self, field: Field, value: Json) -> bool:
        if field == SCHEDULER:
            return bool(value == "default-scheduler")
        if field == fields.GRACE_PERIOD:
            return self.pod_set.is_defaulted and value == _USUAL_GRACE_SECONDS
        pod, container = self.pod_set.pod, field.kind.container
        if self.pod_set.is_template:
            if not (self.pod_set.is_defaulted and field.of_main == fields.PULL_POLICY):
                return False
            own = self.arrived.container_named(container) if container else self.pod_set.main
            return bool(value == pods.default_pull_policy(text_at(own, "image")))
        if field.of_main == fields.PULL_POLICY:
            name = orjson.dumps({"name": container or self.pod_set.main.get("name")}).decode()
            return all(
                pods.was_filled_in(pod, part, f"k:{name}", "f:imagePullPolicy")
                for part in ("containers", "initContainers")
            )
        if container:
            return field.of_main in pods.limit_range_defaults(pod, container)
        return field in (PRIORITY_CLASS, fields.PULL_SECRETS) and pods.was_filled_in(pod, field)

    def _is_operators_shm(self, name: str, volume: Json) -> bool:
        if self.pod_set.is_template or name != self.pod_set.family.operator.shm_volume:
            return False
        size = pods.amount_in(volume, "emptyDir", "sizeLimit")
        return size in [pods.ceiling_in(baseline, "memory") for baseline in self.baselines]


def with_own_labels(pod_set: PodSet) -> PodSet:
    """Return a pod set without the labels that a policy gave, and spare the full read if the record has none."""
    record = map_at(pod_set.pod, "metadata", "annotations").get(RECORD)
    if not (record and isinstance(record, str)):
        return pod_set
    kinds = filter(None, (LABELS, pod_set.group_labels))
    if not any(f'"{kind.name}.' in record for kind in kinds) or faults_in(pod_set):
        return pod_set
    return replace(pod_set, labels=Authorship.read(pod_set).own_labels)
