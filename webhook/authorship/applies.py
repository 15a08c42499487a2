"""Tells an apply of a manifest from an edit of the live object."""

from contextlib import suppress

import orjson

from webhook import families
from webhook.families.base import PodSet
from webhook.kube.objects import Json, Object, list_at, text_at
from webhook.record import RECORD

_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")


def is_apply(old: Object, new: Object, field_manager: str) -> bool:
    """Whether an update applies a manifest. A server-side apply always names its `field_manager`."""
    if text_at(old, *_LAST_APPLIED) != text_at(new, *_LAST_APPLIED):
        return True
    applied, updated = (_entries(new, operation) for operation in ("Apply", "Update"))
    # Entries are stamped in whole seconds, so a second apply may leave them just as they were.
    if field_manager and field_manager not in updated:
        return field_manager in applied
    # An edit also changes an applier's entry, by taking fields from it. Then the editor's own entry changes too.
    gained = any(entry != _entries(old, "Update").get(manager) for manager, entry in updated.items())
    return applied != _entries(old, "Apply") and not gained


def is_rendered_manifest(resource: Object) -> bool:
    """Whether the last applied manifest had a record, as the output of `raypolicy mutate` has."""
    return RECORD in text_at(resource, *_LAST_APPLIED)


def last_applied_template(resource: Object, pod_set: PodSet) -> Object | None:
    """Return a group's template in the manifest of the last client-side apply."""
    with suppress(orjson.JSONDecodeError):
        manifest = orjson.loads(text_at(resource, *_LAST_APPLIED))
        for other in families.every_pod_set(manifest) if families.of(manifest) else ():
            if other.key == pod_set.key:
                return other.pod
    return None


def _entries(resource: Object, operation: str) -> dict[str, Json]:
    managers = list_at(resource, "metadata", "managedFields")
    chosen = (entry for entry in managers if text_at(entry, "operation") == operation and not entry.get("subresource"))
    return {text_at(entry, "manager"): entry for entry in chosen}
