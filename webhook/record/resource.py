"""Reads the record on a workload's own metadata, which lists the changes to the workload's own fields."""

from collections.abc import Container, Iterable

from webhook.kinds.workload_kind import WorkloadKind
from webhook.kube import shape
from webhook.kube.draft import Change, Values
from webhook.kube.editor import Editor
from webhook.kube.fields import LABELS, Field, FieldKind
from webhook.kube.objects import Json, Object, Path, dig, list_at, map_at
from webhook.rank import Rank
from webhook.record import kueue
from webhook.record.applies import Applies
from webhook.record.format import RECORD, RECORD_FIELD, Record, decode, encode

QUEUE, PRIORITY = LABELS(kueue.QUEUE_LABEL), LABELS(kueue.PRIORITY_LABEL)

_OWN: shape.Shape = {"metadata": {"labels": dict, "annotations": dict}}


class ResourceDraft(Values):
    """A draft of a workload's own fields, with the changes in the workload's record that are still in effect."""

    def __init__(self, resource: Object, kind: WorkloadKind) -> None:
        super().__init__()
        self.kind, self.original = kind, resource
        editor = self._editor = Editor(resource)
        self.document = editor.document
        self.spec, cluster = editor.writable(self.document, ("spec",)), self.kind.cluster_path(resource)
        self.container = editor.writable(self.document, cluster) if map_at(resource, *cluster) else {}
        self._bases = (self.document, self.document, self.spec, self.container)
        record = decode(dig(resource, ("metadata", "annotations", RECORD)), of_resource=True)
        self.recorded = [change for change in record.changes if self._is_known(change.field)] if record else []
        self._changes = {change.field: [change] for change in self.recorded if self.get(change.field) == change.new}

    @property
    def suspensions(self) -> tuple[Field, ...]:
        """The flags that hold a workload back until Kueue admits it. Kueue clears them, so they are never restored."""
        return (self.kind.suspend,) if self.kind.suspend else ()

    def _read(self, kind: FieldKind) -> Json:
        return dig(self._bases[kind.base], kind.path)

    def _store(self, kind: FieldKind, value: Json) -> None:
        """Write at once, as two fields may be one place: a RayCluster's spec is also its cluster's."""
        if value is None:
            self._editor.remove(kind.path, keep=0, within=self._bases[kind.base])
        else:
            self._editor.set(kind.path, value, within=self._bases[kind.base])

    def _is_known(self, field: Field) -> bool:
        return field.kind is LABELS or field in self.kind.own_fields

    def writer(self, field: Field) -> Rank:
        """Return who gave a field its value. Kueue fills in a queue or a priority class named `default`."""
        if self.changes_to(field):
            return Rank.RECORDED
        if (value := self.get(field)) is None:
            return Rank.NOBODY
        managers = list_at(self.document, "metadata", "managedFields")
        is_sent = any(
            dig(manager, ("fieldsV1", "f:metadata", "f:labels", f"f:{field.key}")) is not None for manager in managers
        )
        is_kueues = field in (QUEUE, PRIORITY) and value == "default" and managers and not is_sent
        return Rank.API_SERVER if is_kueues else Rank.AUTHOR

    def _path_of(self, field: Field) -> Path:
        """Return where a field is in the workload."""
        start = ((), (), ("spec",), self.kind.cluster_path(self.original))[field.kind.base]
        return (*start, *field.kind.path, field.key) if field.kind.has_keys else (*start, *field.kind.path)

    def take_back(self, changes: list[Change]) -> None:
        """Give each change's field its old value."""
        for change in changes:
            self.forget(change.field)
            self.write(change.field, change.old)

    def take_back_fields(self, fields: Iterable[Field]) -> None:
        self.take_back([change for field in fields for change in self.changes_to(field)])

    def take_back_all_but(self, fields: Container[Field]) -> None:
        self.take_back([change for change in self.changes if change.field not in fields])

    def carry_over(self, stored: "ResourceDraft", applies: Applies, *, is_applied: bool) -> None:
        """Keep the stored changes that the author has not edited. A manifest that is applied again comes without them.

        `applies` are those of this workload, and `is_applied` says that this very update is one.
        """
        # A rendered manifest has the suspension that we gave a new workload. By now that flag is Kueue's to set.
        for change in self.changes:
            if change.field in self.suspensions and (is_applied or change not in stored.recorded):
                self.forget(change.field)
                self.write(change.field, stored.get(change.field))
        # Any other change is from `mutate`, or from this very update before the API server called again.
        self.take_back([change for change in self.changes if change not in stored.recorded])
        self._changes.clear()
        for change in stored.changes:
            value = self.get(change.field)
            if change.field in self.suspensions and value != change.new:
                continue
            if value == change.new and applies.has_applied(self._path_of(change.field), change):
                continue
            if value in (change.new, change.old, None):
                self.write(change.field, change.new)
                self._changes[change.field] = [change]

    def finished(self) -> Json:
        """Return the workload with a record of the changes, or the original itself if nothing differs."""
        self.write(RECORD_FIELD, encode(Record(tuple(self.changes), {})) if self.changes else None)
        return self.original if self.document == self.original else self.document


def as_authored(resource: Object, kind: WorkloadKind) -> Object:
    """Return a workload without raypolicy's changes to its own fields."""
    if not can_open(resource, kind):
        return resource
    draft = ResourceDraft(resource, kind)
    draft.take_back_all_but(())
    result: Object = draft.finished()
    return result


def can_open(resource: Object, kind: WorkloadKind) -> bool:
    """Whether a workload's own maps are well formed. Admission comes before schema validation."""
    if not map_at(resource, "spec"):
        return False
    cluster = dig(resource, kind.cluster_path(resource))
    return not (shape.faults(resource, _OWN) or shape.faults(cluster, kind.cluster_shape))
