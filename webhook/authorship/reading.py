"""One pod or template, with its record and the other parties' signs read once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from webhook import kueue
from webhook.authorship import history
from webhook.authorship.kueues import Additions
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
from webhook.ray import kuberay, start, submitters
from webhook.ray.fields import GROUP_LABELS, RayDraft, faults_in
from webhook.ray.targets import Target
from webhook.record import RECORD, RECORD_FIELD, Record, decode, is_copied_annotation


@dataclass(frozen=True)
class Authorship:
    """A well-formed pod or template as it arrived, as its author wrote it, and who wrote each field."""

    target: Target
    # The record that it carries.
    record: Record | None
    # The changes that count as raypolicy's, whether or not they still hold.
    claimed: tuple[Change, ...]
    # For reading only: the object as it arrived.
    arrived: RayDraft
    kueues: Additions
    filled_by_limit_range: frozenset[Field] = frozenset()
    # Whether its annotations have been edited since the record was written.
    is_stale: bool = False

    @classmethod
    def read(cls, target: Target) -> "Authorship":
        arrived = RayDraft(target)
        record = decode(arrived.get(RECORD_FIELD))
        name = arrived.container.get("name")
        filled = frozenset() if target.is_template else pods.limit_range_defaults(target.pod, name)
        return cls(
            target, record, record.changes if record else (), arrived, Additions.read(target.pod, record), filled
        )

    @classmethod
    def read_update(cls, target: Target, stored: "Authorship", *, is_applied: bool) -> "Authorship":
        """A template that replaces a stored one. `is_applied` says that it comes from a manifest."""
        arrived = RayDraft(target)
        text = arrived.get(RECORD_FIELD)
        carried = stored.record if text == stored.arrived.get(RECORD_FIELD) else decode(text)
        source = carried
        # A template with no record comes from a manifest, so its values are the author's even where they equal ours.
        # But if it has every one of our changes, it is the stored template with only the record removed.
        if carried is None and all(history.holds(arrived, change) for change in stored.claimed):
            source = stored.record
        claimed = source.changes if source else ()
        # An apply merges into the stored head, so our record survives it. We need not restore the values that we
        # removed: if the manifest still has them, the apply has put them back.
        if is_applied and source == stored.record:
            claimed = tuple(change for change in claimed if change.new is not None)
        return cls(target, carried, claimed, arrived, stored.kueues.within(target.pod))

    def settled_by(self, incoming: "Authorship", previous_manifest: Object | None) -> tuple["Authorship", "Authorship"]:
        """A stored template and its update, with what the update tells about Kueue's additions."""
        kueues = self.kueues.settled(incoming.target.pod, incoming.record, previous_manifest)
        return replace(self, kueues=kueues), replace(incoming, kueues=kueues.within(incoming.target.pod))

    def holds(self, change: Change) -> bool:
        return history.holds(self.arrived, change)

    @property
    def standing(self) -> list[Change]:
        """What is left of raypolicy's changes."""
        return self._standing if self.claimed else []

    @cached_property
    def _standing(self) -> list[Change]:
        return history.standing(self._unqueued, self.claimed)

    def is_rendered_as(self, record: Record | None) -> bool:
        """Whether it carries this record, and every change in it holds."""
        if record is None or record != self.record:
            return False
        return all(history.holds(self._unqueued, change) for change in record.changes)

    @cached_property
    def before_kueue(self) -> Target:
        added = self.kueues.certain
        return self.target.with_pod(kueue.without(self.target.pod, added)) if added else self.target

    @cached_property
    def _unqueued(self) -> RayDraft:
        return RayDraft(self.before_kueue) if self.kueues.certain else self.arrived

    @cached_property
    def authored(self) -> Target:
        """As its author wrote it."""
        draft = RayDraft(self.before_kueue)
        history.take_back(draft, self.claimed)
        is_generated = self.target.is_generated or bool(
            self.record and self.record.is_generated and submitters.is_generated(draft.pod)
        )
        return self.target._replace(document=draft.document, labels=self.own_labels, is_generated=is_generated)

    @property
    def own_labels(self) -> dict[str, str]:
        """The labels that decide which policies match. Those that a policy gave must not."""
        labels = self.target.labels
        for field, old, new, _ in self.claimed:
            if field.kind in (LABELS, GROUP_LABELS) and labels.get(field.key) == new:
                labels = {key: value for key, value in labels.items() if key != field.key}
                labels |= {} if old is None else {field.key: as_text(old)}
        return labels

    def under(self, record: Record | None) -> "Authorship":
        """The same object, with exactly this record's changes counted as raypolicy's."""
        claimed = record.changes if record else ()
        return self if claimed == self.claimed else replace(self, claimed=claimed)

    def without_copied_annotations(self) -> "Authorship":
        draft = RayDraft(self.before_kueue)
        history.undo(draft, filter(is_copied_annotation, self.standing))
        target = self.target._replace(document=draft.document)
        return replace(self, target=target, arrived=RayDraft(target), kueues=Additions((), self.kueues.doubtful))

    def with_copied_annotations_only(self) -> Target:
        """As its author wrote it, but for the annotations that it has from a resource which may not be at hand."""
        return replace(self, claimed=tuple(each for each in self.claimed if not is_copied_annotation(each))).authored

    def anew(self) -> "Authorship":
        """A fresh start from what its author wrote."""
        return Authorship(self.authored, None, (), RayDraft(self.authored), Additions((), self.kueues.doubtful))

    def answering(self, asked: Mapping[str, str]) -> "Authorship":
        """The same object, given the annotations that reach it now."""
        return replace(self, is_stale=True) if self.record and self.record.asked != asked else self

    @property
    def stale(self) -> list[Change]:
        """The changes that answer annotations which have been edited since."""
        return [change for change in self.standing if not is_copied_annotation(change)] if self.is_stale else []

    @cached_property
    def baselines(self) -> list[Object]:
        """The Ray container's resources as KubeRay may have seen them when it wrote `ray start` and sized /dev/shm."""
        draft = RayDraft(self.target, self.standing) if self.claimed or self.is_stale else self.arrived
        found = [self.chosen_resources(draft)]
        if self.is_stale:
            history.undo(draft, self.stale)
            found.append(self.chosen_resources(draft))
        return found

    def chosen_resources(self, draft: RayDraft) -> Object:
        """A draft's requests and limits less a LimitRange's defaults, which KubeRay never sees."""
        resources = draft.container.get("resources") or {}
        chosen = {"requests": dict(resources.get("requests") or ()), "limits": dict(resources.get("limits") or ())}
        for field in self.filled_by_limit_range:
            if not draft.changes_to(field):
                chosen[field.kind.name].pop(field.key, None)
        return chosen

    def writer(self, draft: RayDraft, field: Field) -> Rank:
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
        if self.target.is_generated and field.kind in (REQUESTS, LIMITS):
            return Rank.KUBERAY
        if field.kind is NODE_SELECTOR and any(
            entry[:2] == (kueue.SELECTOR, field.key) for entry in self.kueues.certain
        ):
            return Rank.KUEUE
        return Rank.KUBERAY if field == kuberay.SHM_VOLUME and self._is_kuberays_shm(value) else Rank.AUTHOR

    @cached_property
    def possibly_kueues(self) -> frozenset[str]:
        """The names of the entries that Kueue added, or may have."""
        return frozenset(entry.name for entries in self.kueues for entry in entries)

    def account_writer(self, account: str) -> Rank:
        """Who would have named this account, if not raypolicy."""
        if account in ("", "default"):
            return Rank.API_SERVER
        return Rank.KUBERAY if kuberay.is_own_account(self.target, account) else Rank.AUTHOR

    def container_writer(self, container: Object) -> Rank:
        return Rank.KUBERAY if kuberay.is_own_container(self.target, container) else Rank.AUTHOR

    def node_resource_writers(
        self, draft: RayDraft, advertised: Object, neuron_cores: int | None = None
    ) -> dict[str, Rank]:
        """Who gave each of the resources that the Ray node advertises its amount.

        One that only repeats the container's size counts as KubeRay's. `neuron_cores` are those of one device.
        """
        writers = dict.fromkeys(advertised, Rank.AUTHOR)
        if not writers:
            return writers
        for baseline in self.baselines:
            for name, amount in kuberay.node_resources(baseline, neuron_cores).items():
                if advertised.get(name) == amount:
                    writers[name] = Rank.KUBERAY
        for change in draft.changes:
            for name in start.resources_set_by(change):
                if name in writers:
                    writers[name] = Rank.RECORDED
        return writers

    def _was_filled_in(self, field: Field, value: Json) -> bool:
        if field == SCHEDULER:
            return bool(value == "default-scheduler")
        if self.target.is_template or field not in (PRIORITY_CLASS, PULL_SECRETS):
            return False
        return pods.was_filled_in(self.target.pod, field)

    def _is_kuberays_shm(self, volume: Json) -> bool:
        size = pods.amount_in(volume, "emptyDir", "sizeLimit")
        return not self.target.is_template and any(size == pods.ceiling_in(each, "memory") for each in self.baselines)


def with_own_labels(target: Target) -> Target:
    """For matching policies before a pod or template is read in full. Most records have no label in them."""
    record = text_at(target.pod, "metadata", "annotations", RECORD)
    if not record or not any(f'"{kind.name}.' in record for kind in (LABELS, GROUP_LABELS)) or faults_in(target):
        return target
    return target._replace(labels=Authorship.read(target).own_labels)
