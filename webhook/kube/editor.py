"""Copy-on-write editing of a JSON document, and the JSON patch that results.

Only the maps and lists on the way to an edit are copied. The input is never changed, so a refusal leaves nothing half
done, and the patch costs what the edits cost: whatever is still the very same object is not looked into.
"""

from webhook.kube.objects import Json, Object, Path, dig

_ABSENT = object()


class Editor:
    """An edited copy of a JSON document, which shares every untouched part with the original."""

    __slots__ = ("_copies", "document")

    def __init__(self, document: Object) -> None:
        self.document = document.copy()
        # Holding each copy keeps its id from being reused.
        self._copies: dict[int, Json] = {}

    def set(self, path: Path, value: Json, *, within: Object | None = None) -> None:
        """Set a value, and make any absent or null map above the value. `within` is as for `remove`."""
        self.writable(self.document if within is None else within, path[:-1])[path[-1]] = value

    def remove(self, path: Path, *, keep: int, within: Object | None = None) -> None:
        """Remove a key, and the maps that this empties, sparing the first `keep` steps of the path.

        The path starts at the document, or at `within`, which came from `writable`.
        """
        start = self.document if within is None else within
        while len(path) > keep and path[-1] in (dig(start, path[:-1]) or ()):
            parent = self.writable(start, path[:-1])
            del parent[path[-1]]
            if parent:
                return
            path = path[:-1]

    def writable(self, node: Json, path: Path) -> Json:
        """Return the map or list at a path as an editable copy. `node` is the document or an earlier result."""
        copies = self._copies
        for step in path:
            child = node[step] if type(step) is int else node.get(step)
            if id(child) not in copies:
                child = node[step] = {} if child is None else child.copy()
                copies[id(child)] = child
            node = child
        return node


def json_patch(before: Object, after: Object) -> list[Object]:
    """Return the RFC 6902 operations that turn `before` into its edited version `after`."""
    operations: list[Object] = []
    _compare_maps(before, after, "", operations)
    return operations


def _compare_maps(before: Object, after: Object, pointer: str, operations: list[Object]) -> None:
    kept = len(after)
    for key, new in after.items():
        if (old := before.get(key, _ABSENT)) is new:
            continue
        path = f"{pointer}/{key if key.isalpha() else _escaped(key)}"
        if old is _ABSENT:
            kept -= 1
            operations.append({"op": "add", "path": path, "value": new})
        elif type(old) is dict and type(new) is dict:
            _compare_maps(old, new, path, operations)
        elif type(old) is list and type(new) is list:
            _compare_lists(old, new, path, operations)
        elif old != new:
            operations.append({"op": "add" if old is None else "replace", "path": path, "value": new})
    if kept < len(before):
        operations += ({"op": "remove", "path": f"{pointer}/{_escaped(key)}"} for key in before if key not in after)


def _compare_lists(before: list[Json], after: list[Json], pointer: str, operations: list[Object]) -> None:
    surplus = len(before) - len(after)
    position = 0
    for old in before:
        if surplus > 0 and (position == len(after) or old != after[position]):
            operations.append({"op": "remove", "path": f"{pointer}/{position}"})
            surplus -= 1
            continue
        if old is not (new := after[position]):
            if type(old) is dict and type(new) is dict:
                _compare_maps(old, new, f"{pointer}/{position}", operations)
            elif type(old) is list and type(new) is list:
                _compare_lists(old, new, f"{pointer}/{position}", operations)
            elif old != new:
                operations.append({"op": "replace", "path": f"{pointer}/{position}", "value": new})
        position += 1
    for new in after[position:]:
        operations.append({"op": "add", "path": f"{pointer}/-", "value": new})


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")
