"""The update rule: a stored template changes only when its author changes it.

A changed template starts a second cluster under a RayService and recreates every pod under `upgradeStrategy: Recreate`.
So the stored and the incoming template are compared as their author wrote them.
"""

from typing import NamedTuple

from webhook import kueue, record
from webhook.authorship import Authorship, history
from webhook.authorship.history import take_back
from webhook.engine.inheritance import Inheritance
from webhook.kube.meaning import meaning
from webhook.kube.objects import Json, Object, list_at, text_at
from webhook.ray import targets
from webhook.ray.fields import RayDraft

__all__ = ["Update", "Verdict", "judge", "take_back"]

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_WRITTEN_KEYS = ("template", "rayStartParams", "resources")


class Update(NamedTuple):
    """What an update of a Ray resource means for all its groups."""

    old_inheritance: Inheritance
    new_inheritance: Inheritance
    flips_suspend: bool
    # Whether it applies a manifest that raypolicy has not rendered, as opposed to editing the live object.
    is_applied: bool

    @classmethod
    def of(cls, old: Object, new: Object, old_inheritance: Inheritance, new_inheritance: Inheritance) -> "Update":
        is_applied = _apply_traces(old) != _apply_traces(new) and record.RECORD not in _apply_traces(new)[0]
        return cls(old_inheritance, new_inheritance, targets.suspension(old) != targets.suspension(new), is_applied)


class Verdict(NamedTuple):
    """Keep a group or render it."""

    # The group to store, or None to render it.
    keep: Object | None
    # It was rendered elsewhere. Its author may be asking for today's policies, so it is taken if they give just that.
    unless_current: bool = False


RENDER = Verdict(None)


def judge(stored: Authorship, incoming: Authorship, update: Update) -> Verdict:
    kept = _if_unedited(stored, incoming.under(stored.record), update)
    if incoming.record is None or incoming.record == stored.record:
        return Verdict(kept)
    # It was rendered by `mutate`, in its owner, or by us just before the API server asked again.
    if kept is None and stored.record:
        kept = _if_unedited(stored, incoming, update)
    return Verdict(kept, unless_current=kept is not None and not incoming.target.is_owned)


def _if_unedited(stored: Authorship, incoming: Authorship, update: Update) -> Object | None:
    before, after = stored.authored, incoming.authored
    if update.old_inheritance.asked_of(before) != update.new_inheritance.asked_of(after):
        return None
    # A template that we never changed has nothing that depends on the rest of its group.
    if stored.record and _beside_template(before.document) != _beside_template(after.document):
        return None
    if meaning(before.pod) == meaning(after.pod):
        keys = _WRITTEN_KEYS if stored.record else ("template",)
        return _restored(stored.target.document, incoming.target.document, keys)
    if update.flips_suspend and kueue.could_have_made(before.pod, after.pod):
        return _with_our_changes(incoming, stored.record)
    return None


def _apply_traces(resource: Object) -> tuple[str, list[Json]]:
    managers = list_at(resource, "metadata", "managedFields")
    times = [text_at(each, "time") for each in managers if text_at(each, "operation") == "Apply"]
    return text_at(resource, "metadata", "annotations", _LAST_APPLIED), times


def _beside_template(group: Object) -> list[Json]:
    return [*(group.get(key) or {} for key in ("rayStartParams", "resources", "labels")), group.get("numOfHosts") or 1]


def _restored(old: Object, new: Object, keys: tuple[str, ...]) -> Object:
    kept = {key: value for key, value in new.items() if key in old or key not in keys}
    return kept | {key: old[key] for key in keys if key in old}


def _with_our_changes(incoming: Authorship, stored: record.Record | None) -> Object:
    """Kueue sends the stored template with its additions. A manifest that flips `suspend` comes without our changes."""
    if stored is None or incoming.is_rendered_as(stored):
        return incoming.arrived.document
    draft = RayDraft(incoming.authored)
    history.redo(draft, stored.changes)
    draft.write(record.RECORD_FIELD, record.encode(draft.changes, stored.asked) if draft.changes else None)
    return draft.document
