"""A pod or a pod template under edit: reads and writes named fields, and keeps the account of changes."""

from collections.abc import Iterable
from typing import NamedTuple

from webhook.kube.editor import Editor
from webhook.kube.fields import ENV, Field, FieldKind, Form
from webhook.kube.objects import Json, Object, Path, dig, list_at
from webhook.notes import Cause


class Change(NamedTuple):
    """One edit. None stands for absent."""

    field: Field
    old: Json
    new: Json
    cause: Cause


class Draft:
    """An edited copy of `original`, which is a pod or holds a pod template at `pod_path`.

    The pod must have the shape that `kube.shape` asks for. Container fields are those of one container, the main one.
    `changes` are edits that the original already has.
    """

    def __init__(self, original: Object, pod_path: Path, main_index: int, changes: Iterable[Change] = ()) -> None:
        self.original = original
        self._editor = Editor(original)
        spec_path = (*pod_path, "spec")
        # In the order of `Base`.
        self._bases: tuple[Path, ...] = ((), pod_path, spec_path, (*spec_path, "containers", main_index))
        self._changes: dict[Field, list[Change]] = {}
        for change in changes:
            self._changes.setdefault(change.field, []).append(change)

    @property
    def document(self) -> Object:
        return self._editor.document

    @property
    def pod(self) -> Object:
        pod: Object = dig(self._editor.document, self._bases[1])
        return pod

    @property
    def spec(self) -> Object:
        spec: Object = dig(self._editor.document, self._bases[2])
        return spec

    @property
    def container(self) -> Object:
        container: Object = dig(self._editor.document, self._bases[3])
        return container

    @property
    def changes(self) -> list[Change]:
        return [change for field in sorted(self._changes) for change in self._changes[field]]

    def snapshot(self) -> Object:
        """The document as it is now, which later edits leave alone."""
        document = self._editor.document
        self._editor = Editor(document)
        return document

    def changes_to(self, field: Field) -> list[Change]:
        return self._changes.get(field, [])

    def cause_of(self, *fields: Field) -> Cause | None:
        """Why the first of these fields that was changed was changed."""
        for field in fields:
            if field in self._changes:
                return self._changes[field][0].cause
        return None

    def get(self, field: Field) -> Json:
        kind = field.kind
        value = dig(self._editor.document, self._bases[kind.base] + kind.path)
        if value is None or kind.form is Form.VALUE or kind.form is Form.MEMBER:
            return value
        if kind.form is Form.MAP_ENTRY:
            return value.get(field.key)
        index = last_named(value, kind.name_key, field.key)
        if index is None:
            return None
        item = value[index].copy()
        del item[kind.name_key]
        return item

    def has_member(self, field: Field, member: Object) -> bool:
        return self._member_index(field, member) is not None

    def set(self, field: Field, value: Json, cause: Cause) -> None:
        """Give a field a value (None removes it), unless it has that value already in some spelling."""
        old = self.get(field)
        if field.same(old, value):
            return
        self.write(field, value)
        if earlier := self._changes.pop(field, None):
            old = earlier[0].old
            if field.same(old, value):
                return
        self._changes[field] = [Change(field, old, value, cause)]

    def swap(self, field: Field, old: Object | None, new: Object | None, cause: Cause) -> None:
        """Add the member `new` to a set, or remove the member `old` from it."""
        self.write_member(field, old, new)
        noted = self._changes.setdefault(field, [])
        opposite = [other for other in noted if other.old == new and other.new == old]
        if not opposite:
            noted.append(Change(field, old, new, cause))
        elif len(noted) > 1:
            noted.remove(opposite[0])
        else:
            del self._changes[field]

    def forget(self, field: Field) -> None:
        """Drop a field's changes from the account, and leave its value."""
        self._changes.pop(field, None)

    def write(self, field: Field, value: Json) -> None:
        """Write a field, and keep no account of it."""
        kind = field.kind
        base = self._bases[kind.base]
        path = base + kind.path
        if kind.form is Form.MAP_ENTRY:
            path += (field.key,)
        elif kind.form is Form.NAMED_ITEM:
            value = _with_named_item(list_at(self._editor.document, *path), kind, field.key, value) or None
        if value is not None:
            self._editor.set(path, value)
        else:
            self._editor.remove(path, keep=len(base) + kind.is_required)

    def write_member(self, field: Field, old: Object | None, new: Object | None) -> None:
        members = list(self.get(field) or ())
        if old is not None and (index := self._member_index(field, old)) is not None:
            del members[index]
        if new is not None:
            members.append(new)
        self.write(field, members or None)

    def _member_index(self, field: Field, member: Object) -> int | None:
        for index, held in enumerate(self.get(field) or ()):
            if held.get("key") == member.get("key") and field.same(held, member):
                return index
        return None


def last_named(items: list[Object], name_key: str, name: str) -> int | None:
    """Of two env entries with one name, the later one counts."""
    for index in range(len(items) - 1, -1, -1):
        if items[index].get(name_key) == name:
            return index
    return None


def _with_named_item(items: list[Object], kind: FieldKind, name: str, value: Object | None) -> list[Object]:
    index = last_named(items, kind.name_key, name)
    replacement = [] if value is None else [{kind.name_key: name, **value}]
    if index is not None:
        return items[:index] + replacement + items[index + 1 :]
    # An env entry has to come before those that use it.
    users = (at for at, item in enumerate(items if kind is ENV else ()) if f"$({name})" in str(item.get("value")))
    index = next(users, len(items))
    return items[:index] + replacement + items[index:]
