"""The marks on a stand-in and on the real object that the relay makes for the stand-in.

Anyone can write the marks. So the relay takes a target from the policies, and pairs two objects only if the real
object, which lives where a tenant may have no rights, names the stand-in's uid.
"""

from contextlib import suppress
from typing import NamedTuple

import orjson

from webhook.kinds import BUNDLED
from webhook.kube.editor import Editor
from webhook.kube.objects import Object, map_at, text_at
from webhook.record import kueue

PREFIX = "relay.raypolicy.dev/"
ROLE = PREFIX + "role"
STAND_IN, REAL = "stand-in", "real"
# On a stand-in: where admission said that it goes, its queue there, and how far the relay has got.
TARGET, QUEUE, PLACED = PREFIX + "target", PREFIX + "queue", PREFIX + "placed"
# On a stand-in whose real object exists: what that lacks in order to run.
LACKS = PREFIX + "lacks"
# On a real object: its stand-in as NAMESPACE/NAME/UID, and digests of what the author last wrote.
SOURCE, SENT = PREFIX + "source", PREFIX + "sent"
# A finalizer that a real object has until its stand-in notes that it was made.
UNNOTED = PREFIX + "unnoted"
# KubeRay's definitions allow no other value that makes its operator leave an object alone.
MANAGER = "kueue.x-k8s.io/multikueue"
# The relay's name as a field manager and as the source of events.
RELAY = "raypolicy-relay"
RAY = BUNDLED.families["ray"]
KINDS = ("RayJob", "RayCluster", "RayService")

_LABELS, _ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")
_MANAGED_BY = ("spec", "managedBy")


class RelayProgress(NamedTuple):
    """The relay's note on a stand-in. The note holds the stand-in's uid, and so is void on a copy."""

    uid: str
    namespace: str
    is_made: bool

    def encoded(self) -> str:
        """Return the note as the annotation's text."""
        return orjson.dumps({"uid": self.uid, "namespace": self.namespace, "made": self.is_made}).decode()


def has_role(document: Object, role: str) -> bool:
    """Whether a Ray resource is labelled as a stand-in, or as a real object."""
    return RAY.is_workload(document) and text_at(document, *_LABELS, ROLE) == role


def is_left_alone(document: Object) -> bool:
    """Whether `spec.managedBy` keeps the operator away from a resource."""
    return text_at(document, *_MANAGED_BY) == MANAGER


def is_stand_in(document: Object) -> bool:
    """Whether a resource is a stand-in. The relay's note counts too, as an author can remove the label."""
    return is_left_alone(document) and (has_role(document, STAND_IN) or progress_of(document) is not None)


def progress_of(stand_in: Object) -> RelayProgress | None:
    """Return the relay's note on a stand-in, if the note is for this very object."""
    with suppress(orjson.JSONDecodeError):
        note = orjson.loads(text_at(stand_in, *_ANNOTATIONS, PLACED))
        if (uid := text_at(note, "uid")) and uid == text_at(stand_in, "metadata", "uid"):
            return RelayProgress(uid, text_at(note, "namespace"), note.get("made") is True)
    return None


def target_of(stand_in: Object) -> str:
    """Return the namespace in which the relay has placed the real object, or else the one that admission chose."""
    placement = progress_of(stand_in)
    return placement.namespace if placement else text_at(stand_in, *_ANNOTATIONS, TARGET)


def queue_of(stand_in: Object) -> str:
    """Return the author's queue, which a stand-in has in a mark and not in its label."""
    return text_at(stand_in, *_ANNOTATIONS, QUEUE)


def without_queue(stand_in: Object) -> Object:
    editor = Editor(stand_in)
    editor.remove((*_ANNOTATIONS, QUEUE), keep=2)
    return editor.document


def reference_to(stand_in: Object) -> str:
    """Return the text by which a real object names its stand-in."""
    return "/".join(text_at(stand_in, "metadata", key) for key in ("namespace", "name", "uid"))


def source_of(real: Object) -> str:
    """Return the stand-in that a real object names."""
    return text_at(real, *_ANNOTATIONS, SOURCE)


def made_of(document: Object, target: str, stored: Object | None = None) -> Object:
    """Return the stand-in for an author's object. The queue label moves to a mark, so that Kueue charges no quota."""
    editor = Editor(document)
    # What an update leaves out is put back, as a manifest has none of it.
    for key in (QUEUE, PLACED):
        if key not in map_at(document, *_ANNOTATIONS) and (kept := text_at(stored, *_ANNOTATIONS, key)):
            editor.set((*_ANNOTATIONS, key), kept)
    # An exported stand-in may come back with an older note. Without the stored note, a job would run again.
    if stored and (progress := progress_of(stored)) and progress.is_made:
        editor.set((*_ANNOTATIONS, PLACED), text_at(stored, *_ANNOTATIONS, PLACED))
    editor.set((*_LABELS, ROLE), STAND_IN)
    editor.set((*_ANNOTATIONS, TARGET), target)
    editor.set(_MANAGED_BY, MANAGER)
    if kueue.has_queue(document):
        editor.set((*_ANNOTATIONS, QUEUE), text_at(document, *_LABELS, kueue.QUEUE_LABEL))
        editor.remove((*_LABELS, kueue.QUEUE_LABEL), keep=0)
    return editor.document


def authored(stand_in: Object) -> Object:
    """Return a stand-in as the author sent it, without the marks and with the queue label."""
    editor = Editor(stand_in)
    if not kueue.has_queue(stand_in) and (queue := queue_of(stand_in)):
        editor.set((*_LABELS, kueue.QUEUE_LABEL), queue)
    for part in (_LABELS, _ANNOTATIONS):
        for key in map_at(stand_in, *part):
            if key.startswith(PREFIX):
                editor.remove((*part, key), keep=1)
    if is_left_alone(stand_in):
        editor.remove(_MANAGED_BY, keep=1)
    return editor.document
