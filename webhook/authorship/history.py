"""Taking recorded changes back, and making them again."""

from collections.abc import Iterable

from webhook.kube import selectors
from webhook.kube.draft import Change
from webhook.kube.fields import REQUIRED, Base, Form
from webhook.ray.fields import RayDraft
from webhook.record import RECORD_FIELD


def holds(draft: RayDraft, change: Change) -> bool:
    """Whether the field still has the value that `change` gave it."""
    if _is_in_start_command(draft, change):
        return True
    if change.field.kind.form is Form.MEMBER:
        return draft.has_member(change.field, change.new or change.old) == (change.new is not None)
    return change.field.same(draft.get(change.field), change.new)


def undo(draft: RayDraft, changes: Iterable[Change]) -> None:
    """Take back changes that hold."""
    for change in changes:
        if _is_in_start_command(draft, change):
            continue
        draft.forget(change.field)
        if change.field.kind.form is Form.MEMBER:
            draft.write_member(change.field, change.new, change.old)
        else:
            draft.write(change.field, change.old)


def take_back(draft: RayDraft, changes: Iterable[Change]) -> None:
    """Undo what is left of each change, and drop the record."""
    changes = list(changes)
    standing = [change for change in changes if holds(draft, change)]
    for change in changes:
        if change.field == REQUIRED and change.new and change not in standing and (terms := draft.get(REQUIRED)):
            draft.write(REQUIRED, selectors.without(terms, selectors.added(change.old, change.new).__contains__))
    undo(draft, standing)
    draft.write(RECORD_FIELD, None)


def redo(draft: RayDraft, changes: Iterable[Change]) -> None:
    """Make earlier changes again where the field is as they found it."""
    for change in changes:
        field, old, new, cause = change
        if field.kind.form is not Form.MEMBER:
            if field.same(draft.get(field), old):
                draft.set(field, new, cause)
        elif not holds(draft, change):
            draft.swap(field, old, new, cause)


def _is_in_start_command(draft: RayDraft, change: Change) -> bool:
    """On a pod, a change to its group's fields lives on in `ray start`, which cannot be undone."""
    return change.field.kind.base is Base.AROUND_TEMPLATE and not draft.is_template
