"""One pod or template, with its record and the other parties' signs read once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from webhook import kueue
from webhook.authorship import applies, history
from webhook.authorship.kueue_additions import Additions
from webhook.families.base import PodSet, PodSetDraft, faults_in
from webhook.kube import pods
from webhook.kube.draft import Change
from webhook.kube.fields import (
    ACCOUNT,
    LABELS,
    LIMITS,
    NODE_SELECTOR,
    PRIORITY_CLASS,
    PULL_SECRETS,
    REQUESTS,
    RUNTIME_CLASS,
    SCHEDULER,
    Field,
)
from webhook.kube.objects import Json, Object, as_text, text_at
from webhook.rank import Rank
from webhook.record import RECORD, RECORD_FIELD, Record, decode, is_copied_annotation


@dataclass(frozen=True)
class Authorship:
    """A well-formed pod or template as it arrived, as its author wrote it, and who wrote each field."""

    pod_set: PodSet
    # The record that it carries.
    record: Record | None
    # The changes that count as raypolicy's, whether or not they still hold.
    claimed: tuple[Change, ...]
    # For reading only: the object as it arrived.
    arrived: PodSetDraft
    kueue_additions: Additions
    filled_by_limit_range: frozenset[Field] = frozenset()
    # Whether its annotations have been edited since the record was written.
    is_stale: bool = False

    @classmethod
    def read(cls, pod_set: PodSet) -> "Authorship":
        arrived = PodSetDraft(pod_set)
        record = decode(arrived.get(RECORD_FIELD))
        name = arrived.container.get("name")
        filled = frozenset() if pod_set.is_template else pods.limit_range_defaults(pod_set.pod, name)
        return cls(
            pod_set, record, record.changes if record else (), arrived, Additions.read(pod_set.pod, record), filled
        )

    @classmethod
    def read_update(cls, pod_set: PodSet, stored: "Authorship", *, is_applied: bool) -> "Authorship":
        """A template that replaces a stored one. `is_applied` says that it comes from a manifest."""
        arrived = PodSetDraft(pod_set)
        text = arrived.get(RECORD_FIELD)
        carried = stored.record if text == stored.arrived.get(RECORD_FIELD) else decode(text)
        source = carried
        # A template with no record comes from a manifest, so its values are the author's even where they equal ours.
        # But if it has every one of our changes, it is the stored template with only the record removed.
        if carried is None and all(history.is_in_effect(arrived, change) for change in stored.claimed):
            source = stored.record
        claimed = source.changes if source else ()
        # An apply merges into the stored head, so our record survives it. We need not restore the values that we
        # removed: if the manifest still has them, the apply has put them back.
        if is_applied and source == stored.record:
            claimed = tuple(change for change in claimed if change.new is not None)
        return cls(pod_set, carried, claimed, arrived, stored.kueue_additions.within(pod_set.pod))

    def resolve_kueue_entries(
        self, incoming: "Authorship", stored_workload: Object
    ) -> tuple["Authorship", "Authorship", tuple[kueue.Entry, ...]]:
        """Return a stored template and its update, with the doubtful entries that the update shows to be Kueue's.

        The third value lists the entries for which that is a guess, as no earlier manifest is at hand.
        """
        if not self.kueue_additions.doubtful:
            return self, incoming, ()
        previous = applies.last_applied_template(stored_workload, incoming.pod_set)
        settled = self.kueue_additions.settled(incoming.pod_set.pod, incoming.record, previous)
        guessed = settled.certain[len(self.kueue_additions.certain) :] if previous is None else ()
        incoming = replace(incoming, kueue_additions=settled.within(incoming.pod_set.pod))
        return replace(self, kueue_additions=settled), incoming, guessed

    def is_in_effect(self, change: Change) -> bool:
        return history.is_in_effect(self.arrived, change)

    @property
    def surviving_changes(self) -> list[Change]:
        """What is left of raypolicy's changes."""
        return self._surviving_changes if self.claimed else []

    @cached_property
    def _surviving_changes(self) -> list[Change]:
        return history.surviving_changes(self._unqueued, self.claimed)

    def is_rendered_as(self, record: Record | None) -> bool:
        """Whether it carries this record, and every change in it holds."""
        if record is None or record != self.record:
            return False
        return all(history.is_in_effect(self._unqueued, change) for change in record.changes)

    @cached_property
    def before_kueue(self) -> PodSet:
        added = self.kueue_additions.certain
        return self.pod_set.with_pod(kueue.without(self.pod_set.pod, added)) if added else self.pod_set

    @cached_property
    def _unqueued(self) -> PodSetDraft:
        return PodSetDraft(self.before_kueue) if self.kueue_additions.certain else self.arrived

    @cached_property
    def authored(self) -> PodSet:
        """As its author wrote it."""
        draft = PodSetDraft(self.before_kueue)
        history.take_back(draft, self.claimed)
        is_generated = self.pod_set.is_generated or bool(
            self.record and self.record.is_generated and self.pod_set.family.is_generated(draft.pod)
        )
        return self.pod_set._replace(document=draft.document, labels=self.own_labels, is_generated=is_generated)

    @property
    def own_labels(self) -> dict[str, str]:
        """The labels that decide which policies match. Those that a policy gave must not."""
        labels = self.pod_set.labels
        for field, old, new, _ in self.claimed:
            if field.kind in (LABELS, self.pod_set.family.group_labels) and labels.get(field.key) == new:
                labels = {key: value for key, value in labels.items() if key != field.key}
                labels |= {} if old is None else {field.key: as_text(old)}
        return labels

    def with_changes_of(self, record: Record | None) -> "Authorship":
        """The same object, with exactly this record's changes counted as raypolicy's."""
        claimed = record.changes if record else ()
        return self if claimed == self.claimed else replace(self, claimed=claimed)

    def without_copied_annotations(self) -> "Authorship":
        draft = PodSetDraft(self.before_kueue)
        history.undo(draft, filter(is_copied_annotation, self.surviving_changes))
        pod_set = self.pod_set._replace(document=draft.document)
        return replace(
            self,
            pod_set=pod_set,
            arrived=PodSetDraft(pod_set),
            kueue_additions=Additions((), self.kueue_additions.doubtful),
        )

    def with_copied_annotations_only(self) -> PodSet:
        """As its author wrote it, but for the annotations that it has from a resource which may not be at hand."""
        return replace(
            self, claimed=tuple(change for change in self.claimed if not is_copied_annotation(change))
        ).authored

    def reset_to_authored(self) -> "Authorship":
        """A fresh start from what its author wrote."""
        return Authorship(
            self.authored, None, (), PodSetDraft(self.authored), Additions((), self.kueue_additions.doubtful)
        )

    def check_stale(self, asked: Mapping[str, str]) -> "Authorship":
        """The same object, given the annotations that reach it now."""
        return replace(self, is_stale=True) if self.record and self.record.asked != asked else self

    @property
    def stale(self) -> list[Change]:
        """The changes that answer annotations which have been edited since."""
        return (
            [change for change in self.surviving_changes if not is_copied_annotation(change)] if self.is_stale else []
        )

    @cached_property
    def baselines(self) -> list[Object]:
        """The Ray container's resources as KubeRay may have seen them when it wrote `ray start` and sized /dev/shm."""
        draft = PodSetDraft(self.pod_set, self.surviving_changes) if self.claimed or self.is_stale else self.arrived
        found = [self.chosen_resources(draft)]
        if self.is_stale:
            history.undo(draft, self.stale)
            found.append(self.chosen_resources(draft))
        return found

    def chosen_resources(self, draft: PodSetDraft) -> Object:
        """A draft's requests and limits less a LimitRange's defaults, which KubeRay never sees."""
        resources = draft.container.get("resources") or {}
        chosen = {"requests": dict(resources.get("requests") or ()), "limits": dict(resources.get("limits") or ())}
        for field in self.filled_by_limit_range:
            if not draft.changes_to(field):
                chosen[field.kind.name].pop(field.key, None)
        return chosen

    def writer(self, draft: PodSetDraft, field: Field) -> Rank:
        """Who gave a field the value that it has in a draft of this object."""
        # Only a recorded value counts. Anyone could write a record of a removal, to keep a default away.
        for change in draft.changes_to(field):
            if change.new is not None:
                return Rank.RECORDED
        if field == ACCOUNT:
            return self.account_writer(pods.account_in(draft.spec))
        value = draft.get(field)
        if value is None or (field in (PRIORITY_CLASS, RUNTIME_CLASS, SCHEDULER) and not value):
            return Rank.NOBODY
        if field in self.filled_by_limit_range or self._was_filled_in(field, value):
            return Rank.API_SERVER
        if self.pod_set.is_generated and field.kind in (REQUESTS, LIMITS):
            return Rank.KUBERAY
        if field.kind is NODE_SELECTOR and any(
            entry[:2] == (kueue.SELECTOR, field.key) for entry in self.kueue_additions.certain
        ):
            return Rank.KUEUE
        return Rank.KUBERAY if self._is_operators_shm(field, value) else Rank.AUTHOR

    @cached_property
    def maybe_added_by_kueue(self) -> frozenset[str]:
        """The names of the entries that Kueue added, or may have."""
        return frozenset(entry.name for entries in self.kueue_additions for entry in entries)

    def account_writer(self, account: str) -> Rank:
        """Who would have named this account, if not raypolicy."""
        if account in ("", "default"):
            return Rank.API_SERVER
        return Rank.KUBERAY if self.pod_set.family.operator_wrote_account(self.pod_set, account) else Rank.AUTHOR

    def container_writer(self, container: Object) -> Rank:
        return Rank.KUBERAY if self.pod_set.family.operator_wrote_container(self.pod_set, container) else Rank.AUTHOR

    def _was_filled_in(self, field: Field, value: Json) -> bool:
        if field == SCHEDULER:
            return bool(value == "default-scheduler")
        if self.pod_set.is_template or field not in (PRIORITY_CLASS, PULL_SECRETS):
            return False
        return pods.was_filled_in(self.pod_set.pod, field)

    def _is_operators_shm(self, field: Field, volume: Json) -> bool:
        if self.pod_set.is_template or field != self.pod_set.family.shm_volume:
            return False
        size = pods.amount_in(volume, "emptyDir", "sizeLimit")
        return any(size == pods.ceiling_in(baseline, "memory") for baseline in self.baselines)


def with_own_labels(pod_set: PodSet) -> PodSet:
    """For matching policies before a pod or template is read in full. Most records have no label in them."""
    record = text_at(pod_set.pod, "metadata", "annotations", RECORD)
    kinds = filter(None, (LABELS, pod_set.family.group_labels))
    if not record or not any(f'"{kind.name}.' in record for kind in kinds) or faults_in(pod_set):
        return pod_set
    return pod_set._replace(labels=Authorship.read(pod_set).own_labels)
