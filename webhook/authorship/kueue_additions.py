"""Tells Kueue's additions to a template from the entries that the template had before."""

from typing import NamedTuple

from webhook import kueue
from webhook.kube import selectors
from webhook.kube.fields import NODE_SELECTOR, REQUIRED, TOLERATIONS
from webhook.kube.objects import Object
from webhook.kueue import Entry
from webhook.record import PREFIX, Record


class Additions(NamedTuple):
    """What Kueue added to one pod or template."""

    certain: tuple[Entry, ...] = ()
    # A selector or toleration that is Kueue's or the author's, where the record does not say what Kueue found.
    doubtful: tuple[Entry, ...] = ()

    @classmethod
    def read(cls, pod: Object, record: Record | None) -> "Additions":
        """Find Kueue's entries in a pod or template, by Kueue's labels and by the record."""
        if not kueue.is_admitted(pod):
            return cls(tuple(gates)) if (gates := kueue.gates_in(pod)) else NONE
        marks = kueue.bookkeeping_in(pod)
        # A pod also has the operator's labels, which are not Kueue's.
        if record and record.keys_before_kueue is not None and pod.get("kind") != "Pod":
            marks = [entry for entry in marks if entry.key_name not in record.keys_before_kueue]
            known = {*record.keys_before_kueue, *(entry.key_name for entry in marks)}
            marks += (entry for entry in kueue.labels_and_annotations(pod) if _is_new(entry, known))
        if record and record.before_kueue is not None:
            found = set(record.before_kueue)
            return cls((*marks, *(entry for entry in kueue.selector_and_tolerations(pod) if entry.name not in found)))
        ours, required_keys = _ours(record)
        others = [entry for entry in kueue.selector_and_tolerations(pod) if entry.name not in ours]
        # We never add affinity on a label that the nodeSelector already has. So if both have it, Kueue came after us.
        later = {entry.name for entry in others if entry.path == kueue.SELECTOR and entry.key in required_keys}
        certain = (*marks, *(entry for entry in others if entry.name in later))
        return cls(certain, tuple(entry for entry in others if entry.name not in later))

    def within(self, incoming: Object) -> "Additions":
        """Return the additions that an incoming template still has. Any new entry there is the author's."""
        certain, doubtful = ({entry.name for entry in entries} for entries in self)
        held = kueue.gates_in(incoming)
        if kueue.is_admitted(incoming):
            held += kueue.labels_and_annotations(incoming) + kueue.selector_and_tolerations(incoming)
        return Additions(*(tuple(entry for entry in held if entry.name in names) for names in (certain, doubtful)))

    def settled(self, incoming: Object, carried: Record | None, previous_manifest: Object | None) -> "Additions":
        """Count a doubtful entry as Kueue's if an update lacks the entry and the previous manifest did too."""
        authors = {
            entry.name for pod in (incoming, previous_manifest or {}) for entry in kueue.selector_and_tolerations(pod)
        }
        # On reinvocation we have already put Kueue's entries back, and our new record marks them as Kueue's.
        authors -= {entry.name for entry in Additions.read(incoming, carried).certain}
        dropped = tuple(entry for entry in self.doubtful if entry.name not in authors)
        return Additions(self.certain + dropped, tuple(entry for entry in self.doubtful if entry.name in authors))


NONE = Additions()


def _ours(record: Record | None) -> tuple[set[str], set[str]]:
    """Return the names of the entries that raypolicy added, and the labels that raypolicy's affinity requires."""
    names, required_keys = set(), set()
    for field, old, new, _ in record.changes if record else ():
        if new is not None and (field.kind is NODE_SELECTOR or field == TOLERATIONS):
            names.add(Entry(("spec", *field.kind.path), field.key, new).name)
        elif field == REQUIRED:
            required_keys = {requirement.key for requirement in selectors.added(old, new)}
    return names, required_keys


def _is_new(entry: Entry, known: set[str]) -> bool:
    return entry.key_name not in known and not entry.key.startswith(PREFIX)
