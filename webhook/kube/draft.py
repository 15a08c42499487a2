"""A pod or a group's pod template under edit: reads and writes named fields, and keeps the account of changes."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import Self

from webhook.kube import fields, record
from webhook.kube.editor import Editor
from webhook.kube.fields import Base, Form, Kind
from webhook.kube.objects import Json, Object, dig, list_at, map_at
from webhook.kube.record import RECORD, Change, Record

START_COMMAND = "KUBERAY_GEN_RAY_START_CMD"
_RECORD_FIELD = f"annotations.{RECORD}"


class Draft:
    def __init__(self, document: Object, *, is_template: bool) -> None:
        """`document` is a pod, or for a template the whole group spec, and has the shape that `kube.shape` asks for."""
        self.is_template = is_template
        self.original = document
        self._editor = Editor(document)
        # KubeRay takes a template's first container. In a pod, a mesh proxy may have been put before it.
        self.ray_index = 0 if is_template else _ray_index(list_at(document, "spec", "containers"))
        self._places = fields.places(is_template, self.ray_index)
        self._changes: dict[str, list[Change]] = {}

    @property
    def document(self) -> Object:
        return self._editor.document

    @property
    def pod(self) -> Object:
        return map_at(self._editor.document, "template") if self.is_template else self._editor.document

    @property
    def spec(self) -> Object:
        document = self._editor.document
        spec: Object = (document["template"] if self.is_template else document)["spec"]
        return spec

    @property
    def container(self) -> Object:
        container: Object = self.spec["containers"][self.ray_index]
        return container

    @property
    def changes(self) -> list[Change]:
        return [change for field in sorted(self._changes) for change in self._changes[field]]

    def fork(self) -> Self:
        """A twin that later edits to either leave alone."""
        twin = copy(self)
        self._editor, twin._editor = Editor(self.document), Editor(self.document)
        twin._changes = {field: list(changes) for field, changes in self._changes.items()}
        return twin

    def changes_to(self, field: str) -> list[Change]:
        return self._changes.get(field, [])

    def get(self, field: str) -> Json:
        name, _, key = field.partition(".")
        kind, path, _ = self._places[name]
        value = dig(self._editor.document, path)
        if value is None or not key:
            return value
        if kind.form is Form.MAP_ENTRY:
            return value.get(key)
        index = _last_named(value, kind.name_key, key)
        if index is None:
            return None
        item = value[index].copy()
        del item[kind.name_key]
        return item

    def set(self, field: str, value: Json, cause: str) -> None:
        """Give a field a value (None removes it), unless it has that value already in some spelling."""
        old = self.get(field)
        if fields.same(field, old, value):
            return
        self._write(field, value)
        if earlier := self._changes.pop(field, None):
            old = earlier[0].old
            if fields.same(field, old, value):
                return
        self._changes[field] = [Change(field, old, value, cause)]

    def add(self, field: str, member: Object, cause: str) -> None:
        self._swap_member(field, None, member)
        self._note_member(Change(field, None, member, cause))

    def discard(self, field: str, member: Object, cause: str) -> None:
        self._swap_member(field, member, None)
        self._note_member(Change(field, member, None, cause))

    def stored_record(self) -> Record | None:
        """The record that the document carries, less any entry that we could not have written."""
        stored = record.decode(self.get(_RECORD_FIELD))
        return stored and stored._replace(changes=tuple(filter(_is_plausible, stored.changes)))

    def holds(self, change: Change) -> bool:
        """Whether the field still has the value that `change` gave it."""
        kind = fields.kind_of(change.field)
        if kind.base is Base.GROUP and not self.is_template:
            return True  # Its effect is in the start command, which never changes.
        if kind.form is Form.MEMBER:
            present = self._member_index(change.field, change.new or change.old) is not None
            return present == (change.new is not None)
        return fields.same(change.field, self.get(change.field), change.new)

    def adopt(self, changes: Iterable[Change]) -> None:
        """Take over the earlier changes that still hold, as if they had been made here."""
        for change in filter(self.holds, changes):
            self._changes.setdefault(change.field, []).append(change)

    def undo(self, which: Callable[[str], bool] = lambda field: True) -> None:
        """Take back the changes to the chosen fields."""
        for field in [field for field in self._changes if which(field)]:
            kind = fields.kind_of(field)
            if kind.base is Base.GROUP and not self.is_template:
                continue
            for change in self._changes.pop(field):
                if kind.form is Form.MEMBER:
                    self._swap_member(field, change.new, change.old)
                else:
                    self._write(field, change.old)

    def redo(self, changes: Iterable[Change]) -> None:
        """Make earlier changes again where the field is as they found it."""
        for change in changes:
            if fields.kind_of(change.field).form is not Form.MEMBER:
                if fields.same(change.field, self.get(change.field), change.old):
                    self.set(change.field, change.new, change.cause)
            elif not self.holds(change):
                self._swap_member(change.field, change.old, change.new)
                self._note_member(change)

    def overwrite(self, field: str, value: Json) -> None:
        """Write a field without calling it our change."""
        self._write(field, value)

    def write_record(self, asked: Mapping[str, str]) -> None:
        self._write(_RECORD_FIELD, record.encode(self.changes, asked) if self._changes else None)

    def _write(self, field: str, value: Json) -> None:
        name, _, key = field.partition(".")
        kind, path, keep = self._places[name]
        if kind.form is Form.MAP_ENTRY:
            path += (key,)
        elif kind.form is Form.NAMED_ITEM:
            value = _with_named_item(list_at(self._editor.document, *path), kind, key, value) or None
        if value is not None:
            self._editor.set(path, value)
        else:
            self._editor.remove(path, keep=keep)

    def _member_index(self, field: str, member: Object) -> int | None:
        for index, held in enumerate(self.get(field) or ()):
            if held.get("key") == member.get("key") and fields.same(field, held, member):
                return index
        return None

    def _swap_member(self, field: str, old: Object | None, new: Object | None) -> None:
        members = list(self.get(field) or ())
        if old is not None and (index := self._member_index(field, old)) is not None:
            del members[index]
        if new is not None:
            members.append(new)
        self._write(field, members or None)

    def _note_member(self, change: Change) -> None:
        noted = self._changes.setdefault(change.field, [])
        reversed_here = [other for other in noted if other.old == change.new and other.new == change.old]
        if not reversed_here:
            noted.append(change)
        elif len(noted) > 1:
            noted.remove(reversed_here[0])
        else:
            del self._changes[change.field]


def _ray_index(containers: list[Object]) -> int:
    if len(containers) > 1:
        for index, container in enumerate(containers):
            if _last_named(container.get("env") or [], "name", START_COMMAND) is not None:
                return index
    return 0


def _last_named(items: list[Object], name_key: str, name: str) -> int | None:
    """Of two env entries with one name, the later one counts."""
    for index in range(len(items) - 1, -1, -1):
        if items[index].get(name_key) == name:
            return index
    return None


def _with_named_item(items: list[Object], kind: Kind, name: str, value: Object | None) -> list[Object]:
    index = _last_named(items, kind.name_key, name)
    replacement = [] if value is None else [{kind.name_key: name, **value}]
    return items + replacement if index is None else items[:index] + replacement + items[index + 1 :]


def _is_plausible(change: Change) -> bool:
    field, old, new, _ = change
    if not (fields.accepts(field, old) and fields.accepts(field, new)) or old == new or field == _RECORD_FIELD:
        return False
    kind = fields.kind_of(field)
    if kind.form is Form.MEMBER:
        return (old is None or new is None) and bool(old or new)
    if kind.form is Form.NAMED_ITEM:
        return kind.name_key not in (old or ()) and kind.name_key not in (new or ())
    return kind.base is not Base.POD or field.startswith(f"annotations.{record.PREFIX}")
