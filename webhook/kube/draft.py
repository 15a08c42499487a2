"""The values of a pod or a template under decision: each is read once, changed as a plain value, and written once."""

from collections import Counter
from collections.abc import Iterable, KeysView, Sequence
from typing import NamedTuple

from webhook.kube.fields import ENV, LIMITS, REQUESTS, Field, FieldKind, kind_in
from webhook.kube.named_items import NamedItems, last_named
from webhook.kube.normal_form import fingerprint, normalized
from webhook.kube.objects import Json, Object, Path, dig, list_at, map_at
from webhook.notes import Cause


class Change(NamedTuple):
    """One edit. None stands for absent."""

    field: Field
    old: Json
    new: Json
    cause: Cause


class Values:
    """Reads and changes values by their fields' names, and keeps the account of changes. A subclass stores the values.

    The value of a kind of field is a whole map, list or scalar. It is replaced, and never edited in place.
    """

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        # By the name of a kind. What is not here yet is asked of `_read`.
        self._values: dict[str, Json] = {}
        self._changes: dict[Field, list[Change]] = {}
        self._member_index: dict[Field, tuple[Json, set[str]]] = {}
        self._named_items: dict[str, NamedItems] = {}
        for change in changes:
            self._changes.setdefault(change.field, []).append(change)

    def _read(self, kind: FieldKind) -> Json:
        raise NotImplementedError

    def _store(self, kind: FieldKind, value: Json) -> None:
        raise NotImplementedError

    @property
    def changes(self) -> list[Change]:
        """Every change so far, in order of field."""
        return [change for field in sorted(self._changes) for change in self._changes[field]]

    @property
    def changed_fields(self) -> KeysView[Field]:
        return self._changes.keys()

    def changes_to(self, field: Field) -> Sequence[Change]:
        """List the changes to one field. Only a set has more than one."""
        return self._changes.get(field, ())

    def cause_of(self, *fields: Field) -> Cause | None:
        """Return the cause of the change to the first of some fields that has a change."""
        for field in fields:
            if field in self._changes:
                return self._changes[field][0].cause
        return None

    def value(self, kind: FieldKind) -> Json:
        """Return the map, list or scalar that holds the fields of a kind, or None."""
        return self._values[kind.name] if kind.name in self._values else self._read(kind)

    def get(self, field: Field) -> Json:
        """Return a field's value, or None. A named item comes without its name."""
        kind = field.kind
        value = self._values[kind.name] if kind.name in self._values else self._read(kind)
        if value is None or not kind.has_keys:
            return value
        return (self._named(kind, value) if kind.name_key else value).get(field.key)

    def _named(self, kind: FieldKind, items: list[Object]) -> NamedItems:
        named = self._named_items.get(kind.name)
        if named is None or named.items is not items:
            named = self._named_items[kind.name] = NamedItems(items, kind.name_key)
        return named

    def has_member(self, field: Field, member: Object) -> bool:
        """Whether a set has a member, in any spelling."""
        members = self.get(field)
        if field not in self._member_index or self._member_index[field][0] is not members:
            self._member_index[field] = members, set(map(_identity, members or ()))
        return _identity(member) in self._member_index[field][1]

    def set(self, field: Field, value: Json, cause: Cause) -> None:
        """Give a field a value, or remove the field for None. The same value in another spelling is no change."""
        old = self.get(field)
        if old is value or (old is not None and field.same(old, value)):
            return
        self.write(field, value)
        if field in self._changes:
            old = self._changes.pop(field)[0].old
            if field.same(old, value):
                return
        self._changes[field] = [Change(field, old, value, cause)]

    def swap_all(self, field: Field, changes: list[Change]) -> None:
        """Add the `new` member and remove the `old` member of each change to a set. Opposite changes cancel out."""
        if not changes:
            return
        self.write_members(field, [(change.old, change.new) for change in changes])
        noted = self._changes.pop(field, []) + changes
        if len(noted) > 1 and any(change.old for change in noted):
            noted = _without_opposites(noted)
        if noted:
            self._changes[field] = noted

    def forget(self, field: Field) -> None:
        """Drop a field's changes from the account, and leave the field's value."""
        self._changes.pop(field, None)

    def write(self, field: Field, value: Json) -> None:
        """Give a field a value without noting a change."""
        kind = field.kind
        if not kind.has_keys:
            self._store(kind, value)
            return
        held = self._values[kind.name] if kind.name in self._values else self._read(kind)
        if kind.name_key:
            named = self._named(kind, held or [])
            if value is None:
                named.remove(field.key)
            else:
                named.put(field.key, value, is_env=kind is ENV or kind.of_main is ENV)
            self._store(kind, named.items or None)
        elif value is not None:
            self._store(kind, {**held, field.key: value} if held else {field.key: value})
        elif held and field.key in held:
            rest = {key: entry for key, entry in held.items() if key != field.key}
            self._store(kind, rest if rest or kind.is_required else None)

    def write_all(self, kind: FieldKind, value: Json) -> None:
        """Replace the map or list that holds the fields of a kind, without noting a change."""
        self._store(kind, value)

    def write_members(self, field: Field, swaps: Sequence[tuple[Object | None, Object | None]]) -> None:
        """Remove the old member and add the new member of each swap, without noting a change."""
        members, removed = list(self.get(field) or ()), []
        for old, new in swaps:
            if new is not None:
                members.append(new)
            if old is not None:
                removed.append(_identity(old))
        if removed:
            unwanted, kept = Counter(removed), []
            for member in members:
                unwanted[identity := _identity(member)] -= 1
                if unwanted[identity] < 0:
                    kept.append(member)
            members = kept
        self.write(field, members or None)


class Draft(Values):
    """The values of `original`, which is a pod or holds a pod template at `pod_path`. `original` is never changed.

    The pod must have the shape that `kube.shape` asks for. Container fields are those of one container, the main one.
    `changes` are edits that the original already has.
    """

    def __init__(self, original: Object, pod_path: Path, main_index: int, changes: Iterable[Change] = ()) -> None:
        Values.__init__(self, changes)
        pod = map_at(original, *pod_path) if pod_path else original
        self.original = original
        # These two are as they arrived. They are for what raypolicy never changes, such as names and commands.
        self.arrived_spec: Object = pod["spec"]
        self.main: Object = self.arrived_spec["containers"][main_index]
        self._pod_path, self._main_index = pod_path, main_index
        # In the order of `Base`.
        self._bases = (original, pod, self.arrived_spec, self.main)
        # Each kind that has been given a value (True) or removed (False), in order, as a patch lists them so.
        self._edits: list[tuple[FieldKind, bool]] = []
        self._has_edit: dict[str, bool] = {}
        self._written: Object | None = original

    def _read(self, kind: FieldKind) -> Json:
        if kind.of_main is None:
            value: Json = self._bases[kind.base]
            for step in kind.path:
                if (value := value.get(step)) is None:
                    break
        elif (place := self._place_of(kind.container)) == self._start_of(kind.of_main):
            return self.value(kind.of_main)
        else:
            value = place and dig(self.original, (*place, *kind.path))
        self._values[kind.name] = value
        return value

    def _store(self, kind: FieldKind, value: Json) -> None:
        if kind.of_main:
            if (place := self._place_of(kind.container)) is None:
                return
            kind = kind.of_main if place == self._start_of(kind.of_main) else kind
        self._values[kind.name], self._written = value, None
        if self._has_edit.get(kind.name) is not (has_value := value is not None):
            self._has_edit[kind.name] = has_value
            self._edits.append((kind, has_value))

    def written(self) -> Object:
        """Return the document with the present values. It shares every untouched part with the original."""
        if self._written is None:
            document = self.original.copy()
            pod = _copied(document, self._pod_path)
            spec = _copied(pod, ("spec",))
            bases = (document, pod, spec, _copied(spec, ("containers", self._main_index)))
            for kind, has_value in self._edits:
                base: Json = bases[kind.base]
                if kind.container and (place := self._start_of(kind)):
                    # Another container is in the spec, unless its settings are beside the template.
                    in_spec = place[len(self._pod_path) + 1 :]
                    base = _copied(spec, in_spec) if in_spec else _copied(document, place)
                if not has_value:
                    _remove(base, kind.path)
                elif len(path := kind.path) == 1:
                    base[path[0]] = self._values[kind.name]
                else:
                    _copied(base, path[:-1])[path[-1]] = self._values[kind.name]
            self._written = document
        return self._written

    def written_pod(self) -> Object:
        return map_at(self.written(), *self._pod_path)

    def written_main(self) -> Object:
        return map_at(self.written_pod(), "spec", "containers", self._main_index)

    def path_of(self, field: Field) -> Path | None:
        """Return where a field is in the document, or None for a container or a named item that the pod lacks."""
        kind = field.kind
        if (start := self._start_of(kind)) is None:
            return None
        if kind.name_key:
            index = self._named(kind, self.value(kind) or []).index.get(field.key)
            return None if index is None else (*start, *kind.path, index)
        return (*start, *kind.path, field.key) if kind.has_keys else (*start, *kind.path)

    def value_in(self, container: Object, kind: FieldKind) -> Json:
        """Return the present value of a kind in one of the containers that the pod arrived with."""
        if container is self.main:
            return self.value(kind)
        name = container.get("name")
        # Of two containers with one name, only the later can have been changed.
        if f"containers.{name}.{kind.name}" in self._has_edit and container is self.container_named(str(name)):
            return self.value(kind_in(name, kind))
        return dig(container, kind.path)

    def resources_of(self, container: Object) -> Object:
        return {"requests": self.value_in(container, REQUESTS), "limits": self.value_in(container, LIMITS)}

    def container_named(self, name: str) -> Object:
        """Return a container or an init container as it arrived. One that the pod lacks is empty."""
        place = self._place_of(name)
        return map_at(self.original, *place) if place else {}

    def _start_of(self, kind: FieldKind) -> Path | None:
        if kind.container:
            return self._place_of(kind.container)
        below_pod = ((), (), ("spec",), ("spec", "containers", self._main_index))[kind.base]
        return (*self._pod_path, *below_pod) if kind.base else ()

    def _place_of(self, name: str) -> Path | None:
        for part in ("containers", "initContainers"):
            if (index := last_named(list_at(self.arrived_spec, part), name)) is not None:
                return (*self._pod_path, "spec", part, index)
        return None


def _copied(holder: Json, path: Path) -> Json:
    """Replace each map and list on a path with a copy, and return the last. A missing map is made."""
    for step in path:
        child = holder[step] if type(step) is int else holder.get(step)
        holder[step] = child = {} if child is None else child.copy()
        holder = child
    return holder


def _remove(holder: Object, path: Path) -> None:
    """Remove a key, and the maps that this empties."""
    while path and path[-1] in (dig(holder, path[:-1]) or ()):
        parent = _copied(holder, path[:-1])
        del parent[path[-1]]
        if parent:
            return
        path = path[:-1]


def _identity(member: Object) -> str:
    return fingerprint(normalized(member))


def _without_opposites(changes: list[Change]) -> list[Change]:
    kept: dict[int, Change] = {}
    waiting: dict[str, list[int]] = {}
    for index, change in enumerate(changes):
        if opposites := waiting.get(fingerprint([change.new, change.old])):
            del kept[opposites.pop()]
        else:
            kept[index] = change
            waiting.setdefault(fingerprint([change.old, change.new]), []).append(index)
    return list(kept.values())
