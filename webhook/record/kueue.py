"""What is particular to Kueue: what Kueue writes in a template, and which edits make Kueue queue a workload again.

On starting a workload, Kueue adds its own labels, annotations and gates to each template, and the selector and
tolerations of a flavor. On stopping a workload, Kueue restores those five fields to the values that it queued.
"""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.kube import fields, selectors, shape, tolerations
from webhook.kube.editor import Editor
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Json, Object, Path, as_text, dig, list_at, map_at, text_at
from webhook.record.format import PREFIX, Record

API_GROUP = "kueue.x-k8s.io"
_PREFIX = API_GROUP + "/"
QUEUE_LABEL = _PREFIX + "queue-name"
PRIORITY_LABEL = _PREFIX + "priority-class"
POD_SET_LABEL = _PREFIX + "podset"
WORKLOAD = _PREFIX + "workload"
ELASTIC = _PREFIX + "elastic-job"

_LABELS: Path = ("metadata", "labels")
_ANNOTATIONS: Path = ("metadata", "annotations")
SELECTOR: Path = ("spec", "nodeSelector")
TOLERATIONS: Path = ("spec", "tolerations")
_GATES: Path = ("spec", "schedulingGates")
_MAPS, _LISTS = (_LABELS, _ANNOTATIONS, SELECTOR), (TOLERATIONS, _GATES)
# Authors write other keys under Kueue's prefix, such as the topology that they need.
_MARKS = {
    _LABELS: {POD_SET_LABEL, _PREFIX + "local-queue-name", _PREFIX + "cluster-queue-name"},
    _ANNOTATIONS: {
        WORKLOAD,
        _PREFIX + "workload-slice-name",
        _PREFIX + "podset-unconstrained-topology",
        "autoscaling.x-k8s.io/consume-provisioning-request",
        "autoscaling.x-k8s.io/provisioning-class-name",
    },
    _GATES: {_PREFIX + "topology", ELASTIC},
}


class Entry(NamedTuple):
    """One item of a template's field that Kueue adds to."""

    path: Path
    key: str
    value: Json

    @property
    def name(self) -> str:
        """The text that tells the entry from the template's other entries. Records hold these names."""
        if self.path == TOLERATIONS:
            return f"tolerations.{tolerations.describe(self.value)}"
        return f"{self.key_name}={as_text(self.value)}" if self.path in _MAPS else self.key_name

    @property
    def key_name(self) -> str:
        """The name of a label or an annotation without its value, which may be long."""
        return f"{self.path[-1]}.{self.key}"

    @property
    def is_placement(self) -> bool:
        """Whether the entry is a selector or a toleration, which a flavor and an author write alike."""
        return self.path in (SELECTOR, TOLERATIONS)

    @property
    def outlasts_admission(self) -> bool:
        """Whether the entry is an elastic workload's gate, which Kueue adds at creation and insists on."""
        return self.key == ELASTIC


def has_queue(resource: Object) -> bool:
    """Whether a workload names a LocalQueue."""
    return QUEUE_LABEL in map_at(resource, *_LABELS)


def is_elastic(resource: Object) -> bool:
    """Whether a workload is elastic. Kueue then compares only the replica counts with what Kueue queued."""
    return text_at(resource, *_ANNOTATIONS, ELASTIC) == "true"


def is_admitted(pod: Object) -> bool:
    """Whether a pod or template has the label or annotation that Kueue adds on admission."""
    return POD_SET_LABEL in map_at(pod, *_LABELS) or WORKLOAD in map_at(pod, *_ANNOTATIONS)


def is_held_back(pod: Object) -> bool:
    """Whether a pod that Kueue queues by itself still waits for its quota."""
    return any(text_at(gate, "name") == _PREFIX + "admission" for gate in list_at(pod, *_GATES))


def gates_in(pod: Object) -> list[Entry]:
    """List Kueue's gates, which Kueue may add before admission."""
    if not (gates := list_at(pod, *_GATES)):
        return []
    return [Entry(_GATES, name, gate) for gate in gates if (name := text_at(gate, "name")) in _MARKS[_GATES]]


def selector_and_tolerations(pod: Object) -> list[Entry]:
    """List the entries of the nodeSelector and the tolerations, whoever wrote the entries."""
    found = [Entry(SELECTOR, *item) for item in map_at(pod, *SELECTOR).items()]
    return found + [
        Entry(TOLERATIONS, text_at(toleration, "key"), toleration) for toleration in list_at(pod, *TOLERATIONS)
    ]


def labels_and_annotations(pod: Object) -> list[Entry]:
    """List the labels and annotations, whoever wrote the entries. An admission check may add any of them."""
    return [Entry(path, *item) for path in (_LABELS, _ANNOTATIONS) for item in map_at(pod, *path).items()]


def without(pod: Object, entries: Iterable[Entry]) -> Object:
    """Return a pod or template without some entries."""
    editor = Editor(pod)
    for path, chosen in _by_path(entries).items():
        if path in _MAPS:
            keys = {entry.key for entry in chosen}
            left: Json = {key: value for key, value in map_at(pod, *path).items() if key not in keys}
        else:
            members = {id(entry.value) for entry in chosen}
            left = [member for member in list_at(pod, *path) if id(member) not in members]
        if left:
            editor.set(path, left)
        else:
            editor.remove(path, keep=0)
    return editor.document


def with_added(pod: Object, entries: Iterable[Entry]) -> Object:
    """Return a pod or template with more entries. As in Kueue, no entry is replaced or repeated."""
    editor = Editor(pod)
    for path, chosen in _by_path(entries).items():
        if path in _MAPS:
            editor.set(path, {entry.key: entry.value for entry in chosen} | map_at(pod, *path))
        else:
            held = list_at(pod, *path)
            editor.set(path, held + [entry.value for entry in chosen if entry.value not in held])
    return editor.document


def only_kueue_fields_differ(before: Object, after: Object) -> bool:
    """Whether two templates differ only in fields that Kueue writes."""
    editors = Editor(before), Editor(after)
    for editor in editors:
        for path in (*_MAPS, *_LISTS):
            editor.remove(path, keep=0)
    return bool(normalized(editors[0].document) == normalized(editors[1].document))


def has_only_kueue_fields(patch: Json) -> bool:
    """Whether a patch of a template sets no field but those that Kueue writes."""
    return not shape.faults(patch, shape.POD) and only_kueue_fields_differ({}, patch)


def only_adds(before: Object, after: Object) -> bool:
    """Whether a template differs from an earlier one only by further entries in the fields that Kueue writes."""
    keeps_entries = all(
        item in map_at(after, *path).items() for path in _MAPS for item in map_at(before, *path).items()
    )
    earlier, later = (normalized(list_at(pod, *TOLERATIONS)) for pod in (before, after))
    return keeps_entries and all(member in later for member in earlier) and only_kueue_fields_differ(before, after)


def requeues_for(before: Object, after: Object) -> bool:
    """Whether Kueue queues a workload again for an edit of a template. Kueue ignores affinity and selectors."""
    return any(
        normalized(dig(before, path) or []) != normalized(dig(after, path) or [])
        for path in (("spec", "containers"), ("spec", "initContainers"))
    )


class Additions(NamedTuple):
    """What Kueue added to one pod or template."""

    certain: tuple[Entry, ...] = ()
    # A selector or toleration that is Kueue's or the author's, where the record does not say what Kueue found.
    doubtful: tuple[Entry, ...] = ()

    @classmethod
    def read(cls, pod: Object, record: Record | None) -> "Additions":
        """Find Kueue's entries in a pod or template, by Kueue's labels and by the record."""
        if not is_admitted(pod):
            return cls(tuple(gates)) if (gates := gates_in(pod)) else NONE
        marks = gates_in(pod) + [entry for entry in labels_and_annotations(pod) if entry.key in _MARKS[entry.path]]
        # A pod also has the operator's labels, which are not Kueue's.
        if record and record.keys_before_kueue is not None and pod.get("kind") != "Pod":
            marks = [entry for entry in marks if entry.key_name not in record.keys_before_kueue]
            known = {*record.keys_before_kueue, *(entry.key_name for entry in marks)}
            marks += (entry for entry in labels_and_annotations(pod) if _is_new(entry, known))
        if record and record.before_kueue is not None:
            found = set(record.before_kueue)
            return cls((*marks, *(entry for entry in selector_and_tolerations(pod) if entry.name not in found)))
        ours, required_keys = _ours(record)
        others = [entry for entry in selector_and_tolerations(pod) if entry.name not in ours]
        # We never add affinity on a label that the nodeSelector already has. So if both have it, Kueue came after us.
        later = {entry.name for entry in others if entry.path == SELECTOR and entry.key in required_keys}
        certain = (*marks, *(entry for entry in others if entry.name in later))
        return cls(certain, tuple(entry for entry in others if entry.name not in later))

    def within(self, incoming: Object) -> "Additions":
        """Return the additions that an incoming template still has. Any new entry there is the author's."""
        certain, doubtful = ({entry.name for entry in entries} for entries in self)
        held = gates_in(incoming)
        if is_admitted(incoming):
            held += labels_and_annotations(incoming) + selector_and_tolerations(incoming)
        return Additions(*(tuple(entry for entry in held if entry.name in names) for names in (certain, doubtful)))

    def settled(self, incoming: Object, carried: Record | None, previous_manifest: Object | None) -> "Additions":
        """Count a doubtful entry as Kueue's if an update lacks the entry and the previous manifest did too."""
        authors = {entry.name for pod in (incoming, previous_manifest or {}) for entry in selector_and_tolerations(pod)}
        # On reinvocation we have already put Kueue's entries back, and our new record marks them as Kueue's.
        authors -= {entry.name for entry in Additions.read(incoming, carried).certain}
        dropped = tuple(entry for entry in self.doubtful if entry.name not in authors)
        return Additions(self.certain + dropped, tuple(entry for entry in self.doubtful if entry.name in authors))


NONE = Additions()


def _ours(record: Record | None) -> tuple[set[str], set[str]]:
    """Return the names of the entries that raypolicy added, and the labels that raypolicy's affinity requires."""
    names: set[str] = set()
    required_keys: set[str] = set()
    if record is None:
        return names, required_keys
    for field, old, new, _ in record.changes:
        if new is not None and (field.kind is fields.NODE_SELECTOR or field == fields.TOLERATIONS):
            names.add(Entry(("spec", *field.kind.path), field.key, new).name)
        elif field == fields.REQUIRED:
            required_keys = {requirement.key for requirement in selectors.added(old, new)}
    return names, required_keys


def _is_new(entry: Entry, known: set[str]) -> bool:
    return entry.key_name not in known and not entry.key.startswith(PREFIX)


def _by_path(entries: Iterable[Entry]) -> dict[Path, list[Entry]]:
    grouped: dict[Path, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(entry.path, []).append(entry)
    return grouped
