"""The UPDATE rule: a stored template changes only when its author changes it.

A changed template starts a second cluster under a RayService and recreates every pod under `upgradeStrategy: Recreate`.
So before comparing the stored and the incoming template, our own changes are taken out of both.
"""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.engine import render
from webhook.engine.inheritance import Inheritance
from webhook.kube.editor import Editor
from webhook.kube.fields import REQUIRED
from webhook.kube.meaning import meaning
from webhook.kube.objects import Json, Object, Path, dig, list_at, text_at
from webhook.kube.record import RECORD, Change, Record
from webhook.mutations import affinity
from webhook.mutations.pod import RayPod
from webhook.ray.targets import CLUSTER_SPECS, Target

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Beside the template, what we read or write in a group.
_GROUP_FIELDS = ("rayStartParams", "resources", "labels", "numOfHosts")
_WRITTEN_FIELDS = ("template", "rayStartParams", "resources")
_KUEUE_FIELDS: tuple[Path, ...] = (
    ("metadata", "labels"),
    ("metadata", "annotations"),
    ("spec", "nodeSelector"),
    ("spec", "tolerations"),
    ("spec", "schedulingGates"),
)


def flips_suspend(old: Object, new: Object) -> bool:
    paths = [("spec", "suspend"), (*CLUSTER_SPECS[new["kind"]], "suspend")]
    return any(bool(dig(old, path)) != bool(dig(new, path)) for path in paths)


def take_back(pod: RayPod, changes: Iterable[Change]) -> None:
    """Leave the template as its author wrote it: undo each change that still holds, and drop the record."""
    changes = list(changes)
    for change in changes:
        if change.field == REQUIRED and change.new and not pod.holds(change):
            _take_back_requirements(pod, change)
    pod.adopt(changes)
    pod.undo()
    pod.write_record({})


def applies_plain_manifest(old: Object, new: Object) -> bool:
    """Whether this update is a client- or server-side apply of a changed manifest that we have not rendered."""

    def traces(resource: Object) -> tuple[str, list[Json]]:
        managers = list_at(resource, "metadata", "managedFields")
        times = [dig(each, ("time",)) for each in managers if text_at(each, "operation") == "Apply"]
        return text_at(resource, "metadata", "annotations", _LAST_APPLIED), times

    return traces(old) != traces(new) and RECORD not in traces(new)[0]


def changes_to_take_back(
    incoming: RayPod, carried: Record | None, stored: Record | None, *, is_applied: bool
) -> list[Change]:
    """Which of the values in a template that will be rendered anew are ours."""
    if carried is None:
        # It came fresh from a manifest, and a value equal to ours is the author's. Unless all are there.
        carried = stored if stored and all(map(incoming.holds, stored.changes)) else None
    # An apply brings back what we removed, if the author still wants it. It leaves the head's record in place.
    removals_are_moot = is_applied and carried == stored
    return [each for each in (carried.changes if carried else ()) if each.new is not None or not removals_are_moot]


class Comparison(NamedTuple):
    """Compares the groups of a stored resource and of its update."""

    old_inheritance: Inheritance
    new_inheritance: Inheritance
    suspending: bool

    def unchanged(self, old: Target, new: Target, stored: Record | None, carried: Record | None) -> Object | None:
        """The group to store if the two are alike with those records' changes taken back, else None."""
        if render.faults_in(old) or render.faults_in(new):
            same = meaning(dig(old.document, ("template",))) == meaning(dig(new.document, ("template",)))
            return new.document if same else None
        before, after = render.open_pod(old), render.open_pod(new)
        for pod, record in ((before, stored), (after, carried)):
            take_back(pod, record.changes if record else ())
        if self.old_inheritance.asked_of(old, before.pod) != self.new_inheritance.asked_of(new, after.pod):
            return None
        # A template that we never changed has nothing that depends on the rest of its group.
        if stored and _group_meaning(before.document) != _group_meaning(after.document):
            return None
        if meaning(before.pod) == meaning(after.pod):
            return _restored(old.document, new.document, _WRITTEN_FIELDS if stored else ("template",))
        if self.suspending and _apart_from_kueue(before.pod) == _apart_from_kueue(after.pod):
            return _with_our_changes(new, after, stored)
        return None


def record_of(target: Target) -> Record | None:
    return None if render.faults_in(target) else render.open_pod(target).stored_record()


def _take_back_requirements(pod: RayPod, change: Change) -> None:
    """The author has edited the affinity around our requirements."""
    if terms := pod.get(REQUIRED):
        pod.overwrite(REQUIRED, affinity.without(terms, affinity.added_by(change).__contains__))


def _group_meaning(group: Object) -> object:
    return meaning({name: group.get(name) for name in _GROUP_FIELDS} | {"numOfHosts": group.get("numOfHosts") or 1})


def _apart_from_kueue(template: Object) -> object:
    editor = Editor(template)
    for path in _KUEUE_FIELDS:
        editor.remove(path, keep=0)
    return meaning(editor.document)


def _restored(old: Object, new: Object, names: tuple[str, ...]) -> Object:
    kept = {name: value for name, value in new.items() if name in old or name not in names}
    return kept | {name: old[name] for name in names if name in old}


def _with_our_changes(new: Target, undone: RayPod, stored: Record | None) -> Object:
    """Kueue sends the stored template with its additions. A manifest that flips `suspend` comes without our changes."""
    incoming = render.open_pod(new)
    if stored is None or (incoming.stored_record() == stored and all(map(incoming.holds, stored.changes))):
        return incoming.original
    undone.redo(stored.changes)
    undone.write_record(stored.asked)
    return undone.document
